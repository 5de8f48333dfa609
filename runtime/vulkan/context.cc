#include "runtime/vulkan/context.h"

#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <iterator>
#include <memory>
#include <mutex>

#include "base/arithmetic.h"
#include "base/status.h"
#include "target/vulkan.h"

namespace kiln::vulkan {
namespace {

// Drivers list their types from the quickest down.
absl::StatusOr<uint32_t> ChooseMemoryType(const Adapter& adapter,
                                          uint32_t allowed,
                                          Buffer::Place place) {
  const bool on_host = place == Buffer::Place::kHost;
  const VkMemoryPropertyFlags needed =
      on_host ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                    VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
              : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  // The host reads memory that it does not cache very slowly.
  const VkMemoryPropertyFlags best =
      on_host ? needed | VK_MEMORY_PROPERTY_HOST_CACHED_BIT : needed;
  for (const VkMemoryPropertyFlags flags : {best, needed}) {
    for (uint32_t i = 0; i < adapter.memory.memoryTypeCount; ++i) {
      if ((allowed >> i & 1) != 0 &&
          (adapter.memory.memoryTypes[i].propertyFlags & flags) == flags)
        return i;
    }
  }
  return Internal("the device has no memory for buffers");
}

}  // namespace

uint64_t Context::AddBuffer(VkBuffer buffer, int64_t size_bytes) {
  const std::lock_guard lock(mutex_);
  const uint64_t address = next_address_;
  next_address_ += RoundUp(size_bytes + 1, kBufferAlignmentBytes);
  buffers_[address] = {.buffer = buffer,
                       .range = static_cast<VkDeviceSize>(size_bytes)};
  return address;
}

void Context::RemoveBuffer(uint64_t address) {
  const std::lock_guard lock(mutex_);
  buffers_.erase(address);
}

absl::StatusOr<VkDescriptorBufferInfo> Context::Find(DeviceSpan span) const {
  const std::lock_guard lock(mutex_);
  if (const auto after = buffers_.upper_bound(span.address);
      after != buffers_.begin()) {
    const auto& [start, whole] = *std::prev(after);
    const VkDeviceSize offset = span.address - start, size = span.size_bytes;
    if (offset <= whole.range && size <= whole.range - offset)
      return VkDescriptorBufferInfo{whole.buffer, offset, size};
  }
  return InvalidArgument("%d bytes at %#x are in no buffer of the device",
                         span.size_bytes, span.address);
}

absl::StatusOr<std::unique_ptr<Buffer>> Buffer::Create(Context& context,
                                                       int64_t size_bytes,
                                                       Place place) {
  std::unique_ptr<Buffer> self(new Buffer(context));
  if (size_bytes == 0) return self;
  if (size_bytes > context.adapter().max_allocation_bytes / kVulkanWordBytes *
                       kVulkanWordBytes) {
    return ResourceExhausted("the limit on one allocation is %d bytes",
                             context.adapter().max_allocation_bytes);
  }
  const Instance& vk = context.vk();
  const VkBufferCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = static_cast<VkDeviceSize>(RoundUp(size_bytes, kVulkanWordBytes)),
      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
               VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
               VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  KILN_RETURN_IF_ERROR(self->buffer_.Create(&Instance::CreateBuffer, &info));
  VkMemoryRequirements needs;
  vk.GetBufferMemoryRequirements(context.device(), self->buffer_.get(), &needs);
  VkMemoryAllocateInfo memory = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
      .allocationSize = needs.size};
  KILN_ASSIGN_OR_RETURN(
      memory.memoryTypeIndex,
      ChooseMemoryType(context.adapter(), needs.memoryTypeBits, place));
  KILN_RETURN_IF_ERROR(
      self->memory_.Create(&Instance::AllocateMemory, &memory));
  KILN_RETURN_IF_ERROR(vk.BindBufferMemory(
      context.device(), self->buffer_.get(), self->memory_.get(), 0));
  if (place == Place::kHost)
    KILN_RETURN_IF_ERROR(vk.MapMemory(context.device(), self->memory_.get(), 0,
                                      VK_WHOLE_SIZE, 0, &self->data_));
  self->span_ = {context.AddBuffer(self->buffer_.get(), size_bytes),
                 size_bytes};
  return self;
}

}  // namespace kiln::vulkan
