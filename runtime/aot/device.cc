#include "runtime/aot/device.h"

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

absl::StatusOr<void*> KilnDevice::Constant(uint64_t id, const void* bytes,
                                           int64_t size_bytes) {
  const std::lock_guard lock(mutex_);
  if (const auto known = constants_.find(id); known != constants_.end())
    return known->second;
  KILN_ASSIGN_OR_RETURN(void* data, Allocate(size_bytes));
  if (absl::Status status = Upload(data, bytes, size_bytes); !status.ok()) {
    Free(data);
    return status;
  }
  return constants_[id] = data;
}

void KilnDevice::FreeConstants() {
  for (const auto& [id, data] : constants_) Free(data);
}

namespace kiln::aot {

absl::Status NoCodeFor(const std::string& device,
                       absl::Span<const Target> targets) {
  std::vector<std::string> names;
  for (const auto& [compute_capability, on_cuda, on_sim] : targets) {
    if (on_cuda) names.push_back(absl::StrCat("sm_", compute_capability));
    if (on_sim) names.emplace_back("sim");
  }
  return absl::FailedPreconditionError(absl::StrFormat(
      "the device is %s, but the code is for %s; add %s to --arch", device,
      absl::StrJoin(names, ", "), device));
}

}  // namespace kiln::aot
