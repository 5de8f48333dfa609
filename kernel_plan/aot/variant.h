#ifndef KILN_KERNEL_PLAN_AOT_VARIANT_H_
#define KILN_KERNEL_PLAN_AOT_VARIANT_H_

#include <cstdint>
#include <vector>

#include "kernel_plan/aot/program.h"
#include "kernel_plan/plan.h"
#include "mlir/IR/AffineExpr.h"
#include "target/device_spec.h"

namespace kiln {

// A kernel divides n by d as mulhi(2n, multiplier) >> shift, where the shift is
// ceil(log2 d) and the multiplier is floor(2^(63 + shift) / d) + 1. That is
// exact below 2^63. A divisor of 0 counts as 1.
struct LaunchScalar {
  enum class Role : uint8_t { kValue, kMultiplier, kShift };

  mlir::AffineExpr of;
  Role role = Role::kValue;
};

// One of the kernels of an ahead-of-time program. Its expressions are the
// host's.
struct KernelVariant {
  struct Limit {
    mlir::AffineExpr value;
    int64_t most;
  };

  KernelPlan plan;
  // It can serve the calls that are within all of these.
  std::vector<Limit> limits = {};
  mlir::AffineExpr blocks = {};
  std::vector<LaunchScalar> scalars = {};
  // The columns of the space at which its tiling was chosen.
  int64_t tiled_columns = 0;
};

// These turn a plan of the program's stand-in into one for real arrays. Its
// tiling stays, and so does its edge or the lack of one. Without an edge, it
// takes only sizes for which each vector lies within one row of every array.

// Serves up to the plan's number of columns if the program reduces, or any
// number if the plan loops and is `unbounded`.
KernelVariant BindDynamic(KernelPlan plan, const AotProgram& program,
                          bool unbounded, const DeviceSpec& device);

// Serves calls that have up to that many groups; with an edge, only one.
KernelVariant BindAnyRank(KernelPlan plan, const AotProgram& program,
                          int64_t groups, const DeviceSpec& device);

// The product of some of the program's extents.
mlir::AffineExpr ExtentOfAxes(const AotProgram& program, int64_t first,
                              int64_t end, mlir::MLIRContext* context);

// The tiling, with as many trips as `columns` need if it loops.
Tiling FitLoop(Tiling tiling, int64_t columns);

}  // namespace kiln

#endif  // KILN_KERNEL_PLAN_AOT_VARIANT_H_
