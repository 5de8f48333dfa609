#ifndef KILN_OPTIMIZER_HORIZONTAL_JOIN_KERNELS_H_
#define KILN_OPTIMIZER_HORIZONTAL_JOIN_KERNELS_H_

#include "absl/status/status.h"
#include "hlo/module.h"
#include "target/device_spec.h"

namespace kiln {

// Makes independent fusions share a launch, as the parts of a joint (see
// kernel_plan/joint.h). Equal ones join first. Others join their neighbours if
// the launches that this saves pay for the code that it adds, so equal layers
// keep equal kernels.
//
// Needs: a fused and scheduled module.
// Guarantees: it is still scheduled, and only fusions have moved. None passes
// an instruction that could overwrite what it reads, or the reverse, and the
// peak of memory rises by little, or with `keeps_peak` not at all.
absl::Status JoinKernels(HloModule& module, const DeviceSpec& device,
                         bool keeps_peak = false);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_HORIZONTAL_JOIN_KERNELS_H_
