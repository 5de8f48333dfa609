#include "kernel_plan/access_analysis.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <optional>

#include "kernel_plan/cost_model.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"

namespace kiln {
namespace {

using ::mlir::AffineExpr;
using ::mlir::AffineExprKind;

// A row with fewer whole vectors than this is not worth an edge.
constexpr int64_t kMinRaggedVectors = 16;
// With this much arithmetic for each access, more lanes only multiply the code.
constexpr int64_t kMaxVectorArithmetic = 4096;
// This much arithmetic for each lane takes longer than the lane's accesses.
constexpr int64_t kHeavyLaneArithmetic = 64;
// An access whose guard may cut a vector takes code and a register for each
// lane.
constexpr int64_t kMaxCutAccesses = 16;

bool TouchesMemory(const PlanNode& node) {
  return node.kind == NodeKind::kRead || node.kind == NodeKind::kWrite;
}

int64_t TrafficBytes(const PlanNode& node) {
  return node.footprint * ByteWidth(node.type);
}

// An index as base + step * lane.
struct LaneForm {
  int64_t step;
  // Whether `base` is a multiple of the number of lanes.
  bool aligned;
};

// Finds how indices vary within a vector that lies along one axis.
class LaneAnalysis {
 public:
  LaneAnalysis(const KernelPlan& plan, Axis axis, int64_t lanes,
               mlir::MLIRContext* context)
      : lanes_(lanes), simplifier_(context, LaneDomain(plan, axis, lanes)) {
    const AffineExpr row = getAffineDimExpr(0, context);
    const AffineExpr column = getAffineDimExpr(1, context);
    const AffineExpr in_vector = getAffineDimExpr(kVectorDim, context) * lanes +
                                 getAffineDimExpr(kLaneDim, context);
    if (axis == Axis::kRows) {
      dims_ = {in_vector, column};
    } else if (plan.space.columns % lanes == 0) {
      dims_ = {row, in_vector};
    } else {
      // Ragged rows align their vectors in the whole space, not in the row.
      dims_ = {row, in_vector - row * plan.space.columns};
    }
  }

  std::optional<LaneForm> FormOf(AffineExpr index) {
    const IndexSimplifier::Sum sum =
        simplifier_.ToSum(index.replaceDims(dims_));
    LaneForm form{.step = 0, .aligned = sum.constant % lanes_ == 0};
    for (const auto& [atom, factor] : sum.terms) {
      if (!atom.isFunctionOfDim(kLaneDim)) {
        form.aligned = form.aligned && factor % lanes_ == 0;
      } else if (atom.getKind() == AffineExprKind::DimId) {
        form.step = factor;
      } else {
        return std::nullopt;
      }
    }
    return form;
  }

  bool IsContiguous(AffineExpr index) {
    const std::optional<LaneForm> form = FormOf(index);
    return lanes_ == 1 || (form && form->step == 1 && form->aligned);
  }

  // Whether all lanes are on the same side of each end of `range`.
  bool IsUniform(AffineExpr index, Interval range) {
    return IsContiguous(index - range.low) &&
           (range.high + 1 - range.low) % lanes_ == 0;
  }

 private:
  static constexpr unsigned kVectorDim = 2, kLaneDim = 3;

  static Domain LaneDomain(const KernelPlan& plan, Axis axis, int64_t lanes) {
    const IterationSpace& space = plan.space;
    int64_t extent = axis == Axis::kRows ? space.rows : space.columns;
    if (extent % lanes != 0) extent = space.rows * space.columns;
    Domain domain = plan.domain;
    domain.dims.append(
        {Interval::Below(extent / lanes), Interval::Below(lanes)});
    return domain;
  }

  int64_t lanes_;
  IndexSimplifier simplifier_;
  IndexExprs dims_;
};

// The value of an index where all symbols are 0.
int64_t Evaluate(AffineExpr expr, int64_t row, int64_t column) {
  if (auto constant = mlir::dyn_cast<mlir::AffineConstantExpr>(expr)) {
    return constant.getValue();
  }
  if (auto dim = mlir::dyn_cast<mlir::AffineDimExpr>(expr)) {
    return dim.getPosition() == 0 ? row : column;
  }
  auto binary = mlir::dyn_cast<mlir::AffineBinaryOpExpr>(expr);
  if (!binary) return 0;
  const int64_t a = Evaluate(binary.getLHS(), row, column);
  const int64_t b = Evaluate(binary.getRHS(), row, column);
  if (expr.getKind() == AffineExprKind::Add) return a + b;
  if (expr.getKind() == AffineExprKind::Mul) return a * b;
  return expr.getKind() == AffineExprKind::Mod ? a - FloorDiv(a, b) * b
                                               : FloorDiv(a, b);
}

// Samples the first points of the space, going along `axis`.
double WasteAlong(const KernelPlan& plan, const PlanNode& node, Axis axis,
                  const DeviceSpec& device) {
  const IterationSpace& space = plan.space;
  const int64_t per_sector = device.sector_bytes / ByteWidth(node.type);
  const int64_t count = std::min(per_sector, space.rows * space.columns);
  llvm::SmallVector<int64_t, 32> positions;
  for (int64_t i = 0; i < count; ++i) {
    positions.push_back(
        axis == Axis::kColumns
            ? Evaluate(node.index, i / space.columns, i % space.columns)
            : Evaluate(node.index, i % space.rows, i / space.rows));
  }
  llvm::sort(positions);
  positions.erase(llvm::unique(positions), positions.end());
  // Each gap is fetched too, up to a sector.
  int64_t fetched = 1;
  for (size_t i = 1; i < positions.size(); ++i) {
    fetched += std::min(positions[i] - positions[i - 1], per_sector);
  }
  return static_cast<double>(fetched) / static_cast<double>(positions.size());
}

int64_t ArithmeticPerPoint(const KernelPlan& plan) {
  int64_t count = 0;
  for (const PlanNode& node : plan.nodes) {
    if (node.kind == NodeKind::kCompute && node.per_element) {
      count += InstructionCount(*node.instruction);
    }
  }
  return count;
}

int64_t ArithmeticPerLane(const KernelPlan& plan) {
  int64_t count = 0;
  for (const PlanNode& node : plan.nodes) {
    if (node.kind == NodeKind::kCompute && node.per_lane)
      count += InstructionCount(*node.instruction);
  }
  return count;
}

void MarkPerElement(KernelPlan& plan) {
  const unsigned axis_dim = plan.space.axis == Axis::kRows ? 0 : 1;
  for (PlanNode& node : plan.nodes) {
    if (node.kind == NodeKind::kReduce || node.kind == NodeKind::kWrite)
      continue;
    node.per_element = node.kind == NodeKind::kScan ||
                       node.kind == NodeKind::kContract ||
                       (node.index && node.index.isFunctionOfDim(axis_dim)) ||
                       llvm::any_of(node.Dependencies(), [&](int needed) {
                         return plan.nodes[needed].per_element;
                       });
  }
}

void MarkTransposed(KernelPlan& plan, const DeviceSpec& device) {
  for (PlanNode& node : plan.nodes) {
    if (node.kind == NodeKind::kRead && node.Dependencies().empty() &&
        node.index.isFunctionOfDim(0) &&
        WasteAlong(plan, node, Axis::kColumns, device) >
            2 * WasteAlong(plan, node, Axis::kRows, device)) {
      node.access = Access::kTransposed;
    }
  }
}

// Classifies the nodes for vectors of `lanes`. Says whether that width pays:
// lanes that are accessed one by one are far apart in neighbouring threads.
bool TryLanes(KernelPlan& plan, int64_t lanes) {
  mlir::MLIRContext* context = plan.nodes.back().index.getContext();
  LaneAnalysis columns(plan, Axis::kColumns, lanes, context);
  auto any_per_lane = [&](llvm::ArrayRef<int> nodes) {
    return llvm::any_of(nodes, [&](int id) { return plan.nodes[id].per_lane; });
  };
  double wide_bytes = 0, scattered_bytes = 0;
  int64_t cut_accesses = 0;
  for (PlanNode& node : plan.nodes) {
    node.per_lane = any_per_lane(node.Dependencies());
    if (node.kind == NodeKind::kReduce) {
      node.per_lane = lanes > 1 && plan.space.axis == Axis::kRows;
    }
    if (node.kind == NodeKind::kScan || node.kind == NodeKind::kContract) {
      node.per_lane = lanes > 1;
    }
    if (!node.index) continue;
    if (node.access == Access::kTransposed) {
      if (plan.space.rows % lanes != 0 ||
          !LaneAnalysis(plan, Axis::kRows, lanes, context)
               .IsContiguous(node.index)) {
        return false;
      }
      node.per_lane = lanes > 1;
      continue;
    }

    node.lane_step.reset();
    const bool regular = !any_per_lane(node.offsets);
    if (regular && node.kind == NodeKind::kInRange &&
        columns.IsUniform(node.index, node.range)) {
      node.lane_step = 0;
    } else if (std::optional<LaneForm> form = columns.FormOf(node.index);
               regular && form) {
      node.lane_step = form->step;
    }
    node.per_lane = node.per_lane || node.lane_step != 0;
    if (!TouchesMemory(node)) continue;
    if (node.guard != kNoNode && plan.nodes[node.guard].per_lane)
      ++cut_accesses;

    const bool wide = node.lane_step == 1 && columns.IsContiguous(node.index);
    node.access = wide ? Access::kContiguous : Access::kScalar;
    if (node.per_lane) {
      (wide ? wide_bytes : scattered_bytes) +=
          static_cast<double>(TrafficBytes(node));
    }
  }
  return cut_accesses <= kMaxCutAccesses &&
         (scattered_bytes == 0 || scattered_bytes < wide_bytes);
}

// A vector that a guard may cut is read whole if it is sure to be in bounds.
// Nothing looks at the lanes that the guard leaves out.
void UnmaskSafeVectors(KernelPlan& plan, const Fusion& fusion) {
  for (PlanNode& node : plan.nodes) {
    if (node.kind != NodeKind::kRead || node.access != Access::kContiguous ||
        node.guard == kNoNode || !plan.nodes[node.guard].per_lane) {
      continue;
    }
    const int64_t count = fusion.operands[node.number]->shape().element_count();
    if (2 * node.footprint > plan.space.rows * plan.space.columns &&
        Interval::Below(count).Contains(
            IndexSimplifier(node.index.getContext(), plan.domain)
                .RangeOf(node.index))) {
      node.guard = kNoNode;
    }
  }
}

}  // namespace

void ChooseAccesses(KernelPlan& plan, const Fusion& fusion, bool may_transpose,
                    const DeviceSpec& device) {
  MarkPerElement(plan);
  if (may_transpose) MarkTransposed(plan, device);

  const int64_t element_bytes = DominantElementBytes(plan);
  const int64_t columns = plan.space.columns;
  int64_t lanes = std::max<int64_t>(1, device.vector_bytes / element_bytes);
  const int64_t arithmetic = ArithmeticPerPoint(plan);
  while (lanes > 1 && lanes * arithmetic > kMaxVectorArithmetic) lanes /= 2;
  // The lanes of a vector could collide with each other.
  if (plan.Has(Merge::kAtomic) || plan.Has(Merge::kSerial)) lanes = 1;
  // Vectors of so few columns would leave cores idle, and each lane has its own
  // exchanges, which are most of the code.
  if (plan.space.axis == Axis::kRows && plan.Has(NodeKind::kReduce) &&
      element_bytes >= 4 && columns / lanes < device.core_count) {
    lanes = 1;
  }
  // Each lane of a column has an accumulator for each reduction.
  constexpr int64_t kMaxAccumulators = 16, kFewestLanes = 4;
  const int64_t reductions = llvm::count_if(
      plan.nodes,
      [](const PlanNode& node) { return node.kind == NodeKind::kReduce; });
  while (plan.space.axis == Axis::kRows && lanes > kFewestLanes &&
         lanes * reductions > kMaxAccumulators) {
    lanes /= 2;
  }
  // A row's edge would be scanned out of turn, and moves the columns of a
  // thread from row to row.
  const bool may_be_ragged = plan.space.axis == Axis::kColumns &&
                             !plan.Has(NodeKind::kScan) &&
                             !plan.Has(Merge::kOverTurns);
  // A ragged row must hold a vector after the longest head.
  const int64_t sector_elements = device.sector_bytes / element_bytes;
  for (; lanes > 1; lanes /= 2) {
    const bool fits =
        columns % lanes == 0 ||
        (may_be_ragged && columns >= std::max(kMinRaggedVectors * lanes,
                                              sector_elements + lanes));
    if (fits && TryLanes(plan, lanes)) break;
  }
  // The lanes of a shorter vector may share most of their work, as the words of
  // one block of random bits do.
  if (const int64_t each = ArithmeticPerLane(plan);
      lanes > 2 && each >= kHeavyLaneArithmetic) {
    if (TryLanes(plan, lanes / 2) && 2 * ArithmeticPerLane(plan) < each) {
      lanes /= 2;
    } else {
      TryLanes(plan, lanes);
    }
  }
  if (lanes == 1) TryLanes(plan, 1);
  plan.tiling.lanes = lanes;
  UnmaskSafeVectors(plan, fusion);
  if (columns % lanes != 0) {
    plan.tiling.row_alignment = plan.space.rows == 1 ? 1 : sector_elements;
  }
}

void ChooseFactorAccesses(KernelPlan& factor, const DeviceSpec& device) {
  TryLanes(factor, 1);
  double gain_along_rows = 0;
  for (const PlanNode& node : factor.nodes) {
    if (node.kind != NodeKind::kRead) continue;
    gain_along_rows += static_cast<double>(TrafficBytes(node)) *
                       (WasteAlong(factor, node, Axis::kColumns, device) -
                        WasteAlong(factor, node, Axis::kRows, device));
  }
  factor.space.axis = gain_along_rows > 0 ? Axis::kRows : Axis::kColumns;
}

double SectorWaste(const KernelPlan& plan, const PlanNode& node,
                   const DeviceSpec& device) {
  const bool transposed = node.access == Access::kTransposed;
  return WasteAlong(plan, node, transposed ? Axis::kRows : Axis::kColumns,
                    device);
}

int64_t DominantElementBytes(const KernelPlan& plan) {
  std::map<int64_t, double> traffic_by_width;
  for (const PlanNode& node : plan.nodes) {
    if (TouchesMemory(node)) {
      traffic_by_width[ByteWidth(node.type)] +=
          static_cast<double>(TrafficBytes(node));
    }
  }
  return llvm::max_element(traffic_by_width, llvm::less_second())->first;
}

}  // namespace kiln
