#ifndef KILN_BACKEND_COMPILE_KERNELS_H_
#define KILN_BACKEND_COMPILE_KERNELS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/kernel_cache.h"
#include "mlir/IR/BuiltinOps.h"
#include "target/device_spec.h"

namespace kiln {

struct ProgramKernel {
  // The outlined function's, which is that of the first instruction it serves.
  std::string name;
  CompiledKernel compiled = {};
  bool was_cached = false;
};

// Gives the kernel of each function that `main` calls after OutlineKernels, and
// leaves `module` as it is. Those that `cache` lacks compile in parallel, and
// those that share a body compile once.
//
// Code depends on nothing but the function's body and the device: even its
// symbol is a hash of the body. So the result is the same with any cache.
absl::StatusOr<std::vector<ProgramKernel>> CompileKernels(
    mlir::ModuleOp module, const DeviceSpec& device, KernelCache& cache,
    const std::string& cache_folder);

}  // namespace kiln

#endif  // KILN_BACKEND_COMPILE_KERNELS_H_
