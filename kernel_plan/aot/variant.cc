#include "kernel_plan/aot/variant.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/arithmetic.h"
#include "llvm/ADT/STLExtras.h"

namespace kiln {
namespace {

using ::mlir::AffineExpr;
using Role = LaunchScalar::Role;

// The bounds of a space. Their product fits an index.
constexpr int64_t kMaxColumns = int64_t{1} << 36;
constexpr int64_t kMaxPoints = int64_t{1} << 62;

// The columns that one trip of a loop covers.
int64_t TripColumns(const Tiling& tiling) {
  return tiling.cluster_blocks * tiling.thread_columns * tiling.unroll *
         tiling.lanes;
}

// What both kinds of program need in order to leave the stand-in's sizes.
class Binder {
 public:
  Binder(KernelPlan stand_in, const AotProgram& program,
         const DeviceSpec& device)
      : variant_{std::move(stand_in)},
        program_(program),
        device_(device),
        context_(plan().nodes.back().index.getContext()),
        has_edge_(plan().space.columns % lanes() != 0) {
    plan().index_bits = 64;
    variant_.tiled_columns = plan().space.columns;
  }

  KernelPlan& plan() { return variant_.plan; }
  mlir::MLIRContext* context() const { return context_; }
  int64_t lanes() const { return variant_.plan.tiling.lanes; }
  bool has_edge() const { return has_edge_; }

  // A host expression, as the kernel sees it.
  AffineExpr Value(AffineExpr host) {
    return IsConstant(host) ? host : getAffineSymbolExpr(Pass(host), context_);
  }
  AffineExpr Divisor(AffineExpr host) {
    if (IsConstant(host))
      return host == 0 ? getAffineConstantExpr(1, context_) : host;
    std::vector<LaunchScalar>& scalars = variant_.scalars;
    auto multiplier = Find(host, Role::kMultiplier);
    if (multiplier == std::ssize(scalars)) {
      scalars.insert(scalars.end(),
                     {{host}, {host, Role::kMultiplier}, {host, Role::kShift}});
      ++multiplier;
    }
    return getAffineSymbolExpr(multiplier - 1, context_);
  }

  void Limit(AffineExpr host, int64_t most) {
    variant_.limits.push_back({host, most});
  }

  // Each block takes the next run of the points.
  void SpreadPoints(AffineExpr points) {
    const Tiling& tiling = plan().tiling;
    const int64_t tile = tiling.thread_columns * tiling.chunks * lanes();
    plan().space.columns =
        (device_.max_grid_x - 1) * tile + (has_edge_ ? 1 : 0);
    extents_.columns = Pass(points);
    Limit(points, plan().space.columns);
    variant_.blocks = points.ceilDiv(tile);
  }

  void SpreadRows(AffineExpr rows, AffineExpr columns, bool unbounded) {
    IterationSpace& space = plan().space;
    Tiling& tiling = plan().tiling;
    if (unbounded) {
      space.columns = kMaxColumns + (has_edge_ ? 1 : 0);
      tiling = FitLoop(tiling, space.columns);
    }
    if (columns != space.columns) {
      extents_.columns = Pass(columns);
      Limit(columns, space.columns);
      if (tiling.is_loop()) {
        extents_.chunks = Pass(
            (columns.floorDiv(lanes()) * lanes()).ceilDiv(TripColumns(tiling)) *
            tiling.unroll);
      }
    }
    space.rows = std::min(
        device_.max_grid_x / tiling.cluster_blocks * tiling.thread_rows,
        kMaxPoints / space.columns);
    extents_.rows = Pass(rows);
    Limit(rows, space.rows);
    variant_.blocks = rows.ceilDiv(tiling.thread_rows) * tiling.cluster_blocks;
  }

  // Calls `bind` with each read and its operand, and each write and null.
  void ForEachAccess(
      llvm::function_ref<void(PlanNode&, const AotOperand*)> bind) {
    for (PlanNode& node : plan().nodes) {
      if (node.kind == NodeKind::kWrite) bind(node, nullptr);
      if (node.kind == NodeKind::kRead)
        bind(node, &program_.operands[node.number]);
    }
  }

  KernelVariant Finish() && {
    plan().extent_scalars = extents_;
    return std::move(variant_);
  }

 private:
  static bool IsConstant(AffineExpr expr) {
    return mlir::isa<mlir::AffineConstantExpr>(expr);
  }

  int64_t Find(AffineExpr host, Role role) const {
    return absl::c_find_if(variant_.scalars,
                           [&](const LaunchScalar& scalar) {
                             return scalar.of == host && scalar.role == role;
                           }) -
           variant_.scalars.begin();
  }

  // The number of the scalar that has the value.
  int64_t Pass(AffineExpr host) {
    const int64_t number = Find(host, Role::kValue);
    if (number == std::ssize(variant_.scalars))
      variant_.scalars.push_back({host});
    return number;
  }

  KernelVariant variant_;
  const AotProgram& program_;
  const DeviceSpec& device_;
  mlir::MLIRContext* context_;
  bool has_edge_;
  ExtentScalars extents_;
};

// Indexes arrays whose dimensions run along the program's axes.
class AxisIndexer {
 public:
  AxisIndexer(const AotProgram& program, Binder& binder)
      : program_(program),
        binder_(binder),
        rows_(program.row_axes),
        axes_(std::ssize(program.extents)) {}

  AffineExpr Extent(int64_t first, int64_t end) const {
    return ExtentOfAxes(program_, first, end, binder_.context());
  }

  // Of the last axes, as many as every array has at its end or lacks.
  AffineExpr InnerExtent() const {
    int64_t first = rows_;
    for (const AotOperand& operand : program_.operands) {
      const Dims& axes = operand.axes;
      if (axes.empty()) continue;
      if (axes.back() == axes_ - 1) {
        first = std::max(first, RunsOf(axes).back().first);
      } else if (!absl::c_contains(axes, axes_ - 1)) {
        first = std::max(first, *absl::c_max_element(axes) + 1);
      }
    }
    return Extent(first, axes_);
  }

  AffineExpr Position(const Dims& axes) {
    AffineExpr position = getAffineConstantExpr(0, binder_.context());
    for (const auto [first, end] : RunsOf(axes)) {
      if (position != 0)
        position = position * binder_.Value(Extent(first, end));
      position = position + Coordinate(first, end);
    }
    return position;
  }

  // How a position grows from lane to lane, if evenly. `whole` says that no
  // vector passes the end of the inner extent.
  std::optional<int64_t> LaneStep(const Dims& axes, bool whole) const {
    if (absl::c_all_of(axes, [&](int64_t axis) { return axis < rows_; }))
      return 0;
    if (axes == Leading(axes_) || (whole && axes.back() == axes_ - 1)) return 1;
    if (whole && !absl::c_contains(axes, axes_ - 1)) return 0;
    return std::nullopt;
  }

  static Dims Leading(int64_t count) {
    Dims axes(count);
    std::iota(axes.begin(), axes.end(), 0);
    return axes;
  }

 private:
  // Axes that follow each other, within the rows or within the columns.
  struct Run {
    int64_t first, end;
  };

  std::vector<Run> RunsOf(const Dims& axes) const {
    std::vector<Run> runs;
    for (const int64_t axis : axes) {
      if (runs.empty() || runs.back().end != axis || axis == rows_)
        runs.push_back({axis, axis});
      ++runs.back().end;
    }
    return runs;
  }

  AffineExpr Coordinate(int64_t first, int64_t end) {
    const bool of_rows = first < rows_;
    const Run all = of_rows ? Run{0, rows_} : Run{rows_, axes_};
    AffineExpr number = getAffineDimExpr(of_rows ? 0 : 1, binder_.context());
    if (end < all.end)
      number = number.floorDiv(binder_.Divisor(Extent(end, all.end)));
    return first > all.first ? number % binder_.Divisor(Extent(first, end))
                             : number;
  }

  const AotProgram& program_;
  Binder& binder_;
  int64_t rows_, axes_;
};

}  // namespace

AffineExpr ExtentOfAxes(const AotProgram& program, int64_t first, int64_t end,
                        mlir::MLIRContext* context) {
  AffineExpr product = getAffineConstantExpr(1, context);
  for (int64_t axis = first; axis < end; ++axis)
    product = product * program.extents[axis];
  return product;
}

Tiling FitLoop(Tiling tiling, int64_t columns) {
  if (!tiling.is_loop()) return tiling;
  const int64_t trips =
      CeilDiv(columns / tiling.lanes * tiling.lanes, TripColumns(tiling));
  tiling.chunks = std::max<int64_t>(2, trips) * tiling.unroll;
  return tiling;
}

KernelVariant BindDynamic(KernelPlan plan, const AotProgram& program,
                          bool unbounded, const DeviceSpec& device) {
  Binder binder(std::move(plan), program, device);
  AxisIndexer indexer(program, binder);
  const int64_t axes = std::ssize(program.extents);
  const AffineExpr columns = indexer.Extent(program.row_axes, axes);
  // With constant columns there is no other variant to leave the call to.
  const AffineExpr spare = indexer.InnerExtent() % binder.lanes();
  const bool whole =
      !binder.has_edge() && (spare == 0 || !program.reduces ||
                             columns != binder.plan().space.columns);
  if (whole) binder.Limit(spare, 0);
  if (program.reduces) {
    binder.SpreadRows(indexer.Extent(0, program.row_axes), columns, unbounded);
  } else {
    binder.SpreadPoints(columns);
  }

  // The stand-in's own iotas count along the last axis.
  for (PlanNode& node : binder.plan().nodes) {
    if (node.kind != NodeKind::kIndex) continue;
    node.index = indexer.Position({axes - 1});
    if (!program.reduces) node.lane_step.reset();
  }
  const Dims all = AxisIndexer::Leading(axes);
  const Dims rows = AxisIndexer::Leading(program.row_axes);
  binder.ForEachAccess([&](PlanNode& node, const AotOperand* operand) {
    using Kind = AotOperand::Kind;
    const Dims& along = operand ? operand->axes : node.per_element ? all : rows;
    node.index = operand && operand->kind == Kind::kSize
                     ? binder.Value(operand->size)
                     : indexer.Position(along);
    node.lane_step = indexer.LaneStep(along, whole);
    if (operand &&
        (operand->kind == Kind::kSize || operand->kind == Kind::kCoordinate)) {
      node.kind = NodeKind::kIndex;
    }
    node.access = node.lane_step == 1 && node.kind != NodeKind::kIndex
                      ? Access::kContiguous
                      : Access::kScalar;
  });
  std::erase_if(binder.plan().overwrites, [&](const Overwrite& overwrite) {
    return program.operands[overwrite.operand].axes != all;
  });
  return std::move(binder).Finish();
}

KernelVariant BindAnyRank(KernelPlan plan, const AotProgram& program,
                          int64_t groups, const DeviceSpec& device) {
  Binder binder(std::move(plan), program, device);
  auto host = [&](int64_t symbol) {
    return getAffineSymbolExpr(symbol, binder.context());
  };
  binder.Limit(host(BroadcastSymbols::kGroupCount), groups);
  if (!binder.has_edge())
    binder.Limit(host(BroadcastSymbols::Extent(0)) % binder.lanes(), 0);
  binder.SpreadPoints(host(BroadcastSymbols::kElementCount));

  IndexExprs coordinates = {getAffineDimExpr(1, binder.context())};
  for (int64_t group = 0; group + 1 < groups; ++group) {
    const AffineExpr extent =
        binder.Divisor(host(BroadcastSymbols::Extent(group)));
    const AffineExpr rest = coordinates.pop_back_val();
    coordinates.append({rest % extent, rest.floorDiv(extent)});
  }
  binder.ForEachAccess([&](PlanNode& node, const AotOperand* operand) {
    // The stand-in's writes, and its reads of scalars, are right as they are.
    if (!operand || operand->axes.empty()) return;
    auto stride = [&](int64_t group) {
      return binder.Value(
          host(BroadcastSymbols::Stride(operand->input, group)));
    };
    node.index = coordinates[0] * stride(0);
    for (int64_t group = 1; group < groups; ++group)
      node.index = node.index + coordinates[group] * stride(group);
    if (binder.lanes() > 1) node.launch_step = stride(0);
  });
  return std::move(binder).Finish();
}

}  // namespace kiln
