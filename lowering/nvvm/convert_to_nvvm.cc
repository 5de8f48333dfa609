#include <memory>
#include <utility>

#include "lowering/nvvm/passes.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Transforms/DialectConversion.h"

namespace kiln {

#define GEN_PASS_DEF_CONVERTTONVVMPASS
#include "lowering/nvvm/passes.h.inc"

namespace {

mlir::LowerToLLVMOptions BarePointers(mlir::MLIRContext* context) {
  mlir::LowerToLLVMOptions options(context);
  options.useBarePtrCallConv = true;
  return options;
}

// Only a buffer of a static size may be a bare pointer. No kernel asks for a
// size, so any will do.
void HideDynamicSizes(mlir::gpu::GPUFuncOp function) {
  const auto arguments =
      function.getArguments().take_front(function.getNumArguments());
  for (mlir::Value argument : arguments) {
    auto type = mlir::dyn_cast<mlir::MemRefType>(argument.getType());
    if (type && !type.hasStaticShape()) argument.setType(type.clone({1}));
  }
  function.setType(function.getFunctionType().clone(
      mlir::ValueRange(arguments).getTypes(), {}));
}

struct Conversion {
  explicit Conversion(mlir::MLIRContext* context)
      : types(context, BarePointers(context)), target(*context) {
    mlir::configureGpuToNVVMTypeConverter(types);
    mlir::configureGpuToNVVMConversionLegality(target);
    target.addLegalOp<mlir::UnrealizedConversionCastOp>();
    mlir::RewritePatternSet all(context);
    // libdevice comes before LLVM's intrinsics, which serve the integers.
    mlir::populateGpuToNVVMConversionPatterns(types, all, /*benefit=*/10);
    mlir::populateMathToLLVMConversionPatterns(types, all);
    mlir::arith::populateCeilFloorDivExpandOpsPatterns(all);
    mlir::arith::populateArithToLLVMConversionPatterns(types, all);
    mlir::cf::populateControlFlowToLLVMConversionPatterns(types, all);
    mlir::populateFinalizeMemRefToLLVMConversionPatterns(types, all);
    mlir::ub::populateUBToLLVMConversionPatterns(types, all);
    mlir::vector::populateVectorBroadcastLoweringPatterns(all);
    mlir::populateVectorToLLVMConversionPatterns(types, all);
    patterns = std::move(all);
  }

  mlir::LLVMTypeConverter types;
  mlir::ConversionTarget target;
  mlir::FrozenRewritePatternSet patterns;
};

struct ConvertToNvvmPass : impl::ConvertToNvvmPassBase<ConvertToNvvmPass> {
  mlir::LogicalResult initialize(mlir::MLIRContext* context) override {
    conversion = std::make_shared<Conversion>(context);
    return mlir::success();
  }

  void runOnOperation() override {
    llvm::for_each(getOperation().getOps<mlir::gpu::GPUFuncOp>(),
                   HideDynamicSizes);
    if (mlir::failed(mlir::applyPartialConversion(
            getOperation(), conversion->target, conversion->patterns))) {
      signalPassFailure();
    }
  }

  // The copies of this pass on other threads share it.
  std::shared_ptr<const Conversion> conversion;
};

}  // namespace
}  // namespace kiln
