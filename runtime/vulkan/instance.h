#ifndef KILN_RUNTIME_VULKAN_INSTANCE_H_
#define KILN_RUNTIME_VULKAN_INSTANCE_H_

#include <vulkan/vulkan_core.h>

#include <functional>
#include <memory>
#include <string_view>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace kiln::vulkan {

inline constexpr uint32_t kApiVersion = VK_API_VERSION_1_3;

// V(name without "vk")
#define KILN_VULKAN_FUNCTIONS(V)            \
  V(DestroyInstance)                        \
  V(EnumeratePhysicalDevices)               \
  V(EnumerateDeviceExtensionProperties)     \
  V(GetPhysicalDeviceProperties)            \
  V(GetPhysicalDeviceProperties2)           \
  V(GetPhysicalDeviceFeatures2)             \
  V(GetPhysicalDeviceMemoryProperties)      \
  V(GetPhysicalDeviceQueueFamilyProperties) \
  V(CreateDevice)                           \
  V(DestroyDevice)                          \
  V(GetDeviceQueue)                         \
  V(QueueSubmit2)                           \
  V(CreateSemaphore)                        \
  V(DestroySemaphore)                       \
  V(WaitSemaphores)                         \
  V(GetSemaphoreCounterValue)               \
  V(CreateBuffer)                           \
  V(DestroyBuffer)                          \
  V(GetBufferMemoryRequirements)            \
  V(AllocateMemory)                         \
  V(FreeMemory)                             \
  V(BindBufferMemory)                       \
  V(MapMemory)                              \
  V(CreateShaderModule)                     \
  V(DestroyShaderModule)                    \
  V(CreateDescriptorSetLayout)              \
  V(DestroyDescriptorSetLayout)             \
  V(CreatePipelineLayout)                   \
  V(DestroyPipelineLayout)                  \
  V(CreateComputePipelines)                 \
  V(DestroyPipeline)                        \
  V(CreateDescriptorPool)                   \
  V(DestroyDescriptorPool)                  \
  V(ResetDescriptorPool)                    \
  V(AllocateDescriptorSets)                 \
  V(UpdateDescriptorSets)                   \
  V(CreateCommandPool)                      \
  V(DestroyCommandPool)                     \
  V(ResetCommandPool)                       \
  V(AllocateCommandBuffers)                 \
  V(BeginCommandBuffer)                     \
  V(EndCommandBuffer)                       \
  V(CreateQueryPool)                        \
  V(DestroyQueryPool)                       \
  V(GetQueryPoolResults)                    \
  V(CmdBindPipeline)                        \
  V(CmdBindDescriptorSets)                  \
  V(CmdPushConstants)                       \
  V(CmdDispatch)                            \
  V(CmdCopyBuffer)                          \
  V(CmdPipelineBarrier2)                    \
  V(CmdExecuteCommands)                     \
  V(CmdResetQueryPool)                      \
  V(CmdWriteTimestamp2)

// Running out of memory is ResourceExhausted.
absl::Status ToStatus(std::string_view function, VkResult result);

// One of the loader's. Its VkResult, if it has one, becomes a status.
template <typename Pointer>
struct Function {
  template <typename... Args>
  auto operator()(Args... args) const {
    if constexpr (std::is_void_v<decltype(call(args...))>) {
      call(args...);
    } else {
      return ToStatus(name, call(args...));
    }
  }

  const char* name;
  Pointer call = nullptr;
};

// The loader's functions, and the VkInstance that they belong to.
class Instance {
 public:
  using Listener = std::function<void(std::string_view)>;

  // With a listener, the validation layer runs. The error is Unavailable if
  // that, the loader or every driver is missing.
  static absl::StatusOr<std::unique_ptr<Instance>> Create(Listener listener);

  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  VkInstance get() const { return instance_; }

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here.
#define KILN_MEMBER(name) Function<PFN_vk##name> name = {"vk" #name};
  // NOLINTEND(bugprone-macro-parentheses)
  KILN_VULKAN_FUNCTIONS(KILN_MEMBER)
#undef KILN_MEMBER

 private:
  Instance() = default;

  Listener listener_;
  VkInstance instance_ = VK_NULL_HANDLE;
  VkDebugUtilsMessengerEXT messenger_ = VK_NULL_HANDLE;
  Function<PFN_vkDestroyDebugUtilsMessengerEXT> destroy_messenger_ = {
      "vkDestroyDebugUtilsMessengerEXT"};
};

}  // namespace kiln::vulkan

#endif  // KILN_RUNTIME_VULKAN_INSTANCE_H_
