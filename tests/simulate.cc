#include "tests/simulate.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "backend/compiler.h"
#include "backend/sim_device/create_sim_device.h"
#include "base/literal.h"
#include "base/literal_compare.h"
#include "base/status.h"
#include "runtime/executable.h"
#include "runtime/run.h"

namespace kiln::tests {

namespace {

constexpr uint64_t kSeed = 1;

}  // namespace

absl::StatusOr<SimRun> Simulate(const Reference& reference,
                                const CompileOptions& options) {
  KILN_ASSIGN_OR_RETURN(const DeviceSpec spec, FindArchitecture(options.arch));
  return Simulate(reference, options, spec);
}

absl::StatusOr<SimRun> Simulate(const Reference& reference,
                                const CompileOptions& options,
                                const DeviceSpec& spec) {
  KILN_ASSIGN_OR_RETURN(const Compilation compiled,
                        Compiler(spec, options).Compile(*reference.module));
  for (const Kernel& kernel : compiled.executable.kernels) {
    if (kernel.cubin.empty()) return Internal("%s has no cubin", kernel.name);
  }

  const std::unique_ptr<SimDevice> device = CreateStrictSimulator();
  KILN_RETURN_IF_ERROR(RunAndCompare(*device, compiled.executable, reference));
  return SimRun{compiled.report, device->stats()};
}

std::unique_ptr<SimDevice> CreateStrictSimulator() {
  return CreateSimDevice(
      {.count_traffic = true, .seed = kSeed, .check_races = true});
}

absl::Status RunAndCompare(Device& device, const Executable& executable,
                           const Reference& reference, bool shuffles) {
  KILN_ASSIGN_OR_RETURN(const std::vector<Literal> results,
                        Run(device, executable, reference.arguments,
                            shuffles ? std::optional(kSeed) : std::nullopt));
  if (results.size() != reference.results.size()) {
    return Internal("got %d results, want %d", results.size(),
                    reference.results.size());
  }
  std::string mismatches;
  for (size_t i = 0; i < results.size(); ++i) {
    const auto& [label, value, tolerance] = reference.results[i];
    const absl::Status match =
        reference.may_flush ? CompareLiterals(FlushSubnormals(results[i]),
                                              FlushSubnormals(value), tolerance)
                            : CompareLiterals(results[i], value, tolerance);
    if (match.ok()) continue;
    absl::StrAppendFormat(&mismatches, "\nresult %d, %s: %s", i, label,
                          match.message());
  }
  if (!mismatches.empty()) return Internal("wrong values:%s", mismatches);
  return absl::OkStatus();
}

}  // namespace kiln::tests
