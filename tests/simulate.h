#ifndef KILN_TESTS_SIMULATE_H_
#define KILN_TESTS_SIMULATE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "backend/options.h"
#include "backend/report.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "runtime/sim/sim_device.h"
#include "runtime/sim/traffic.h"
#include "target/device_spec.h"
#include "tests/cases/case.h"

namespace kiln::tests {

// What the compiler predicted of a run, and what the simulator measured.
struct SimRun {
  CompileReport report;
  SimStats stats;
};

// Compiles a program down to cubins and runs it on the simulator, with threads,
// blocks and thunks in a shuffled order. A data race is an error, and so are
// results that differ from the reference.
absl::StatusOr<SimRun> Simulate(const Reference& reference,
                                const CompileOptions& options = {});
// The same, compiled for `spec` whatever `options` names.
absl::StatusOr<SimRun> Simulate(const Reference& reference,
                                const CompileOptions& options,
                                const DeviceSpec& spec);

// The simulator that those use.
std::unique_ptr<SimDevice> CreateStrictSimulator();

// Runs the reference's program, with its thunks in a shuffled order or else as
// graphs. Results that differ are an error that names each of them.
absl::Status RunAndCompare(Device& device, const Executable& executable,
                           const Reference& reference, bool shuffles = true);

}  // namespace kiln::tests

#endif  // KILN_TESTS_SIMULATE_H_
