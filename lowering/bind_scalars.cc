#include <cstdint>

#include "dialects/kernel/kernel_dialect.h"
#include "lowering/passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/IR/SymbolTable.h"

namespace kiln {

#define GEN_PASS_DEF_BINDSCALARSPASS
#include "lowering/passes.h.inc"

namespace {

namespace arith = ::mlir::arith;
namespace gpu = ::mlir::gpu;

mlir::Value LowestBitsAs(mlir::ImplicitLocOpBuilder& b, mlir::Type type,
                         mlir::Value word) {
  if (type.isIndex()) return b.create<arith::IndexCastUIOp>(type, word);
  const mlir::Type bits = b.getIntegerType(type.getIntOrFloatBitWidth());
  if (bits != word.getType()) word = b.create<arith::TruncIOp>(bits, word);
  return b.createOrFold<arith::BitcastOp>(type, word);
}

void BindScalars(gpu::LaunchFuncOp launch, gpu::GPUFuncOp function) {
  const unsigned buffers = function.getNumArguments();
  mlir::ImplicitLocOpBuilder host(launch.getLoc(), launch);
  const mlir::Type word = host.getI64Type();
  function.walk([&](kernel::ScalarOp scalar) {
    const uint64_t position = buffers + scalar.getNumber();
    for (unsigned i = function.getNumArguments(); i <= position; ++i) {
      // This fails only for a type that is no function's.
      (void)function.insertArgument(i, word, {}, function.getLoc());
      launch.getKernelOperandsMutable().append(
          host.create<kernel::ScalarOp>(word, i - buffers).getValue());
    }
    mlir::ImplicitLocOpBuilder b(scalar.getLoc(), scalar);
    scalar.replaceAllUsesWith(
        LowestBitsAs(b, scalar.getType(), function.getArgument(position)));
    scalar.erase();
  });
}

// Outlining has put the buffers in another order.
void NoteCoincidingBuffers(mlir::func::FuncOp caller, gpu::LaunchFuncOp launch,
                           gpu::GPUFuncOp function) {
  const auto marked =
      caller->getAttrOfType<mlir::DenseI64ArrayAttr>(kernel::kMayCoincideAttr);
  if (!marked) return;
  llvm::SmallVector<int64_t> numbers;
  for (auto [i, buffer] : llvm::enumerate(launch.getKernelOperands())) {
    if (llvm::is_contained(
            marked.asArrayRef(),
            mlir::cast<mlir::BlockArgument>(buffer).getArgNumber())) {
      numbers.push_back(static_cast<int64_t>(i));
    }
  }
  function->setAttr(kernel::kMayCoincideAttr,
                    mlir::Builder(caller).getDenseI64ArrayAttr(numbers));
}

struct BindScalarsPass : impl::BindScalarsPassBase<BindScalarsPass> {
  void runOnOperation() override {
    mlir::SymbolTableCollection symbols;
    for (auto caller : getOperation().getOps<mlir::func::FuncOp>()) {
      for (auto launch : caller.getOps<gpu::LaunchFuncOp>()) {
        auto function = symbols.lookupSymbolIn<gpu::GPUFuncOp>(
            getOperation(), launch.getKernel());
        NoteCoincidingBuffers(caller, launch, function);
        BindScalars(launch, function);
      }
    }
  }
};

}  // namespace
}  // namespace kiln
