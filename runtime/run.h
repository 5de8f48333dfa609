#ifndef KILN_RUNTIME_RUN_H_
#define KILN_RUNTIME_RUN_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/host_channels.h"
#include "base/literal.h"
#include "runtime/custom_call.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "runtime/loaded_executable.h"
#include "runtime/team.h"

namespace kiln {

// A ResourceExhausted error if the allocations exceed the device's memory. It
// allocates nothing, so call it before making large arguments.
absl::Status CheckFitsInMemory(const Device& device,
                               const Executable& executable);

// Runs a program once, from the host. The arguments and results are those of
// Executable::ParameterArrays() and ResultArrays(). With a seed, independent
// thunks run in a random order.
absl::StatusOr<std::vector<Literal>> Run(
    Device& device, const Executable& executable,
    absl::Span<const Literal> arguments,
    std::optional<uint64_t> shuffle_seed = std::nullopt,
    const CustomCallRegistry& targets = {}, HostChannels* host = nullptr);

// Runs a program once on as many devices of this process as it is for, with a
// list of arguments for each. A device waits for another at most `timeout`.
absl::StatusOr<std::vector<std::vector<Literal>>> RunOnDevices(
    absl::Span<Device* const> devices, const Executable& executable,
    absl::Span<const std::vector<Literal>> arguments,
    std::optional<uint64_t> shuffle_seed = std::nullopt,
    std::chrono::milliseconds timeout = kDefaultPeerTimeout);

// A program that is ready to run on arguments from the host: it is loaded, each
// allocation has memory, and the arguments' uploads are queued on a stream.
class Invocation {
 public:
  // Checks the executable, its size and the arguments before it allocates. The
  // device and the executable must outlive the result.
  static absl::StatusOr<Invocation> Create(
      Device& device, const Executable& executable,
      absl::Span<const Literal> arguments,
      std::optional<uint64_t> shuffle_seed = std::nullopt,
      const CustomCallRegistry& targets = {});

  const LoadedExecutable& program() const { return program_; }
  absl::Span<const DeviceSpan> buffers() const { return spans_; }
  Stream& stream() { return *stream_; }

  // Waits for the stream.
  absl::StatusOr<std::vector<Literal>> DownloadResults();

 private:
  Invocation(const Executable& executable, LoadedExecutable program)
      : executable_(&executable), program_(std::move(program)) {}

  const Executable* executable_;
  LoadedExecutable program_;
  std::vector<std::unique_ptr<DeviceBuffer>> buffers_;
  std::vector<DeviceSpan> spans_;
  // Last, so that its work ends before anything above is released.
  std::unique_ptr<Stream> stream_;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_RUN_H_
