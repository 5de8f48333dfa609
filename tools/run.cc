#include "runtime/run.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "backend/input_program.h"
#include "backend/open_device.h"
#include "base/element_type.h"
#include "base/file.h"
#include "base/literal.h"
#include "base/npy.h"
#include "base/status.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "runtime/executable.h"
#include "runtime/sim/sim_device.h"
#include "runtime/sim/traffic.h"
#include "tools/check.h"
#include "tools/command_line.h"
#include "tools/commands.h"
#include "tools/file_channels.h"
#include "tools/job.h"
#include "tools/output.h"
#include "tools/program.h"

namespace kiln::cli {
namespace {

constexpr int64_t kSummaryElements = 6;

std::string ElementToString(const Literal& array, int64_t i) {
  if (array.type() == ElementType::kToken) return "";
  if (IsComplex(array.type())) {
    return absl::StrFormat("(%g, %g)", array.GetComplex(i).real(),
                           array.GetComplex(i).imag());
  }
  if (IsFloat(array.type())) return absl::StrCat(array.GetDouble(i));
  if (IsSigned(array.type())) return absl::StrCat(array.GetInt(i));
  if (IsUnsigned(array.type())) return absl::StrCat(array.GetBits(i));
  return array.GetBits(i) != 0 ? "true" : "false";
}

// "s32[2,50] {4, 8, 15, 16, 23, 42, ...}"
std::string Summarize(const Literal& array) {
  const int64_t count = std::min(array.element_count(), kSummaryElements);
  std::vector<std::string> shown;
  shown.reserve(count + 1);
  for (int64_t i = 0; i < count; ++i) {
    shown.push_back(ElementToString(array, i));
  }
  if (count < array.element_count()) shown.emplace_back("...");
  return absl::StrFormat("%v {%s}", array.shape(), absl::StrJoin(shown, ", "));
}

std::string StatsToJson(const SimStats& stats) {
  const llvm::json::Value json = llvm::json::Object{
      {"launches", stats.launches},
      {"bytes_read", stats.bytes_read},
      {"bytes_written", stats.bytes_written},
      {"bytes_reread", stats.bytes_reread},
      {"bytes_wide", stats.bytes_wide},
      {"bytes_coalesced", stats.bytes_coalesced},
  };
  return llvm::formatv("{0:2}\n", json);
}

// What the names of these arrays' files start with, before their numbers.
constexpr std::string_view kOutfeedPrefix = "outfeed-";

std::string ArrayPath(const std::string& directory, std::string_view prefix,
                      size_t index) {
  return std::filesystem::path(directory) /
         absl::StrFormat("%s%d.npy", prefix, index);
}

// Such a file looks like an output, but it is not ours to delete.
void WarnIfStale(const std::string& path) {
  if (std::error_code ignored; std::filesystem::exists(path, ignored)) {
    Tell(absl::StrCat("warning: ", path,
                      " and any files after it are not from this run"));
  }
}

absl::Status WriteResults(const Arguments& arguments, const Job& job,
                          std::vector<Literal> results,
                          absl::Span<const Literal> outfed) {
  const std::string directory = arguments.Get("output-dir").value_or("");
  std::vector<OutputFile> files;
  std::string text;
  auto write = [&](std::string_view prefix, size_t i, const Literal& array) {
    if (directory.empty()) {
      absl::StrAppendFormat(&text, "%s%d: %s\n", prefix, i, Summarize(array));
    } else {
      files.push_back({ArrayPath(directory, prefix, i), ToNpy(array)});
    }
  };
  for (size_t i = 0; i < outfed.size(); ++i)
    write(kOutfeedPrefix, i, outfed[i]);
  const size_t count = job.executable.ResultArrays().size();
  auto prefix_of = [&](size_t device) {
    return job.other_devices.empty() ? "" : absl::StrCat("device", device, "-");
  };
  for (size_t i = 0; i < results.size(); ++i) {
    // Released in turn, so that the host never holds two copies of them all.
    write(prefix_of(i / count), i % count, Literal(std::move(results[i])));
  }
  if (arguments.Has("check")) text += "The results match the evaluator's.\n";

  const std::optional<std::string> stats_path = arguments.Get("stats");
  if (stats_path) {
    files.push_back({*stats_path, StatsToJson(job.simulator->stats())});
  }
  if (stats_path != kStandardStream && !text.empty()) {
    files.push_back({std::string(kStandardStream), std::move(text)});
  }
  KILN_RETURN_IF_ERROR(WriteFiles(files, directory));
  if (!directory.empty()) {
    WarnIfStale(ArrayPath(directory, prefix_of(0), count));
    WarnIfStale(ArrayPath(directory, kOutfeedPrefix, outfed.size()));
  }
  return absl::OkStatus();
}

// Runs a program that is loaded once, each time in new memory, and returns the
// last results.
absl::StatusOr<std::vector<Literal>> RunRepeatedly(
    const Job& job, uint64_t runs, std::optional<uint64_t> shuffle_seed,
    HostChannels& host) {
  if (runs > 1 &&
      (std::ranges::any_of(job.executable.thunks, &Thunk::IsExternal) ||
       std::ranges::any_of(job.executable.allocations,
                           &Allocation::is_state))) {
    Tell("warning: a program with transfers or state runs only once");
    runs = 1;
  }
  auto prepare = [&] {
    return Invocation::Create(*job.device, job.executable, job.inputs,
                              shuffle_seed);
  };
  KILN_ASSIGN_OR_RETURN(Invocation last, prepare());
  // Kept until the next has its memory.
  std::optional<Invocation> earlier;
  for (uint64_t run = 1; run < runs; ++run) {
    KILN_ASSIGN_OR_RETURN(Invocation next, prepare());
    Invocation& call = earlier.emplace(std::move(next));
    KILN_RETURN_IF_ERROR(last.program().Enqueue(call.stream(), call.buffers()));
    KILN_RETURN_IF_ERROR(call.stream().Synchronize());
  }
  KILN_RETURN_IF_ERROR(
      last.program().Enqueue(last.stream(), last.buffers(), &host));
  return last.DownloadResults();
}

// Returns the results of each device in turn.
absl::StatusOr<std::vector<Literal>> RunOnAll(
    const Arguments& arguments, const Job& job,
    std::optional<uint64_t> shuffle_seed) {
  for (const std::string_view flag : {"check", "infeed", "runs", "stats"}) {
    if (!arguments.Has(flag) || (flag == "check" && job.other_devices.empty()))
      continue;
    return InvalidArgument(
        "--%s excludes --replicas, and programs for several devices", flag);
  }
  std::vector<Device*> devices = {job.device.get()};
  for (const std::unique_ptr<Device>& device : job.other_devices)
    devices.push_back(device.get());
  std::vector<std::vector<Literal>> inputs(devices.size());
  for (size_t i = 0; i < job.inputs.size(); ++i)
    inputs[i * devices.size() / job.inputs.size()].push_back(job.inputs[i]);
  KILN_ASSIGN_OR_RETURN(const std::chrono::milliseconds timeout, PeerTimeout());
  KILN_ASSIGN_OR_RETURN(
      std::vector<std::vector<Literal>> results,
      RunOnDevices(devices, job.executable, inputs, shuffle_seed, timeout));
  std::vector<Literal> all;
  for (std::vector<Literal>& own : results)
    std::ranges::move(own, std::back_inserter(all));
  return all;
}

absl::Status RunProgram(const Arguments& arguments) {
  KILN_ASSIGN_OR_RETURN(auto shuffle_seed, arguments.GetNumber("shuffle"));
  KILN_ASSIGN_OR_RETURN(auto runs, arguments.GetNumber("runs", 1));
  if (runs && arguments.Has("stats"))
    return InvalidArgument("--runs excludes --stats");
  if (arguments.Get("output-dir") == kStandardStream) {
    return InvalidArgument("--output-dir is '-'; expected a directory");
  }
  KILN_RETURN_IF_ERROR(CheckOutputs(arguments, {"stats"},
                                    arguments.Get("output-dir").value_or("")));
  KILN_ASSIGN_OR_RETURN(
      Job job,
      PrepareJob(arguments, {.count_traffic = arguments.Has("stats"),
                             .seed = shuffle_seed,
                             .check_races = arguments.Has("check-races")}));
  if (arguments.Has("check") && !job.module) {
    KILN_ASSIGN_OR_RETURN(
        job.module,
        ParseInputProgram(job.executable.input_program,
                          InputName(arguments.file()) + " (its HLO)"));
  }
  FileChannels host(arguments.GetAll("infeed"));
  KILN_ASSIGN_OR_RETURN(
      std::vector<Literal> results,
      arguments.Has("replicas") || !job.other_devices.empty()
          ? RunOnAll(arguments, job, shuffle_seed)
          : RunRepeatedly(job, runs.value_or(1), shuffle_seed, host));
  if (!host.unread_paths().empty()) {
    Tell(absl::StrCat("warning: the program did not read --infeed ",
                      host.unread_paths().front(), " or any after it"));
  }
  if (arguments.Has("check")) {
    KILN_RETURN_IF_ERROR(CheckResults(*job.module, job.inputs, results, host));
  }
  return WriteResults(arguments, job, std::move(results), host.accepted());
}

}  // namespace

Command RunCommand() {
  return {
      .name = "run",
      .summary = "Run a program once",
      .file_help = kJobFileHelp,
      .flags = WithJobFlags({
          {.name = "infeed",
           .value_name = "A.npy",
           .help =
               "once for each array that an infeed or a recv takes,\nin order",
           .repeatable = true},
          {"output-dir", "DIR",
           "write the results as DIR/0.npy, DIR/1.npy, ...,\n"
           "and what is sent out as DIR/outfeed-0.npy, ...;\n"
           "without it, print the start of each"},
          ReplicasFlag(),
          {"check", "", "fail unless the results match the evaluator's"},
          {"check-races", "", "fail if sim finds a data race in a kernel"},
          {"stats", "S.json", "write the launches and bytes that sim measures"},
          {"runs", "N",
           "run N times, each in new memory, and keep the last\n"
           "results; 3 checks a CUDA graph whose arrays moved"},
          {"shuffle", "SEED",
           "run independent thunks in a random order, and on sim\n"
           "also blocks, warps and lanes"},
      }),
      .run = RunProgram,
  };
}

}  // namespace kiln::cli
