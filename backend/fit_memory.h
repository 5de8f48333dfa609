#ifndef KILN_BACKEND_FIT_MEMORY_H_
#define KILN_BACKEND_FIT_MEMORY_H_

#include <cstdint>

#include "absl/status/status.h"
#include "buffer_assignment/allocation.h"
#include "hlo/module.h"
#include "target/device_spec.h"

namespace kiln {

// Does the work of JoinKernels, after it has made the module compute as much
// again as its temporaries need to fit the limit. Where that cannot be done, it
// comes as near as it can.
//
// Needs: a scheduled module without joints.
absl::Status FitMemory(HloModule& module, const DeviceSpec& device,
                       int64_t limit_bytes, bool joins);

// The error names the largest arrays at the peak, and why each must be there.
absl::Status CheckMemoryLimit(const TemporaryMemory& memory,
                              int64_t limit_bytes);

}  // namespace kiln

#endif  // KILN_BACKEND_FIT_MEMORY_H_
