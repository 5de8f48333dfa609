#ifndef KILN_BACKEND_EXPLAIN_EXPLAIN_H_
#define KILN_BACKEND_EXPLAIN_EXPLAIN_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/compiler.h"
#include "hlo/module.h"

namespace kiln {

// What a device has measured of the program that the same compiler makes.
struct MeasuredTimes {
  std::string device;
  double program_seconds = 0;
  // For each outermost thunk.
  std::vector<double> thunk_seconds;
};

// A page of HTML that needs no other file, and shows what the compiler does
// with the module and why.
absl::StatusOr<std::string> Explain(const Compiler& compiler,
                                    const HloModule& module,
                                    const MeasuredTimes* times = nullptr);

}  // namespace kiln

#endif  // KILN_BACKEND_EXPLAIN_EXPLAIN_H_
