#include "runtime/vulkan/queue.h"

#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "base/arithmetic.h"
#include "base/status.h"
#include "runtime/executable.h"

namespace kiln::vulkan {
namespace {

// A submission costs as much as recording dozens of launches, but the device
// idles until the first.
constexpr int64_t kStepsPerBatch = 64;
// How far the host may run ahead.
constexpr size_t kMaxBatches = 16;
constexpr int64_t kStagingBytes = int64_t{4} << 20;

absl::Status CheckSizes(size_t host_bytes, DeviceSpan device) {
  if (host_bytes == device.size_bytes) return absl::OkStatus();
  return InvalidArgument(
      "cannot copy between %d bytes on the host and %d on the device",
      host_bytes, device.size_bytes);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Queue>> Queue::Create(Context& context) {
  std::unique_ptr<Queue> self(new Queue(context));
  context.vk().GetDeviceQueue(context.device(), context.adapter().queue_family,
                              0, &self->queue_);
  const VkSemaphoreTypeCreateInfo counts = {
      .sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
      .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO,
                                      &counts};
  KILN_RETURN_IF_ERROR(
      self->timeline_.Create(&Instance::CreateSemaphore, &info));
  KILN_ASSIGN_OR_RETURN(
      self->stand_in_,
      Buffer::Create(context, kSliceAlignmentBytes, Buffer::Place::kDevice));
  return self;
}

absl::StatusOr<std::unique_ptr<Recording>> Queue::CreateRecording(
    Recording::Use use) const {
  return Recording::Create(context_, stand_in_->span(), use);
}

absl::Status Queue::Open() {
  if (open_ || !health_.ok()) return health_;
  const uint64_t oldest = submitted_ + 1 - batches_.size();
  if (batches_.size() == kMaxBatches) KILN_RETURN_IF_ERROR(Await(oldest));
  uint64_t finished = 0;
  KILN_RETURN_IF_ERROR(context_.vk().GetSemaphoreCounterValue(
      context_.device(), timeline_.get(), &finished));
  Batch batch;
  if (finished >= oldest) {
    batch.recording = std::move(batches_.front().recording);
    if (batches_.front().staging.use_count() == 1)
      batch.staging = std::move(batches_.front().staging);
    batches_.pop_front();
  } else {
    KILN_ASSIGN_OR_RETURN(batch.recording,
                          CreateRecording(Recording::Use::kOnce));
  }
  KILN_RETURN_IF_ERROR(batch.recording->Begin());
  open_ = std::make_unique<Batch>(std::move(batch));
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Queue::Stage(int64_t size_bytes) {
  if (open_ && open_->staged_bytes + size_bytes > kStagingBytes)
    KILN_RETURN_IF_ERROR(Submit());
  KILN_RETURN_IF_ERROR(Open());
  if (open_->staging == nullptr) {
    KILN_ASSIGN_OR_RETURN(
        open_->staging,
        Buffer::Create(context_, kStagingBytes, Buffer::Place::kHost));
  }
  return std::exchange(
      open_->staged_bytes,
      RoundUp(open_->staged_bytes + size_bytes, kBufferAlignmentBytes));
}

absl::Status Queue::EndStep(int64_t steps) {
  open_->recording->Barrier();
  open_->steps += steps;
  return open_->steps < kStepsPerBatch ? absl::OkStatus() : Submit();
}

absl::Status Queue::Submit() {
  if (!open_) return health_;
  Batch batch = std::move(*std::exchange(open_, nullptr));
  const VkCommandBufferSubmitInfo commands = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO,
      .commandBuffer = batch.recording->commands()};
  const VkSemaphoreSubmitInfo count = {
      .sType = VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO,
      .semaphore = timeline_.get(),
      .value = submitted_ + 1,
      .stageMask = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT};
  const VkSubmitInfo2 info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO_2,
                              .commandBufferInfoCount = 1,
                              .pCommandBufferInfos = &commands,
                              .signalSemaphoreInfoCount = 1,
                              .pSignalSemaphoreInfos = &count};
  health_ = batch.recording->End();
  if (health_.ok())
    health_ =
        context_.vk().QueueSubmit2(queue_, 1, &info, VkFence{VK_NULL_HANDLE});
  if (!health_.ok()) {
    // Whoever learns of this may free what earlier batches use.
    Await(submitted_).IgnoreError();
    return health_;
  }
  batches_.push_back(std::move(batch));
  ++submitted_;
  return absl::OkStatus();
}

absl::Status Queue::Add(absl::FunctionRef<absl::Status(Recording&)> work,
                        int64_t steps) {
  const std::lock_guard lock(mutex_);
  KILN_RETURN_IF_ERROR(Open());
  KILN_RETURN_IF_ERROR(work(*open_->recording));
  return EndStep(steps);
}

absl::Status Queue::Upload(absl::Span<const std::byte> source,
                           DeviceSpan destination) {
  KILN_RETURN_IF_ERROR(CheckSizes(source.size(), destination));
  for (int64_t done = 0; done < destination.size_bytes; done += kStagingBytes) {
    const int64_t part = std::min(kStagingBytes, destination.size_bytes - done);
    const std::lock_guard lock(mutex_);
    KILN_ASSIGN_OR_RETURN(const int64_t offset, Stage(part));
    std::memcpy(open_->staging->data() + offset, source.data() + done, part);
    KILN_RETURN_IF_ERROR(
        open_->recording->Copy(open_->staging->span().Subspan(offset, part),
                               destination.Subspan(done, part)));
    KILN_RETURN_IF_ERROR(EndStep());
  }
  return absl::OkStatus();
}

absl::Status Queue::Download(DeviceSpan source,
                             absl::Span<std::byte> destination) {
  KILN_RETURN_IF_ERROR(CheckSizes(destination.size(), source));
  for (int64_t done = 0; done < source.size_bytes; done += kStagingBytes) {
    const int64_t part = std::min(kStagingBytes, source.size_bytes - done);
    std::unique_lock lock(mutex_);
    KILN_ASSIGN_OR_RETURN(const int64_t offset, Stage(part));
    const std::shared_ptr<Buffer> staging = open_->staging;
    KILN_RETURN_IF_ERROR(open_->recording->Copy(
        source.Subspan(done, part), staging->span().Subspan(offset, part)));
    KILN_RETURN_IF_ERROR(EndStep());
    lock.unlock();
    KILN_RETURN_IF_ERROR(Finish());
    std::memcpy(destination.data() + done, staging->data() + offset, part);
  }
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> Queue::Flush() {
  const std::lock_guard lock(mutex_);
  KILN_RETURN_IF_ERROR(Submit());
  return submitted_;
}

absl::Status Queue::Await(uint64_t batch) const {
  if (batch == 0) return absl::OkStatus();
  const VkSemaphoreWaitInfo info = {
      .sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
      .semaphoreCount = 1,
      .pSemaphores = &timeline_.get(),
      .pValues = &batch};
  return context_.vk().WaitSemaphores(context_.device(), &info,
                                      std::numeric_limits<uint64_t>::max());
}

absl::Status Queue::Finish() {
  KILN_ASSIGN_OR_RETURN(const uint64_t batch, Flush());
  return Await(batch);
}

}  // namespace kiln::vulkan
