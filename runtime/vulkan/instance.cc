#include "runtime/vulkan/instance.h"

#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <cstdlib>
#include <iterator>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace kiln::vulkan {
namespace {

constexpr const char* kValidationLayer = "VK_LAYER_KHRONOS_validation";

VkBool32 Forward(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                 VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                 const VkDebugUtilsMessengerCallbackDataEXT* data,
                 void* listener) {
  (*static_cast<Instance::Listener*>(listener))(absl::StrCat(
      absl::NullSafeStringView(data->pMessageIdName), ": ", data->pMessage));
  return VK_FALSE;
}

absl::StatusOr<PFN_vkGetInstanceProcAddr> OpenLoader() {
  const char* named = std::getenv("KILN_VULKAN_LOADER");
  // Never closed: drivers start threads of their own.
  void* handle =
      dlopen(named != nullptr && *named != '\0' ? named : "libvulkan.so.1",
             RTLD_NOW | RTLD_LOCAL);
  void* entry =
      handle != nullptr ? dlsym(handle, "vkGetInstanceProcAddr") : nullptr;
  if (entry == nullptr)
    return absl::UnavailableError(
        absl::StrCat("no Vulkan loader was found (", dlerror(), ")"));
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(entry);
}

}  // namespace

absl::Status ToStatus(std::string_view function, VkResult result) {
  constexpr std::pair<VkResult, std::string_view> kCauses[] = {
      {VK_ERROR_DEVICE_LOST, "the device is lost"},
      {VK_ERROR_INCOMPATIBLE_DRIVER, "no driver was found"},
      {VK_ERROR_INITIALIZATION_FAILED, "the driver could not start"},
      {VK_ERROR_LAYER_NOT_PRESENT, "a layer is not installed"}};
  if (result >= VK_SUCCESS) return absl::OkStatus();
  if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
      result == VK_ERROR_OUT_OF_HOST_MEMORY ||
      result == VK_ERROR_TOO_MANY_OBJECTS) {
    return ResourceExhausted("%s failed: out of memory", function);
  }
  for (const auto& [known, cause] : kCauses) {
    if (result == known) return Internal("%s failed: %s", function, cause);
  }
  return Internal("%s failed with VkResult %d", function, result);
}

absl::StatusOr<std::unique_ptr<Instance>> Instance::Create(Listener listener) {
  KILN_ASSIGN_OR_RETURN(const PFN_vkGetInstanceProcAddr find, OpenLoader());
  std::unique_ptr<Instance> self(new Instance());
  self->listener_ = std::move(listener);
  auto resolve = [&](auto& function) {
    function.call = reinterpret_cast<decltype(function.call)>(
        find(self->instance_, function.name));
    return function.call != nullptr
               ? absl::OkStatus()
               : absl::UnavailableError(
                     absl::StrCat("the Vulkan loader lacks ", function.name,
                                  "; Kiln needs Vulkan 1.3"));
  };

  // Without the second, the layer overlooks what shaders read and write.
  constexpr VkBool32 kOn = VK_TRUE;
  const VkLayerSettingEXT settings[] = {
      {kValidationLayer, "validate_sync", VK_LAYER_SETTING_TYPE_BOOL32_EXT, 1,
       &kOn},
      {kValidationLayer, "syncval_shader_accesses_heuristic",
       VK_LAYER_SETTING_TYPE_BOOL32_EXT, 1, &kOn}};
  const VkLayerSettingsCreateInfoEXT validation = {
      .sType = VK_STRUCTURE_TYPE_LAYER_SETTINGS_CREATE_INFO_EXT,
      .settingCount = std::size(settings),
      .pSettings = settings};
  const char* const extensions[] = {VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                                    VK_EXT_LAYER_SETTINGS_EXTENSION_NAME};
  const VkApplicationInfo application = {
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
      .pEngineName = "Kiln",
      .apiVersion = kApiVersion};
  VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                               .pApplicationInfo = &application};
  if (self->listener_) {
    info.pNext = &validation;
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &kValidationLayer;
    info.enabledExtensionCount = std::size(extensions);
    info.ppEnabledExtensionNames = extensions;
  }
  Function<PFN_vkCreateInstance> create = {"vkCreateInstance"};
  KILN_RETURN_IF_ERROR(resolve(create));
  if (const absl::Status status = create(&info, nullptr, &self->instance_);
      !status.ok())
    return absl::UnavailableError(status.message());
#define KILN_RESOLVE(name) KILN_RETURN_IF_ERROR(resolve(self->name));
  KILN_VULKAN_FUNCTIONS(KILN_RESOLVE)
#undef KILN_RESOLVE
  if (!self->listener_) return self;

  const VkDebugUtilsMessengerCreateInfoEXT messenger = {
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                     VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
      .pfnUserCallback = Forward,
      .pUserData = &self->listener_};
  Function<PFN_vkCreateDebugUtilsMessengerEXT> listen = {
      "vkCreateDebugUtilsMessengerEXT"};
  KILN_RETURN_IF_ERROR(resolve(listen));
  KILN_RETURN_IF_ERROR(resolve(self->destroy_messenger_));
  KILN_RETURN_IF_ERROR(
      listen(self->instance_, &messenger, nullptr, &self->messenger_));
  return self;
}

Instance::~Instance() {
  if (messenger_ != VK_NULL_HANDLE)
    destroy_messenger_(instance_, messenger_, nullptr);
  if (DestroyInstance.call != nullptr) DestroyInstance(instance_, nullptr);
}

}  // namespace kiln::vulkan
