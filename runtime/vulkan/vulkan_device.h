#ifndef KILN_RUNTIME_VULKAN_VULKAN_DEVICE_H_
#define KILN_RUNTIME_VULKAN_VULKAN_DEVICE_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/device.h"

// The loader is the library that KILN_VULKAN_LOADER names, or else the
// system's.

namespace kiln {

struct VulkanOptions {
  GraphUse graphs = GraphUse::kAuto;
  // If set, Khronos's validation layer runs, with its checks of
  // synchronization. This is given each warning and error, on any thread, until
  // the device is destroyed.
  std::function<void(std::string_view)> on_validation_message = nullptr;
};

// Opens the device whose number is KILN_VULKAN_GPU, or else the best: a
// discrete GPU before an integrated one, and a CPU last. The error is
// Unavailable if there is no loader, or no such device that has what Kiln
// needs.
absl::StatusOr<std::unique_ptr<Device>> OpenVulkanDevice(
    const VulkanOptions& options = {});

// Lines for people: each device, or what is missing. None is opened.
std::vector<std::string> DescribeVulkanDevices();

}  // namespace kiln

#endif  // KILN_RUNTIME_VULKAN_VULKAN_DEVICE_H_
