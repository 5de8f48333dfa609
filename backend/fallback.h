#ifndef KILN_BACKEND_FALLBACK_H_
#define KILN_BACKEND_FALLBACK_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "backend/compiler.h"
#include "backend/options.h"
#include "runtime/device.h"
#include "runtime/executable.h"

namespace kiln {

// A program compiled again, without the calls that a device would not load.
struct Fallback {
  Compilation compilation;
  // Why the device refused the first of them.
  std::string reason;
  // Those that it was compiled with.
  CompileOptions options = {};
};

// Offers the executable's library calls to the device. If it refuses any, this
// compiles the stored input program for it until it refuses none; the result
// takes and gives the same arrays. Returns nothing if all is well as it is, and
// an error if there is no way around a refused call. It also compiles again to
// move a program to or from Vulkan, or to a Vulkan device that lacks what its
// code needs.
absl::StatusOr<std::optional<Fallback>> AvoidRefusedCalls(
    const Executable& executable, Device& device, CompileOptions options,
    KernelCache* cache = nullptr);

}  // namespace kiln

#endif  // KILN_BACKEND_FALLBACK_H_
