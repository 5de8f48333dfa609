#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "base/file.h"
#include "base/status.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "runtime/benchmark.h"
#include "runtime/executable.h"
#include "tools/command_line.h"
#include "tools/commands.h"
#include "tools/job.h"
#include "tools/output.h"
#include "tools/sweep.h"

namespace kiln::cli {
namespace {

// On a GPU, long enough that starting the copy hardly counts.
constexpr int64_t kGpuCopyBytes = int64_t{256} << 20;
constexpr int64_t kSimCopyBytes = int64_t{1} << 20;
constexpr int kMaxRepetitions = 1'000'000;

constexpr double kMicro = 1e-6;
constexpr double kGiga = 1e9;

struct Measurements {
  BenchmarkResult times;
  int64_t copy_bytes = 0;
  double copy_bytes_per_second = 0;
  std::optional<std::vector<SweptKernel>> sweep;
};

std::string ToText(const Job& job, const Measurements& measured) {
  const BenchmarkResult& times = measured.times;
  std::string text =
      absl::StrFormat("Device: %s\n\n%14s  %s\n",
                      job.device->info().description, "time (us)", "thunk");
  for (size_t i = 0; i < times.thunk_seconds.size(); ++i) {
    absl::StrAppendFormat(&text, "%14.2f  %s\n",
                          times.thunk_seconds[i] / kMicro,
                          job.executable.thunks[i].name);
  }
  absl::StrAppendFormat(&text, "%14.2f  the whole program (median of %d)\n\n",
                        times.program_seconds / kMicro, times.repetitions);
  absl::StrAppendFormat(&text, "Copy:    %.3f GB/s, moving %d bytes\n",
                        measured.copy_bytes_per_second / kGiga,
                        2 * measured.copy_bytes);
  if (job.report && times.program_seconds > 0) {
    const int64_t bytes = job.report->bytes_read + job.report->bytes_written;
    const double rate = static_cast<double>(bytes) / times.program_seconds;
    absl::StrAppendFormat(
        &text,
        "Program: %.3f GB/s, moving %d bytes (%.1f%% of the copy's rate)\n",
        rate / kGiga, bytes, 100 * rate / measured.copy_bytes_per_second);
  }
  if (measured.sweep) text += SweepToText(*measured.sweep);
  return text;
}

std::string ToJson(const Job& job, const Measurements& measured) {
  const BenchmarkResult& times = measured.times;
  llvm::json::Array thunks;
  thunks.reserve(times.thunk_seconds.size());
  for (size_t i = 0; i < times.thunk_seconds.size(); ++i) {
    thunks.push_back(llvm::json::Object{
        {"name", llvm::json::fixUTF8(job.executable.thunks[i].name)},
        {"seconds", times.thunk_seconds[i]}});
  }
  llvm::json::Object json{
      {"device", job.device->info().description},
      {"simulated", job.simulator != nullptr},
      {"architecture", job.executable.architecture},
      {"seconds", times.program_seconds},
      {"repetitions", times.repetitions},
      {"thunks", std::move(thunks)},
      {"copy_bytes", measured.copy_bytes},
      {"copy_bytes_per_second", measured.copy_bytes_per_second},
  };
  if (job.report) {
    json["bytes_read"] = job.report->bytes_read;
    json["bytes_written"] = job.report->bytes_written;
  }
  if (measured.sweep) json["sweep"] = SweepToJson(*measured.sweep);
  return llvm::formatv("{0:2}\n", llvm::json::Value(std::move(json)));
}

// In Chrome's format for trace events, which Perfetto reads.
std::string ToTrace(const Job& job, const std::vector<ThunkSpan>& spans) {
  llvm::json::Array events;
  events.push_back(llvm::json::Object{
      {"name", "process_name"},
      {"ph", "M"},
      {"pid", 1},
      {"args", llvm::json::Object{{"name", job.device->info().description}}}});
  for (size_t i = 0; i < spans.size(); ++i) {
    const Thunk& thunk = job.executable.thunks[i];
    llvm::json::Object details;
    if (const auto* launch = std::get_if<LaunchThunk>(&thunk.op))
      details["symbol"] =
          llvm::json::fixUTF8(job.executable.kernels[launch->kernel].name);
    if (job.report && job.report->thunk_bytes.contains(thunk.name))
      details["bytes"] = job.report->thunk_bytes.at(thunk.name);
    events.push_back(
        llvm::json::Object{{"name", llvm::json::fixUTF8(thunk.name)},
                           {"ph", "X"},
                           {"pid", 1},
                           {"tid", 1},
                           {"ts", spans[i].start_seconds / kMicro},
                           {"dur", spans[i].seconds / kMicro},
                           {"args", std::move(details)}});
  }
  return llvm::formatv("{0}\n", llvm::json::Value(llvm::json::Object{
                                    {"traceEvents", std::move(events)}}));
}

absl::Status Bench(const Arguments& arguments) {
  BenchmarkOptions options;
  KILN_ASSIGN_OR_RETURN(auto repetitions,
                        arguments.GetNumber("repetitions", 1, kMaxRepetitions));
  if (repetitions) options.repetitions = static_cast<int>(*repetitions);
  KILN_RETURN_IF_ERROR(CheckOutputs(arguments, {"json", "trace"}));
  KILN_ASSIGN_OR_RETURN(Job job, PrepareJob(arguments));
  if (arguments.Has("sweep") && !job.module) {
    return InvalidArgument("--sweep cannot apply to a compiled program");
  }

  Measurements measured;
  KILN_ASSIGN_OR_RETURN(measured.times, Benchmark(*job.device, job.executable,
                                                  job.inputs, options));
  measured.copy_bytes =
      std::min(job.simulator != nullptr ? kSimCopyBytes : kGpuCopyBytes,
               job.device->info().memory_bytes / 8);
  KILN_ASSIGN_OR_RETURN(
      measured.copy_bytes_per_second,
      MeasureCopyBandwidth(*job.device, measured.copy_bytes, options));
  if (arguments.Has("sweep")) {
    KILN_ASSIGN_OR_RETURN(measured.sweep, Sweep(job, options));
  }

  std::vector<OutputFile> files;
  const std::optional<std::string> json_path = arguments.Get("json");
  if (json_path) files.push_back({*json_path, ToJson(job, measured)});
  const std::optional<std::string> trace_path = arguments.Get("trace");
  if (trace_path) {
    KILN_ASSIGN_OR_RETURN(const std::vector<ThunkSpan> spans,
                          TraceRun(*job.device, job.executable, job.inputs));
    files.push_back({*trace_path, ToTrace(job, spans)});
  }
  if (json_path != kStandardStream && trace_path != kStandardStream) {
    files.push_back({std::string(kStandardStream), ToText(job, measured)});
  }
  return WriteFiles(files);
}

}  // namespace

Command BenchCommand() {
  return {
      .name = "bench",
      .summary = "Time a program and its thunks, beside a plain copy",
      .file_help = kJobFileHelp,
      .flags = WithJobFlags({
          {"json", "B.json", "also write the measurements as JSON"},
          {"trace", "T.json",
           "also write one run's thunks as a trace for Perfetto"},
          {"repetitions", "N",
           "repeat each measurement up to N times (100 by default),\n"
           "or for one second"},
          {"sweep", "", "also time the other plans of each kernel"},
      }),
      .run = Bench,
  };
}

}  // namespace kiln::cli
