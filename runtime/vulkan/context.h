#ifndef KILN_RUNTIME_VULKAN_CONTEXT_H_
#define KILN_RUNTIME_VULKAN_CONTEXT_H_

#include <vulkan/vulkan_core.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/status.h"
#include "runtime/device.h"
#include "runtime/vulkan/adapter.h"
#include "runtime/vulkan/instance.h"

namespace kiln::vulkan {

// A logical device. It outlives all that is made on it.
class Context {
 public:
  Context(std::unique_ptr<Instance> instance, Adapter adapter, VkDevice device)
      : instance_(std::move(instance)),
        adapter_(std::move(adapter)),
        device_(device) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { instance_->DestroyDevice(device_, nullptr); }

  const Instance& vk() const { return *instance_; }
  const Adapter& adapter() const { return adapter_; }
  VkDevice device() const { return device_; }

  // Kernels reach memory through descriptors, so an address is only a name for
  // a place in a VkBuffer. None is used twice, and so a recording that names a
  // freed buffer is never taken for a fresh one.
  uint64_t AddBuffer(VkBuffer buffer, int64_t size_bytes);
  void RemoveBuffer(uint64_t address);
  // The span is not empty.
  absl::StatusOr<VkDescriptorBufferInfo> Find(DeviceSpan span) const;

 private:
  const std::unique_ptr<Instance> instance_;
  const Adapter adapter_;
  VkDevice device_;

  mutable std::mutex mutex_;
  uint64_t next_address_ = kBufferAlignmentBytes;
  absl::btree_map<uint64_t, VkDescriptorBufferInfo> buffers_;
};

// An object of the device's, and the function that destroys it.
template <typename Handle, auto kDestroy>
class Owned {
 public:
  explicit Owned(const Context& context) : context_(context) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle_ != VK_NULL_HANDLE)
      (context_.vk().*kDestroy)(context_.device(), handle_, nullptr);
  }

  // The arguments are those between the device and the allocator.
  template <typename Creator, typename... Args>
  absl::Status Create(Creator Instance::* create, Args... args) {
    Handle created = VK_NULL_HANDLE;
    KILN_RETURN_IF_ERROR(
        (context_.vk().*create)(context_.device(), args..., nullptr, &created));
    handle_ = created;
    return absl::OkStatus();
  }

  const Handle& get() const { return handle_; }

 private:
  const Context& context_;
  Handle handle_ = VK_NULL_HANDLE;
};

// A VkBuffer with memory of its own, in whole words.
class Buffer final : public DeviceBuffer {
 public:
  enum class Place : uint8_t { kDevice, kHost };

  static absl::StatusOr<std::unique_ptr<Buffer>> Create(Context& context,
                                                        int64_t size_bytes,
                                                        Place place);
  ~Buffer() override { context_.RemoveBuffer(span_.address); }

  DeviceSpan span() const override { return span_; }
  // For one on the host.
  std::byte* data() const { return static_cast<std::byte*>(data_); }

 private:
  explicit Buffer(Context& context)
      : context_(context), memory_(context), buffer_(context) {}

  Context& context_;
  Owned<VkDeviceMemory, &Instance::FreeMemory> memory_;
  Owned<VkBuffer, &Instance::DestroyBuffer> buffer_;
  DeviceSpan span_;
  void* data_ = nullptr;
};

}  // namespace kiln::vulkan

#endif  // KILN_RUNTIME_VULKAN_CONTEXT_H_
