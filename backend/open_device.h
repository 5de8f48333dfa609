#ifndef KILN_BACKEND_OPEN_DEVICE_H_
#define KILN_BACKEND_OPEN_DEVICE_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/device.h"
#include "runtime/sim/sim_device.h"
#include "target/device_spec.h"

namespace kiln {

enum class DeviceChoice : uint8_t { kAuto, kSim, kCuda, kVulkan };

// From the value of --device, or else from the environment.
absl::StatusOr<DeviceChoice> ChooseDevice(
    const std::optional<std::string>& flag);

struct OpenedDevice {
  std::unique_ptr<Device> device;
  // The same device if it is the simulator, and else null.
  SimDevice* simulator = nullptr;
};

// What the simulator is to model for a program of this architecture. It runs no
// SPIR-V, so for Vulkan that is the default.
absl::StatusOr<DeviceSpec> SimulatedArchitecture(std::string_view name);

// kAuto takes the simulator if there is no NVIDIA GPU. One that is there but
// fails is an error.
absl::StatusOr<OpenedDevice> OpenDevice(DeviceChoice choice,
                                        const SimOptions& sim_options);

// The devices of a process: those of the GPUs with these ordinals, or of all
// that Kiln can use. On the simulator there are `sim_count`, and on Vulkan one.
absl::StatusOr<std::vector<OpenedDevice>> OpenDevices(
    DeviceChoice choice, const SimOptions& sim_options, int64_t sim_count,
    std::vector<int> ordinals = {});

// From the environment: how many devices the simulator has, and how long a
// device waits for another.
absl::StatusOr<int64_t> SimDeviceCount();
absl::StatusOr<std::chrono::milliseconds> PeerTimeout();

// What to tell the user when kAuto takes the simulator.
inline constexpr std::string_view kUsingSimulator =
    "no usable GPU (see `kiln devices`); using the simulator";

}  // namespace kiln

#endif  // KILN_BACKEND_OPEN_DEVICE_H_
