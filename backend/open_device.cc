#include "backend/open_device.h"

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "backend/options.h"
#include "backend/sim_device/create_sim_device.h"
#include "base/status.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/vulkan/vulkan_device.h"

namespace kiln {

namespace {

absl::StatusOr<GraphUse> ChooseGraphUse() {
  const std::string name = EnvironmentValue("graphs").value_or("auto");
  if (name == "auto") return GraphUse::kAuto;
  if (name == "off") return GraphUse::kOff;
  if (name == "always") return GraphUse::kAlways;
  return InvalidArgument("%s is '%s'; expected auto, off or always",
                         EnvironmentName("graphs"), name);
}

}  // namespace

absl::StatusOr<DeviceSpec> SimulatedArchitecture(std::string_view name) {
  KILN_ASSIGN_OR_RETURN(DeviceSpec spec, FindArchitecture(name));
  if (spec.api == DeviceApi::kCuda) return spec;
  return FindArchitecture(kDefaultArchitecture);
}

absl::StatusOr<DeviceChoice> ChooseDevice(
    const std::optional<std::string>& flag) {
  const std::string name =
      flag ? *flag : EnvironmentValue("device").value_or("auto");
  if (name == "auto") return DeviceChoice::kAuto;
  if (name == "sim") return DeviceChoice::kSim;
  if (name == "cuda") return DeviceChoice::kCuda;
  if (name == "vulkan") return DeviceChoice::kVulkan;
  return InvalidArgument("%s is '%s'; expected auto, sim, cuda or vulkan",
                         flag ? "--device" : EnvironmentName("device"), name);
}

absl::StatusOr<OpenedDevice> OpenDevice(DeviceChoice choice,
                                        const SimOptions& sim_options) {
  if (choice != DeviceChoice::kSim) {
    KILN_ASSIGN_OR_RETURN(const GraphUse graphs, ChooseGraphUse());
    const bool on_vulkan = choice == DeviceChoice::kVulkan;
    absl::StatusOr<std::unique_ptr<Device>> gpu =
        on_vulkan ? OpenVulkanDevice({.graphs = graphs})
                  : OpenCudaDevice(/*ordinal=*/0, kCudaDriverLibrary, graphs);
    if (choice != DeviceChoice::kAuto || !absl::IsUnavailable(gpu.status())) {
      if (sim_options.count_traffic) {
        return InvalidArgument(
            "only the simulator measures --stats; use --device sim");
      }
      if (sim_options.check_races) {
        return InvalidArgument(
            "only the simulator has --check-races; use --device sim");
      }
      KILN_RETURN_IF_ERROR(WithContext(
          gpu.status(), on_vulkan ? "cannot use vulkan" : "cannot use cuda"));
      return OpenedDevice{*std::move(gpu)};
    }
  }
  std::unique_ptr<SimDevice> device = CreateSimDevice(sim_options);
  SimDevice* simulator = device.get();
  return OpenedDevice{std::move(device), simulator};
}

}  // namespace kiln
