#include <algorithm>
#include <cstdint>

#include "dialects/kernel/kernel_dialect.h"
#include "lowering/nvvm/passes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace kiln {

#define GEN_PASS_DEF_ANNOTATEKERNELSPASS
#include "lowering/nvvm/passes.h.inc"

namespace {

namespace LLVM = ::mlir::LLVM;

struct AnnotateKernelsPass
    : impl::AnnotateKernelsPassBase<AnnotateKernelsPass> {
  using Base::Base;

  void runOnOperation() override {
    mlir::Builder builder(&getContext());
    for (auto shared : getOperation().getOps<LLVM::GlobalOp>())
      shared.setAlignment(vectorBytes);
    for (auto function : getOperation().getOps<LLVM::LLVMFuncOp>()) {
      if (!function->hasAttr(mlir::gpu::GPUDialect::getKernelFuncAttrName()))
        continue;
      const auto coinciding = function->getAttrOfType<mlir::DenseI64ArrayAttr>(
          kernel::kMayCoincideAttr);
      for (unsigned i = 0; i < function.getNumArguments(); ++i) {
        if (!mlir::isa<LLVM::LLVMPointerType>(
                function.getArgument(i).getType()))
          continue;
        if (!coinciding || !llvm::is_contained(coinciding.asArrayRef(), i)) {
          function.setArgAttr(i, LLVM::LLVMDialect::getNoAliasAttrName(),
                              builder.getUnitAttr());
        }
        function.setArgAttr(i, LLVM::LLVMDialect::getAlignAttrName(),
                            builder.getI64IntegerAttr(vectorBytes));
      }
      function.walk([&](LLVM::LoadOp load) { Align(load, load.getType()); });
      function.walk([&](LLVM::StoreOp store) {
        Align(store, store.getValue().getType());
      });
    }
  }

  template <typename Access>
  void Align(Access access, mlir::Type type) {
    if (auto vector = mlir::dyn_cast<mlir::VectorType>(type)) {
      const int64_t bits =
          vector.getNumElements() * vector.getElementTypeBitWidth();
      access.setAlignment(std::clamp<int64_t>(bits / 8, 1, vectorBytes));
    }
  }
};

}  // namespace
}  // namespace kiln
