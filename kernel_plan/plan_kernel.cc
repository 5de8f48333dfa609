#include "kernel_plan/plan_kernel.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/status.h"
#include "kernel_plan/access_analysis.h"
#include "kernel_plan/cost_model.h"
#include "kernel_plan/graph_builder.h"
#include "kernel_plan/precision.h"
#include "kernel_plan/stages.h"
#include "kernel_plan/tiling.h"
#include "llvm/ADT/STLExtras.h"

namespace kiln {
namespace {

// Below this on either side, most of a transposed tile would be empty.
constexpr int64_t kMinTransposedExtent = 16;

// Loads are issued together, so more than this would crowd out other threads.
constexpr int64_t kMaxReadBytesPerChunk = 256;

// Whether the work could be shared between kernels. A reduce's elements are no
// work, and cannot leave it.
bool IsDivisible(const Fusion& fusion) {
  return absl::c_count_if(fusion.members, [](const HloInstruction* member) {
           return member->opcode() != HloOpcode::kGetTupleElement;
         }) > 1;
}

// The reduction or scan whose lines the others must follow. Columns can be
// combined beside rows, and a value of each line scanned across lines; a scan
// fixes the order along a line.
const HloInstruction* LeadingCombiner(const Fusion& fusion) {
  auto claim = [](const HloInstruction* op) {
    return std::tuple(HasContiguousLines(*op), LineCount(*op) * LineLength(*op),
                      op->opcode() == HloOpcode::kCumulative);
  };
  const HloInstruction* leader = nullptr;
  for (const HloInstruction* member : fusion.members) {
    if (CombinesLines(*member) && (!leader || claim(member) >= claim(leader)))
      leader = member;
  }
  return leader;
}

// The length of the lines of `op`, or of an output that pads each a little.
int64_t PaddedLineLength(const Fusion& fusion, const HloInstruction& op) {
  const int64_t lines = LineCount(op), length = LineLength(op);
  if (op.opcode() != HloOpcode::kReduce || ColumnsUnder(op) != 1) return length;
  for (const ArrayValue& output : fusion.outputs) {
    const int64_t count = output.shape().element_count();
    if (count % lines == 0 && count / lines > length &&
        count / lines < 2 * length)
      return count / lines;
  }
  return length;
}

// The spaces worth trying, with the likeliest first.
std::vector<Anchor> Anchors(const Fusion& fusion) {
  const HloInstruction* first = fusion.outputs[0].instruction;
  if (first->opcode() == HloOpcode::kScatter) {
    return {{{1, first->operands().back()->shape().element_count()}, first}};
  }
  for (const HloInstruction* member : fusion.members) {
    if (member->opcode() != HloOpcode::kDot) continue;
    const Shape& shape = member->shape();
    return {
        {{shape.dim(0) * shape.dim(1), shape.dim(2), Axis::kRows, shape.dim(0)},
         member}};
  }
  if (const HloInstruction* combiner = LeadingCombiner(fusion)) {
    const int64_t lines = LineCount(*combiner), length = LineLength(*combiner);
    if (const int64_t padded = PaddedLineLength(fusion, *combiner);
        padded > length) {
      return {{{lines, padded}, combiner}};
    }
    std::vector<Anchor> anchors = {{{lines, length, Axis::kColumns}, combiner},
                                   {{length, lines, Axis::kRows}, combiner}};
    if (!HasContiguousLines(*combiner)) std::swap(anchors[0], anchors[1]);
    return anchors;
  }

  std::vector<Anchor> anchors;
  for (const ArrayValue& output : fusion.outputs) {
    if (!IsUpdateOfOperand(fusion, *output.instruction)) continue;
    anchors.push_back(
        {.space = {1, output.instruction->operand(1)->shape().element_count()},
         .in_place = true});
    break;
  }
  const int64_t points = first->shape().element_count();
  anchors.push_back({{1, points}});
  // Rows that are neighbours in a transpose's operand make a tile.
  for (const HloInstruction* member : fusion.members) {
    if (member->opcode() != HloOpcode::kTranspose ||
        member->shape().element_count() != points || points == 1) {
      continue;
    }
    const absl::Span<const int64_t> order = member->dimensions();
    const int64_t minor =
        absl::c_find(order, MinorDimension(member->operand(0)->shape())) -
        order.begin();
    const int64_t columns = RowMajorStrides(member->shape().dims())[minor];
    if (std::min(columns, points / columns) >= kMinTransposedExtent &&
        anchors.back().space.columns != columns) {
      anchors.push_back({{points / columns, columns, Axis::kRows}});
    }
  }
  return anchors;
}

// By node: whether its value only ends in the results of its line, which one
// thread of the line writes.
std::vector<bool> FindLeaderNodes(const KernelPlan& plan) {
  std::vector<bool> of_leader(plan.nodes.size(), plan.CombinesLines());
  for (size_t id = plan.nodes.size(); id-- > 0;) {
    const PlanNode& node = plan.nodes[id];
    if (of_leader[id] && !node.per_element && node.merge == Merge::kReplace &&
        node.kind != NodeKind::kReduce && node.kind != NodeKind::kLookBack)
      continue;
    of_leader[id] = false;
    for (int needed : node.Dependencies()) of_leader[needed] = false;
  }
  return of_leader;
}

// A thread may overwrite an operand if it alone reads the elements that it
// writes, and does so before writing them.
std::vector<Overwrite> FindOverwrites(const KernelPlan& plan,
                                      const Fusion& fusion) {
  struct Reads {
    mlir::AffineExpr index;
    size_t last_stage = 0;
    bool private_to_thread = true;
    // If all the reads are a leader's, the last.
    std::optional<int> last_of_leader = {};
  };
  const std::vector<bool> of_leader = FindLeaderNodes(plan);
  std::vector<Reads> reads(fusion.operands.size());
  for (auto [number, stage] : llvm::enumerate(plan.stages)) {
    for (int id : stage.nodes) {
      const PlanNode& node = plan.nodes[id];
      if (node.kind != NodeKind::kRead) continue;
      Reads& known = reads[node.number];
      const bool same_index = !known.index || known.index == node.index;
      const bool leads =
          of_leader[id] && same_index && (!known.index || known.last_of_leader);
      known = {node.index, number,
               known.private_to_thread && same_index &&
                   node.access != Access::kTransposed &&
                   (node.per_element || plan.tiling.threads() == 1),
               leads ? std::optional(id) : std::nullopt};
    }
  }
  for (const KernelPlan& factor : plan.factors) {
    for (const PlanNode& node : factor.nodes) {
      if (node.kind == NodeKind::kRead)
        reads[node.number] = {.private_to_thread = false};
    }
  }
  std::vector<Overwrite> overwrites;
  for (auto [number, stage] : llvm::enumerate(plan.stages)) {
    for (int id : stage.nodes) {
      const PlanNode& write = plan.nodes[id];
      if (write.kind != NodeKind::kWrite || write.merge != Merge::kReplace)
        continue;
      const Shape& output = fusion.outputs[write.number].shape();
      for (auto [i, operand] : llvm::enumerate(fusion.operands)) {
        if (operand->shape().size_bytes() != output.size_bytes() ||
            operand->shape().element_count() != output.element_count()) {
          continue;
        }
        // An operand that is listed twice is read under its first number.
        const Reads& known = reads[absl::c_find(fusion.operands, operand) -
                                   fusion.operands.begin()];
        // A stage loads its elements first, but keeps the order of the rest.
        const bool alone = write.per_element ? known.private_to_thread
                                             : known.last_of_leader &&
                                                   (known.last_stage < number ||
                                                    known.last_of_leader < id);
        if (alone && known.index == write.index && known.last_stage <= number) {
          overwrites.push_back(
              {static_cast<int>(i), static_cast<int>(write.number), false});
        }
      }
    }
  }
  return overwrites;
}

mlir::AffineExpr IndexOf(const KernelPlan& plan, int output) {
  return absl::c_find_if(plan.nodes,
                         [&](const PlanNode& node) {
                           return node.kind == NodeKind::kWrite &&
                                  node.number == output;
                         })
      ->index;
}

// Whether a point reads any element of `operand` but that at `index`.
bool ReadsElsewhere(const KernelPlan& plan, int operand,
                    mlir::AffineExpr index) {
  return absl::c_any_of(plan.nodes, [&](const PlanNode& node) {
    return node.kind == NodeKind::kRead && node.number == operand &&
           (node.index != index || !node.per_element);
  });
}

// The outputs of which the kernel writes only a part, each in the memory of the
// operand that holds the rest.
absl::StatusOr<std::vector<Overwrite>> RequiredOverwrites(
    const KernelPlan& plan, const Fusion& fusion, const Anchor& anchor) {
  const bool scatters =
      anchor.instruction && anchor.instruction->opcode() == HloOpcode::kScatter;
  if (scatters &&
      fusion.outputs.size() != anchor.instruction->operand_count() / 2) {
    return Unimplemented("the kernel of %s can have no other outputs",
                         anchor.instruction->name());
  }
  std::vector<Overwrite> overwrites;
  for (int i = 0; i < fusion.outputs.size(); ++i) {
    const HloInstruction& update =
        scatters ? *anchor.instruction : *fusion.outputs[i].instruction;
    if (!scatters &&
        !(anchor.in_place && IsUpdateOfOperand(fusion, update) &&
          update.operand(1)->shape().element_count() == anchor.space.columns)) {
      continue;
    }
    const auto operand = static_cast<int>(
        absl::c_find(fusion.operands, update.operand(scatters ? i : 0)) -
        fusion.operands.begin());
    if (fusion.outputs[i].instruction != &update ||
        operand == fusion.operands.size() ||
        absl::c_any_of(
            overwrites,
            [&](const Overwrite& other) { return other.operand == operand; }) ||
        ReadsElsewhere(plan, operand, scatters ? nullptr : IndexOf(plan, i))) {
      return Unimplemented(
          "%s must update arrays that are in memory, and that the kernel does "
          "not read elsewhere",
          update.name());
    }
    overwrites.push_back({operand, i, true});
  }
  return overwrites;
}

// A stage issues its loads before it scans.
bool ReadsAtScannedIndex(const KernelPlan& plan) {
  std::vector<bool> scanned;
  scanned.reserve(plan.nodes.size());
  for (const PlanNode& node : plan.nodes) {
    scanned.push_back(
        node.kind == NodeKind::kScan ||
        llvm::any_of(node.Dependencies(), [&](int id) { return scanned[id]; }));
    if (scanned.back() && node.kind == NodeKind::kRead) return true;
  }
  return false;
}

int IndexBits(const KernelPlan& plan, mlir::MLIRContext* context) {
  // Half of the range is left for the threads past the end of the space, and
  // for the bias that makes a dividend positive.
  constexpr int64_t kLimit = std::numeric_limits<int32_t>::max() / 2;
  constexpr Interval kNarrow{-kLimit, kLimit};
  IndexSimplifier ranges(context, plan.domain);
  bool fits =
      (plan.space.rows + plan.tiling.turns - 1) * plan.space.columns <= kLimit;
  for (const PlanNode& node : plan.nodes) {
    fits = fits && kNarrow.Contains(node.range);
    if (!node.index) continue;
    node.index.walk([&](mlir::AffineExpr expr) {
      fits = fits && kNarrow.Contains(ranges.RangeOf(expr));
    });
  }
  return fits ? 32 : 64;
}

absl::StatusOr<std::vector<KernelPlan>> PlanFactors(
    const Fusion& fusion, const HloInstruction& dot, const DeviceSpec& device,
    mlir::MLIRContext* context) {
  std::vector<KernelPlan> factors;
  Fusion producers = fusion;
  for (const HloInstruction* operand : dot.operands()) {
    const Shape& shape = operand->shape();
    producers.outputs = {{operand}};
    KILN_ASSIGN_OR_RETURN(
        KernelPlan factor,
        BuildGraph(producers, {{shape.dim(0) * shape.dim(1), shape.dim(2)}},
                   context));
    ChooseFactorAccesses(factor, device);
    factor.stages = AssignStages(factor, /*keep_elements=*/false);
    factors.push_back(std::move(factor));
  }
  return factors;
}

// All that does not depend on the tiling.
absl::StatusOr<KernelPlan> DraftAt(const Fusion& fusion, const Anchor& anchor,
                                   const DeviceSpec& device,
                                   mlir::MLIRContext* context) {
  KILN_ASSIGN_OR_RETURN(KernelPlan plan, BuildGraph(fusion, anchor, context));
  if (plan.Has(NodeKind::kLookBack) && !device.blocks_may_wait) {
    return Unimplemented("a block would wait for the scans of others");
  }
  const bool reduces = plan.CombinesLines();
  const bool contracts = plan.Has(NodeKind::kContract);
  const bool scatters =
      anchor.instruction && anchor.instruction->opcode() == HloOpcode::kScatter;
  if (contracts) {
    KILN_ASSIGN_OR_RETURN(plan.factors, PlanFactors(fusion, *anchor.instruction,
                                                    device, context));
  }
  if (plan.Has(NodeKind::kScan) && ReadsAtScannedIndex(plan)) {
    return Unimplemented("a scan decides where the kernel reads");
  }
  if (anchor.instruction && !scatters && !reduces && !contracts) {
    return Unimplemented("%s is never read", anchor.instruction->name());
  }
  plan.subgroup_size = device.subgroup_size;
  ChooseAccesses(plan, fusion,
                 !anchor.instruction && anchor.space.axis == Axis::kRows,
                 device);
  MarkApproximations(plan);
  plan.index_bits = IndexBits(plan, context);
  for (const KernelPlan& factor : plan.factors) {
    plan.index_bits = std::max(plan.index_bits, IndexBits(factor, context));
  }
  for (KernelPlan& factor : plan.factors) factor.index_bits = plan.index_bits;
  KILN_ASSIGN_OR_RETURN(plan.overwrites,
                        RequiredOverwrites(plan, fusion, anchor));
  return plan;
}

absl::StatusOr<KernelPlan> Finish(KernelPlan plan, const TilingChoice& choice,
                                  const Fusion& fusion,
                                  const DeviceSpec& device) {
  plan.tiling = choice.tiling;
  plan.cost = choice.cost;
  plan.stages = AssignStages(plan, plan.tiling.keeps_elements);
  for (const Overwrite& possible : FindOverwrites(plan, fusion)) {
    if (absl::c_none_of(plan.overwrites, [&](const Overwrite& other) {
          return other.required && other.output == possible.output;
        })) {
      plan.overwrites.push_back(possible);
    }
  }

  if (IsDivisible(fusion) &&
      ReadBytesPerChunk(plan, plan.stages) > kMaxReadBytesPerChunk) {
    return ResourceExhausted(
        "a thread would hold over %d bytes of loads at once",
        kMaxReadBytesPerChunk);
  }
  if (plan.cost.shared_bytes > device.static_shared_bytes_per_block) {
    return ResourceExhausted(
        "the kernel needs %d bytes of shared memory; the limit is %d",
        plan.cost.shared_bytes, device.static_shared_bytes_per_block);
  }
  if (plan.BlockCount() > device.max_grid_x) {
    return ResourceExhausted("the kernel needs %d blocks; the limit is %d",
                             plan.BlockCount(), device.max_grid_x);
  }
  return plan;
}

// Whether no other space could move less.
bool IsCoalesced(const KernelPlan& plan, const DeviceSpec& device) {
  return absl::c_all_of(plan.nodes, [&](const PlanNode& node) {
    return node.kind != NodeKind::kRead || SectorWaste(plan, node, device) == 1;
  });
}

// The best plan comes first. Unless `all`, it is the only one.
absl::StatusOr<std::vector<KernelPlan>> Plans(const Fusion& fusion,
                                              const DeviceSpec& device,
                                              mlir::MLIRContext* context,
                                              bool all) {
  if (fusion.members.size() > kMaxFusionMembers) {
    return ResourceExhausted("the kernel would pass %d instructions",
                             kMaxFusionMembers);
  }
  const size_t buffers = fusion.operands.size() + fusion.outputs.size();
  if (buffers > device.max_parameter_bytes / sizeof(void*)) {
    return ResourceExhausted("the kernel needs %d buffers; the limit is %d",
                             buffers,
                             device.max_parameter_bytes / sizeof(void*));
  }
  std::vector<KernelPlan> plans;
  absl::Status refusal;
  for (const Anchor& anchor : Anchors(fusion)) {
    absl::StatusOr<KernelPlan> draft = DraftAt(fusion, anchor, device, context);
    refusal.Update(draft.status());
    if (!draft.ok()) continue;
    absl::StatusOr<std::vector<TilingChoice>> choices =
        RankTilings(*draft, fusion, device);
    refusal.Update(choices.status());
    if (!choices.ok()) continue;
    // Only the first choice decides whether this space is taken.
    std::vector<KernelPlan> found;
    auto finish = [&](KernelPlan copy, const TilingChoice& choice) {
      absl::StatusOr<KernelPlan> plan =
          Finish(std::move(copy), choice, fusion, device);
      refusal.Update(plan.status());
      if (plan.ok()) found.push_back(*std::move(plan));
    };
    if (all) {
      for (const TilingChoice& choice : *choices) {
        finish(*draft, choice);
        if (found.empty()) break;
      }
    } else {
      finish(*std::move(draft), choices->front());
    }
    if (found.empty()) continue;
    if (plans.empty() || found[0].cost.seconds < plans[0].cost.seconds)
      plans = std::move(found);
    if (IsCoalesced(plans[0], device)) break;
  }
  if (plans.empty()) return refusal;
  return plans;
}

}  // namespace

absl::StatusOr<KernelPlan> PlanKernel(const Fusion& fusion,
                                      const DeviceSpec& device,
                                      mlir::MLIRContext* context) {
  KILN_ASSIGN_OR_RETURN(std::vector<KernelPlan> plans,
                        Plans(fusion, device, context, /*all=*/false));
  return std::move(plans[0]);
}

absl::StatusOr<std::vector<KernelPlan>> PlanCandidates(
    const Fusion& fusion, const DeviceSpec& device,
    mlir::MLIRContext* context) {
  return Plans(fusion, device, context, /*all=*/true);
}

}  // namespace kiln
