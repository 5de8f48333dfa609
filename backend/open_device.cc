#include "backend/open_device.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "backend/options.h"
#include "backend/sim_device/create_sim_device.h"
#include "base/status.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/team.h"
#include "runtime/vulkan/vulkan_device.h"

namespace kiln {

namespace {

// Each has threads of its own.
constexpr int64_t kMaxSimDevices = 256;

absl::StatusOr<GraphUse> ChooseGraphUse() {
  const std::string name = EnvironmentValue("graphs").value_or("auto");
  if (name == "auto") return GraphUse::kAuto;
  if (name == "off") return GraphUse::kOff;
  if (name == "always") return GraphUse::kAlways;
  return InvalidArgument("%s is '%s'; expected auto, off or always",
                         EnvironmentName("graphs"), name);
}

// One that is too old is left out, unless it is asked for or none is better.
absl::StatusOr<std::vector<OpenedDevice>> OpenGpus(bool on_vulkan,
                                                   GraphUse graphs,
                                                   std::vector<int> ordinals) {
  std::vector<OpenedDevice> opened;
  if (on_vulkan) {
    KILN_ASSIGN_OR_RETURN(opened.emplace_back().device,
                          OpenVulkanDevice({.graphs = graphs}));
    return opened;
  }
  const bool takes_all = ordinals.empty();
  if (takes_all) {
    ordinals.resize(std::max(CountCudaDevices(), 1));
    absl::c_iota(ordinals, 0);
  }
  absl::Status refusal;
  for (const int ordinal : ordinals) {
    absl::StatusOr<std::unique_ptr<Device>> gpu =
        OpenCudaDevice(ordinal, kCudaDriverLibrary, graphs);
    if (!gpu.ok() && !(takes_all && absl::IsUnavailable(gpu.status())))
      return gpu.status();
    refusal.Update(gpu.status());
    if (gpu.ok()) opened.push_back({*std::move(gpu)});
  }
  if (opened.empty()) return refusal;
  return opened;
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
  KILN_ASSIGN_OR_RETURN(
      std::vector<OpenedDevice> opened,
      OpenDevices(choice, sim_options, /*sim_count=*/1, /*ordinals=*/{0}));
  return std::move(opened.front());
}

absl::StatusOr<std::vector<OpenedDevice>> OpenDevices(
    DeviceChoice choice, const SimOptions& sim_options, int64_t sim_count,
    std::vector<int> ordinals) {
  if (choice != DeviceChoice::kSim) {
    KILN_ASSIGN_OR_RETURN(const GraphUse graphs, ChooseGraphUse());
    const bool on_vulkan = choice == DeviceChoice::kVulkan;
    absl::StatusOr<std::vector<OpenedDevice>> gpus =
        OpenGpus(on_vulkan, graphs, std::move(ordinals));
    if (choice != DeviceChoice::kAuto || !absl::IsUnavailable(gpus.status())) {
      if (sim_options.count_traffic) {
        return InvalidArgument(
            "only the simulator measures --stats; use --device sim");
      }
      if (sim_options.check_races) {
        return InvalidArgument(
            "only the simulator has --check-races; use --device sim");
      }
      KILN_RETURN_IF_ERROR(WithContext(
          gpus.status(), on_vulkan ? "cannot use vulkan" : "cannot use cuda"));
      return gpus;
    }
  }
  if (sim_count > kMaxSimDevices) {
    return ResourceExhausted("%d simulated devices exceed the limit of %d",
                             sim_count, kMaxSimDevices);
  }
  std::vector<OpenedDevice> opened;
  for (std::unique_ptr<SimDevice>& device :
       CreateSimDevices(sim_count, sim_options)) {
    SimDevice* simulator = device.get();
    opened.push_back({std::move(device), simulator});
  }
  return opened;
}

absl::StatusOr<int64_t> SimDeviceCount() {
  const std::string text = EnvironmentValue("sim-devices").value_or("1");
  if (int64_t count = 0; absl::SimpleAtoi(text, &count) && count > 0)
    return count;
  return InvalidArgument("%s is '%s'; expected a number from 1 to %d",
                         EnvironmentName("sim-devices"), text, kMaxSimDevices);
}

absl::StatusOr<std::chrono::milliseconds> PeerTimeout() {
  const std::optional<std::string> text = EnvironmentValue("peer-timeout");
  if (!text) return kDefaultPeerTimeout;
  constexpr double kLeastSeconds = 1e-3, kMostSeconds = 1e6;
  if (double seconds = 0; absl::SimpleAtod(*text, &seconds) &&
                          seconds >= kLeastSeconds && seconds <= kMostSeconds)
    return std::chrono::round<std::chrono::milliseconds>(
        std::chrono::duration<double>(seconds));
  return InvalidArgument("%s is '%s'; expected seconds, from %g to %.0f",
                         EnvironmentName("peer-timeout"), *text, kLeastSeconds,
                         kMostSeconds);
}

}  // namespace kiln
