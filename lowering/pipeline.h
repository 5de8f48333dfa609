#ifndef KILN_LOWERING_PIPELINE_H_
#define KILN_LOWERING_PIPELINE_H_

#include "absl/status/status.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"
#include "target/device_spec.h"

namespace kiln {

// The dialects and interfaces that LHLO and the steps to `gpu.func` use.
void RegisterLoweringDialects(mlir::DialectRegistry& registry);
// Makes those steps available by name, upstream's too.
void RegisterLoweringPasses();

// The first steps of LowerLhloToGpu: outlines the kernels, and opens them.
absl::Status LowerLhloToLinalg(mlir::ModuleOp module,
                               const DeviceSpec& device = {});

// Takes LHLO to one `gpu.module` for each distinct kernel. The function `main`
// keeps its views and copies. In place of each kernel op it calls a function
// that holds only a `gpu.launch_func`, or a call of such a function that
// several share. Nothing here is specific to a vendor. `device` says which
// atomics there are, and how many scalars a kernel may take.
absl::Status LowerLhloToGpu(mlir::ModuleOp module,
                            const DeviceSpec& device = {});

// LowerLhloToGpu in two parts. The first leaves a private function for each
// distinct kernel. The second takes a module of any of those.
absl::Status OutlineKernels(mlir::ModuleOp module,
                            const DeviceSpec& device = {});
absl::Status LowerOutlinedKernelsToGpu(mlir::ModuleOp module,
                                       const DeviceSpec& device = {});

// Runs the passes that `add_passes` adds, verifies their result, and turns
// diagnostics into a status.
absl::Status RunMlirPasses(
    mlir::ModuleOp module,
    llvm::function_ref<void(mlir::OpPassManager&)> add_passes);

}  // namespace kiln

#endif  // KILN_LOWERING_PIPELINE_H_
