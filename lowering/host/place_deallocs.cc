#include <utility>

#include "dialects/framework/framework_dialect.h"
#include "llvm/ADT/STLExtras.h"
#include "lowering/host/passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/Transforms/RegionUtils.h"

namespace kiln {

#define GEN_PASS_DEF_PLACEDEALLOCSPASS
#include "lowering/host/passes.h.inc"

namespace {

namespace arith = ::mlir::arith;
using ::mlir::Value;

// A buffer that the function answers for, and the op that may have made it.
struct Owned {
  Value buffer;
  framework::AllocOp alloc;
};

void Release(mlir::ImplicitLocOpBuilder& b, Owned owned) {
  const mlir::OpBuilder::InsertionGuard guard(b);
  auto address = [&](Value buffer) -> Value {
    return b.create<mlir::memref::ExtractAlignedPointerAsIndexOp>(buffer);
  };
  for (const Value candidate : owned.alloc.getCandidates()) {
    const Value own = address(owned.buffer);
    auto unless_forwarded = b.create<mlir::scf::IfOp>(
        b.create<arith::CmpIOp>(arith::CmpIPredicate::ne, own,
                                address(candidate)),
        /*withElseRegion=*/false);
    b.setInsertionPointToStart(unless_forwarded.thenBlock());
  }
  b.create<framework::DeallocOp>(owned.alloc.getContextHandle(), owned.buffer);
}

// Whether the result of the function's own op is what `alloc` makes.
bool IsPlaceable(framework::AllocOp alloc, mlir::Block& body) {
  if (alloc->getBlock() == &body) return true;
  auto branch = mlir::dyn_cast<mlir::scf::IfOp>(alloc->getParentOp());
  if (!branch || branch->getBlock() != &body || branch.getNumResults() != 1 ||
      !alloc.getCandidates().empty()) {
    return false;
  }
  Value mine = branch.thenYield().getOperand(0),
        other = branch.elseYield().getOperand(0);
  if (mine != alloc) std::swap(mine, other);
  return mine == alloc && other.getDefiningOp<framework::NullMemRefOp>();
}

struct PlaceDeallocsPass : impl::PlaceDeallocsPassBase<PlaceDeallocsPass> {
  void runOnOperation() override {
    mlir::func::FuncOp function = getOperation();
    if (function.isExternal()) return;
    if (mlir::failed(Check(function))) return signalPassFailure();

    // Each buffer adds a block that frees it, and goes on to the one before.
    mlir::ImplicitLocOpBuilder b(function.getLoc(), &getContext());
    mlir::Block* unwind = nullptr;
    auto extend_unwind = [&](llvm::function_ref<void()> release) {
      mlir::Region& region = function.getBody();
      mlir::Block* block =
          b.createBlock(&region, unwind ? unwind->getIterator() : region.end(),
                        b.getI32Type(), b.getLoc());
      release();
      if (unwind) {
        b.create<mlir::cf::BranchOp>(unwind, block->getArguments());
      } else {
        b.create<mlir::func::ReturnOp>(block->getArguments());
      }
      unwind = block;
    };
    extend_unwind([] {});

    llvm::SmallVector<Owned> temporaries;
    for (mlir::Operation* op :
         llvm::to_vector(llvm::make_pointer_range(function.front()))) {
      b.setLoc(op->getLoc());
      op->walk([&](framework::AllocOp alloc) {
        const Owned owned = {op->getResult(0), alloc};
        extend_unwind([&] { Release(b, owned); });
        if (alloc.getOutput() == framework::kTemporary)
          temporaries.push_back(owned);
      });
      b.setInsertionPoint(op);
      if (mlir::isa<mlir::func::ReturnOp>(op)) {
        for (const Owned& owned : temporaries) Release(b, owned);
      } else if (auto exit = mlir::dyn_cast<framework::ExitOnErrorOp>(op)) {
        Branch(b, exit, unwind);
      }
    }
    mlir::IRRewriter rewriter(&getContext());
    // It fails if there are none.
    (void)mlir::eraseUnreachableBlocks(rewriter, function.getBody());
  }

  static mlir::LogicalResult Check(mlir::func::FuncOp function) {
    mlir::Block& body = function.front();
    if (!function.getBody().hasOneBlock() || function.getNumResults() != 1 ||
        !function.getResultTypes()[0].isInteger(32)) {
      return function.emitOpError("must have one block, and return a status");
    }
    return mlir::failure(
        function
            .walk([&](mlir::Operation* op) -> mlir::WalkResult {
              auto alloc = mlir::dyn_cast<framework::AllocOp>(op);
              if (alloc ? IsPlaceable(alloc, body)
                        : !mlir::isa<framework::ExitOnErrorOp>(op) ||
                              op->getBlock() == &body) {
                return mlir::WalkResult::advance();
              }
              return op->emitOpError("is nested where no exit can be placed");
            })
            .wasInterrupted());
  }

  static void Branch(mlir::ImplicitLocOpBuilder& b,
                     framework::ExitOnErrorOp exit, mlir::Block* unwind) {
    mlir::Block* before = exit->getBlock();
    mlir::Block* rest = before->splitBlock(exit);
    b.setInsertionPointToEnd(before);
    const Value status = exit.getStatus();
    b.create<mlir::cf::CondBranchOp>(
        b.create<arith::CmpIOp>(arith::CmpIPredicate::eq, status,
                                b.create<arith::ConstantIntOp>(0, 32)),
        rest, mlir::ValueRange(), unwind, status);
    exit.erase();
  }
};

}  // namespace
}  // namespace kiln
