#include <algorithm>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "backend/compiler.h"
#include "backend/options.h"
#include "base/file.h"
#include "base/status.h"
#include "hlo/module.h"
#include "target/vulkan.h"
#include "tools/command_line.h"
#include "tools/commands.h"
#include "tools/output.h"
#include "tools/program.h"

namespace kiln::cli {
namespace {

absl::StatusOr<CompileStage> ParseStage(
    const std::optional<std::string>& name) {
  const auto* found = std::ranges::find(kCompileStageNames, name.value_or(""));
  if (found == std::end(kCompileStageNames)) {
    return InvalidArgument("--to is %s; expected one of %s",
                           name ? "'" + *name + "'" : "missing",
                           absl::StrJoin(kCompileStageNames, ", "));
  }
  return static_cast<CompileStage>(found - std::begin(kCompileStageNames));
}

absl::Status Translate(const Arguments& arguments) {
  KILN_ASSIGN_OR_RETURN(CompileStage stage, ParseStage(arguments.Get("to")));
  OptionValues given = GivenOptions(arguments);
  if (stage == CompileStage::kSpirv && !EnvironmentValue("arch"))
    given.try_emplace("arch", kVulkanArchitecture);
  KILN_ASSIGN_OR_RETURN(CompileOptions options, ResolveOptions(given));
  KILN_ASSIGN_OR_RETURN(Compiler compiler, Compiler::Create(options));
  KILN_RETURN_IF_ERROR(CheckOutputs(arguments, {"output"}));
  KILN_ASSIGN_OR_RETURN(std::unique_ptr<HloModule> module,
                        ReadModule(arguments.file()));
  KILN_RETURN_IF_ERROR(ApplyReplicas(arguments, *module));
  absl::StatusOr<std::string> text = compiler.Translate(*module, stage);
  KILN_RETURN_IF_ERROR(WithContext(text.status(), InputName(arguments.file())));
  return WriteFiles(
      {{arguments.Get("output").value_or("-"), *std::move(text)}});
}

}  // namespace

Command TranslateCommand() {
  return {
      .name = "translate",
      .summary = "Print a program at one stage of the compiler",
      .file_help = "HLO, as text or a proto; - is standard input",
      .flags = WithOptionFlags({
          {"to", "STAGE",
           "hlo, optimized-hlo, plan, buffers, lhlo, linalg, gpu,\n"
           "nvvm, ptx, spirv or thunks"},
          {"output", "FILE", "where to write; standard output by default", 'o'},
          ReplicasFlag(),
      }),
      .run = Translate,
  };
}

}  // namespace kiln::cli
