#include "backend/explain/explain.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/compiler.h"
#include "backend/open_device.h"
#include "backend/options.h"
#include "base/file.h"
#include "base/status.h"
#include "runtime/benchmark.h"
#include "tools/command_line.h"
#include "tools/commands.h"
#include "tools/job.h"
#include "tools/output.h"
#include "tools/program.h"

namespace kiln::cli {
namespace {

// The simulator's times say nothing of a GPU's, and an architecture may be that
// of another one.
absl::StatusOr<bool> HasDeviceToTime(const Arguments& arguments) {
  KILN_ASSIGN_OR_RETURN(const DeviceChoice choice,
                        ChooseDevice(arguments.Get("device")));
  if (choice != DeviceChoice::kAuto) return choice != DeviceChoice::kSim;
  if (arguments.Has("arch")) return false;
  KILN_ASSIGN_OR_RETURN(const OpenedDevice opened, OpenDevice(choice, {}));
  return opened.simulator == nullptr;
}

absl::StatusOr<std::string> TimedPage(const Arguments& arguments) {
  KILN_ASSIGN_OR_RETURN(const Job job, PrepareJob(arguments));
  if (!job.module)
    return InvalidArgument("%s: this is a compiled program; expected HLO text",
                           InputName(arguments.file()));
  KILN_ASSIGN_OR_RETURN(BenchmarkResult measured,
                        Benchmark(*job.device, job.executable, job.inputs));
  const MeasuredTimes times = {job.device->info().description,
                               measured.program_seconds,
                               std::move(measured.thunk_seconds)};
  KILN_ASSIGN_OR_RETURN(DeviceSpec spec,
                        FindArchitecture(job.executable.architecture));
  if (spec.name == job.device->info().spec.name) spec = job.device->info().spec;
  return Explain(Compiler(std::move(spec), job.options), *job.module, &times);
}

absl::StatusOr<std::string> UntimedPage(const Arguments& arguments) {
  KILN_ASSIGN_OR_RETURN(const CompileOptions options,
                        ResolveOptions(GivenOptions(arguments)));
  KILN_ASSIGN_OR_RETURN(const Compiler compiler, Compiler::Create(options));
  KILN_ASSIGN_OR_RETURN(const std::unique_ptr<HloModule> module,
                        ReadModule(arguments.file()));
  absl::StatusOr<std::string> page = Explain(compiler, *module);
  KILN_RETURN_IF_ERROR(WithContext(page.status(), InputName(arguments.file())));
  return page;
}

absl::Status WritePage(const Arguments& arguments) {
  const std::optional<std::string> path = arguments.Get("output");
  if (!path) return InvalidArgument("nothing to write; expected -o");
  KILN_RETURN_IF_ERROR(CheckOutputs(arguments, {"output"}));
  KILN_ASSIGN_OR_RETURN(const bool is_timed, HasDeviceToTime(arguments));
  KILN_ASSIGN_OR_RETURN(std::string page, is_timed ? TimedPage(arguments)
                                                   : UntimedPage(arguments));
  return WriteFiles({{*path, std::move(page)}});
}

}  // namespace

Command ExplainCommand() {
  return {
      .name = "explain",
      .summary = "Write a page that shows each launch, and why it is there",
      .file_help = "HLO or StableHLO; - is standard input",
      .flags =
          WithJobFlags({{"output", "R.html", "where to write the page", 'o'}}),
      .run = WritePage,
  };
}

}  // namespace kiln::cli
