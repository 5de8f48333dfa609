#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/compiler.h"
#include "backend/options.h"
#include "backend/report.h"
#include "base/file.h"
#include "base/status.h"
#include "hlo/module.h"
#include "runtime/executable_file.h"
#include "tools/command_line.h"
#include "tools/commands.h"
#include "tools/output.h"
#include "tools/program.h"

namespace kiln::cli {
namespace {

absl::Status Compile(const Arguments& arguments) {
  KILN_ASSIGN_OR_RETURN(CompileOptions options,
                        ResolveOptions(GivenOptions(arguments)));
  KILN_ASSIGN_OR_RETURN(Compiler compiler, Compiler::Create(options));
  if (!arguments.Has("output") && !arguments.Has("report")) {
    return InvalidArgument("nothing to write; expected -o, --report or both");
  }
  KILN_RETURN_IF_ERROR(CheckOutputs(arguments, {"output", "report"}));

  const auto start = std::chrono::steady_clock::now();
  KILN_ASSIGN_OR_RETURN(std::unique_ptr<HloModule> module,
                        ReadModule(arguments.file()));
  KILN_RETURN_IF_ERROR(ApplyReplicas(arguments, *module));
  const absl::StatusOr<Compilation> compiled = compiler.Compile(*module);
  KILN_RETURN_IF_ERROR(
      WithContext(compiled.status(), InputName(arguments.file())));
  const std::chrono::duration<double> seconds =
      std::chrono::steady_clock::now() - start;

  std::vector<OutputFile> files;
  if (const std::optional<std::string> path = arguments.Get("output")) {
    KILN_ASSIGN_OR_RETURN(std::string bytes,
                          SerializeExecutable(compiled->executable));
    files.push_back({*path, std::move(bytes)});
  }
  if (const std::optional<std::string> path = arguments.Get("report")) {
    files.push_back({*path, ReportToJson(compiled->report, seconds.count())});
  }
  return WriteFiles(files);
}

}  // namespace

Command CompileCommand() {
  return {
      .name = "compile",
      .summary = "Compile a program to a .kiln file; no GPU is needed",
      .file_help = "HLO, as text or a proto; - is standard input",
      .flags = WithOptionFlags({
          {"output", "X.kiln", "write the executable", 'o'},
          {"report", "R.json", "write the predicted launches and bytes"},
          ReplicasFlag(),
      }),
      .run = Compile,
  };
}

}  // namespace kiln::cli
