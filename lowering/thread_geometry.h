#ifndef KILN_LOWERING_THREAD_GEOMETRY_H_
#define KILN_LOWERING_THREAD_GEOMETRY_H_

#include <cstdint>

#include "dialects/kernel/kernel_dialect.h"
#include "llvm/ADT/SmallVector.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace kiln {

// Unsigned arithmetic on points, with constants folded.
class PointArithmetic {
 public:
  PointArithmetic(mlir::ImplicitLocOpBuilder& builder, mlir::Type type)
      : b_(builder), type_(type) {}

  mlir::Value Number(int64_t value) {
    return b_.create<mlir::arith::ConstantOp>(b_.getIntegerAttr(type_, value));
  }
  mlir::Value Number(kernel::Extent extent) {
    if (extent.scalar == kernel::kNoScalar) return Number(extent.bound);
    return b_.create<kernel::ScalarOp>(type_, extent.scalar);
  }
  mlir::Value Loop(int dim, int64_t extent) {
    if (extent == 1) return Number(0);
    return b_.create<mlir::arith::IndexCastUIOp>(
        type_, b_.create<mlir::linalg::IndexOp>(dim));
  }
  mlir::Value Add(mlir::Value x, mlir::Value y) {
    return b_.createOrFold<mlir::arith::AddIOp>(x, y);
  }
  mlir::Value Sub(mlir::Value x, mlir::Value y) {
    return b_.createOrFold<mlir::arith::SubIOp>(x, y);
  }
  mlir::Value Mul(mlir::Value x, int64_t y) {
    return b_.createOrFold<mlir::arith::MulIOp>(x, Number(y));
  }
  mlir::Value Div(mlir::Value x, int64_t y) {
    return b_.createOrFold<mlir::arith::DivUIOp>(x, Number(y));
  }
  mlir::Value Mod(mlir::Value x, int64_t y) {
    return b_.createOrFold<mlir::arith::RemUIOp>(x, Number(y));
  }
  mlir::Value Below(mlir::Value x, mlir::Value y) {
    return b_.createOrFold<mlir::arith::CmpIOp>(mlir::arith::CmpIPredicate::ult,
                                                x, y);
  }
  mlir::Value Below(mlir::Value x, int64_t y) { return Below(x, Number(y)); }

 private:
  mlir::ImplicitLocOpBuilder& b_;
  mlir::Type type_;
};

// What one iteration of a linalg op stands for.
enum class SlotKind : uint8_t {
  // A thread's line. The loops are (block, thread row, thread column), and then
  // the turns if there are several.
  kLine,
  // One of a thread's vectors. One more loop counts the chunks.
  kVector,
  // That vector as it will be in the next turn.
  kNextVector,
  // That vector in the first turn, for work before or after the loop of turns.
  kVectorOnce,
  // One column of a ragged row's edge.
  kEdge,
  // A vector of the block's square tile with rows and columns exchanged, so
  // that its lanes go down the rows.
  kTurnedVector,
  // A thread's first vector, at one step of a contraction's depth.
  kDepthStep,
};

struct Slot {
  // The point of the first lane.
  mlir::Value row, column;
  int64_t lanes = 1;
  // Whether the slot is inside the space. Null if all are.
  mlir::Value valid;
  // For a vector: where it lies in the block's tile.
  mlir::Value tile_row, tile_column;
  // For a line: the thread's number among the block's threads of the line, and
  // whether it is the first of all.
  mlir::Value member, leads_line;
};

// Says which points of a plan's space belong to which thread.
class ThreadGeometry {
 public:
  static constexpr unsigned kTurnLoop = 3;

  // Points have the integer type `index_type`.
  ThreadGeometry(kernel::PlanAttr plan, mlir::Type index_type);

  bool has_edge() const { return plan_.getColumns() % plan_.getLanes() != 0; }
  // Whether some tiles may reach past the last row, or the last column.
  bool masks_rows() const {
    return group_rows() % tile_rows_ != 0 ||
           plan_.getRowsScalar() != kernel::kNoScalar;
  }
  bool masks_columns() const {
    return plan_.getColumns() % tile_columns_ != 0 ||
           plan_.getColumnsScalar() != kernel::kNoScalar;
  }
  int64_t block_count() const { return LoopExtents(SlotKind::kLine)[0]; }
  // No tile holds rows of two groups.
  int64_t group_rows() const { return plan_.getRows() / plan_.getGroups(); }
  void set_depth_steps(int64_t count) { depth_steps_ = count; }
  bool TakesTurns(SlotKind kind) const {
    return plan_.getTurns() > 1 && kind != SlotKind::kVectorOnce;
  }
  llvm::SmallVector<int64_t> LoopExtents(SlotKind kind) const;

  // Emits the slot of the current iteration, in the body of a linalg op.
  Slot Locate(mlir::ImplicitLocOpBuilder& builder, SlotKind kind) const;

 private:
  kernel::PlanAttr plan_;
  mlir::Type index_type_;
  // The points that a block covers, and how many blocks lie side by side.
  int64_t tile_rows_, tile_columns_, column_tiles_;
  int64_t depth_steps_ = 1;
};

// Both conditions, of which either may be null for "always".
mlir::Value Both(mlir::ImplicitLocOpBuilder& builder, mlir::Value a,
                 mlir::Value b);

}  // namespace kiln

#endif  // KILN_LOWERING_THREAD_GEOMETRY_H_
