#include <cstdint>

#include "dialects/framework/framework_dialect.h"
#include "lowering/host/passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace kiln {

#define GEN_PASS_DEF_EXPANDNULLSPASS
#include "lowering/host/passes.h.inc"

namespace {

namespace arith = ::mlir::arith;
namespace memref = ::mlir::memref;
using ::mlir::Value;

Value HasMemoryOrNeedsNone(mlir::ImplicitLocOpBuilder& b, Value buffer) {
  const Value zero = b.create<arith::ConstantIndexOp>(0);
  const Value has_memory = b.create<arith::CmpIOp>(
      arith::CmpIPredicate::ne,
      b.create<memref::ExtractAlignedPointerAsIndexOp>(buffer), zero);
  auto or_is_empty = [&](Value so_far, Value dim) -> Value {
    return b.create<arith::OrIOp>(
        so_far,
        b.create<arith::CmpIOp>(arith::CmpIPredicate::eq,
                                b.create<memref::DimOp>(buffer, dim), zero));
  };
  if (auto ranked = mlir::dyn_cast<mlir::MemRefType>(buffer.getType())) {
    Value is_valid = has_memory;
    for (int64_t dim = 0; dim < ranked.getRank(); ++dim)
      is_valid = or_is_empty(is_valid, b.create<arith::ConstantIndexOp>(dim));
    return is_valid;
  }
  const Value rank = b.create<memref::RankOp>(buffer);
  return b
      .create<mlir::scf::ForOp>(
          zero, rank, b.create<arith::ConstantIndexOp>(1), has_memory,
          [&](mlir::OpBuilder& /*same as b*/, mlir::Location, Value dim,
              mlir::ValueRange so_far) {
            b.create<mlir::scf::YieldOp>(or_is_empty(so_far[0], dim));
          })
      .getResult(0);
}

// Null if the op is left to the conversion.
Value Expand(mlir::ImplicitLocOpBuilder& b, mlir::Operation* op) {
  if (auto test = mlir::dyn_cast<framework::IsValidOp>(op)) {
    if (mlir::isa<framework::ArrayType>(test.getValue().getType()))
      return nullptr;
    return HasMemoryOrNeedsNone(b, test.getValue());
  }
  auto null = mlir::dyn_cast<framework::NullMemRefOp>(op);
  auto type =
      null ? mlir::dyn_cast<mlir::UnrankedMemRefType>(null.getType()) : nullptr;
  if (!type) return nullptr;
  return b.create<memref::CastOp>(
      type, b.create<framework::NullMemRefOp>(
                mlir::MemRefType::get({}, type.getElementType())));
}

struct ExpandNullsPass : impl::ExpandNullsPassBase<ExpandNullsPass> {
  void runOnOperation() override {
    getOperation().walk([](mlir::Operation* op) {
      mlir::ImplicitLocOpBuilder b(op->getLoc(), op);
      if (const Value expanded = Expand(b, op)) {
        op->getResult(0).replaceAllUsesWith(expanded);
        op->erase();
      }
    });
  }
};

}  // namespace
}  // namespace kiln
