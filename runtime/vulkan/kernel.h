#ifndef KILN_RUNTIME_VULKAN_KERNEL_H_
#define KILN_RUNTIME_VULKAN_KERNEL_H_

#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/lru_cache.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "runtime/vulkan/context.h"

namespace kiln::vulkan {

// Code as the driver has compiled it.
struct Pipeline {
  explicit Pipeline(const Context& context)
      : set_layout(context), layout(context), handle(context) {}

  Owned<VkDescriptorSetLayout, &Instance::DestroyDescriptorSetLayout>
      set_layout;
  Owned<VkPipelineLayout, &Instance::DestroyPipelineLayout> layout;
  Owned<VkPipeline, &Instance::DestroyPipeline> handle;
};

struct VulkanKernel final : LoadedKernel {
  struct Slot {
    uint32_t binding, element;
  };

  std::shared_ptr<const Pipeline> pipeline;
  // For each argument.
  std::vector<Slot> slots;
  std::vector<uint32_t> push_constants;
  // The dispatch covers at least the blocks; the rest return at once.
  uint32_t width = 0, height = 0;
};

// Kernels with the same code share a pipeline, within a program and among
// recent ones.
class KernelLoader {
 public:
  explicit KernelLoader(const Context& context);

  // The kernel is verified, and suits the device. Calls may run at once.
  absl::StatusOr<std::unique_ptr<LoadedKernel>> Load(const Kernel& kernel);

 private:
  const Context& context_;
  LruCache<const Pipeline> pipelines_;
};

}  // namespace kiln::vulkan

#endif  // KILN_RUNTIME_VULKAN_KERNEL_H_
