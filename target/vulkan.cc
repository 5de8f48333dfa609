#include "target/vulkan.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/types/span.h"
#include "base/status.h"

namespace kiln {
namespace {

// How a device's value must compare with that of the code that it runs.
enum class Match : uint8_t { kEqual, kAtLeast, kAny };

struct Setting {
  std::string_view name;
  int64_t (*get)(const DeviceSpec&);
  void (*set)(DeviceSpec&, int64_t);
  int64_t lowest, highest;
  Match match;
};

template <auto kField>
constexpr Setting Field(std::string_view name, int64_t lowest = 0,
                        int64_t highest = 1, Match match = Match::kAtLeast) {
  return {name,
          [](const DeviceSpec& spec) -> int64_t { return spec.*kField; },
          [](DeviceSpec& spec, int64_t value) {
            spec.*kField =
                static_cast<std::remove_cvref_t<decltype(spec.*kField)>>(value);
          },
          lowest,
          highest,
          match};
}

// A buffer counts as a pointer among a kernel's parameters.
constexpr int64_t kPointerBytes = 8;
constexpr int64_t kMaxBuffers = 4095;
// SPIR-V takes an index as signed.
constexpr int64_t kMaxBufferBytes = int64_t{1} << 31;
// With the number of blocks, they fill the 128 bytes of push constants that
// every device has.
constexpr int64_t kMaxScalars = 15;
// For a concatenate or a sort, which no plan can make smaller.
constexpr int64_t kMinBuffers = 128;

constexpr Setting kSettings[] = {
    Field<&DeviceSpec::subgroup_size>("subgroup", 4, 64, Match::kEqual),
    Field<&DeviceSpec::max_threads_per_block>("threads", 256, 1024),
    Field<&DeviceSpec::max_shared_bytes_per_block>("shared", 16 << 10,
                                                   64 << 10),
    {"buffers",
     [](const DeviceSpec& spec) {
       return spec.max_parameter_bytes / kPointerBytes;
     },
     [](DeviceSpec& spec, int64_t count) {
       spec.max_parameter_bytes = count * kPointerBytes;
     },
     kMinBuffers, kMaxBuffers, Match::kAtLeast},
    Field<&DeviceSpec::max_buffer_bytes>("range", int64_t{128} << 20,
                                         kMaxBufferBytes),
    Field<&DeviceSpec::core_count>("cores", 1, 1024, Match::kAny),
    Field<&DeviceSpec::has_int64>("i64"),
    Field<&DeviceSpec::has_float64>("f64"),
    Field<&DeviceSpec::has_narrow_storage>("narrow-storage"),
    Field<&DeviceSpec::has_int64_atomics>("atomic-i64"),
    Field<&DeviceSpec::has_float32_atomic_add>("atomic-f32"),
    Field<&DeviceSpec::has_float64_atomic_add>("atomic-f64"),
    Field<&DeviceSpec::keeps_subnormals>("subnormals"),
};

// Sets the fields that follow from the settings.
DeviceSpec Complete(DeviceSpec spec) {
  // Vulkan reports no rates. These are typical, and only their ratios matter.
  constexpr double kBytesPerSecondPerCore = 12e9;
  spec.memory_bytes_per_second = kBytesPerSecondPerCore * spec.core_count;
  spec.static_shared_bytes_per_block = spec.max_shared_bytes_per_block;
  spec.shared_bytes_per_core = 2 * spec.max_shared_bytes_per_block;
  // Kiln's f64 math works on the bits too.
  spec.has_float64 &= spec.has_int64;
  spec.has_int64_atomics &= spec.has_int64;
  spec.has_float64_atomic_add &= spec.has_float64;
  return spec;
}

absl::Status Apply(std::string_view text, DeviceSpec& spec) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits('=', 1));
  const Setting* setting =
      std::ranges::find(kSettings, parts.first, &Setting::name);
  if (setting == std::end(kSettings)) {
    return InvalidArgument(
        "unknown setting '%s'; expected one of %s", parts.first,
        absl::StrJoin(kSettings, ", ",
                      [](std::string* out, const Setting& known) {
                        out->append(known.name);
                      }));
  }
  int64_t value = 0;
  if (!absl::SimpleAtoi(parts.second, &value) || value < setting->lowest ||
      value > setting->highest) {
    return InvalidArgument("%s is '%s'; expected %d to %d", setting->name,
                           parts.second, setting->lowest, setting->highest);
  }
  setting->set(spec, value);
  return absl::OkStatus();
}

}  // namespace

DeviceSpec VulkanBaseline() {
  return Complete({.name = std::string(kVulkanArchitecture),
                   .max_grid_yz = 1,
                   .max_shared_bytes_per_block = 32 << 10,
                   .max_parameter_bytes = kMaxBuffers * kPointerBytes,
                   .core_count = 64,
                   .clock_hz = 2e9,
                   .launch_seconds = 4e-6,
                   .api = DeviceApi::kVulkan,
                   .blocks_may_wait = false,
                   .max_buffer_bytes = kMaxBufferBytes,
                   .max_scalars = kMaxScalars,
                   .has_float32_atomic_add = false,
                   .has_float64_atomic_add = false,
                   .keeps_subnormals = false});
}

absl::StatusOr<DeviceSpec> ParseVulkanArchitecture(std::string_view name) {
  const std::vector<std::string_view> parts = absl::StrSplit(name, ':');
  DeviceSpec spec = VulkanBaseline();
  for (const std::string_view text : absl::MakeSpan(parts).subspan(1)) {
    KILN_RETURN_IF_ERROR(WithContext(
        Apply(text, spec), absl::StrCat("architecture '", name, "'")));
  }
  return FitVulkanArchitecture(spec);
}

absl::StatusOr<DeviceSpec> FitVulkanArchitecture(const DeviceSpec& device) {
  DeviceSpec spec = VulkanBaseline();
  for (const Setting& setting : kSettings) {
    const int64_t value = setting.get(device);
    if (value < setting.lowest ||
        (setting.match == Match::kEqual && value > setting.highest)) {
      return InvalidArgument("it has %s=%d; Kiln takes %d to %d", setting.name,
                             value, setting.lowest, setting.highest);
    }
    setting.set(spec, std::min(value, setting.highest));
  }
  for (const int count : {spec.subgroup_size, spec.max_threads_per_block}) {
    if (std::has_single_bit(static_cast<unsigned>(count))) continue;
    return InvalidArgument(
        "subgroup and threads must be powers of two; found %d", count);
  }
  spec = Complete(std::move(spec));
  const DeviceSpec baseline = VulkanBaseline();
  for (const Setting& setting : kSettings) {
    if (setting.get(spec) != setting.get(baseline))
      absl::StrAppend(&spec.name, ":", setting.name, "=", setting.get(spec));
  }
  return spec;
}

absl::Status CheckVulkanRuns(const DeviceSpec& device,
                             const DeviceSpec& architecture) {
  if (architecture.api != DeviceApi::kVulkan)
    return InvalidArgument("the code is not SPIR-V");
  for (const Setting& setting : kSettings) {
    const int64_t has = setting.get(device), needed = setting.get(architecture);
    if (setting.match == Match::kAny || has == needed ||
        (setting.match == Match::kAtLeast && has > needed)) {
      continue;
    }
    return InvalidArgument("the code needs %s=%d, and the device has %d",
                           setting.name, needed, has);
  }
  return absl::OkStatus();
}

}  // namespace kiln
