#ifndef KILN_RUNTIME_BENCHMARK_H_
#define KILN_RUNTIME_BENCHMARK_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/literal.h"
#include "runtime/device.h"
#include "runtime/executable.h"

// Times are medians, after one run to warm up, of the device time between two
// events. Each interval starts with a cold cache and with its work already
// queued, so neither the previous repetition nor the host shows in it.

namespace kiln {

struct BenchmarkOptions {
  // A measurement stops at whichever comes first, but repeats at least once.
  int repetitions = 100;
  double wall_seconds = 1;
};

struct BenchmarkResult {
  double program_seconds = 0;
  // By outermost thunk, so a loop's is that of all its trips. Each is timed
  // alone, whereas in the program it may find its operands in the cache, so the
  // sum can exceed `program_seconds`.
  std::vector<double> thunk_seconds;
  // How many times went into `program_seconds`.
  int repetitions = 0;
};

// Takes arguments as Run does. Every repetition sees the same ones, even if
// they are donated.
absl::StatusOr<BenchmarkResult> Benchmark(Device& device,
                                          const Executable& executable,
                                          absl::Span<const Literal> arguments,
                                          const BenchmarkOptions& options = {});

// When a thunk ran, from the start of the first.
struct ThunkSpan {
  double start_seconds = 0;
  double seconds = 0;
};

// The outermost thunks of one run, after one to warm up. They are issued one by
// one with an event between each two, so caches are as the thunks before have
// left them, and a wait for the host shows.
absl::StatusOr<std::vector<ThunkSpan>> TraceRun(
    Device& device, const Executable& executable,
    absl::Span<const Literal> arguments);

// The bytes read plus the bytes written, per second, by a device-to-device copy
// of `size_bytes`.
absl::StatusOr<double> MeasureCopyBandwidth(
    Device& device, int64_t size_bytes, const BenchmarkOptions& options = {});

}  // namespace kiln

#endif  // KILN_RUNTIME_BENCHMARK_H_
