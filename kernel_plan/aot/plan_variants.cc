#include "kernel_plan/aot/plan_variants.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <iterator>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/arithmetic.h"
#include "base/status.h"
#include "kernel_plan/cost_model.h"
#include "kernel_plan/plan_kernel.h"

namespace kiln {
namespace {

using ::mlir::AffineExpr;

// Tilings are chosen for arrays of about this many elements, on which they
// matter. It is the square of a side that every vector divides.
constexpr int64_t kTypicalSide = int64_t{1} << 13;
constexpr int64_t kTypicalPoints = kTypicalSide * kTypicalSide;
// Rows are planned at lengths from the widest vector up to one that no cluster
// holds.
constexpr int64_t kShortestRow = 16;
constexpr int64_t kLongestRow = int64_t{1} << 22;
// A length gets a kernel of its own if it would lose more in the next one.
constexpr double kToleratedLoss = 0.03;
// The arguments that every driver takes.
constexpr size_t kMaxArguments = 512;

std::optional<int64_t> ConstantOf(AffineExpr expr) {
  auto constant = mlir::dyn_cast<mlir::AffineConstantExpr>(expr);
  return constant ? std::optional(constant.getValue()) : std::nullopt;
}

class VariantPlanner {
 public:
  VariantPlanner(const AotProgram& program, ResizeStandIn resize,
                 const DeviceSpec& device, const SpareRegisters& spare,
                 mlir::MLIRContext* context)
      : program_(program),
        resize_(resize),
        device_(device),
        spare_(spare),
        context_(context) {}

  absl::StatusOr<std::vector<KernelVariant>> Plan() && {
    switch (program_.sizing) {
      case Sizing::kStatic:
        KILN_RETURN_IF_ERROR(AddStatic());
        break;
      case Sizing::kDynamic:
        KILN_RETURN_IF_ERROR(program_.reduces ? AddRows() : AddElementwise());
        break;
      case Sizing::kAnyRank:
        KILN_RETURN_IF_ERROR(AddAnyRank());
        break;
    }
    for (const KernelVariant& variant : variants_) {
      const size_t count = program_.operands.size() +
                           program_.output_numbers.size() +
                           variant.scalars.size();
      if (count > kMaxArguments) {
        return ResourceExhausted(
            "the kernel needs %d arguments; the limit is %d", count,
            kMaxArguments);
      }
    }
    return std::move(variants_);
  }

 private:
  // At the fusion's present sizes.
  absl::StatusOr<KernelPlan> Best(const DeviceSpec& device) const {
    KILN_ASSIGN_OR_RETURN(std::vector<KernelPlan> plans,
                          PlanCandidates(program_.fusion, device, context_));
    const auto wanted = spare_.find(plans[0].space.columns);
    auto roomy = absl::c_find_if(plans, [&](const KernelPlan& plan) {
      return wanted == spare_.end() ||
             FreeRegisters(plan, device) >= wanted->second;
    });
    KernelPlan plan = std::move(roomy == plans.end() ? plans[0] : *roomy);
    if (plan.ScratchWords() > 0)
      return Unimplemented("the kernel needs another to clear its counters");
    if (program_.sizing != Sizing::kStatic && plan.space.axis != Axis::kColumns)
      return ResourceExhausted("no tiling along the rows fits the device");
    if (program_.sizing != Sizing::kStatic &&
        plan.CombinesLines() != program_.reduces)
      return Internal("the stand-in's plan has another space than the program");
    // A line's result is safe in place only if the kernel is made for that.
    std::erase_if(plan.overwrites, [&](const Overwrite& overwrite) {
      return !overwrite.required &&
             (program_.operands[overwrite.operand].kind !=
                  AotOperand::Kind::kInput ||
              absl::c_any_of(plan.nodes, [&](const PlanNode& node) {
                return node.kind == NodeKind::kWrite &&
                       node.number == overwrite.output && !node.per_element;
              }));
    });
    return plan;
  }

  absl::StatusOr<KernelPlan> BestForPoints(bool aligned,
                                           const DeviceSpec& device) const {
    const int64_t side = aligned ? kTypicalSide : kTypicalSide - 1;
    resize_(side, side);
    return Best(device);
  }

  void ResizeForRows(int64_t columns) const {
    const int64_t rows =
        ConstantOf(ExtentOfAxes(program_, 0, program_.row_axes, context_))
            .value_or(kTypicalPoints / columns);
    // An extent of 1 would vanish from the plan.
    resize_(std::clamp<int64_t>(rows, 2,
                                std::max<int64_t>(2, kTypicalPoints / columns)),
            columns);
  }

  absl::StatusOr<KernelPlan> BestForRows(int64_t columns) const {
    ResizeForRows(columns);
    return Best(device_);
  }

  // Leaves out the limits that always hold, and a variant that never serves.
  void Add(KernelVariant variant) {
    bool serves = true;
    std::erase_if(variant.limits, [&](const KernelVariant::Limit& limit) {
      const std::optional<int64_t> value = ConstantOf(limit.value);
      serves = serves && value.value_or(0) <= limit.most;
      return value.has_value();
    });
    if (serves) variants_.push_back(std::move(variant));
  }

  // Whether the variants so far take all calls, aligned or not.
  bool NeedsNoEdges() const {
    return !variants_.empty() &&
           absl::c_all_of(variants_, [](const KernelVariant& variant) {
             return absl::c_none_of(variant.limits,
                                    [](const KernelVariant::Limit& limit) {
                                      return limit.most == 0;
                                    });
           });
  }

  absl::Status AddStatic() {
    if (program_.fusion.outputs.empty()) return absl::OkStatus();
    KILN_ASSIGN_OR_RETURN(KernelPlan plan, Best(device_));
    const AffineExpr blocks =
        getAffineConstantExpr(plan.BlockCount(), context_);
    const int64_t columns = plan.space.columns;
    Add({.plan = std::move(plan), .blocks = blocks, .tiled_columns = columns});
    return absl::OkStatus();
  }

  absl::Status AddElementwise() {
    for (const bool aligned : {true, false}) {
      if (NeedsNoEdges()) break;
      KILN_ASSIGN_OR_RETURN(KernelPlan plan, BestForPoints(aligned, device_));
      Add(BindDynamic(std::move(plan), program_, /*unbounded=*/false, device_));
    }
    return absl::OkStatus();
  }

  // Each group costs a division, which a vector's lanes share if it is aligned.
  absl::Status AddAnyRank() {
    KILN_ASSIGN_OR_RETURN(const KernelPlan ragged,
                          BestForPoints(false, device_));
    KILN_ASSIGN_OR_RETURN(const KernelPlan aligned,
                          BestForPoints(true, device_));
    DeviceSpec without_vectors = device_;
    without_vectors.vector_bytes = 1;
    KILN_ASSIGN_OR_RETURN(const KernelPlan one_lane,
                          BestForPoints(true, without_vectors));
    const std::pair<const KernelPlan&, int64_t> tiers[] = {
        {ragged, 1},
        {aligned, 2},
        {aligned, 4},
        {one_lane, 4},
        {one_lane, BroadcastSymbols::kMaxGroups}};
    for (const auto& [plan, groups] : tiers)
      Add(BindAnyRank(plan, program_, groups, device_));
    return absl::OkStatus();
  }

  absl::Status AddRows() {
    if (const std::optional<int64_t> columns =
            ConstantOf(ExtentOfAxes(program_, program_.row_axes,
                                    std::ssize(program_.extents), context_))) {
      KILN_ASSIGN_OR_RETURN(
          KernelPlan plan,
          BestForRows(*columns > 1 ? *columns : kShortestRow - 1));
      Add(BindDynamic(std::move(plan), program_, /*unbounded=*/false, device_));
      return absl::OkStatus();
    }
    KILN_RETURN_IF_ERROR(AddLadder(/*shortfall=*/0));
    return NeedsNoEdges() ? absl::OkStatus() : AddLadder(/*shortfall=*/1);
  }

  // The longest row that stays on chip, in whole steps of the shortest; or 0.
  absl::StatusOr<int64_t> LongestKeptRow(int64_t shortfall) const {
    int64_t kept = 0;
    for (int64_t step = kLongestRow / 2; step >= kShortestRow; step /= 2) {
      ResizeForRows(kept + step - shortfall);
      KILN_ASSIGN_OR_RETURN(const KernelPlan plan,
                            PlanKernel(program_.fusion, device_, context_));
      if (plan.tiling.keeps_elements) kept += step;
    }
    return kept;
  }

  // Whether the kernel for longer rows does nearly as well on those of `plan`.
  // The fusion has that plan's sizes.
  bool CanServe(const Tiling& longer, const KernelPlan& plan) const {
    const Tiling tiling = FitLoop(longer, plan.space.columns);
    if (tiling.lanes != plan.tiling.lanes ||
        tiling.keeps_elements != plan.tiling.keeps_elements ||
        tiling.BlockCount(plan.space) !=
            CeilDiv(plan.space.rows, tiling.thread_rows) *
                tiling.cluster_blocks) {
      return false;
    }
    const CostModel model(plan, tiling.keeps_elements, program_.fusion,
                          device_);
    return model.Estimate(tiling).seconds <=
           (1 + kToleratedLoss) * plan.cost.seconds;
  }

  // Kernels for rows of rising length. A `shortfall` makes those ragged.
  absl::Status AddLadder(int64_t shortfall) {
    KILN_ASSIGN_OR_RETURN(const int64_t kept, LongestKeptRow(shortfall));
    std::set<int64_t, std::greater<>> lengths = {std::max(kept, kShortestRow),
                                                 kShortestRow};
    for (int64_t length = kLongestRow; length > kShortestRow; length /= 2)
      lengths.insert({length, RoundUp(length / 4 * 3, kShortestRow)});

    std::vector<KernelPlan> rungs;
    for (const int64_t length : lengths) {
      KILN_ASSIGN_OR_RETURN(KernelPlan plan, BestForRows(length - shortfall));
      if (rungs.empty() || !CanServe(rungs.back().tiling, plan))
        rungs.push_back(std::move(plan));
    }
    for (; !rungs.empty(); rungs.pop_back()) {
      Add(BindDynamic(std::move(rungs.back()), program_,
                      /*unbounded=*/rungs.size() == 1, device_));
    }
    return absl::OkStatus();
  }

  const AotProgram& program_;
  ResizeStandIn resize_;
  const DeviceSpec& device_;
  const SpareRegisters& spare_;
  mlir::MLIRContext* context_;
  std::vector<KernelVariant> variants_;
};

}  // namespace

absl::StatusOr<std::vector<KernelVariant>> PlanVariants(
    const AotProgram& program, ResizeStandIn resize, const DeviceSpec& device,
    const SpareRegisters& spare, mlir::MLIRContext* context) {
  return VariantPlanner(program, resize, device, spare, context).Plan();
}

}  // namespace kiln
