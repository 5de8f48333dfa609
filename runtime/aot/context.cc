#include "runtime/aot/context.h"

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

#include "base/status.h"

namespace kiln::aot {
namespace {

std::string& LastMessage() {
  thread_local std::string message;
  return message;
}

// It is never closed, since any thread may use it until the process ends.
absl::StatusOr<KilnDevice*> DefaultDevice() {
  static const auto* const device = new auto(OpenDevice(nullptr, 0, 0));
  KILN_RETURN_IF_ERROR(device->status());
  return (*device)->get();
}

}  // namespace

absl::StatusOr<std::unique_ptr<KilnDevice>> OpenDevice(const char* kind,
                                                       int ordinal,
                                                       uint32_t flags) {
  constexpr const char* kVariable = "KILN_DEVICE";
  const char* chosen = kind != nullptr ? kind : std::getenv(kVariable);
  const std::string_view name =
      chosen != nullptr && *chosen != '\0' ? chosen : "auto";
  if (name != "auto" && name != "sim" && name != "cuda") {
    return InvalidArgument("%s is '%s'; expected auto, sim or cuda",
                           kind != nullptr ? "the kind of device" : kVariable,
                           name);
  }
  if (name != "sim") {
    absl::StatusOr<std::unique_ptr<KilnDevice>> gpu =
        OpenCuda(ordinal, "libcuda.so.1");
    if (name == "cuda" || !absl::IsUnavailable(gpu.status())) return gpu;
  }
  return OpenSim(flags);
}

absl::StatusOr<KilnContext> Resolve(const KilnContext* given) {
  if (given != nullptr && given->version != KILN_CONTEXT_VERSION) {
    return absl::FailedPreconditionError(
        absl::StrFormat("the context has version %d; expected %d",
                        given->version, KILN_CONTEXT_VERSION));
  }
  KilnContext context = given != nullptr ? *given : KilnContext{};
  if ((context.alloc == nullptr) != (context.dealloc == nullptr))
    return InvalidArgument(
        "the context has one of alloc and dealloc; expected both or neither");
  if (context.device == nullptr) {
    KILN_ASSIGN_OR_RETURN(context.device, DefaultDevice());
  }
  return context;
}

int32_t Report(const KilnContext* given, const absl::Status& status) {
  if (status.ok()) return KILN_OK;
  // The hook may call the runtime, and so change the last message.
  const std::string message(status.message());
  const auto code = static_cast<int32_t>(status.code());
  LastMessage() = message;
  if (given != nullptr && given->version == KILN_CONTEXT_VERSION &&
      given->report_error != nullptr) {
    given->report_error(given->user, code, message.c_str());
  }
  return code;
}

const char* LastError() { return LastMessage().c_str(); }

int32_t RunIn(const KilnContext* given, std::string_view where,
              absl::FunctionRef<absl::Status(const KilnContext&)> work) {
  const absl::StatusOr<KilnContext> context = Resolve(given);
  return Report(
      given,
      WithContext(context.ok() ? work(*context) : context.status(), where));
}

}  // namespace kiln::aot
