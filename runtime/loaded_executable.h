#ifndef KILN_RUNTIME_LOADED_EXECUTABLE_H_
#define KILN_RUNTIME_LOADED_EXECUTABLE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/host_channels.h"
#include "runtime/collective_stream.h"
#include "runtime/custom_call.h"
#include "runtime/device.h"
#include "runtime/executable.h"

namespace kiln {

// An executable with its kernels and constants on a device. It may be queued
// any number of times, from several threads at once, and must outlive that
// work.
class LoadedExecutable {
 public:
  // Verifies `executable`. Both arguments must outlive the result. The seed is
  // that of ScheduleThunks, and rules out graphs. What is needed of `targets`
  // is copied.
  static absl::StatusOr<LoadedExecutable> Load(
      Device& device, const Executable& executable,
      std::optional<uint64_t> shuffle_seed = std::nullopt,
      const CustomCallRegistry& targets = {});

  // Queues the whole program, and waits wherever a conditional, a loop with no
  // trip count or `host` needs a value from the device. `buffers` has the
  // memory of each allocation, aligned to kSliceAlignmentBytes; the entries of
  // constants are ignored. Once `stop` is asked for, no further thunk is
  // queued, and the error is Cancelled. A program for several devices needs
  // `peers`, and each device needs a thread; it leaves their team at the end.
  // Without any, a collective is a copy.
  absl::Status Enqueue(Stream& stream, absl::Span<const DeviceSpan> buffers,
                       HostChannels* host = nullptr, std::stop_token stop = {},
                       const Peers* peers = nullptr) const;

  // The same, but the outermost thunks are issued one by one, each between
  // calls that are given its index.
  using Hook = absl::FunctionRef<absl::Status(int64_t thunk)>;
  absl::Status Enqueue(Stream& stream, absl::Span<const DeviceSpan> buffers,
                       Hook before, Hook after,
                       HostChannels* host = nullptr) const;

  LoadedExecutable(LoadedExecutable&&) noexcept;
  LoadedExecutable& operator=(LoadedExecutable&&) noexcept;
  ~LoadedExecutable();

 private:
  struct State;
  // Issues the thunks of one run.
  class Issuer;

  explicit LoadedExecutable(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_LOADED_EXECUTABLE_H_
