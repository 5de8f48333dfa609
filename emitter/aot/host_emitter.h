#ifndef KILN_EMITTER_AOT_HOST_EMITTER_H_
#define KILN_EMITTER_AOT_HOST_EMITTER_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "kernel_plan/aot/program.h"
#include "kernel_plan/aot/variant.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace kiln {

// The kernels for one architecture.
struct TargetKernels {
  std::vector<KernelVariant> variants;
  // From EmitVariants.
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

// The inputs that `output` may have the memory of, whichever kernel runs.
std::vector<int64_t> ForwardableInputs(const AotProgram& program,
                                       absl::Span<const TargetKernels> targets,
                                       int64_t output);

// Makes a module with the function `name` in the `framework` dialect, and a
// copy of each target's module. The function checks its inputs, allocates its
// outputs, and launches the first variant that serves the call. An input that
// does not start at a multiple of `alignment_bytes` is copied first. Nothing is
// deallocated yet.
mlir::OwningOpRef<mlir::ModuleOp> EmitHostModule(
    const AotProgram& program, absl::Span<const TargetKernels> targets,
    std::string_view name, int64_t alignment_bytes, mlir::MLIRContext* context);

}  // namespace kiln

#endif  // KILN_EMITTER_AOT_HOST_EMITTER_H_
