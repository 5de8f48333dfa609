#include "tools/program.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "backend/input_program.h"
#include "backend/options.h"
#include "base/collective.h"
#include "base/file.h"
#include "base/npy.h"
#include "base/sanitizer.h"
#include "base/status.h"
#include "hlo/module.h"
#include "hlo/proto/reader.h"
#include "hlo/stablehlo/reader.h"
#include "runtime/executable.h"
#include "runtime/executable_file.h"
#include "tools/command_line.h"

namespace kiln::cli {

namespace {

// Damage that would crash MLIR's reader crashes a child instead.
bool SurvivesReading(std::string_view bytecode) {
  const pid_t child = fork();
  if (child == 0) {
    close(STDERR_FILENO);
    // It also allocates for whatever count it finds.
    const rlim_t limit_bytes = (rlim_t{1} << 30) + 1024 * bytecode.size();
    const rlimit memory = {limit_bytes, limit_bytes}, none = {};
    if (!kIsSanitized) setrlimit(RLIMIT_DATA, &memory);
    setrlimit(RLIMIT_CORE, &none);
    ParseStablehlo(bytecode).IgnoreError();
    _exit(0);
  }
  int outcome = 0;
  return child < 0 || waitpid(child, &outcome, 0) < 0 || outcome == 0;
}

absl::StatusOr<std::unique_ptr<HloModule>> ParseModule(
    std::string_view bytes, const std::string& path) {
  const std::string name = InputName(path);
  if (LooksLikeStablehlo(bytes)) {
    if (!SurvivesReading(bytes))
      return InvalidArgument("%s: the StableHLO bytecode is damaged", name);
  } else if (!DetectHloProto(bytes)) {
    if (path.ends_with(".pb"))
      return ParseHloProto(bytes, ProtoFormat::kBinary, name);
    if (path.ends_with(".pbtxt"))
      return ParseHloProto(bytes, ProtoFormat::kText, name);
  }
  absl::StatusOr<std::unique_ptr<HloModule>> module =
      ParseInputProgram(bytes, name);
  if (!module.ok() && !LooksLikeStablehlo(bytes) &&
      absl::StrContains(bytes, "func.func")) {
    return InvalidArgument(
        "%s: this is MLIR text; expected its bytecode, which `python -m "
        "jax_kiln.convert IN.mlir OUT.mlirbc` writes",
        name);
  }
  return module;
}

}  // namespace

absl::StatusOr<Program> ReadProgram(const std::string& path) {
  KILN_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path));
  // The name counts too, so that a damaged start is not taken for bad HLO.
  if (!LooksLikeExecutable(bytes) && !path.ends_with(".kiln"))
    return ParseModule(bytes, path);
  absl::StatusOr<Executable> executable = ParseExecutable(bytes);
  KILN_RETURN_IF_ERROR(WithContext(executable.status(), InputName(path)));
  return *std::move(executable);
}

absl::StatusOr<std::unique_ptr<HloModule>> ReadModule(const std::string& path) {
  KILN_ASSIGN_OR_RETURN(Program program, ReadProgram(path));
  auto* module = std::get_if<std::unique_ptr<HloModule>>(&program);
  if (module == nullptr) {
    return InvalidArgument("%s: this is a compiled program; expected HLO text",
                           InputName(path));
  }
  return std::move(*module);
}

std::string InputName(const std::string& path) {
  return path == kStandardStream ? "<stdin>" : path;
}

std::vector<Flag> WithOptionFlags(std::vector<Flag> flags) {
  for (const OptionDefinition& option : OptionDefinitions()) {
    flags.push_back({option.name, option.value_name,
                     absl::StrFormat("%s\n(also %s)", option.help,
                                     EnvironmentName(option.name))});
  }
  return flags;
}

OptionValues GivenOptions(const Arguments& arguments) {
  OptionValues values;
  for (const OptionDefinition& option : OptionDefinitions()) {
    if (std::optional<std::string> text = arguments.Get(option.name)) {
      values.emplace(option.name, *std::move(text));
    }
  }
  if (arguments.Has("replicas")) values["partition"] = "on";
  return values;
}

absl::StatusOr<Literal> ParseArray(std::string_view bytes,
                                   const std::string& name,
                                   const Shape& expected,
                                   std::string_view purpose) {
  absl::StatusOr<Literal> array = ParseNpy(bytes, expected.type());
  KILN_RETURN_IF_ERROR(WithContext(array.status(), name));
  if (!array->shape().IsCompatible(expected)) {
    return InvalidArgument("%s: found %v; expected %v for %s", name,
                           array->shape(), expected, purpose);
  }
  return array;
}

absl::StatusOr<Literal> ReadArray(const std::string& path,
                                  const Shape& expected,
                                  std::string_view purpose) {
  KILN_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  return ParseArray(bytes, InputName(path), expected, purpose);
}

Flag ReplicasFlag() {
  return {
      "replicas", "N",
      "how many copies of the program run together, each on\nits own devices"};
}

absl::Status ApplyReplicas(const Arguments& arguments, HloModule& module) {
  ModuleConfig& config = module.mutable_config();
  KILN_ASSIGN_OR_RETURN(
      const std::optional<uint64_t> count,
      arguments.GetNumber("replicas", 1, kMaxDevices / config.partition_count));
  if (!count) return absl::OkStatus();
  if (config.replica_count != 1 && config.replica_count != *count) {
    return InvalidArgument("--replicas is %d, but %s is for %d", *count,
                           InputName(arguments.file()), config.replica_count);
  }
  config.replica_count = static_cast<int64_t>(*count);
  return absl::OkStatus();
}

}  // namespace kiln::cli
