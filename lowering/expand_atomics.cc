#include <optional>

#include "dialects/kernel/kernel_dialect.h"
#include "llvm/ADT/TypeSwitch.h"
#include "lowering/lanes.h"
#include "lowering/passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace kiln {

#define GEN_PASS_DEF_EXPANDATOMICSPASS
#include "lowering/passes.h.inc"

namespace {

namespace arith = ::mlir::arith;
using ::mlir::Value;
using Kind = arith::AtomicRMWKind;

// The op on two whole words that is all of the combiner, if there is one.
mlir::Operation* SoleOp(kernel::AtomicUpdateOp update) {
  mlir::Block& combiner = update.getCombiner().front();
  mlir::Operation* op = combiner.back().getOperand(0).getDefiningOp();
  const mlir::Type type = update.getValue().getType();
  if (!op || op->getNumOperands() != 2 || type.getIntOrFloatBitWidth() < 32 ||
      type != update.getBuffer().getType().getElementType() ||
      !llvm::is_contained(op->getOperands(), combiner.getArgument(0)) ||
      !llvm::is_contained(op->getOperands(), combiner.getArgument(1))) {
    return nullptr;
  }
  return op;
}

std::optional<Kind> KindOf(mlir::Operation* op, bool float_add) {
  if (mlir::isa<arith::AddFOp>(op) && float_add) return Kind::addf;
  return llvm::TypeSwitch<mlir::Operation*, std::optional<Kind>>(op)
      .Case([](arith::AddIOp) { return Kind::addi; })
      .Case([](arith::AndIOp) { return Kind::andi; })
      .Case([](arith::OrIOp) { return Kind::ori; })
      .Case([](arith::MaxSIOp) { return Kind::maxs; })
      .Case([](arith::MaxUIOp) { return Kind::maxu; })
      .Case([](arith::MinSIOp) { return Kind::mins; })
      .Case([](arith::MinUIOp) { return Kind::minu; })
      .Default(std::optional<Kind>());
}

// The first trip guesses zero. That costs what a load would, and races with
// nothing.
void EmitLoop(lanes::Builder& b, kernel::AtomicUpdateOp update) {
  const mlir::Type type = update.getValue().getType();
  const mlir::Type bits = b.getIntegerType(type.getIntOrFloatBitWidth());
  const Value guess = b.create<arith::ConstantOp>(b.getZeroAttr(bits));
  b.create<mlir::scf::WhileOp>(
      bits, guess,
      [&](mlir::OpBuilder& /*same as b*/, mlir::Location,
          mlir::ValueRange expected) {
        const Value old = b.createOrFold<arith::BitcastOp>(type, expected[0]);
        const Value desired = b.createOrFold<arith::BitcastOp>(
            bits,
            lanes::Combine(b, update.getCombiner(), old, update.getValue())[0]);
        const Value found = b.create<kernel::CompareAndSwapOp>(
            bits, update.getBuffer(), update.getIndex(), expected[0], desired);
        b.create<mlir::scf::ConditionOp>(
            b.create<arith::CmpIOp>(arith::CmpIPredicate::ne, found,
                                    expected[0]),
            found);
      },
      [&](mlir::OpBuilder& /*same as b*/, mlir::Location,
          mlir::ValueRange found) { b.create<mlir::scf::YieldOp>(found); });
}

struct ExpandAtomicsPass : impl::ExpandAtomicsPassBase<ExpandAtomicsPass> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](kernel::AtomicUpdateOp update) {
      const mlir::Type type = update.getValue().getType();
      if (!type.isIntOrFloat()) {
        update.emitOpError("must update an integer or a float");
        return signalPassFailure();
      }
      if (mlir::failed(kernel::VerifyCombiner(update, type, 0)))
        return signalPassFailure();
      lanes::Builder b(update.getLoc(), update);
      mlir::Operation* op = SoleOp(update);
      const bool float_add = floatAdd && (doubleAdd || !type.isF64());
      if (mlir::isa_and_present<arith::XOrIOp>(op)) {
        b.create<kernel::AtomicXorOp>(update.getValue(), update.getBuffer(),
                                      update.getIndex());
      } else if (const std::optional<Kind> kind =
                     op ? KindOf(op, float_add) : std::nullopt) {
        b.create<mlir::memref::AtomicRMWOp>(
            *kind, update.getValue(), update.getBuffer(), update.getIndex());
      } else {
        EmitLoop(b, update);
      }
      update.erase();
    });
  }
};

}  // namespace
}  // namespace kiln
