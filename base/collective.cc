#include "base/collective.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>
#include <vector>

#include "absl/strings/escaping.h"
#include "base/status.h"

namespace kiln {

absl::StatusOr<Collective> Collective::Named(std::string_view kind,
                                             std::string_view reduction) {
  const auto* its_kind = std::ranges::find(kCollectiveNames, kind);
  const auto* its_reduction = std::ranges::find(kReductionNames, reduction);
  if (its_kind == std::end(kCollectiveNames) ||
      its_reduction == std::end(kReductionNames)) {
    return InvalidArgument(
        "the collective '%s' with the reduction '%s' is unknown",
        absl::CHexEscape(kind), absl::CHexEscape(reduction));
  }
  return Collective{static_cast<CollectiveKind>(its_kind - kCollectiveNames),
                    static_cast<Reduction>(its_reduction - kReductionNames)};
}

int64_t Collective::group_size() const {
  size_t size = 1;
  for (const Dims& group : groups) size = std::max(size, group.size());
  return static_cast<int64_t>(size);
}

absl::Status Collective::CheckGroups(int64_t device_count) const {
  const bool are_pairs = kind == CollectiveKind::kPermute;
  const bool needs_all = !are_pairs && kind != CollectiveKind::kBroadcast;
  // A device may be both a source and a target.
  std::vector<bool> seen(2 * device_count);
  int64_t listed = 0;
  for (const Dims& group : groups) {
    if (are_pairs ? group.size() != 2 : group.empty())
      return InvalidArgument("a group has %d devices", group.size());
    if (needs_all && kind != CollectiveKind::kAllReduce &&
        group.size() != groups.front().size()) {
      return InvalidArgument("groups have %d and %d devices; expected one size",
                             groups.front().size(), group.size());
    }
    for (size_t i = 0; i < group.size(); ++i) {
      if (group[i] < 0 || group[i] >= device_count) {
        return InvalidArgument("there is no device %d; the program has %d",
                               group[i], device_count);
      }
      auto is_seen = seen[2 * group[i] + (are_pairs ? i : 0)];
      if (is_seen)
        return InvalidArgument("device %d is listed twice", group[i]);
      is_seen = true;
    }
    listed += std::ssize(group);
  }
  if (needs_all && listed != device_count) {
    return InvalidArgument("the groups list %d devices; expected all %d",
                           listed, device_count);
  }
  return absl::OkStatus();
}

bool IsNativeReduction(Reduction reduction, ElementType type) {
  if (reduction == Reduction::kNone || IsTiny(type)) return false;
  const bool compares =
      reduction == Reduction::kMin || reduction == Reduction::kMax;
  if (IsInteger(type)) return BitWidth(type) != 16;
  return compares ? type == ElementType::kPred : IsFloat(type);
}

int64_t BytesSent(CollectiveKind kind, int64_t group_size,
                  int64_t input_bytes) {
  const int64_t others_bytes = input_bytes - input_bytes / group_size;
  switch (kind) {
    case CollectiveKind::kAllGather:
      return input_bytes * (group_size - 1);
    case CollectiveKind::kAllReduce:
      return 2 * others_bytes;
    case CollectiveKind::kAllToAll:
    case CollectiveKind::kReduceScatter:
      return others_bytes;
    case CollectiveKind::kBroadcast:
    case CollectiveKind::kPermute:
      return group_size > 1 ? input_bytes : 0;
  }
}

}  // namespace kiln
