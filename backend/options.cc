#include "backend/options.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "target/device_spec.h"

namespace kiln {
namespace {

absl::Status ParseArch(std::string_view text, CompileOptions& options) {
  KILN_ASSIGN_OR_RETURN(DeviceSpec spec, FindArchitecture(text));
  options.arch = spec.name;
  return absl::OkStatus();
}

absl::Status ParseOpt(std::string_view text, CompileOptions& options) {
  if (text != "0" && text != "1") {
    return InvalidArgument("unknown optimization level '%s'; expected 0 or 1",
                           text);
  }
  options.opt = text == "1" ? 1 : 0;
  return absl::OkStatus();
}

absl::Status ParseResults(std::string_view text, CompileOptions& options) {
  if (text != "row-major" && text != "declared") {
    return InvalidArgument(
        "unknown result layout '%s'; expected row-major or declared", text);
  }
  options.declared_result_layouts = text == "declared";
  return absl::OkStatus();
}

template <bool CompileOptions::* kField>
absl::Status ParseSwitch(std::string_view text, CompileOptions& options) {
  const bool is_on = text == "on" || text == "true";
  if (!is_on && text != "off" && text != "false") {
    return InvalidArgument("unknown setting '%s'; expected on or off", text);
  }
  options.*kField = is_on;
  return absl::OkStatus();
}

absl::Status ParseMemoryLimit(std::string_view text, CompileOptions& options) {
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"KB", 1e3},
      {"MB", 1e6},     {"GB", 1e9},     {"", 1}};
  options.memory_limit_bytes.reset();
  if (text == "none") return absl::OkStatus();
  for (const auto& [unit, unit_bytes] : kUnits) {
    double count = 0;
    if (text.ends_with(unit) &&
        absl::SimpleAtod(absl::StripSuffix(text, unit), &count) && count >= 0 &&
        count * unit_bytes < 0x1p62) {
      options.memory_limit_bytes = std::llround(count * unit_bytes);
      return absl::OkStatus();
    }
  }
  return InvalidArgument(
      "unknown size '%s'; expected bytes, a size such as 500MB or 1.5GiB, or "
      "none",
      text);
}

absl::Status ParseDumpFolder(std::string_view text, CompileOptions& options) {
  options.dump_folder = text;
  return absl::OkStatus();
}

// Empty for a user who has no home.
std::string UserCacheFolder() {
  for (const auto& [variable, below] :
       {std::pair("XDG_CACHE_HOME", ""), std::pair("HOME", "/.cache")}) {
    const char* root = std::getenv(variable);
    if (root != nullptr && *root == '/')
      return absl::StrCat(root, below, "/kiln-kernels");
  }
  return "";
}

absl::Status ParseCache(std::string_view text, CompileOptions& options) {
  if (text == "on" || text == "off") {
    options.cache_folder = text == "on" ? UserCacheFolder() : "";
  } else if (absl::StrContains(text, '/')) {
    options.cache_folder = text;
  } else {
    // Or else "0" and "false" would make folders.
    return InvalidArgument(
        "unknown cache '%s'; expected on, off, or a folder's path with a '/' "
        "in it",
        text);
  }
  return absl::OkStatus();
}

constexpr OptionDefinition kDefinitions[] = {
    {"arch", "ARCH", "the GPU architecture; sm_90 by default", ParseArch},
    {"opt", "LEVEL", "1 (the default) simplifies and fuses; 0 does not",
     ParseOpt},
    {"results", "LAYOUT", "row-major (the default), or as declared",
     ParseResults},
    {"libraries", "on|off", "off generates every dot and convolution",
     ParseSwitch<&CompileOptions::libraries>},
    {"tf32", "on|off", "off keeps all bits of f32 in library calls",
     ParseSwitch<&CompileOptions::tf32>},
    {"autotune", "on|off", "off takes a library's first algorithm, untimed",
     ParseSwitch<&CompileOptions::autotune>},
    {"cache", "on|off|DIR", "keep kernels on disk; on is ~/.cache/kiln-kernels",
     ParseCache},
    {"deterministic", "on|off", "on gives the same bits on every run",
     ParseSwitch<&CompileOptions::deterministic>},
    {"memory-limit", "SIZE", "recompute until the temporaries fit, as in 3GiB",
     ParseMemoryLimit},
    {"partition", "on|off",
     "on splits a program among devices by its shardings",
     ParseSwitch<&CompileOptions::partition>},
    {"dump-to", "DIR", "save every stage there, with a reproducer",
     ParseDumpFolder},
    {"progress", "on|off", "off hides a long compilation's stage on a terminal",
     ParseSwitch<&CompileOptions::progress>},
};

absl::StatusOr<const OptionDefinition*> FindOption(std::string_view name) {
  const OptionDefinition* found =
      std::ranges::find(kDefinitions, absl::StrReplaceAll(name, {{"_", "-"}}),
                        &OptionDefinition::name);
  if (found != std::end(kDefinitions)) return found;
  auto append_name = [](std::string* out, const OptionDefinition& option) {
    out->append(option.name);
  };
  return InvalidArgument("unknown option '%s'; expected one of %s", name,
                         absl::StrJoin(kDefinitions, ", ", append_name));
}

}  // namespace

absl::Span<const OptionDefinition> OptionDefinitions() { return kDefinitions; }

absl::StatusOr<CompileOptions> ResolveOptions(const OptionValues& values) {
  CompileOptions options = {.cache_folder = UserCacheFolder(),
                            .progress = true};
  for (const OptionDefinition& option : kDefinitions) {
    if (values.contains(option.name)) continue;
    if (auto text = EnvironmentValue(option.name)) {
      KILN_RETURN_IF_ERROR(WithContext(option.parse(*text, options),
                                       EnvironmentName(option.name)));
    }
  }
  return ResolveOptions(values, std::move(options));
}

absl::StatusOr<CompileOptions> ResolveOptions(const OptionValues& values,
                                              CompileOptions base) {
  for (const auto& [name, text] : values) {
    KILN_ASSIGN_OR_RETURN(const OptionDefinition* option, FindOption(name));
    KILN_RETURN_IF_ERROR(WithContext(option->parse(text, base), name));
  }
  return base;
}

OptionValues ValuesOf(const CompileOptions& options) {
  auto text = [](bool is_on) { return is_on ? "on" : "off"; };
  return {
      {"arch", options.arch},
      {"opt", absl::StrCat(options.opt)},
      {"results", options.declared_result_layouts ? "declared" : "row-major"},
      {"libraries", text(options.libraries)},
      {"tf32", text(options.tf32)},
      {"autotune", text(options.autotune)},
      {"deterministic", text(options.deterministic)},
      {"partition", text(options.partition)},
      {"memory-limit", options.memory_limit_bytes
                           ? absl::StrCat(*options.memory_limit_bytes)
                           : "none"}};
}

std::string EnvironmentName(std::string_view option) {
  return absl::StrCat(
      "KILN_",
      absl::StrReplaceAll(absl::AsciiStrToUpper(option), {{"-", "_"}}));
}

std::optional<std::string> EnvironmentValue(std::string_view option) {
  const char* value = std::getenv(EnvironmentName(option).c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace kiln
