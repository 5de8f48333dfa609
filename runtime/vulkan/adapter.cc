#include "runtime/vulkan/adapter.h"

#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "target/device_spec.h"
#include "target/vulkan.h"

namespace kiln::vulkan {
namespace {

// Vulkan does not count cores. This is a guess for all but a discrete GPU, and
// steers only the plans.
constexpr int kFewCores = 8;
constexpr int64_t kPointerBytes = 8;

// A chain of structures, which cannot move.
struct Features {
  explicit Features(bool with_float_atomics) {
    if (with_float_atomics) v13.pNext = &float_atomics;
  }
  Features(const Features&) = delete;

  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT float_atomics = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT};
  VkPhysicalDeviceVulkan13Features v13 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceVulkan12Features v12 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, &v13};
  VkPhysicalDeviceVulkan11Features v11 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &v12};
  VkPhysicalDeviceFeatures2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                   &v11};
};

struct Properties {
  Properties() = default;
  Properties(const Properties&) = delete;

  VkPhysicalDeviceVulkan13Properties v13 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  // NOLINTBEGIN(bugprone-invalid-enum-default-initialization): it is an output.
  VkPhysicalDeviceVulkan12Properties v12 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES, &v13};
  // NOLINTEND(bugprone-invalid-enum-default-initialization)
  VkPhysicalDeviceVulkan11Properties v11 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, &v12};
  VkPhysicalDeviceProperties2 all = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &v11};
};

// For a function that first gives a count, and then that many.
template <typename T, typename List>
absl::StatusOr<std::vector<T>> Enumerate(List list) {
  uint32_t count = 0;
  KILN_RETURN_IF_ERROR(list(&count, static_cast<T*>(nullptr)));
  std::vector<T> items(count);
  KILN_RETURN_IF_ERROR(list(&count, items.data()));
  items.resize(count);
  return items;
}

absl::Status CheckEssentials(const Properties& has, const Features& can) {
  constexpr VkSubgroupFeatureFlags kSubgroupOps =
      VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_BALLOT_BIT |
      VK_SUBGROUP_FEATURE_SHUFFLE_BIT |
      VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT;
  const std::pair<bool, std::string_view> essentials[] = {
      {(has.v11.subgroupSupportedOperations & kSubgroupOps) == kSubgroupOps,
       "subgroup ballots and shuffles"},
      {has.v12.shaderSignedZeroInfNanPreserveFloat32,
       "shaderSignedZeroInfNanPreserveFloat32"},
      {has.v12.shaderRoundingModeRTEFloat32, "shaderRoundingModeRTEFloat32"},
      {can.all.features.shaderStorageBufferArrayDynamicIndexing,
       "shaderStorageBufferArrayDynamicIndexing"}};
  for (const auto& [is_there, name] : essentials) {
    if (!is_there)
      return absl::UnavailableError(absl::StrCat("it lacks ", name));
  }
  return absl::OkStatus();
}

absl::StatusOr<DeviceSpec> SpecOf(const Adapter& adapter, const Properties& has,
                                  const Features& can) {
  const VkPhysicalDeviceLimits& limits = adapter.properties.limits;
  DeviceSpec spec = VulkanBaseline();
  uint32_t subgroup = has.v11.subgroupSize;
  uint32_t threads = std::min(limits.maxComputeWorkGroupInvocations,
                              limits.maxComputeWorkGroupSize[0]);
  if (adapter.picks_subgroup_size) {
    subgroup = std::clamp<uint32_t>(spec.subgroup_size, has.v13.minSubgroupSize,
                                    has.v13.maxSubgroupSize);
    threads = std::min<uint64_t>(
        threads, uint64_t{subgroup} * has.v13.maxComputeWorkgroupSubgroups);
  }
  spec.subgroup_size = static_cast<int>(subgroup);
  spec.max_threads_per_block = static_cast<int>(std::bit_floor(threads));
  spec.max_shared_bytes_per_block = limits.maxComputeSharedMemorySize;
  spec.max_parameter_bytes =
      kPointerBytes * std::min({limits.maxPerStageDescriptorStorageBuffers,
                                limits.maxDescriptorSetStorageBuffers,
                                limits.maxPerStageResources});
  spec.max_buffer_bytes =
      limits.maxStorageBufferRange / kVulkanWordBytes * kVulkanWordBytes;
  if (adapter.properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU)
    spec.core_count = kFewCores;
  spec.has_int64 = can.all.features.shaderInt64;
  spec.has_float64 = can.all.features.shaderFloat64 &&
                     has.v12.shaderSignedZeroInfNanPreserveFloat64 &&
                     has.v12.shaderRoundingModeRTEFloat64;
  spec.has_narrow_storage =
      can.v11.storageBuffer16BitAccess && can.v12.storageBuffer8BitAccess;
  spec.has_int64_atomics = can.v12.shaderBufferInt64Atomics;
  spec.has_float32_atomic_add = can.float_atomics.shaderBufferFloat32AtomicAdd;
  spec.has_float64_atomic_add = can.float_atomics.shaderBufferFloat64AtomicAdd;
  spec.keeps_subnormals =
      has.v12.shaderDenormPreserveFloat32 &&
      (has.v12.shaderDenormPreserveFloat64 || !spec.has_float64);
  return FitVulkanArchitecture(spec);
}

// One without graphics, if there is such, leaves the display alone.
absl::Status ChooseQueue(const Instance& vk, Adapter& adapter) {
  KILN_ASSIGN_OR_RETURN(const auto families,
                        Enumerate<VkQueueFamilyProperties>([&](auto... list) {
                          vk.GetPhysicalDeviceQueueFamilyProperties(
                              adapter.handle, list...);
                          return absl::OkStatus();
                        }));
  for (const VkQueueFlags unwanted :
       {VkQueueFlags{VK_QUEUE_GRAPHICS_BIT}, VkQueueFlags{0}}) {
    for (uint32_t i = 0; i < families.size(); ++i) {
      if ((families[i].queueFlags & (VK_QUEUE_COMPUTE_BIT | unwanted)) !=
          VK_QUEUE_COMPUTE_BIT)
        continue;
      adapter.queue_family = i;
      adapter.timestamp_bits = families[i].timestampValidBits;
      return absl::OkStatus();
    }
  }
  return absl::UnavailableError("it has no queue for compute");
}

absl::Status Query(const Instance& vk, Adapter& adapter) {
  if (const uint32_t version = adapter.properties.apiVersion;
      version < kApiVersion) {
    return absl::UnavailableError(absl::StrFormat(
        "it has Vulkan %d.%d; Kiln needs 1.3", VK_API_VERSION_MAJOR(version),
        VK_API_VERSION_MINOR(version)));
  }
  KILN_ASSIGN_OR_RETURN(const auto extensions,
                        Enumerate<VkExtensionProperties>([&](auto... list) {
                          return vk.EnumerateDeviceExtensionProperties(
                              adapter.handle, nullptr, list...);
                        }));
  Features can(
      absl::c_any_of(extensions, [](const VkExtensionProperties& extension) {
        return std::string_view(extension.extensionName) ==
               VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME;
      }));
  Properties has;
  vk.GetPhysicalDeviceFeatures2(adapter.handle, &can.all);
  vk.GetPhysicalDeviceProperties2(adapter.handle, &has.all);
  vk.GetPhysicalDeviceMemoryProperties(adapter.handle, &adapter.memory);
  KILN_RETURN_IF_ERROR(CheckEssentials(has, can));
  KILN_RETURN_IF_ERROR(ChooseQueue(vk, adapter));
  adapter.picks_subgroup_size =
      has.v13.minSubgroupSize < has.v13.maxSubgroupSize &&
      (has.v13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;

  DeviceInfo& info = adapter.info;
  KILN_ASSIGN_OR_RETURN(info.spec, SpecOf(adapter, has, can));
  for (const VkMemoryHeap& heap : absl::MakeSpan(
           adapter.memory.memoryHeaps, adapter.memory.memoryHeapCount)) {
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0)
      info.memory_bytes =
          std::max(info.memory_bytes, static_cast<int64_t>(heap.size));
  }
  adapter.max_allocation_bytes = static_cast<int64_t>(std::min<uint64_t>(
      {has.v11.maxMemoryAllocationSize, has.v13.maxBufferSize,
       static_cast<uint64_t>(info.memory_bytes)}));
  info.description = absl::StrFormat(
      "%s (%s, %.1f GiB)", adapter.properties.deviceName, info.spec.name,
      static_cast<double>(info.memory_bytes) / (1 << 30));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<absl::StatusOr<Adapter>>> FindAdapters(
    const Instance& vk) {
  KILN_ASSIGN_OR_RETURN(const auto handles,
                        Enumerate<VkPhysicalDevice>([&](auto... list) {
                          return vk.EnumeratePhysicalDevices(vk.get(), list...);
                        }));
  if (handles.empty())
    return absl::UnavailableError("the Vulkan loader finds no device");
  std::vector<absl::StatusOr<Adapter>> adapters;
  adapters.reserve(handles.size());
  for (VkPhysicalDevice handle : handles) {
    Adapter adapter = {handle};
    vk.GetPhysicalDeviceProperties(handle, &adapter.properties);
    if (const absl::Status status = Query(vk, adapter); status.ok()) {
      adapters.emplace_back(std::move(adapter));
    } else {
      adapters.emplace_back(absl::UnavailableError(absl::StrCat(
          adapter.properties.deviceName, " is of no use: ", status.message())));
    }
  }
  return adapters;
}

absl::StatusOr<VkDevice> CreateLogicalDevice(const Instance& vk,
                                             const Adapter& adapter) {
  const DeviceSpec& spec = adapter.info.spec;
  const bool adds_floats =
      spec.has_float32_atomic_add || spec.has_float64_atomic_add;
  Features uses(adds_floats);
  uses.all.features.shaderStorageBufferArrayDynamicIndexing = VK_TRUE;
  uses.all.features.shaderInt64 = spec.has_int64;
  uses.all.features.shaderFloat64 = spec.has_float64;
  uses.v11.storageBuffer16BitAccess = uses.v12.storageBuffer8BitAccess =
      spec.has_narrow_storage;
  uses.v12.shaderBufferInt64Atomics = spec.has_int64_atomics;
  uses.float_atomics.shaderBufferFloat32AtomicAdd = spec.has_float32_atomic_add;
  uses.float_atomics.shaderBufferFloat64AtomicAdd = spec.has_float64_atomic_add;
  // Every device of Vulkan 1.3 has these.
  uses.v12.timelineSemaphore = uses.v13.synchronization2 = VK_TRUE;
  uses.v13.subgroupSizeControl = uses.v13.computeFullSubgroups = VK_TRUE;

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
      .queueFamilyIndex = adapter.queue_family,
      .queueCount = 1,
      .pQueuePriorities = &priority};
  const char* const extension = VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME;
  const VkDeviceCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = &uses.all,
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queue,
      .enabledExtensionCount = adds_floats ? 1U : 0U,
      .ppEnabledExtensionNames = &extension};
  VkDevice device = VK_NULL_HANDLE;
  KILN_RETURN_IF_ERROR(
      vk.CreateDevice(adapter.handle, &info, nullptr, &device));
  return device;
}

}  // namespace kiln::vulkan
