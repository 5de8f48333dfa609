#ifndef KILN_KERNEL_PLAN_ALIGN_TILINGS_H_
#define KILN_KERNEL_PLAN_ALIGN_TILINGS_H_

#include "absl/types/span.h"
#include "hlo/instruction.h"
#include "kernel_plan/plan.h"
#include "target/device_spec.h"

namespace kiln {

struct PlannedKernel {
  const HloInstruction* instruction;
  KernelPlan* plan;
};

// Kernels that do the same work on arrays of different sizes can share their
// code, if they are tiled alike. This gives such a kernel the tiling of a
// sibling, where it is predicted to lose at most 1% of its own time or of the
// mean time of `kernels`. Nothing else in a plan changes, but for its cost.
void AlignTilings(absl::Span<const PlannedKernel> kernels,
                  const DeviceSpec& device);

}  // namespace kiln

#endif  // KILN_KERNEL_PLAN_ALIGN_TILINGS_H_
