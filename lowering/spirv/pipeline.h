#ifndef KILN_LOWERING_SPIRV_PIPELINE_H_
#define KILN_LOWERING_SPIRV_PIPELINE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectRegistry.h"
#include "target/device_spec.h"

namespace kiln {

void RegisterSpirvDialects(mlir::DialectRegistry& registry);
void RegisterSpirvPasses();

// Takes the body of each `gpu.module` to a `spirv.module`, and drops all else
// from `module`. A type or an atomic that the device lacks is an Unimplemented
// error that names it.
absl::Status LowerKernelBodiesToSpirv(mlir::ModuleOp module,
                                      const DeviceSpec& device);

struct SpirvKernel {
  std::string binary;
  // See Kernel::bindings.
  std::vector<int64_t> bindings;
  int64_t shared_bytes = 0;
};

// Takes one of those `gpu.module` ops. Calls may run at once.
absl::StatusOr<SpirvKernel> SerializeSpirv(mlir::Operation* kernel);

}  // namespace kiln

#endif  // KILN_LOWERING_SPIRV_PIPELINE_H_
