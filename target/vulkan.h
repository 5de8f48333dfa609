#ifndef KILN_TARGET_VULKAN_H_
#define KILN_TARGET_VULKAN_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "target/device_spec.h"

// Vulkan's devices are too many for a table. An architecture's name instead
// holds all that code may depend on, as its differences from a common desktop
// GPU: "vulkan:subgroup=8:f64=0".

namespace kiln {

inline constexpr std::string_view kVulkanArchitecture = "vulkan";

// That common GPU.
DeviceSpec VulkanBaseline();

absl::StatusOr<DeviceSpec> ParseVulkanArchitecture(std::string_view name);

// Takes the limits and features of a changed baseline, and gives the
// architecture that has them. A limit above what Kiln can use is lowered, and
// one below what it needs is an error.
absl::StatusOr<DeviceSpec> FitVulkanArchitecture(const DeviceSpec& device);

// Whether `device` runs the code of `architecture`. The error names what it
// lacks.
absl::Status CheckVulkanRuns(const DeviceSpec& device,
                             const DeviceSpec& architecture);

// What a kernel's SPIR-V expects of its launch. Its buffers are in descriptor
// set 0. Its push constants are 32-bit words: the number of blocks, and then
// each scalar, low half first. The blocks are numbered along x and then y, and
// those past that number do nothing.
constexpr int64_t PushConstantWords(int64_t scalars) { return 1 + 2 * scalars; }
// A kernel may access the whole of each word that holds part of a buffer.
inline constexpr int64_t kVulkanWordBytes = 4;

}  // namespace kiln

#endif  // KILN_TARGET_VULKAN_H_
