#include "runtime/vulkan/stream.h"

#include <vulkan/vulkan_core.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "runtime/vulkan/context.h"
#include "runtime/vulkan/recording.h"

namespace kiln::vulkan {
namespace {

class VulkanEvent final : public Event {
 public:
  explicit VulkanEvent(Queue& queue) : queue_(queue), clock_(queue.context()) {}
  ~VulkanEvent() override {
    if (is_timed()) queue_.Await(batch_).IgnoreError();
  }

  absl::Status AddClock() {
    const VkQueryPoolCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
        .queryType = VK_QUERY_TYPE_TIMESTAMP,
        .queryCount = 1};
    return clock_.Create(&Instance::CreateQueryPool, &info);
  }

  absl::Status Record() {
    if (is_timed()) {
      KILN_RETURN_IF_ERROR(queue_.Add([&](Recording& recording) {
        const Instance& vk = queue_.context().vk();
        vk.CmdResetQueryPool(recording.commands(), clock_.get(), 0, 1);
        vk.CmdWriteTimestamp2(recording.commands(),
                              VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT,
                              clock_.get(), 0);
        return absl::OkStatus();
      }));
    }
    KILN_ASSIGN_OR_RETURN(batch_, queue_.Flush());
    return absl::OkStatus();
  }

  absl::Status Wait() const override { return queue_.Await(batch_); }

  absl::StatusOr<double> SecondsSince(const Event& start) const override {
    KILN_ASSIGN_OR_RETURN(const uint64_t from,
                          static_cast<const VulkanEvent&>(start).Ticks());
    KILN_ASSIGN_OR_RETURN(const uint64_t to, Ticks());
    const Adapter& adapter = queue_.context().adapter();
    // The clock wraps.
    const int spare = 64 - static_cast<int>(adapter.timestamp_bits);
    const int64_t ticks = static_cast<int64_t>((to - from) << spare) >> spare;
    return static_cast<double>(ticks) *
           adapter.properties.limits.timestampPeriod * 1e-9;
  }

 private:
  bool is_timed() const { return clock_.get() != VK_NULL_HANDLE; }

  absl::StatusOr<uint64_t> Ticks() const {
    if (!is_timed() || batch_ == 0)
      return absl::FailedPreconditionError("the event has recorded no time");
    KILN_RETURN_IF_ERROR(Wait());
    const Context& context = queue_.context();
    uint64_t ticks = 0;
    KILN_RETURN_IF_ERROR(context.vk().GetQueryPoolResults(
        context.device(), clock_.get(), 0, 1, sizeof(ticks), &ticks,
        sizeof(ticks), VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
    return ticks;
  }

  Queue& queue_;
  Owned<VkQueryPool, &Instance::DestroyQueryPool> clock_;
  std::atomic<uint64_t> batch_ = 0;
};

class VulkanStream final : public Stream {
 public:
  explicit VulkanStream(Queue& queue) : queue_(queue) {}
  ~VulkanStream() override { queue_.Finish().IgnoreError(); }

  absl::Status Upload(absl::Span<const std::byte> source,
                      DeviceSpan destination) override {
    return queue_.Upload(source, destination);
  }

  absl::Status Download(DeviceSpan source,
                        absl::Span<std::byte> destination) override {
    return queue_.Download(source, destination);
  }

  absl::Status Copy(DeviceSpan source, DeviceSpan destination) override {
    return queue_.Add([&](Recording& recording) {
      return recording.Copy(source, destination);
    });
  }

  absl::Status Launch(const LoadedKernel& kernel,
                      absl::Span<const KernelArgument> arguments) override {
    absl::InlinedVector<DeviceSpan, 16> spans;
    for (const KernelArgument& argument : arguments)
      spans.push_back(argument.memory);
    return queue_.Add(
        [&](Recording& recording) { return recording.Launch(kernel, spans); });
  }

  absl::Status Call(const LoadedCall& /*call*/,
                    absl::Span<const DeviceSpan> /*buffers*/) override {
    return InvalidArgument("the call was loaded on another device");
  }

  absl::Status Record(Event& event) override {
    return static_cast<VulkanEvent&>(event).Record();
  }
  // The event is already earlier in the queue.
  absl::Status WaitFor(const Event& /*event*/) override {
    return absl::OkStatus();
  }
  absl::Status Synchronize() override { return queue_.Finish(); }
  void* native_handle() const override { return queue_.handle(); }

 private:
  Queue& queue_;
};

}  // namespace

std::unique_ptr<Stream> CreateStream(Queue& queue) {
  return std::make_unique<VulkanStream>(queue);
}

absl::StatusOr<std::unique_ptr<Event>> CreateEvent(Queue& queue,
                                                   bool is_timed) {
  auto event = std::make_unique<VulkanEvent>(queue);
  if (is_timed && queue.context().adapter().timestamp_bits > 0)
    KILN_RETURN_IF_ERROR(event->AddClock());
  return event;
}

}  // namespace kiln::vulkan
