#ifndef KILN_RUNTIME_VULKAN_QUEUE_H_
#define KILN_RUNTIME_VULKAN_QUEUE_H_

#include <vulkan/vulkan_core.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/device.h"
#include "runtime/vulkan/context.h"
#include "runtime/vulkan/recording.h"

namespace kiln::vulkan {

// The device's one queue, on which all work runs in order. Work gathers in a
// batch, which is submitted when it is full or someone needs it to run. Batches
// are numbered from 1. Any thread may call.
class Queue {
 public:
  static absl::StatusOr<std::unique_ptr<Queue>> Create(Context& context);
  // Waits for all work.
  ~Queue() { Finish().IgnoreError(); }

  const Context& context() const { return context_; }
  VkQueue handle() const { return queue_; }
  absl::StatusOr<std::unique_ptr<Recording>> CreateRecording(
      Recording::Use use) const;

  // `steps` is the number of launches and copies in the work. It keeps batches
  // short, since a driver resets a device that stays in one for seconds.
  absl::Status Add(absl::FunctionRef<absl::Status(Recording&)> work,
                   int64_t steps = 1);
  absl::Status Upload(absl::Span<const std::byte> source,
                      DeviceSpan destination);
  absl::Status Download(DeviceSpan source, absl::Span<std::byte> destination);

  // Submits what there is, and gives the number of the last batch.
  absl::StatusOr<uint64_t> Flush();
  absl::Status Await(uint64_t batch) const;
  absl::Status Finish();

 private:
  struct Batch {
    std::unique_ptr<Recording> recording;
    int64_t steps = 0;
    // Memory on the host for its transfers. A download holds it until it has
    // read its part.
    std::shared_ptr<Buffer> staging = nullptr;
    int64_t staged_bytes = 0;
  };

  explicit Queue(Context& context) : context_(context), timeline_(context) {}

  // These need the lock.
  absl::Status Open();
  // The offset of so many bytes in the staging memory of the batch that is then
  // open.
  absl::StatusOr<int64_t> Stage(int64_t size_bytes);
  absl::Status EndStep(int64_t steps = 1);
  absl::Status Submit();

  Context& context_;
  VkQueue queue_ = VK_NULL_HANDLE;
  // Counts the batches that have finished.
  Owned<VkSemaphore, &Instance::DestroySemaphore> timeline_;
  std::unique_ptr<Buffer> stand_in_;

  std::mutex mutex_;
  // Once a batch is lost, all later work fails.
  absl::Status health_;
  std::unique_ptr<Batch> open_;
  // The most recent ones, the last of which has the number `submitted_`.
  std::deque<Batch> batches_;
  uint64_t submitted_ = 0;
};

}  // namespace kiln::vulkan

#endif  // KILN_RUNTIME_VULKAN_QUEUE_H_
