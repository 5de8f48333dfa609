#include "lowering/pipeline.h"

#include <string>

#include "base/status.h"
#include "dialects/kernel/kernel_dialect.h"
#include "dialects/lhlo/lhlo_dialect.h"
#include "llvm/Support/raw_ostream.h"
#include "lowering/passes.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"

namespace kiln {
namespace {

#define GEN_PASS_REGISTRATION
#include "lowering/passes.h.inc"

using ::mlir::func::FuncOp;

void AddOutlinePass(mlir::OpPassManager& passes, const DeviceSpec& device) {
  passes.addPass(createOutlineKernelsPass());
  passes.addPass(createShareKernelsPass({device.max_scalars}));
}

void AddLinalgPasses(mlir::OpPassManager& passes, const DeviceSpec& device) {
  AddOutlinePass(passes, device);
  passes.addPass(createOutlinePartsPass());
  passes.addNestedPass<FuncOp>(createOpenFusionsPass());
}

void AddKernelPasses(mlir::OpPassManager& passes, const DeviceSpec& device) {
  passes.addPass(createOutlinePartsPass());
  mlir::OpPassManager& kernel = passes.nest<FuncOp>();
  kernel.addPass(createOpenFusionsPass());
  for (kernel::TilingLevel level : kernel::kTilingLevels) {
    kernel.addPass(createApplyTilingLevelPass({TilingLevelName(level).str()}));
  }
  kernel.addPass(createExpandAllReducePass());
  kernel.addPass(createExpandAtomicsPass(
      {device.has_float32_atomic_add, device.has_float64_atomic_add}));
  kernel.addPass(createBufferizePass());
  kernel.addPass(createUnrollLinalgPass());
  kernel.addPass(createMapToLaunchPass());
  kernel.addPass(createExpandSortsPass());
  kernel.addPass(createExpandRngStatePass());
  kernel.addPass(mlir::createLowerAffinePass());
  kernel.addPass(mlir::createCanonicalizerPass());
  kernel.addPass(createForwardStoresPass());
  kernel.addPass(mlir::createCSEPass());
  kernel.addPass(mlir::createGpuLaunchSinkIndexComputationsPass());
  passes.addPass(createMergePartsPass());
  passes.addPass(mlir::createGpuKernelOutliningPass());
  passes.addPass(createBindScalarsPass());
}

void AddGpuPasses(mlir::OpPassManager& passes, const DeviceSpec& device) {
  AddOutlinePass(passes, device);
  AddKernelPasses(passes, device);
}

}  // namespace

void RegisterLoweringDialects(mlir::DialectRegistry& registry) {
  registry.insert<kernel::KernelDialect, lhlo::LhloDialect,
                  mlir::affine::AffineDialect, mlir::arith::ArithDialect,
                  mlir::func::FuncDialect, mlir::gpu::GPUDialect,
                  mlir::linalg::LinalgDialect, mlir::math::MathDialect,
                  mlir::memref::MemRefDialect, mlir::scf::SCFDialect,
                  mlir::tensor::TensorDialect, mlir::vector::VectorDialect>();
  mlir::arith::registerBufferizableOpInterfaceExternalModels(registry);
  mlir::linalg::registerBufferizableOpInterfaceExternalModels(registry);
  mlir::scf::registerBufferizableOpInterfaceExternalModels(registry);
  mlir::tensor::registerBufferizableOpInterfaceExternalModels(registry);
}

void RegisterLoweringPasses() {
  registerKilnPasses();
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();
  mlir::registerPass([] { return mlir::createLowerAffinePass(); });
  mlir::registerGpuLaunchSinkIndexComputationsPass();
  mlir::registerGpuKernelOutliningPass();
  mlir::PassPipelineRegistration<>(
      "kiln-lower-lhlo-to-gpu", "All the steps from LHLO to gpu.func",
      [](mlir::OpPassManager& passes) { AddGpuPasses(passes, {}); });
}

absl::Status LowerLhloToLinalg(mlir::ModuleOp module,
                               const DeviceSpec& device) {
  return RunMlirPasses(module, [&](mlir::OpPassManager& passes) {
    AddLinalgPasses(passes, device);
  });
}

absl::Status LowerLhloToGpu(mlir::ModuleOp module, const DeviceSpec& device) {
  return RunMlirPasses(module, [&](mlir::OpPassManager& passes) {
    AddGpuPasses(passes, device);
  });
}

absl::Status OutlineKernels(mlir::ModuleOp module, const DeviceSpec& device) {
  return RunMlirPasses(module, [&](mlir::OpPassManager& passes) {
    AddOutlinePass(passes, device);
  });
}

absl::Status LowerOutlinedKernelsToGpu(mlir::ModuleOp module,
                                       const DeviceSpec& device) {
  return RunMlirPasses(module, [&](mlir::OpPassManager& passes) {
    AddKernelPasses(passes, device);
  });
}

absl::Status RunMlirPasses(
    mlir::ModuleOp module,
    llvm::function_ref<void(mlir::OpPassManager&)> add_passes) {
  std::string first_error;
  const mlir::ScopedDiagnosticHandler handler(
      module.getContext(), [&](mlir::Diagnostic& diagnostic) {
        if (first_error.empty() &&
            diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error) {
          llvm::raw_string_ostream(first_error)
              << diagnostic.getLocation() << ": " << diagnostic;
        }
      });
  // Verifying after each pass, as kiln-opt does, would nearly double the time.
  mlir::PassManager passes(module.getContext());
  passes.enableVerifier(false);
  add_passes(passes);
  if (mlir::succeeded(passes.run(module)) &&
      mlir::succeeded(mlir::verify(module))) {
    return absl::OkStatus();
  }
  return Internal("lowering failed at %s", first_error);
}

}  // namespace kiln
