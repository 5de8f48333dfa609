#ifndef KILN_RUNTIME_ASYNC_ASYNC_DEVICE_H_
#define KILN_RUNTIME_ASYNC_ASYNC_DEVICE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <stop_token>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/host_channels.h"
#include "base/shape.h"
#include "runtime/async/completion.h"
#include "runtime/async/memory_pool.h"
#include "runtime/async/work_queue.h"
#include "runtime/collective_stream.h"
#include "runtime/custom_call.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "runtime/loaded_executable.h"
#include "runtime/team.h"

namespace kiln {

// An array on a device, whose contents may be yet to come.
class AsyncArray {
 public:
  AsyncArray(Shape shape, MemoryPool::Block memory,
             std::shared_ptr<Completion> ready)
      : shape_(std::move(shape)),
        ready_(std::move(ready)),
        memory_(std::move(memory)) {}

  const Shape& shape() const { return shape_; }
  const std::shared_ptr<Completion>& ready() const { return ready_; }

  bool IsDeleted() const;
  // An error once the array is deleted or donated.
  absl::StatusOr<MemoryPool::Block> memory() const;
  // Work that was submitted before is not affected.
  void Delete();

 private:
  const Shape shape_;
  const std::shared_ptr<Completion> ready_;
  mutable std::mutex mutex_;
  MemoryPool::Block memory_;
};

// An executable that is loaded on a device, and keeps that alive.
class AsyncProgram {
 public:
  const Executable& executable() const { return *executable_; }
  // Those of the executable, which makes them anew for each call.
  absl::Span<const Shape> parameters() const { return parameters_; }
  absl::Span<const Shape> results() const { return results_; }

 private:
  friend class AsyncDevice;
  AsyncProgram(std::shared_ptr<Device> device,
               std::shared_ptr<const Executable> executable,
               LoadedExecutable loaded);

  std::shared_ptr<Device> device_;
  std::shared_ptr<const Executable> executable_;
  LoadedExecutable loaded_;
  std::vector<Shape> parameters_;
  std::vector<Shape> results_;
  // Whether issuing it is only a matter of queuing each thunk once.
  bool is_brief_;
};

// A device as a framework uses it: calls return before their work is done, and
// work is done in the order of the calls. Any thread may call. Arrays and
// programs may outlive it.
//
// Memory is taken during the call. If there is none, even after the pool has
// given back what it does not use, the error lists the largest arrays.
class AsyncDevice {
 public:
  static absl::StatusOr<std::unique_ptr<AsyncDevice>> Create(
      std::unique_ptr<Device> device);

  Device& device() const { return *device_; }
  MemoryStats memory_stats() const { return pool_->stats(); }

  // The array gets the layout of `shape`. The source is not needed after the
  // call or, if the caller lends it, after the completion that is returned.
  struct Uploaded {
    std::unique_ptr<AsyncArray> array;
    std::shared_ptr<Completion> source_released;
  };
  absl::StatusOr<Uploaded> Upload(const std::byte* source,
                                  absl::Span<const int64_t> byte_strides,
                                  const Shape& shape, bool is_lent);

  // Fills `destination` in the layout of `shape`. An array that is ready is
  // read during the call, without waiting for other work.
  std::shared_ptr<Completion> Download(const AsyncArray& array,
                                       const Shape& shape,
                                       std::byte* destination);

  absl::StatusOr<std::unique_ptr<AsyncArray>> Copy(const AsyncArray& array);
  // The same from another device of the same kind.
  absl::StatusOr<std::unique_ptr<AsyncArray>> CopyFrom(AsyncDevice& peer,
                                                       const AsyncArray& array);

  // The error is Unavailable if the device refuses a library call.
  absl::StatusOr<std::shared_ptr<const AsyncProgram>> Load(
      std::shared_ptr<const Executable> executable,
      const CustomCallRegistry& targets = {});

  struct Argument {
    AsyncArray* array = nullptr;
    // Whether the program may take it, if it is compiled to. Any array will do
    // for a token.
    bool is_donatable = true;
  };
  struct Execution {
    std::vector<std::unique_ptr<AsyncArray>> results;
    std::shared_ptr<Completion> completion;
  };
  // Waits only if much work is pending. Deletes the arguments that it takes.
  absl::StatusOr<Execution> Execute(
      const std::shared_ptr<const AsyncProgram>& program,
      absl::Span<const Argument> arguments,
      std::unique_ptr<HostChannels> host = nullptr);

  // The same in two steps, so that a program starts on all of its devices or on
  // none. The first does the checking, the waiting and the allocating, and
  // takes no argument.
  struct Prepared {
    std::shared_ptr<const AsyncProgram> program;
    std::vector<Argument> arguments;
    // By allocation: its memory, and any for a copy of a donated argument.
    std::vector<MemoryPool::Block> blocks;
    std::vector<MemoryPool::Block> spares;
  };
  absl::StatusOr<Prepared> Prepare(std::shared_ptr<const AsyncProgram> program,
                                   absl::Span<const Argument> arguments);
  // A program for several devices needs `member`. Those that have collectives
  // must start on all their devices in one order.
  absl::StatusOr<Execution> Start(
      Prepared prepared, std::unique_ptr<HostChannels> host,
      const std::shared_ptr<Member>& member = nullptr);

  void WaitUntilIdle() { queue_->WaitForBacklog(0); }
  bool IsIdle() const { return queue_->IsIdle(); }
  // Ends the programs that are pending with an error, each before its next
  // thunk. Later ones run.
  void Cancel();
  // Waits for pending work, and gives the device the memory that is not in use.
  // Within a callback, which cannot wait, it does nothing.
  void ReleaseMemory();

 private:
  AsyncDevice(std::shared_ptr<Device> device,
              std::unique_ptr<Stream> read_stream,
              std::unique_ptr<WorkQueue> queue);

  absl::StatusOr<MemoryPool::Block> Allocate(const Shape& shape);
  absl::Status ExplainExhaustion(const absl::Status& error) const;

  std::shared_ptr<Device> device_;
  std::shared_ptr<MemoryPool> pool_;
  std::unique_ptr<Stream> read_stream_;
  // Copies to other devices, which hold memory of this one until they end.
  std::mutex readers_mutex_;
  std::vector<std::shared_ptr<Completion>> readers_;
  // Made for the first program of several devices.
  std::once_flag collectives_made_;
  absl::StatusOr<std::shared_ptr<CollectiveStream>> collectives_;
  std::mutex stop_mutex_;
  std::stop_source stop_;
  // Last, so that its work ends first.
  std::unique_ptr<WorkQueue> queue_;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_ASYNC_ASYNC_DEVICE_H_
