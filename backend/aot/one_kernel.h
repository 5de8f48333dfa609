#ifndef KILN_BACKEND_AOT_ONE_KERNEL_H_
#define KILN_BACKEND_AOT_ONE_KERNEL_H_

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "hlo/module.h"
#include "kernel_plan/aot/program.h"
#include "mlir/IR/MLIRContext.h"
#include "target/device_spec.h"

namespace kiln {

// A whole program, optimized and taken as one fusion. Whether a kernel can hold
// that is for the planner to say.
class OneKernel {
 public:
  // All arrays are taken to be row-major, and none to be donated.
  static absl::StatusOr<OneKernel> Create(const HloModule& module,
                                          const DeviceSpec& device,
                                          mlir::MLIRContext* context);

  const AotProgram& program() const { return program_; }

  // For a program with dynamic dimensions; see ResizeStandIn.
  void Resize(int64_t rows, int64_t columns);

 private:
  OneKernel() = default;

  void DescribeStaticOutputs(mlir::MLIRContext* context);
  absl::Status Fuse();

  std::unique_ptr<HloModule> source_, optimized_;
  AotProgram program_;
  // Each instruction of a stand-in, and its first shape.
  std::vector<std::pair<HloInstruction*, Shape>> shapes_;
};

}  // namespace kiln

#endif  // KILN_BACKEND_AOT_ONE_KERNEL_H_
