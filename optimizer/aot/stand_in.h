#ifndef KILN_OPTIMIZER_AOT_STAND_IN_H_
#define KILN_OPTIMIZER_AOT_STAND_IN_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "hlo/module.h"
#include "kernel_plan/aot/program.h"
#include "mlir/IR/MLIRContext.h"

namespace kiln {

// The extents of a stand-in. No rewrite finds anything special in them.
inline constexpr int64_t kStandInRows = 100003;
inline constexpr int64_t kStandInColumns = 100019;

// Makes a static module that does the arithmetic of one with dynamic
// dimensions, so that the usual passes and the planner can work on it. All data
// movement is left to the indices of its parameters: one stands for each way in
// which the program reads an input, a constant, a coordinate or a size.
//
// Fills in the program's sizing, outputs, checks and axes, and an operand for
// each of those parameters. These point into `source`, which is good for
// nothing else afterwards. The program's inputs must be filled in.
absl::StatusOr<std::unique_ptr<HloModule>> MakeStandIn(
    HloModule& source, AotProgram& program, mlir::MLIRContext* context);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_AOT_STAND_IN_H_
