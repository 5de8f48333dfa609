#include "runtime/vulkan/recording.h"

#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "base/arithmetic.h"
#include "base/status.h"
#include "runtime/vulkan/kernel.h"
#include "target/vulkan.h"

namespace kiln::vulkan {
namespace {

constexpr uint32_t kSetsPerPool = 256;
// Enough for a kernel with the most buffers that any architecture allows.
constexpr uint32_t kDescriptorsPerPool = 4096;

}  // namespace

absl::StatusOr<std::unique_ptr<Recording>> Recording::Create(
    const Context& context, DeviceSpan stand_in, Use use) {
  std::unique_ptr<Recording> self(new Recording(context, stand_in, use));
  const VkCommandPoolCreateInfo pool = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
      .queueFamilyIndex = context.adapter().queue_family};
  KILN_RETURN_IF_ERROR(self->pool_.Create(&Instance::CreateCommandPool, &pool));
  const VkCommandBufferAllocateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = self->pool_.get(),
      .level = use == Use::kOnce ? VK_COMMAND_BUFFER_LEVEL_PRIMARY
                                 : VK_COMMAND_BUFFER_LEVEL_SECONDARY,
      .commandBufferCount = 1};
  KILN_RETURN_IF_ERROR(context.vk().AllocateCommandBuffers(
      context.device(), &info, &self->commands_));
  return self;
}

absl::Status Recording::Begin() {
  const Instance& vk = context_.vk();
  KILN_RETURN_IF_ERROR(vk.ResetCommandPool(context_.device(), pool_.get(), 0));
  replayed_.clear();
  for (; pools_in_use_ > 0; --pools_in_use_)
    KILN_RETURN_IF_ERROR(vk.ResetDescriptorPool(
        context_.device(), set_pools_[pools_in_use_ - 1].get(), 0));
  free_sets_ = 0;
  const VkCommandBufferInheritanceInfo nothing = {
      VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
  const VkCommandBufferBeginInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
      .flags = use_ == Use::kOnce
                   ? VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
                   : VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT,
      .pInheritanceInfo = &nothing};
  return vk.BeginCommandBuffer(commands_, &info);
}

absl::StatusOr<VkDescriptorSet> Recording::AllocateSet(
    VkDescriptorSetLayout layout, int64_t descriptors) {
  if (free_sets_ == 0 || free_descriptors_ < descriptors) {
    if (pools_in_use_ == set_pools_.size()) {
      const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                         kDescriptorsPerPool};
      const VkDescriptorPoolCreateInfo info = {
          .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
          .maxSets = kSetsPerPool,
          .poolSizeCount = 1,
          .pPoolSizes = &size};
      if (absl::Status status = set_pools_.emplace_back(context_).Create(
              &Instance::CreateDescriptorPool, &info);
          !status.ok()) {
        set_pools_.pop_back();
        return status;
      }
    }
    ++pools_in_use_;
    free_sets_ = kSetsPerPool;
    free_descriptors_ = kDescriptorsPerPool;
  }
  --free_sets_;
  free_descriptors_ -= descriptors;
  const VkDescriptorSetAllocateInfo info = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
      .descriptorPool = set_pools_[pools_in_use_ - 1].get(),
      .descriptorSetCount = 1,
      .pSetLayouts = &layout};
  VkDescriptorSet set = VK_NULL_HANDLE;
  KILN_RETURN_IF_ERROR(
      context_.vk().AllocateDescriptorSets(context_.device(), &info, &set));
  return set;
}

absl::StatusOr<VkDescriptorBufferInfo> Recording::DescriptorOf(
    DeviceSpan argument) const {
  KILN_ASSIGN_OR_RETURN(
      VkDescriptorBufferInfo place,
      context_.Find(argument.size_bytes > 0 ? argument : stand_in_));
  place.range = RoundUp(static_cast<int64_t>(place.range), kVulkanWordBytes);
  const VkPhysicalDeviceLimits& limits = context_.adapter().properties.limits;
  const VkDeviceSize alignment = std::max<VkDeviceSize>(
      limits.minStorageBufferOffsetAlignment, kVulkanWordBytes);
  if (place.offset % alignment != 0 ||
      place.range > limits.maxStorageBufferRange) {
    return InvalidArgument(
        "an argument has %d bytes at offset %d; the device takes up to %d, at "
        "multiples of %d",
        place.range, place.offset, limits.maxStorageBufferRange, alignment);
  }
  return place;
}

absl::Status Recording::Launch(const LoadedKernel& loaded,
                               absl::Span<const DeviceSpan> arguments) {
  const auto& kernel = static_cast<const VulkanKernel&>(loaded);
  if (arguments.size() != kernel.slots.size())
    return InvalidArgument("the kernel takes %d arguments, but was given %d",
                           kernel.slots.size(), arguments.size());
  if (kernel.width == 0) return absl::OkStatus();
  const Pipeline& pipeline = *kernel.pipeline;
  KILN_ASSIGN_OR_RETURN(
      VkDescriptorSet set,
      AllocateSet(pipeline.set_layout.get(), std::ssize(arguments)));
  absl::InlinedVector<VkDescriptorBufferInfo, 16> places(arguments.size());
  absl::InlinedVector<VkWriteDescriptorSet, 16> writes(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    KILN_ASSIGN_OR_RETURN(places[i], DescriptorOf(arguments[i]));
    writes[i] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                 .dstSet = set,
                 .dstBinding = kernel.slots[i].binding,
                 .dstArrayElement = kernel.slots[i].element,
                 .descriptorCount = 1,
                 .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                 .pBufferInfo = &places[i]};
  }
  const Instance& vk = context_.vk();
  vk.UpdateDescriptorSets(context_.device(), writes.size(), writes.data(), 0,
                          nullptr);
  vk.CmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE,
                     pipeline.handle.get());
  vk.CmdBindDescriptorSets(commands_, VK_PIPELINE_BIND_POINT_COMPUTE,
                           pipeline.layout.get(), 0, 1, &set, 0, nullptr);
  vk.CmdPushConstants(commands_, pipeline.layout.get(),
                      VK_SHADER_STAGE_COMPUTE_BIT, 0,
                      kernel.push_constants.size() * kVulkanWordBytes,
                      kernel.push_constants.data());
  vk.CmdDispatch(commands_, kernel.width, kernel.height, 1);
  return absl::OkStatus();
}

absl::Status Recording::Copy(DeviceSpan source, DeviceSpan destination) {
  if (source.size_bytes != destination.size_bytes)
    return InvalidArgument("cannot copy %d bytes to %d", source.size_bytes,
                           destination.size_bytes);
  if (source.size_bytes == 0) return absl::OkStatus();
  KILN_ASSIGN_OR_RETURN(const VkDescriptorBufferInfo from,
                        context_.Find(source));
  KILN_ASSIGN_OR_RETURN(const VkDescriptorBufferInfo to,
                        context_.Find(destination));
  const VkBufferCopy region = {from.offset, to.offset, from.range};
  context_.vk().CmdCopyBuffer(commands_, from.buffer, to.buffer, 1, &region);
  return absl::OkStatus();
}

void Recording::Replay(std::shared_ptr<const Recording> other) {
  context_.vk().CmdExecuteCommands(commands_, 1, &other->commands_);
  replayed_.push_back(std::move(other));
}

void Recording::Barrier() {
  constexpr VkPipelineStageFlags2 kWork =
      VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_2_COPY_BIT;
  const VkMemoryBarrier2 memory = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER_2,
      .srcStageMask = kWork,
      .srcAccessMask = VK_ACCESS_2_MEMORY_WRITE_BIT,
      .dstStageMask = kWork | VK_PIPELINE_STAGE_2_HOST_BIT,
      .dstAccessMask =
          VK_ACCESS_2_MEMORY_READ_BIT | VK_ACCESS_2_MEMORY_WRITE_BIT};
  const VkDependencyInfo info = {.sType = VK_STRUCTURE_TYPE_DEPENDENCY_INFO,
                                 .memoryBarrierCount = 1,
                                 .pMemoryBarriers = &memory};
  context_.vk().CmdPipelineBarrier2(commands_, &info);
}

}  // namespace kiln::vulkan
