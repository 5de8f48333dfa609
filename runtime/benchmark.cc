#include "runtime/benchmark.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/literal.h"
#include "base/status.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "runtime/run.h"

namespace kiln {
namespace {

// A generous bound on the host's time to queue a launch or an event.
constexpr double kHostSecondsPerCall = 10e-6;

// Times a fixed number of intervals on a stream, over and over.
class Stopwatch {
 public:
  Stopwatch(Device& device, Stream& stream)
      : device_(device),
        stream_(stream),
        warm_up_runs_(device.graph_factory() != nullptr ? 2 : 1) {}
  // Flushes may still be queued after an error.
  ~Stopwatch() { stream_.Synchronize().IgnoreError(); }

  // Calls `enqueue`, which starts and stops each of `interval_count` intervals
  // once, and returns the times of each, sorted.
  absl::StatusOr<std::vector<std::vector<double>>> Measure(
      int64_t interval_count, const BenchmarkOptions& options,
      absl::FunctionRef<absl::Status()> enqueue) {
    KILN_RETURN_IF_ERROR(Prepare(interval_count));
    for (int run = 0; run < warm_up_runs_; ++run)
      KILN_RETURN_IF_ERROR(enqueue());
    KILN_RETURN_IF_ERROR(stream_.Synchronize());

    using Clock = std::chrono::steady_clock;
    const auto deadline =
        Clock::now() + std::chrono::duration<double>(options.wall_seconds);
    std::vector<std::vector<double>> times(interval_count);
    int repetitions = 0;
    do {
      KILN_RETURN_IF_ERROR(enqueue());
      for (int64_t i = 0; i < interval_count; ++i) {
        const auto& [start, stop] = intervals_[i];
        KILN_ASSIGN_OR_RETURN(times[i].emplace_back(),
                              stop->SecondsSince(*start));
      }
    } while (++repetitions < options.repetitions && Clock::now() < deadline);
    for (std::vector<double>& series : times) std::ranges::sort(series);
    return times;
  }

  // Starts an interval that will hold `launch_count` launches. First come
  // copies that evict the cache, and that keep the device busy until the host
  // has queued those launches and both events.
  absl::Status Start(int64_t interval, int64_t launch_count) {
    if (const int64_t bytes = FlushBytes(); bytes > 0) {
      const double copy_seconds = 2 * static_cast<double>(bytes) /
                                  device_.info().spec.memory_bytes_per_second;
      const double host_seconds =
          static_cast<double>(launch_count + 2) * kHostSecondsPerCall;
      const auto copies = std::lround(std::ceil(host_seconds / copy_seconds));
      const DeviceSpan scratch = scratch_->span();
      for (int64_t i = 0; i < copies; ++i) {
        KILN_RETURN_IF_ERROR(stream_.Copy(scratch.Subspan(0, bytes),
                                          scratch.Subspan(bytes, bytes)));
      }
    }
    return stream_.Record(*intervals_[interval].start);
  }

  absl::Status Stop(int64_t interval) {
    return stream_.Record(*intervals_[interval].stop);
  }

 private:
  struct Interval {
    std::unique_ptr<Event> start;
    std::unique_ptr<Event> stop;
  };

  // Twice the cache, whose replacement is not strictly by age.
  int64_t FlushBytes() const { return 2 * device_.info().cache_bytes; }

  absl::Status Prepare(int64_t interval_count) {
    if (!scratch_) {
      KILN_ASSIGN_OR_RETURN(scratch_, device_.Allocate(2 * FlushBytes()));
    }
    intervals_.resize(interval_count);
    for (auto& [start, stop] : intervals_) {
      KILN_ASSIGN_OR_RETURN(start, device_.CreateEvent());
      KILN_ASSIGN_OR_RETURN(stop, device_.CreateEvent());
    }
    return absl::OkStatus();
  }

  Device& device_;
  Stream& stream_;
  // A graph is made at the second run.
  const int warm_up_runs_;
  std::unique_ptr<DeviceBuffer> scratch_;
  std::vector<Interval> intervals_;
};

double Median(absl::Span<const double> sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

// A donated argument, and a copy from before the program overwrote it.
struct SavedArgument {
  DeviceSpan argument;
  std::unique_ptr<DeviceBuffer> copy;
};

}  // namespace

absl::StatusOr<BenchmarkResult> Benchmark(Device& device,
                                          const Executable& executable,
                                          absl::Span<const Literal> arguments,
                                          const BenchmarkOptions& options) {
  // Before the stream, so that it outlives the work on it.
  std::vector<SavedArgument> saved;
  KILN_ASSIGN_OR_RETURN(Invocation call,
                        Invocation::Create(device, executable, arguments));
  Stream& stream = call.stream();
  for (int64_t i = 0; i < executable.allocations.size(); ++i) {
    if (!executable.allocations[i].is_donated()) continue;
    auto& [argument, copy] = saved.emplace_back(call.buffers()[i]);
    KILN_ASSIGN_OR_RETURN(copy, device.Allocate(argument.size_bytes));
    KILN_RETURN_IF_ERROR(stream.Copy(argument, copy->span()));
  }
  auto restore_arguments = [&]() -> absl::Status {
    for (const auto& [argument, copy] : saved) {
      KILN_RETURN_IF_ERROR(stream.Copy(copy->span(), argument));
    }
    return absl::OkStatus();
  };

  Stopwatch stopwatch(device, stream);
  const int64_t thunk_count = std::ssize(executable.thunks);
  // A loop that issues more than this keeps the host busy, and that is timed.
  const int64_t launch_count = std::ssize(AllThunks(executable.thunks));
  auto time_program = [&]() -> absl::Status {
    KILN_RETURN_IF_ERROR(restore_arguments());
    KILN_RETURN_IF_ERROR(stopwatch.Start(0, launch_count));
    KILN_RETURN_IF_ERROR(call.program().Enqueue(stream, call.buffers()));
    return stopwatch.Stop(0);
  };
  // Thunks reuse memory, so each sees its real operands only in a whole run.
  auto time_thunks = [&]() -> absl::Status {
    KILN_RETURN_IF_ERROR(restore_arguments());
    return call.program().Enqueue(
        stream, call.buffers(),
        [&](int64_t thunk) { return stopwatch.Start(thunk, 1); },
        [&](int64_t thunk) { return stopwatch.Stop(thunk); });
  };
  KILN_ASSIGN_OR_RETURN(auto program,
                        stopwatch.Measure(1, options, time_program));
  BenchmarkResult result = {.program_seconds = Median(program[0]),
                            .repetitions = static_cast<int>(program[0].size())};
  if (thunk_count == 1) {
    result.thunk_seconds = {result.program_seconds};
    return result;
  }
  KILN_ASSIGN_OR_RETURN(auto thunks,
                        stopwatch.Measure(thunk_count, options, time_thunks));
  std::ranges::transform(thunks, std::back_inserter(result.thunk_seconds),
                         Median);
  return result;
}

absl::StatusOr<std::vector<ThunkSpan>> TraceRun(
    Device& device, const Executable& executable,
    absl::Span<const Literal> arguments) {
  // A start and an end for each thunk. They outlive the stream's work.
  std::vector<std::unique_ptr<Event>> events(2 * executable.thunks.size());
  for (std::unique_ptr<Event>& event : events) {
    KILN_ASSIGN_OR_RETURN(event, device.CreateEvent());
  }
  KILN_RETURN_IF_ERROR(Run(device, executable, arguments).status());
  KILN_ASSIGN_OR_RETURN(Invocation call,
                        Invocation::Create(device, executable, arguments));
  Stream& stream = call.stream();
  KILN_RETURN_IF_ERROR(call.program().Enqueue(
      stream, call.buffers(),
      [&](int64_t thunk) { return stream.Record(*events[2 * thunk]); },
      [&](int64_t thunk) { return stream.Record(*events[2 * thunk + 1]); }));
  std::vector<ThunkSpan> spans(executable.thunks.size());
  for (size_t i = 0; i < spans.size(); ++i) {
    KILN_ASSIGN_OR_RETURN(spans[i].start_seconds,
                          events[2 * i]->SecondsSince(*events[0]));
    KILN_ASSIGN_OR_RETURN(spans[i].seconds,
                          events[2 * i + 1]->SecondsSince(*events[2 * i]));
  }
  return spans;
}

absl::StatusOr<double> MeasureCopyBandwidth(Device& device, int64_t size_bytes,
                                            const BenchmarkOptions& options) {
  if (size_bytes <= 0) {
    return InvalidArgument("cannot time a copy of %d bytes", size_bytes);
  }
  KILN_ASSIGN_OR_RETURN(auto source, device.Allocate(size_bytes));
  KILN_ASSIGN_OR_RETURN(auto destination, device.Allocate(size_bytes));
  KILN_ASSIGN_OR_RETURN(auto stream, device.CreateStream());
  Stopwatch stopwatch(device, *stream);
  auto time_copy = [&]() -> absl::Status {
    KILN_RETURN_IF_ERROR(stopwatch.Start(0, 1));
    KILN_RETURN_IF_ERROR(stream->Copy(source->span(), destination->span()));
    return stopwatch.Stop(0);
  };
  KILN_ASSIGN_OR_RETURN(auto times, stopwatch.Measure(1, options, time_copy));
  return 2 * static_cast<double>(size_bytes) / Median(times[0]);
}

}  // namespace kiln
