#ifndef KILN_RUNTIME_VULKAN_ADAPTER_H_
#define KILN_RUNTIME_VULKAN_ADAPTER_H_

#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/device.h"
#include "runtime/vulkan/instance.h"

namespace kiln::vulkan {

// What the driver says of a device.
struct Adapter {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  DeviceInfo info;
  VkPhysicalDeviceProperties properties = {};
  VkPhysicalDeviceMemoryProperties memory = {};
  int64_t max_allocation_bytes = 0;
  // Whether a pipeline must ask for the size of its subgroups.
  bool picks_subgroup_size = false;
  uint32_t queue_family = 0;
  // Zero if the queue has no clock.
  uint32_t timestamp_bits = 0;
};

// At least one, in the loader's order. One that lacks what Kiln needs is an
// Unavailable error that says so.
absl::StatusOr<std::vector<absl::StatusOr<Adapter>>> FindAdapters(
    const Instance& vk);

// With one queue, and the features of the adapter's architecture.
absl::StatusOr<VkDevice> CreateLogicalDevice(const Instance& vk,
                                             const Adapter& adapter);

}  // namespace kiln::vulkan

#endif  // KILN_RUNTIME_VULKAN_ADAPTER_H_
