#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_split.h"
#include "backend/aot/compile_aot.h"
#include "backend/options.h"
#include "base/file.h"
#include "base/status.h"
#include "hlo/module.h"
#include "tools/command_line.h"
#include "tools/commands.h"
#include "tools/output.h"
#include "tools/program.h"

namespace kiln::cli {
namespace {

absl::StatusOr<AotOptions> OptionsOf(const Arguments& arguments) {
  const std::optional<std::string> name = arguments.Get("name");
  if (!name) return InvalidArgument("expected --name, for the C function");
  // The list of targets is no architecture.
  OptionValues values = GivenOptions(arguments);
  values["arch"] = kDefaultArchitecture;
  KILN_ASSIGN_OR_RETURN(const CompileOptions options, ResolveOptions(values));
  const std::string targets = arguments.Get("arch").value_or(
      EnvironmentValue("arch").value_or(options.arch));
  return AotOptions{*name, absl::StrSplit(targets, ','), options.cache_folder};
}

absl::Status Aot(const Arguments& arguments) {
  KILN_ASSIGN_OR_RETURN(const AotOptions options, OptionsOf(arguments));
  const std::string folder = arguments.Get("output-dir").value_or("");
  const std::optional<std::string> ir = arguments.Get("ir");
  if (folder.empty() && !ir)
    return InvalidArgument("nothing to write; expected -o, --ir or both");
  KILN_RETURN_IF_ERROR(CheckOutputs(arguments, {"ir"}, folder));
  KILN_ASSIGN_OR_RETURN(const std::unique_ptr<HloModule> module,
                        ReadModule(arguments.file()));
  absl::StatusOr<AotLibrary> library = CompileAheadOfTime(*module, options);
  KILN_RETURN_IF_ERROR(
      WithContext(library.status(), InputName(arguments.file())));

  std::vector<OutputFile> files;
  if (!folder.empty()) {
    const std::string stem = std::filesystem::path(folder) / options.name;
    files.push_back({stem + ".o", std::move(library->object)});
    files.push_back({stem + ".h", std::move(library->header)});
  }
  if (ir) files.push_back({*ir, std::move(library->ir)});
  return WriteFiles(files, folder);
}

}  // namespace

Command AotCommand() {
  std::vector<Flag> flags = {
      {"name", "NAME", "the C function, and its two files"},
      {"arch", "LIST",
       "such as sm_80,sm_90,sim; sm_90 by default\n(also KILN_ARCH)"},
      {"output-dir", "DIR", "write NAME.o and NAME.h there", 'o'},
      {"ir", "F.mlir", "write the host code and the kernels as text"},
  };
  for (Flag& option : WithOptionFlags({})) {
    if (option.name == "cache") flags.push_back(std::move(option));
  }
  return {
      .name = "aot",
      .summary =
          "Compile one kernel to an object file that C programs can link",
      .file_help = "HLO or StableHLO, in which a size may be ?",
      .flags = std::move(flags),
      .run = Aot,
  };
}

}  // namespace kiln::cli
