#ifndef KILN_BASE_COLLECTIVE_H_
#define KILN_BASE_COLLECTIVE_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/element_type.h"
#include "base/shape.h"

namespace kiln {

// The most devices that one program may span.
inline constexpr int64_t kMaxDevices = int64_t{1} << 14;

enum class CollectiveKind : uint8_t {
  kAllGather,
  kAllReduce,
  kAllToAll,
  kBroadcast,
  kPermute,
  kReduceScatter,
};

// By CollectiveKind, as HLO spells them.
inline constexpr std::string_view kCollectiveNames[] = {
    "all-gather",           "all-reduce",         "all-to-all",
    "collective-broadcast", "collective-permute", "reduce-scatter"};

enum class Reduction : uint8_t { kNone, kSum, kProduct, kMin, kMax };

// By Reduction.
inline constexpr std::string_view kReductionNames[] = {"none", "sum", "product",
                                                       "min", "max"};

// An exchange among the devices of a program, as NCCL can carry it out. What is
// gathered, scattered or split is a row of equal blocks in memory, one for each
// member of a group. A device that receives nothing leaves its output alone.
struct Collective {
  // One without groups, from the names above.
  static absl::StatusOr<Collective> Named(std::string_view kind,
                                          std::string_view reduction = "none");

  CollectiveKind kind = CollectiveKind::kAllGather;
  Reduction reduction = Reduction::kNone;
  // Of devices, numbered replica * partition count + partition. A broadcast is
  // from a group's first. For a permute, these are (source, target) pairs.
  std::vector<Dims> groups;

  std::string_view name() const {
    return kCollectiveNames[static_cast<int>(kind)];
  }
  bool reduces() const {
    return kind == CollectiveKind::kAllReduce ||
           kind == CollectiveKind::kReduceScatter;
  }
  // The members of the largest group.
  int64_t group_size() const;

  // No device is listed twice, and only a broadcast or a permute leaves any
  // out. Groups that exchange blocks are of one size.
  absl::Status CheckGroups(int64_t device_count) const;

  bool operator==(const Collective&) const = default;
};

// Whether NCCL has this reduction, and gives what HLO demands. It drops NaN in
// min and max, for one.
bool IsNativeReduction(Reduction reduction, ElementType type);

// What each member sends for an input of this size, on a ring.
int64_t BytesSent(CollectiveKind kind, int64_t group_size, int64_t input_bytes);

}  // namespace kiln

#endif  // KILN_BASE_COLLECTIVE_H_
