#include "backend/fallback.h"

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "backend/input_program.h"
#include "base/library/library_call.h"
#include "base/status.h"
#include "hlo/module.h"
#include "target/device_spec.h"
#include "target/vulkan.h"

namespace kiln {
namespace {

// Adds the calls that the device refuses to `refused`, and returns the first
// reason. A call that was there already has no alternative.
absl::StatusOr<std::string> FindRefusals(const Executable& executable,
                                         Device& device,
                                         std::set<std::string>& refused) {
  std::string reason;
  for (const LibraryCall& call : executable.LibraryCalls()) {
    absl::Status status =
        WithContext(device.LoadCall(call).status(), call.kind());
    if (status.ok()) continue;
    if (!absl::IsUnavailable(status) ||
        !refused.insert(call.ToString()).second) {
      return status;
    }
    if (reason.empty()) reason = status.message();
  }
  return reason;
}

// Why the device cannot run the executable's kernels, if new ones would help.
// Nothing else takes SPIR-V, and Vulkan takes nothing else.
absl::StatusOr<std::string> FindMismatch(const Executable& executable,
                                         const DeviceSpec& device) {
  KILN_ASSIGN_OR_RETURN(const DeviceSpec architecture,
                        FindArchitecture(executable.architecture));
  if (device.api == DeviceApi::kVulkan
          ? CheckVulkanRuns(device, architecture).ok()
          : architecture.api == device.api) {
    return "";
  }
  return absl::StrCat("the program is for ", architecture.name,
                      ", and the device is ", device.name);
}

}  // namespace

absl::StatusOr<std::optional<Fallback>> AvoidRefusedCalls(
    const Executable& executable, Device& device, CompileOptions options,
    KernelCache* cache) {
  KILN_ASSIGN_OR_RETURN(std::string reason,
                        FindMismatch(executable, device.info().spec));
  if (reason.empty()) {
    KILN_ASSIGN_OR_RETURN(
        reason, FindRefusals(executable, device, options.refused_calls));
  }
  if (reason.empty()) return std::nullopt;

  KILN_ASSIGN_OR_RETURN(const auto module, InputProgramOf(executable));
  // A file keeps some of its options, and shows the others that affect results.
  const auto& kept = executable.kept_options;
  KILN_ASSIGN_OR_RETURN(
      options, ResolveOptions({kept.begin(), kept.end()}, std::move(options)));
  options.declared_result_layouts = options.partition = true;
  auto any_call_has = [&](std::string_view field) {
    return absl::c_any_of(executable.LibraryCalls(),
                          [&](const LibraryCall& call) {
                            return absl::StrContains(call.config(), field);
                          });
  };
  options.tf32 = any_call_has("tf32=true");
  options.autotune = any_call_has("autotune=true");
  while (true) {
    absl::StatusOr<Compilation> compiled =
        Compiler(device.info().spec, options, cache)
            .Compile(*module, executable.input_program);
    KILN_RETURN_IF_ERROR(WithContext(compiled.status(), reason));
    KILN_ASSIGN_OR_RETURN(
        const std::string next,
        FindRefusals(compiled->executable, device, options.refused_calls));
    if (next.empty())
      return Fallback{*std::move(compiled), std::move(reason),
                      std::move(options)};
  }
}

}  // namespace kiln
