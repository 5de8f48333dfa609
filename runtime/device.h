#ifndef KILN_RUNTIME_DEVICE_H_
#define KILN_RUNTIME_DEVICE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/library/library_call.h"
#include "runtime/executable.h"
#include "target/device_spec.h"

// The interface to anything that runs kernels. Every method may be called from
// any thread. A device must outlive its handles, which work with that device
// alone, and a buffer or kernel must outlive the queued work that uses it.

namespace kiln {

// Every buffer starts at a multiple of this.
inline constexpr int64_t kBufferAlignmentBytes = 256;

// A range of device memory. The address of an empty one means nothing.
struct DeviceSpan {
  uint64_t address = 0;
  int64_t size_bytes = 0;

  DeviceSpan Subspan(int64_t offset_bytes, int64_t length_bytes) const {
    return {address + offset_bytes, length_bytes};
  }
};

// A kernel receives only the address; the rest is for devices that check.
struct KernelArgument {
  DeviceSpan memory;
  bool writable = false;
  // Whether its contents before the launch matter: the kernel loads them, or
  // leaves some of them in place.
  bool readable = true;
};

// Something that a device owns. Destroying the handle releases it.
class DeviceHandle {
 public:
  DeviceHandle() = default;
  DeviceHandle(const DeviceHandle&) = delete;
  DeviceHandle& operator=(const DeviceHandle&) = delete;
  virtual ~DeviceHandle() = default;
};

class DeviceBuffer : public DeviceHandle {
 public:
  virtual DeviceSpan span() const = 0;
};

// A kernel's code on a device, together with its launch dimensions.
class LoadedKernel : public DeviceHandle {};

// How a library call may be part of a graph.
enum class GraphFit : uint8_t {
  kNever,
  // Never beside another such call, with which it may share a library's state.
  kInTurn,
  kAnywhere,
};

// A library call for which the library has made its plans.
class LoadedCall : public DeviceHandle {
 public:
  virtual GraphFit graph_fit() const { return GraphFit::kNever; }
};

// A point in a stream.
class Event : public DeviceHandle {
 public:
  // Returns when the event, as last recorded, is reached.
  virtual absl::Status Wait() const = 0;
  // The device time from `start` to this event. Both must have been recorded;
  // waits until both are reached.
  virtual absl::StatusOr<double> SecondsSince(const Event& start) const = 0;
};

// A queue of work that runs in order, and in no order with other streams. Work
// that fails may be reported by any later call. The destructor waits for what
// is queued. The two sides of a copy have one size, which may be zero.
class Stream : public DeviceHandle {
 public:
  // The caller may reuse `source` as soon as this returns.
  virtual absl::Status Upload(absl::Span<const std::byte> source,
                              DeviceSpan destination) = 0;
  // Returns when `destination` is filled.
  virtual absl::Status Download(DeviceSpan source,
                                absl::Span<std::byte> destination) = 0;
  virtual absl::Status Copy(DeviceSpan source, DeviceSpan destination) = 0;
  // Does nothing if the kernel's grid is empty.
  virtual absl::Status Launch(const LoadedKernel& kernel,
                              absl::Span<const KernelArgument> arguments) = 0;
  // The buffers have the sizes and overlaps of the call's signature.
  virtual absl::Status Call(const LoadedCall& call,
                            absl::Span<const DeviceSpan> buffers) = 0;

  // Moves `event` to the present end of this stream.
  virtual absl::Status Record(Event& event) = 0;
  // Holds later work back until `event`, as last recorded, is reached.
  virtual absl::Status WaitFor(const Event& event) = 0;
  // Returns when all queued work has finished.
  virtual absl::Status Synchronize() = 0;

  // The CUstream or the VkQueue, for users' custom calls. Null on the
  // simulator, whose addresses are the host's and whose work is never pending.
  virtual void* native_handle() const = 0;
};

struct DeviceInfo {
  // One line for people, such as "NVIDIA H100 (sm_90, 132 cores, 79.2 GiB)".
  std::string description;
  // What to compile for.
  DeviceSpec spec;
  // The most that can be allocated in all.
  int64_t memory_bytes = 0;
  // The last-level cache, which benchmarks flush; 0 if there is none.
  int64_t cache_bytes = 0;
};

// When thunks are replayed as graphs: CUDA's, or Vulkan's command buffers.
enum class GraphUse : uint8_t {
  kOff,
  // Where that is quicker, and the driver accepts the graph.
  kAuto,
  // Wherever they can be, from their first run. A refused graph is an error.
  kAlways,
};

class Communicator;  // communicator.h
class GraphFactory;  // graph.h

class Device : public DeviceHandle {
 public:
  virtual const DeviceInfo& info() const = 0;

  // The size may be zero, and the contents are undefined. Running out of memory
  // is a ResourceExhausted error, after which the device still works.
  virtual absl::StatusOr<std::unique_ptr<DeviceBuffer>> Allocate(
      int64_t size_bytes) = 0;
  virtual absl::StatusOr<std::unique_ptr<Stream>> CreateStream() = 0;
  virtual absl::StatusOr<std::unique_ptr<Event>> CreateEvent() = 0;
  // One that is only waited for, which may make it cheaper.
  virtual absl::StatusOr<std::unique_ptr<Event>> CreateUntimedEvent() {
    return CreateEvent();
  }

  // Loads whichever image suits the device. `architecture` is the one that the
  // kernel was compiled for. The result refers to neither argument.
  virtual absl::StatusOr<std::unique_ptr<LoadedKernel>> LoadKernel(
      const Kernel& kernel, const DeviceSpec& architecture) = 0;
  // The error is Unavailable if the library is absent or refuses the call.
  virtual absl::StatusOr<std::unique_ptr<LoadedCall>> LoadCall(
      const LibraryCall& call) = 0;

  // The error is Unimplemented if the device has no collectives.
  virtual absl::StatusOr<std::unique_ptr<Communicator>> CreateCommunicator();
  // Queues a copy on one of this device's streams, from the memory of `peer`,
  // a device of the same kind. No work that writes `source` may be pending.
  virtual absl::Status CopyFrom(Device& peer, DeviceSpan source,
                                DeviceSpan destination, Stream& stream);

  // Null if the device takes work only piece by piece.
  virtual GraphFactory* graph_factory() { return nullptr; }
};

}  // namespace kiln

#endif  // KILN_RUNTIME_DEVICE_H_
