#ifndef KILN_RUNTIME_COLLECTIVE_STREAM_H_
#define KILN_RUNTIME_COLLECTIVE_STREAM_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/communicator.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "runtime/team.h"

namespace kiln {

// Runs all of a device's collectives in one order, beside its other work. It
// serves one run at a time, and the device must outlive it.
class CollectiveStream {
 public:
  static absl::StatusOr<std::unique_ptr<CollectiveStream>> Create(
      Device& device);

  // Starts once `main` has done what is queued on it now.
  absl::Status Start(const CollectiveThunk& thunk,
                     absl::Span<const DeviceSpan> allocations,
                     const Member& self, Stream& main);
  // How many have been started.
  int64_t count() const {
    return joined_ + static_cast<int64_t>(running_.size());
  }
  // Holds later work on `main` back until the first `count` have ended.
  absl::Status Join(int64_t count, Stream& main);

 private:
  explicit CollectiveStream(Device& device) : device_(device) {}

  Device& device_;
  // It watches the stream, so it must outlive that.
  std::unique_ptr<Communicator> communicator_;
  std::unique_ptr<Event> start_;
  // The ends of those that are not yet joined.
  std::deque<std::unique_ptr<Event>> running_;
  std::vector<std::unique_ptr<Event>> spare_;
  int64_t joined_ = 0;
  std::unique_ptr<Stream> stream_;
};

// What a run on several devices needs on each.
struct Peers {
  Member& self;
  CollectiveStream& collectives;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_COLLECTIVE_STREAM_H_
