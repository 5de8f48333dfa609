#ifndef KILN_TESTS_DEVICES_PROGRAMS_H_
#define KILN_TESTS_DEVICES_PROGRAMS_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "backend/compiler.h"
#include "runtime/device.h"
#include "runtime/executable.h"

// Small programs for several devices.

namespace kiln::tests {

// `header` has the module's attributes, and `body` the instructions of its
// entry. They may call `sum`, `most`, `least` and `product` of f32; the same of
// s32, as `sum.s32`; and `digits`, which is neither a plain combiner nor
// commutative. The executable has been through its file.
absl::StatusOr<Compilation> CompileForDevices(std::string_view header,
                                              std::string_view body,
                                              int opt = 1);

// By device, the elements of all its results.
using Values = std::vector<std::vector<double>>;

// The elements of device d's parameters count up from 10 * d + 1.
absl::StatusOr<Values> RunOn(absl::Span<Device* const> devices,
                             const Executable& executable);
absl::StatusOr<Values> RunOnSim(const Executable& executable);

}  // namespace kiln::tests

#endif  // KILN_TESTS_DEVICES_PROGRAMS_H_
