#ifndef KILN_BACKEND_AOT_C_HEADER_H_
#define KILN_BACKEND_AOT_C_HEADER_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "emitter/aot/host_emitter.h"
#include "kernel_plan/aot/program.h"

namespace kiln {

// Refuses a name that a C or C++ program could not give a function of its own.
absl::Status CheckFunctionName(std::string_view name);

// Declares the program's function. Of the user's text it has only `name`, which
// has passed that check.
std::string WriteCHeader(const AotProgram& program,
                         absl::Span<const TargetKernels> targets,
                         std::string_view name);

}  // namespace kiln

#endif  // KILN_BACKEND_AOT_C_HEADER_H_
