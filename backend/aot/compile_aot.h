#ifndef KILN_BACKEND_AOT_COMPILE_AOT_H_
#define KILN_BACKEND_AOT_COMPILE_AOT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/report.h"
#include "hlo/module.h"
#include "target/device_spec.h"

namespace kiln {

struct AotOptions {
  // Of the C function.
  std::string name;
  // Each is an architecture, such as "sm_90"; or "sim", for the simulator's
  // code of the default one; or "sim:sm_80", for that of another.
  std::vector<std::string> targets = {std::string(kDefaultArchitecture)};
  // As in CompileOptions.
  std::string cache_folder = {};
};

struct AotLibrary {
  // An ELF file for x86-64 Linux, and a C header.
  std::string object;
  std::string header;
  // The host function in the `framework` dialect, and the kernels in LHLO.
  std::string ir;
  // Named as in that, such as "sm_90.variant3".
  std::vector<CompileReport::KernelUsage> kernels;
};

// Compiles a verified program that is one kernel; see docs/aot.md. It needs no
// device, and calls may run at once.
absl::StatusOr<AotLibrary> CompileAheadOfTime(const HloModule& module,
                                              const AotOptions& options);

}  // namespace kiln

#endif  // KILN_BACKEND_AOT_COMPILE_AOT_H_
