#include "runtime/cuda/stream.h"

#include <cuda.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/kernel.h"
#include "runtime/cuda/library/libraries.h"
#include "runtime/device.h"

namespace kiln::cuda {
namespace {

using OwnedEvent = Owned<CUevent, &Driver::EventDestroy>;

absl::Status CheckSameSize(uint64_t source_bytes, uint64_t destination_bytes) {
  if (source_bytes == destination_bytes) return absl::OkStatus();
  return InvalidArgument("cannot copy %d bytes to a destination of %d",
                         source_bytes, destination_bytes);
}

class CudaEvent final : public Event {
 public:
  explicit CudaEvent(Context& context) : event_(context) {}

  absl::Status Create(CUevent_flags flags) {
    return event_.Create(&Driver::EventCreate, flags);
  }
  CUevent get() const { return event_.get(); }

  absl::Status Wait() const override {
    return event_.context().Await(&Driver::EventSynchronize, get());
  }

  absl::StatusOr<double> SecondsSince(const Event& start) const override {
    KILN_RETURN_IF_ERROR(start.Wait());
    KILN_RETURN_IF_ERROR(Wait());
    CUevent first = static_cast<const CudaEvent&>(start).get();
    float milliseconds = 0;
    KILN_RETURN_IF_ERROR(event_.context().Call(&Driver::EventElapsedTime,
                                               &milliseconds, first, get()));
    return milliseconds * 1e-3;
  }

 private:
  OwnedEvent event_;
};

// Pinned host memory that the host and a stream take turns to use. Copying the
// caller's own memory would either block or keep that memory in use.
class StagingBuffer {
 public:
  explicit StagingBuffer(Context& context) : memory_(context), idle_(context) {}

  // Waits until the stream is done with the memory, which is made on first use.
  absl::StatusOr<void*> Acquire() {
    if (!idle_.get()) {
      KILN_RETURN_IF_ERROR(
          idle_.Create(&Driver::EventCreate, CU_EVENT_DISABLE_TIMING));
    }
    if (!memory_.get()) {
      KILN_RETURN_IF_ERROR(memory_.Create(&Driver::MemHostAlloc, kStagingBytes,
                                          CU_MEMHOSTALLOC_PORTABLE));
    }
    // An event that was never recorded counts as reached.
    KILN_RETURN_IF_ERROR(
        idle_.context().Await(&Driver::EventSynchronize, idle_.get()));
    return memory_.get();
  }

  // Notes that the work now queued on `stream` uses the memory.
  absl::Status LendTo(CUstream stream) {
    Context& context = idle_.context();
    absl::Status status =
        context.Call(&Driver::EventRecord, idle_.get(), stream);
    // The next Acquire would not wait for that work.
    if (!status.ok()) context.CleanUp(&Driver::StreamSynchronize, stream);
    return status;
  }

 private:
  Owned<void*, &Driver::MemFreeHost> memory_;
  OwnedEvent idle_;
};

class CudaStream final : public Stream {
 public:
  explicit CudaStream(Context& context)
      : context_(context),
        staging_{StagingBuffer(context), StagingBuffer(context)},
        stream_(context) {}

  ~CudaStream() override {
    if (stream_.get()) {
      context_.CleanUp(&Driver::StreamSynchronize, stream_.get());
    }
  }

  absl::Status Create() {
    return stream_.Create(&Driver::StreamCreate, CU_STREAM_NON_BLOCKING);
  }

  absl::Status Upload(absl::Span<const std::byte> source,
                      DeviceSpan destination) override {
    KILN_RETURN_IF_ERROR(CheckSameSize(source.size(), destination.size_bytes));
    std::lock_guard lock(staging_mutex_);
    for (size_t offset = 0; offset < source.size(); offset += kStagingBytes) {
      const auto piece = source.subspan(offset, kStagingBytes);
      StagingBuffer& staging = NextStagingBuffer();
      KILN_ASSIGN_OR_RETURN(void* pinned, staging.Acquire());
      std::memcpy(pinned, piece.data(), piece.size());
      KILN_RETURN_IF_ERROR(context_.Call(&Driver::MemcpyHtoDAsync,
                                         destination.address + offset, pinned,
                                         piece.size(), stream_.get()));
      KILN_RETURN_IF_ERROR(staging.LendTo(stream_.get()));
    }
    return context_.Health();
  }

  absl::Status Download(DeviceSpan source,
                        absl::Span<std::byte> destination) override {
    KILN_RETURN_IF_ERROR(CheckSameSize(source.size_bytes, destination.size()));
    std::lock_guard lock(staging_mutex_);
    // A piece is collected only after the next one is queued.
    StagingBuffer* pending = nullptr;
    absl::Span<std::byte> pending_piece;
    auto collect = [&]() -> absl::Status {
      if (pending == nullptr) return context_.Health();
      KILN_ASSIGN_OR_RETURN(void* pinned, pending->Acquire());
      std::memcpy(pending_piece.data(), pinned, pending_piece.size());
      return absl::OkStatus();
    };
    for (size_t offset = 0; offset < destination.size();
         offset += kStagingBytes) {
      const auto piece = destination.subspan(offset, kStagingBytes);
      StagingBuffer& staging = NextStagingBuffer();
      KILN_ASSIGN_OR_RETURN(void* pinned, staging.Acquire());
      KILN_RETURN_IF_ERROR(context_.Call(&Driver::MemcpyDtoHAsync, pinned,
                                         source.address + offset, piece.size(),
                                         stream_.get()));
      KILN_RETURN_IF_ERROR(staging.LendTo(stream_.get()));
      KILN_RETURN_IF_ERROR(collect());
      pending = &staging;
      pending_piece = piece;
    }
    return collect();
  }

  absl::Status Copy(DeviceSpan source, DeviceSpan destination) override {
    KILN_RETURN_IF_ERROR(
        CheckSameSize(source.size_bytes, destination.size_bytes));
    if (source.size_bytes == 0) return context_.Health();
    return context_.Call(&Driver::MemcpyDtoDAsync, destination.address,
                         source.address, source.size_bytes, stream_.get());
  }

  absl::Status Launch(const LoadedKernel& kernel,
                      absl::Span<const KernelArgument> arguments) override {
    return static_cast<const CudaKernel&>(kernel).Launch(stream_.get(),
                                                         arguments);
  }

  absl::Status Call(const LoadedCall& call,
                    absl::Span<const DeviceSpan> buffers) override {
    KILN_RETURN_IF_ERROR(context_.MakeCurrent());
    return static_cast<const CudaCall&>(call).Enqueue(stream_.get(), buffers);
  }

  absl::Status Record(Event& event) override {
    return context_.Call(&Driver::EventRecord,
                         static_cast<CudaEvent&>(event).get(), stream_.get());
  }

  absl::Status WaitFor(const Event& event) override {
    return context_.Call(&Driver::StreamWaitEvent, stream_.get(),
                         static_cast<const CudaEvent&>(event).get(),
                         CU_EVENT_WAIT_DEFAULT);
  }

  absl::Status Synchronize() override {
    return context_.Await(&Driver::StreamSynchronize, stream_.get());
  }

  void* native_handle() const override { return stream_.get(); }

 private:
  StagingBuffer& NextStagingBuffer() {
    return staging_[pieces_staged_++ % staging_.size()];
  }

  Context& context_;
  std::mutex staging_mutex_;
  // Two, so that the host fills or empties one while the other is in flight.
  std::array<StagingBuffer, 2> staging_;
  size_t pieces_staged_ = 0;
  Owned<CUstream, &Driver::StreamDestroy> stream_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Stream>> CreateStream(Context& context) {
  auto stream = std::make_unique<CudaStream>(context);
  KILN_RETURN_IF_ERROR(stream->Create());
  return stream;
}

absl::StatusOr<std::unique_ptr<Event>> CreateEvent(Context& context,
                                                   CUevent_flags flags) {
  auto event = std::make_unique<CudaEvent>(context);
  KILN_RETURN_IF_ERROR(event->Create(flags));
  return event;
}

}  // namespace kiln::cuda
