#ifndef KILN_RUNTIME_VULKAN_RECORDING_H_
#define KILN_RUNTIME_VULKAN_RECORDING_H_

#include <vulkan/vulkan_core.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/device.h"
#include "runtime/vulkan/context.h"

namespace kiln::vulkan {

// A command buffer, and what it needs for as long as it may run. It serves one
// thread at a time. Commands may overlap unless a barrier is between them. One
// that fails records nothing.
class Recording {
 public:
  enum class Use : uint8_t {
    // It is submitted, and then begun anew.
    kOnce,
    // Others replay it, any number of times at once.
    kReplayed
  };

  // `stand_in` is bound in place of an empty buffer.
  static absl::StatusOr<std::unique_ptr<Recording>> Create(
      const Context& context, DeviceSpan stand_in, Use use);

  // Forgets what was recorded, which has finished.
  absl::Status Begin();
  absl::Status End() { return context_.vk().EndCommandBuffer(commands_); }
  VkCommandBuffer commands() const { return commands_; }

  absl::Status Launch(const LoadedKernel& kernel,
                      absl::Span<const DeviceSpan> arguments);
  absl::Status Copy(DeviceSpan source, DeviceSpan destination);
  void Replay(std::shared_ptr<const Recording> other);
  // All that was queued before is done, and seen by the device and the host,
  // before the rest starts.
  void Barrier();

 private:
  Recording(const Context& context, DeviceSpan stand_in, Use use)
      : context_(context), stand_in_(stand_in), use_(use), pool_(context) {}

  absl::StatusOr<VkDescriptorBufferInfo> DescriptorOf(
      DeviceSpan argument) const;
  absl::StatusOr<VkDescriptorSet> AllocateSet(VkDescriptorSetLayout layout,
                                              int64_t descriptors);

  const Context& context_;
  const DeviceSpan stand_in_;
  const Use use_;
  Owned<VkCommandPool, &Instance::DestroyCommandPool> pool_;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;

  // Sets come from the last of the pools in use, which has room for so many
  // more.
  std::deque<Owned<VkDescriptorPool, &Instance::DestroyDescriptorPool>>
      set_pools_;
  size_t pools_in_use_ = 0;
  int64_t free_sets_ = 0, free_descriptors_ = 0;
  std::vector<std::shared_ptr<const Recording>> replayed_;
};

}  // namespace kiln::vulkan

#endif  // KILN_RUNTIME_VULKAN_RECORDING_H_
