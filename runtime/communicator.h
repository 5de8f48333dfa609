#ifndef KILN_RUNTIME_COMMUNICATOR_H_
#define KILN_RUNTIME_COMMUNICATOR_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "base/collective.h"
#include "base/element_type.h"
#include "base/shape.h"
#include "runtime/device.h"
#include "runtime/team.h"

namespace kiln {

// One device's part in a collective.
struct Exchange {
  struct Array {
    ElementType type;
    DeviceSpan input;
    DeviceSpan output;
  };

  CollectiveKind kind;
  Reduction reduction;
  // Its group, by their numbers in the team, and its own position there. All
  // devices are in the group of a permute.
  Dims members = {};
  int64_t rank = 0;
  // Of a permute, as positions.
  std::optional<int64_t> source = std::nullopt;
  std::optional<int64_t> target = std::nullopt;
  // None is empty.
  std::vector<Array> arrays = {};
};

// A device's way to others. It serves one thread at a time.
class Communicator : public DeviceHandle {
 public:
  // Every member must queue the same exchanges in the same order. Neither this
  // nor the stream waits for a peer beyond the team's timeout.
  virtual absl::Status Enqueue(const Exchange& exchange, const Member& self,
                               Stream& stream) = 0;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_COMMUNICATOR_H_
