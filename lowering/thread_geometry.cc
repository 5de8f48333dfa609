#include "lowering/thread_geometry.h"

#include <cstdint>
#include <utility>

#include "base/arithmetic.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace kiln {
namespace {

namespace arith = ::mlir::arith;
using ::mlir::Value;

}  // namespace

ThreadGeometry::ThreadGeometry(kernel::PlanAttr plan, mlir::Type index_type)
    : plan_(plan),
      index_type_(index_type),
      tile_rows_(plan.getThreadRows() * plan.getTurns()),
      tile_columns_(plan.getThreadColumns() * plan.getLanes()) {
  (plan.getAlongRows() ? tile_rows_ : tile_columns_) *= plan.getChunks();
  column_tiles_ = CeilDiv(plan.getColumns() / plan.getLanes(),
                          tile_columns_ / plan.getLanes());
}

llvm::SmallVector<int64_t> ThreadGeometry::LoopExtents(SlotKind kind) const {
  llvm::SmallVector<int64_t> extents = {
      plan_.getGroups() * CeilDiv(group_rows(), tile_rows_) * column_tiles_,
      plan_.getThreadRows(), plan_.getThreadColumns()};
  if (TakesTurns(kind)) extents.push_back(plan_.getTurns());
  if (kind == SlotKind::kEdge) {
    const int64_t widest_edge = plan_.getRowAlignment() + plan_.getLanes() - 2;
    extents.push_back(CeilDiv(widest_edge, plan_.getThreadColumns()));
  } else if (kind == SlotKind::kDepthStep) {
    extents.push_back(depth_steps_);
  } else if (kind != SlotKind::kLine) {
    extents.push_back(plan_.getChunks());
  }
  return extents;
}

Slot ThreadGeometry::Locate(mlir::ImplicitLocOpBuilder& builder,
                            SlotKind kind) const {
  PointArithmetic a(builder, index_type_);
  const llvm::SmallVector<int64_t> extents = LoopExtents(kind);
  const bool along_rows = plan_.getAlongRows();
  const bool is_line = kind == SlotKind::kLine;
  const int64_t lanes = plan_.getLanes();

  const Value block = a.Loop(0, extents[0]);
  const bool one_row_tile = extents[0] == column_tiles_;
  Value row_tile = one_row_tile ? a.Number(0) : a.Div(block, column_tiles_);
  const Value column_tile = one_row_tile ? block : a.Mod(block, column_tiles_);
  Value y = a.Loop(1, extents[1]), x = a.Loop(2, extents[2]);

  Slot slot{
      .lanes = kind == SlotKind::kEdge || (is_line && !along_rows) ? 1 : lanes};
  Value& stepping = along_rows ? y : x;
  if (is_line) {
    slot.member = stepping;
    slot.leads_line = a.Below(
        plan_.getClusterBlocks() > 1 ? a.Add(stepping, column_tile) : stepping,
        1);
  } else if (kind != SlotKind::kDepthStep) {
    const Value chunk =
        a.Loop(static_cast<int>(extents.size()) - 1, extents.back());
    stepping = a.Add(stepping, a.Mul(chunk, extents[along_rows ? 1 : 2]));
  }
  y = a.Mul(y, plan_.getTurns());
  if (TakesTurns(kind)) {
    Value turn = a.Loop(kTurnLoop, plan_.getTurns());
    if (kind == SlotKind::kNextVector) {
      turn = a.Add(turn, a.Number(1));
      slot.valid = a.Below(turn, plan_.getTurns());
    }
    y = a.Add(y, turn);
  }
  slot.tile_row = y;
  slot.tile_column = a.Mul(x, lanes);
  if (kind == SlotKind::kTurnedVector)
    std::swap(slot.tile_row, slot.tile_column);
  Value group_start = a.Number(0);
  if (plan_.getGroups() > 1) {
    const int64_t tiles_per_group = CeilDiv(group_rows(), tile_rows_);
    group_start = a.Mul(a.Div(row_tile, tiles_per_group), group_rows());
    row_tile = a.Mod(row_tile, tiles_per_group);
  }
  const Value row_in_group = a.Add(a.Mul(row_tile, tile_rows_), slot.tile_row);
  slot.row = a.Add(row_in_group, group_start);
  // The blocks of a cluster share out the chunks that there are.
  const Value tile_start =
      along_rows || plan_.getChunksScalar() == kernel::kNoScalar
          ? a.Mul(column_tile, tile_columns_)
          : builder.createOrFold<arith::MulIOp>(
                a.Mul(column_tile, tile_columns_ / plan_.getChunks()),
                a.Number({plan_.getChunks(), plan_.getChunksScalar()}));
  slot.column = a.Add(tile_start, slot.tile_column);

  if (masks_rows() && !(is_line && along_rows)) {
    const Value rows = a.Number({group_rows(), plan_.getRowsScalar()});
    slot.valid = Both(builder, slot.valid, a.Below(row_in_group, rows));
  }
  if ((is_line && !along_rows) || !masks_columns()) return slot;
  const Value columns =
      a.Number({plan_.getColumns(), plan_.getColumnsScalar()});
  if (!has_edge()) {
    slot.valid = Both(builder, slot.valid, a.Below(slot.column, columns));
    return slot;
  }

  // The columns before the row's first aligned vector, and those in vectors.
  const int64_t alignment = plan_.getRowAlignment();
  const Value shortfall = a.Sub(a.Number(alignment), a.Mod(columns, alignment));
  Value head = a.Mod(builder.createOrFold<arith::MulIOp>(slot.row, shortfall),
                     alignment);
  if (plan_.getColumnsScalar() != kernel::kNoScalar) {
    head = builder.create<arith::MinUIOp>(head, columns);
  }
  const Value body = a.Mul(a.Div(a.Sub(columns, head), lanes), lanes);
  if (kind == SlotKind::kVector) {
    slot.valid = Both(builder, slot.valid, a.Below(slot.column, body));
    slot.column = a.Add(slot.column, head);
    return slot;
  }
  slot.column =
      builder.create<arith::SelectOp>(a.Below(x, head), x, a.Add(x, body));
  slot.valid = Both(builder, slot.valid, a.Below(slot.column, columns));
  if (column_tiles_ > 1) {
    slot.valid = Both(builder, slot.valid, a.Below(column_tile, 1));
  }
  return slot;
}

Value Both(mlir::ImplicitLocOpBuilder& builder, Value a, Value b) {
  if (!a || !b) return a ? a : b;
  return builder.createOrFold<arith::AndIOp>(a, b);
}

}  // namespace kiln
