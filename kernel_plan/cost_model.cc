#include "kernel_plan/cost_model.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "hlo/computation.h"
#include "kernel_plan/access_analysis.h"
#include "kernel_plan/stages.h"
#include "llvm/ADT/STLExtras.h"

namespace kiln {
namespace {

// The share of its issue slots that a real kernel fills.
constexpr double kIssueEfficiency = 0.6;
// The norm that adds the times of memory, arithmetic and waiting.
constexpr double kOverlap = 6;
// Finding a thread's place, and one step of an exchange between threads.
constexpr int64_t kPrologueInstructions = 12;
constexpr int64_t kExchangeInstructions = 2;
// The steps of a scan across a block.
constexpr int64_t kScanSteps = 10;

// What a block waits for, in cycles: a trip to memory under load, one to the
// last cache, a step of a shuffle, a barrier with its shared memory, a barrier
// of a cluster, and each instruction of a thread.
constexpr double kMemoryCycles = 1400;
constexpr double kCacheCycles = 600;
constexpr double kShuffleCycles = 30;
constexpr double kBarrierCycles = 120;
constexpr double kClusterCycles = 900;
constexpr double kInstructionCycles = 2.5;
// One core can draw this many times its share of memory's rate.
constexpr double kCoreDraw = 2.5;
// The device starts one block at a time.
constexpr double kDispatchCycles = 1.5;
// Clusters start later, and each doubling of their size leaves a share of the
// cores' room unused, since they are placed whole.
constexpr double kClusterStartCycles = 2000;
constexpr double kClusterWaste = 0.02;
// What memory loses when a block takes only part of each cache line.
constexpr double kPartLineWaste = 0.5;
// A core gives out registers in multiples of this, for each thread.
constexpr int64_t kRegisterUnit = 8;
// A scan across blocks takes a ticket, and waits for two levels of totals.
constexpr int64_t kLookBackTrips = 2;

// Counted in sm_90 machine code for f32 and 32-bit integers.
int64_t BaseInstructionCount(const HloInstruction& instruction,
                             bool approximate) {
  switch (instruction.opcode()) {
    KILN_CASE_NOT_ELEMENTWISE
    case HloOpcode::kImag:
    case HloOpcode::kReal:
      return 0;
    case HloOpcode::kAbs:
    case HloOpcode::kAdd:
    case HloOpcode::kAnd:
    case HloOpcode::kCeil:
    case HloOpcode::kClz:
    case HloOpcode::kCompare:
    case HloOpcode::kConvert:
    case HloOpcode::kFloor:
    case HloOpcode::kIsFinite:
    case HloOpcode::kMaximum:
    case HloOpcode::kMinimum:
    case HloOpcode::kMulhi:
    case HloOpcode::kMultiply:
    case HloOpcode::kNegate:
    case HloOpcode::kNot:
    case HloOpcode::kOr:
    case HloOpcode::kPopulationCount:
    case HloOpcode::kRoundNearestEven:
    case HloOpcode::kSelect:
    case HloOpcode::kShiftLeft:
    case HloOpcode::kShiftRightArithmetic:
    case HloOpcode::kShiftRightLogical:
    case HloOpcode::kSubtract:
    case HloOpcode::kXor:
      return 1;
    case HloOpcode::kClamp:
    case HloOpcode::kRoundNearestAfz:
    case HloOpcode::kRsqrt:
    case HloOpcode::kSign:
      return 4;
    case HloOpcode::kExp:
      return approximate ? 5 : 8;
    case HloOpcode::kDivide:
      return approximate ? 4 : 15;
    case HloOpcode::kLogistic:
    case HloOpcode::kTanh:
      return approximate ? 8 : 20;
    case HloOpcode::kReducePrecision:
    case HloOpcode::kSqrt:
      return 15;
    case HloOpcode::kAcos:
    case HloOpcode::kAsin:
    case HloOpcode::kCbrt:
    case HloOpcode::kCosh:
    case HloOpcode::kErf:
    case HloOpcode::kExpm1:
    case HloOpcode::kLog:
    case HloOpcode::kLog1p:
    case HloOpcode::kSinh:
      return 25;
    case HloOpcode::kAcosh:
    case HloOpcode::kAsinh:
    case HloOpcode::kAtan2:
    case HloOpcode::kAtanh:
    case HloOpcode::kCos:
    case HloOpcode::kRemainder:
    case HloOpcode::kSin:
    case HloOpcode::kTan:
      return 45;
    case HloOpcode::kPower:
      return 85;
    case HloOpcode::kMap:
      break;
  }
  return 0;
}

int64_t CalleeInstructionCount(const HloInstruction& caller) {
  int64_t count = 0;
  for (const HloInstruction* instruction : caller.callee()->instructions()) {
    count += InstructionCount(*instruction);
  }
  return count;
}

// A quotient or a remainder by a constant is a multiply and two shifts; sums
// and products pair up, and are mostly shared between chunks.
int64_t IndexInstructionCount(mlir::AffineExpr index) {
  int64_t count = 1;
  index.walk([&](mlir::AffineExpr expr) {
    if (expr.getKind() == mlir::AffineExprKind::FloorDiv ||
        expr.getKind() == mlir::AffineExprKind::Mod) {
      count += 3;
    }
  });
  return count;
}

// For all the lanes of a vector.
int64_t NodeInstructionCount(const PlanNode& node, int64_t lanes) {
  const int64_t copies = node.per_lane ? lanes : 1;
  const int64_t index = node.index
                            ? IndexInstructionCount(node.index) *
                                  (node.lane_step.has_value() ? 1 : copies)
                            : 0;
  // Narrow floats are unpacked after a read and packed before a write.
  const int64_t packing = IsNarrowFloat(node.type) ? copies : 0;
  switch (node.kind) {
    case NodeKind::kConstant:
    case NodeKind::kContract:
    case NodeKind::kReduceResult:
      return 0;
    case NodeKind::kAnd:
    case NodeKind::kChoice:
    case NodeKind::kIndex:
    case NodeKind::kInRange:
    case NodeKind::kIsInside:
    case NodeKind::kOffset:
      return index + copies;
    case NodeKind::kCompute:
      return copies * InstructionCount(*node.instruction, node.approximate);
    case NodeKind::kLookBack:
      return 2 * kScanSteps * kExchangeInstructions;
    case NodeKind::kReduce:
      return lanes * CalleeInstructionCount(*node.instruction);
    case NodeKind::kScan:
      return (2 * lanes + kScanSteps) *
                 CalleeInstructionCount(*node.instruction) +
             kScanSteps * kExchangeInstructions;
    case NodeKind::kRead:
    case NodeKind::kWrite:
      if (node.merge == Merge::kOverTurns)
        return lanes * CalleeInstructionCount(*node.instruction);
      if (node.access == Access::kContiguous) return index + packing + 2;
      return index + packing + 2 * copies;
  }
}

// What a thread spends on the product itself, and on staging its factors.
int64_t ContractionInstructionCount(const KernelPlan& plan,
                                    const Tiling& tiling) {
  int64_t staging = 0;
  for (const KernelPlan& factor : plan.factors) {
    for (const PlanNode& node : factor.nodes)
      staging += NodeInstructionCount(node, 1);
  }
  return plan.factors[0].space.columns *
         (tiling.chunks * (tiling.lanes + 1) +
          CeilDiv(staging * tiling.lanes, tiling.thread_rows));
}

}  // namespace

int64_t RegisterLimit(const Tiling& tiling, const DeviceSpec& device) {
  // Each of a core's schedulers has its share of the registers.
  const int64_t threads = RoundUp(tiling.threads(), device.lanes_per_core);
  return std::min<int64_t>(
      device.max_registers_per_thread,
      device.registers_per_core / threads / kRegisterUnit * kRegisterUnit);
}

int64_t FreeRegisters(const KernelPlan& plan, const DeviceSpec& device) {
  return RegisterLimit(plan.tiling, device) - plan.cost.registers;
}

int64_t FreeRegistersAfterSpill(const KernelPlan& plan, int64_t spill_bytes,
                                const DeviceSpec& device) {
  // As many more as were spilled, within these bounds.
  constexpr int64_t kLeastRelief = 8, kMostRelief = 48;
  return FreeRegisters(plan, device) +
         std::clamp(spill_bytes / 4, kLeastRelief, kMostRelief);
}

int64_t InstructionCount(const HloInstruction& instruction, bool approximate) {
  if (instruction.opcode() == HloOpcode::kMap) {
    return CalleeInstructionCount(instruction);
  }
  // A convert to or from a narrow float is the packing that its access counts.
  if (instruction.opcode() == HloOpcode::kConvert) {
    const ElementType from = instruction.operand(0)->shape().type(),
                      to = instruction.shape().type();
    if (IsFloat(from) && IsFloat(to) &&
        IsNarrowFloat(from) != IsNarrowFloat(to))
      return 0;
  }
  const int64_t count = BaseInstructionCount(instruction, approximate);
  return count == 0 ? 0 : count * RegisterCount(instruction.shape().type());
}

int64_t ReadBytesPerChunk(const KernelPlan& plan,
                          llvm::ArrayRef<Stage> stages) {
  int64_t most = 0;
  for (const Stage& stage : stages) {
    int64_t bytes = 0;
    for (int id : stage.nodes) {
      const PlanNode& node = plan.nodes[id];
      if (Streams(plan, node))
        bytes += ByteWidth(node.type) * (node.per_lane ? plan.tiling.lanes : 1);
    }
    most = std::max(most, bytes);
  }
  return most;
}

CostModel::CostModel(const KernelPlan& plan, bool keeps_elements,
                     const Fusion& fusion, const DeviceSpec& device)
    : plan_(plan), device_(device), element_bytes_(DominantElementBytes(plan)) {
  const std::vector<Stage> stages = AssignStages(plan, keeps_elements);
  chunk_read_bytes_ = ReadBytesPerChunk(plan, stages);
  chunk_registers_ = KeptRegistersPerChunk(plan, stages);
  for (const PlanNode& node : plan.nodes) {
    if (node.merge == Merge::kOverTurns)
      chunk_registers_ += plan.tiling.lanes * RegisterCount(node.type);
  }
  // A run-time offset is a trip to memory before the data's.
  if (plan.Has(NodeKind::kOffset)) ++line_trips_;
  if (plan.Has(NodeKind::kLookBack)) line_trips_ += kLookBackTrips;
  CountInstructions(stages);
  CountBytes(stages, fusion);
}

void CostModel::CountInstructions(llvm::ArrayRef<Stage> stages) {
  const int64_t lanes = plan_.tiling.lanes;
  for (const Stage& stage : stages) {
    for (int id : stage.nodes) {
      const PlanNode& node = plan_.nodes[id];
      (node.per_element ? chunk_instructions_ : line_instructions_) +=
          NodeInstructionCount(node, lanes);
      if (node.kind == NodeKind::kScan) ++scans_;
    }
    for (int id : stage.reductions) {
      const PlanNode& node = plan_.nodes[id];
      chunk_instructions_ += NodeInstructionCount(node, lanes);
      step_instructions_ +=
          (node.per_lane ? lanes : 1) *
          (kExchangeInstructions + CalleeInstructionCount(*node.instruction));
    }
    if (!stage.reductions.empty()) ++exchanges_;
    if (llvm::any_of(stage.nodes,
                     [&](int id) { return Streams(plan_, plan_.nodes[id]); }))
      ++loading_stages_;
  }
}

void CostModel::CountBytes(llvm::ArrayRef<Stage> stages, const Fusion& fusion) {
  // Adds a read's elements to those of its operand, and returns the new bytes.
  auto add_read = [&](const PlanNode& read, std::vector<int64_t>& elements) {
    const int64_t added = std::min(
        read.footprint, fusion.operands[read.number]->shape().element_count() -
                            elements[read.number]);
    elements[read.number] += added;
    return added * ByteWidth(read.type);
  };
  for (const Stage& stage : stages) {
    std::vector<int64_t> read_by_stage(fusion.operands.size());
    for (int id : stage.nodes) {
      const PlanNode& node = plan_.nodes[id];
      int64_t bytes = 0;
      if (node.kind == NodeKind::kWrite) {
        const bool over_turns = node.merge == Merge::kOverTurns;
        for (int input :
             llvm::ArrayRef(node.inputs).drop_back(over_turns ? 1 : 0))
          bytes += node.footprint * ByteWidth(plan_.nodes[input].type);
        bytes_written_ += bytes;
        if (node.merge != Merge::kReplace && !over_turns) bytes_read_ += bytes;
      } else if (node.kind == NodeKind::kRead) {
        bytes = add_read(node, read_by_stage);
      } else {
        continue;
      }
      bus_bytes_ +=
          static_cast<double>(bytes) * SectorWaste(plan_, node, device_);
    }
  }

  std::vector<int64_t> read_by_kernel(fusion.operands.size());
  for (const PlanNode& node : plan_.nodes) {
    if (node.kind == NodeKind::kRead)
      bytes_read_ += add_read(node, read_by_kernel);
  }
  for (const KernelPlan& factor : plan_.factors) {
    for (const PlanNode& node : factor.nodes) {
      if (node.kind != NodeKind::kRead) continue;
      const int64_t bytes = add_read(node, read_by_kernel);
      bytes_read_ += bytes;
      bus_bytes_ += static_cast<double>(bytes);
    }
  }
}

int64_t CostModel::ThreadsPerLine(const Tiling& tiling) const {
  return plan_.space.axis == Axis::kColumns
             ? tiling.thread_columns * tiling.cluster_blocks
             : tiling.thread_rows;
}

int64_t CostModel::SharedBytes(const Tiling& tiling) const {
  const bool along_columns = plan_.space.axis == Axis::kColumns;
  // Each subgroup leaves a partial result for each line that it has a part of.
  int64_t partials = 0;
  if (along_columns && ThreadsPerLine(tiling) > plan_.subgroup_size) {
    partials = tiling.threads() / plan_.subgroup_size * tiling.cluster_blocks;
  } else if (!along_columns && tiling.thread_rows > 1) {
    partials = tiling.threads() * tiling.lanes;
  }
  int64_t bytes = 0;
  for (const KernelPlan& factor : plan_.factors) {
    bytes += kDepthStep * (tiling.thread_columns + 1) * tiling.lanes *
             ByteWidth(factor.nodes.back().type);
  }
  for (const PlanNode& node : plan_.nodes) {
    if (node.access == Access::kTransposed) {
      const int64_t side = tiling.thread_columns * tiling.lanes;
      bytes += side * (side * ByteWidth(node.type) + 8);
    } else if (node.kind == NodeKind::kReduce || node.kind == NodeKind::kScan) {
      for (int input :
           llvm::ArrayRef(node.inputs).take_front(node.inputs.size() / 2)) {
        bytes +=
            RoundUp(partials * RegisterCount(plan_.nodes[input].type) * 4, 8);
      }
    } else if (node.kind == NodeKind::kLookBack) {
      // Two exchanges, and the ticket.
      bytes += 3 * RoundUp(partials * 4 + 8, device_.vector_bytes);
    }
  }
  return bytes;
}

double CostModel::BlockSeconds(const Tiling& tiling,
                               const KernelCost& cost) const {
  const int64_t threads = ThreadsPerLine(tiling);
  double exchange = kShuffleCycles * llvm::Log2_64_Ceil(threads);
  if (tiling.cluster_blocks > 1) {
    exchange += kClusterCycles;
  } else if (threads > plan_.subgroup_size || plan_.space.axis == Axis::kRows) {
    exchange += kBarrierCycles;
  }
  const int64_t trips =
      loading_stages_ * (tiling.chunks / tiling.unroll) + line_trips_;
  const double first_turn = static_cast<double>(trips) * kMemoryCycles;
  const double later_turn =
      tiling.prefetch ? static_cast<double>(trips) * kCacheCycles : first_turn;
  const auto turns = static_cast<double>(tiling.turns);
  const double cycles =
      first_turn + (turns - 1) * later_turn +
      turns * exchange *
          static_cast<double>(exchanges_ + scans_ * tiling.chunks) +
      static_cast<double>(cost.instructions) *
          std::max(kInstructionCycles, static_cast<double>(tiling.threads()) /
                                           device_.lanes_per_core /
                                           kIssueEfficiency);
  const double core_bytes_per_second =
      kCoreDraw * device_.memory_bytes_per_second / device_.core_count;
  const double bytes =
      bus_bytes_ / static_cast<double>(tiling.BlockCount(plan_.space));
  return cycles / device_.clock_hz + bytes / core_bytes_per_second;
}

int64_t ResidentBlocks(const DeviceSpec& device, int64_t threads,
                       int64_t registers, int64_t shared_bytes) {
  threads = RoundUp(threads, device.subgroup_size);
  return std::max<int64_t>(
      1,
      std::min<int64_t>(
          {device.max_blocks_per_core, device.max_threads_per_core / threads,
           device.registers_per_core /
               (threads * RoundUp(registers, kRegisterUnit)),
           device.shared_bytes_per_core / std::max<int64_t>(shared_bytes, 1)}));
}

double CostModel::LineWaste(const Tiling& tiling) const {
  const int64_t columns = tiling.thread_columns * tiling.lanes;
  if (plan_.space.axis == Axis::kColumns || columns >= plan_.space.columns)
    return 1;
  const double share = static_cast<double>(columns * element_bytes_) /
                       static_cast<double>(device_.line_bytes);
  return 1 + kPartLineWaste * std::max(0.0, 1 - share);
}

KernelCost CostModel::Estimate(const Tiling& tiling) const {
  const int64_t scratch_bytes =
      plan_.Has(NodeKind::kLookBack) ? 8 * plan_.space.rows : 0;
  // Loads that are in flight land in the registers that will keep them.
  const int64_t loading_registers =
      tiling.unroll * CeilDiv(chunk_read_bytes_, 4) - kWorkingRegisters / 2;
  KernelCost cost{
      .bytes_read = bytes_read_ + scratch_bytes,
      .bytes_written = bytes_written_ + scratch_bytes,
      .shared_bytes = SharedBytes(tiling),
      .registers =
          kWorkingRegisters +
          std::max(chunk_registers_ * tiling.chunks, loading_registers),
      .instructions =
          kPrologueInstructions +
          tiling.turns *
              (line_instructions_ + chunk_instructions_ * tiling.chunks +
               step_instructions_ *
                   llvm::Log2_64_Ceil(ThreadsPerLine(tiling)))};
  if (!plan_.factors.empty())
    cost.instructions += ContractionInstructionCount(plan_, tiling);

  const int64_t block_count = tiling.BlockCount(plan_.space);
  const auto blocks = static_cast<double>(block_count);
  const double memory_seconds =
      bus_bytes_ * LineWaste(tiling) / device_.memory_bytes_per_second /
      std::min(1.0, kCoreDraw * blocks / device_.core_count);
  // The busiest core sets the pace.
  const auto core_blocks =
      static_cast<double>(CeilDiv(block_count, device_.core_count));
  const double compute_seconds =
      core_blocks *
      static_cast<double>(RoundUp(tiling.threads(), plan_.subgroup_size) *
                          cost.instructions) /
      (kIssueEfficiency * device_.clock_hz * device_.lanes_per_core);
  const double block_seconds = BlockSeconds(tiling, cost);
  const double waves =
      std::ceil(core_blocks / static_cast<double>(ResidentBlocks(
                                  device_, tiling.threads(), cost.registers,
                                  cost.shared_bytes)));
  // The longest hides the others, until they are close.
  double powers = 0;
  for (const double seconds :
       {memory_seconds, compute_seconds, waves * block_seconds,
        blocks * kDispatchCycles / device_.clock_hz}) {
    powers += std::pow(seconds, kOverlap);
  }
  cost.seconds = device_.launch_seconds +
                 std::pow(powers, 1 / kOverlap) *
                     (1 + kClusterWaste * std::log2(tiling.cluster_blocks));
  if (tiling.cluster_blocks > 1)
    cost.seconds += kClusterStartCycles / device_.clock_hz;
  return cost;
}

}  // namespace kiln
