#ifndef KILN_RUNTIME_AOT_CONTEXT_H_
#define KILN_RUNTIME_AOT_CONTEXT_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/aot/device.h"
#include "runtime/aot/kiln_runtime.h"

namespace kiln::aot {

// See KilnOpenDevice.
absl::StatusOr<std::unique_ptr<KilnDevice>> OpenDevice(const char* kind,
                                                       int ordinal,
                                                       uint32_t flags);

// A copy of the context that has a device. `given` may be null.
absl::StatusOr<KilnContext> Resolve(const KilnContext* given);

// Keeps an error for LastError, and tells the context's hook. Returns the code.
int32_t Report(const KilnContext* given, const absl::Status& status);
const char* LastError();

// Does `work` in the resolved context, and reports any error after `where`.
int32_t RunIn(const KilnContext* given, std::string_view where,
              absl::FunctionRef<absl::Status(const KilnContext&)> work);

}  // namespace kiln::aot

#endif  // KILN_RUNTIME_AOT_CONTEXT_H_
