#include "tests/random/setting.h"

#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"

namespace kiln::tests {
namespace {

DeviceSpec Tiny(DeviceSpec spec) {
  constexpr int kCores = 4;
  constexpr int kThreads = 256;
  constexpr int kRegistersPerThread = 48;
  spec.memory_bytes_per_second *= double{kCores} / spec.core_count;
  spec.core_count = kCores;
  spec.max_threads_per_block = kThreads;
  spec.max_threads_per_core = 2 * kThreads;
  spec.registers_per_core = kThreads * kRegistersPerThread;
  spec.max_shared_bytes_per_block = spec.static_shared_bytes_per_block;
  return spec;
}

}  // namespace

std::string Setting::ToString() const {
  return absl::StrFormat(
      "--opt=%d --results=%s --libraries=%s --deterministic=%s%s", options.opt,
      options.declared_result_layouts ? "declared" : "row-major",
      options.libraries ? "on" : "off", options.deterministic ? "on" : "off",
      is_tiny ? ", for a tiny device" : "");
}

// The periods are coprime, so that every combination comes up.
Setting SettingFor(uint64_t seed, DeviceSpec device) {
  Setting setting = {.options = {.arch = device.name,
                                 .opt = seed % 7 == 6 ? 0 : 1,
                                 .declared_result_layouts = seed % 3 == 2,
                                 .libraries = seed % 2 == 0,
                                 .deterministic = seed % 11 >= 8},
                     .spec = std::move(device),
                     .is_tiny = seed % 5 >= 2};
  if (setting.is_tiny) setting.spec = Tiny(setting.spec);
  if (seed % 5 == 4) setting.spec.max_blocks_per_cluster = 1;
  return setting;
}

}  // namespace kiln::tests
