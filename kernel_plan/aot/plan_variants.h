#ifndef KILN_KERNEL_PLAN_AOT_PLAN_VARIANTS_H_
#define KILN_KERNEL_PLAN_AOT_PLAN_VARIANTS_H_

#include <cstdint>
#include <map>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "kernel_plan/aot/program.h"
#include "kernel_plan/aot/variant.h"
#include "mlir/IR/MLIRContext.h"
#include "target/device_spec.h"

namespace kiln {

// Gives the arrays of a program's stand-in these sizes.
using ResizeStandIn = absl::FunctionRef<void(int64_t rows, int64_t columns)>;

// By a variant's `tiled_columns`: how many registers its plan is to leave free,
// if any of its candidates does.
using SpareRegisters = std::map<int64_t, int64_t>;

// The kernels that a program needs for all its calls, or why there can be none.
// A call takes the first that can serve it.
//
// An overwrite that is not required is of an input, is read at the index at
// which the output is written, and holds however the two are passed.
absl::StatusOr<std::vector<KernelVariant>> PlanVariants(
    const AotProgram& program, ResizeStandIn resize, const DeviceSpec& device,
    const SpareRegisters& spare, mlir::MLIRContext* context);

}  // namespace kiln

#endif  // KILN_KERNEL_PLAN_AOT_PLAN_VARIANTS_H_
