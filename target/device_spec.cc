#include "target/device_spec.h"

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "target/vulkan.h"

namespace kiln {
namespace {

struct CudaRow {
  int compute_capability;
  int ptx_version;
  int threads_per_core;
  int blocks_per_core;
  int blocks_per_cluster;
  int64_t shared_kib_per_core;
  int cores;
  int lanes_per_core;
  double clock_ghz;
  double memory_gb_per_second;
};

// PTX 8.1 is the first with room for 32,764 bytes of parameters.
constexpr CudaRow kCudaRows[] = {
    {80, 81, 2048, 32, 1, 164, 108, 64, 1.41, 1935},    // A100
    {86, 81, 1536, 16, 1, 100, 82, 128, 1.70, 936},     // RTX 3090
    {87, 81, 1536, 16, 1, 164, 16, 128, 1.30, 204},     // Jetson AGX Orin
    {89, 81, 1536, 24, 1, 100, 128, 128, 2.52, 1008},   // RTX 4090
    {90, 81, 2048, 32, 8, 228, 132, 128, 1.98, 3350},   // H100 SXM
    {100, 86, 2048, 32, 8, 228, 148, 128, 1.96, 7700},  // B200
    {103, 88, 2048, 32, 8, 228, 148, 128, 1.96, 7700},  // B300
    {120, 87, 1536, 24, 8, 100, 170, 128, 2.41, 1792},  // RTX 5090
    {121, 88, 1536, 24, 8, 100, 48, 128, 2.40, 273},    // GB10
};

DeviceSpec ToSpec(const CudaRow& row) {
  return {
      .name = absl::StrCat("sm_", row.compute_capability),
      .compute_capability = row.compute_capability,
      .ptx_version = row.ptx_version,
      .max_threads_per_core = row.threads_per_core,
      .max_blocks_per_core = row.blocks_per_core,
      .max_blocks_per_cluster = row.blocks_per_cluster,
      // The driver keeps 1 KiB for each block.
      .max_shared_bytes_per_block = (row.shared_kib_per_core - 1) << 10,
      .shared_bytes_per_core = row.shared_kib_per_core << 10,
      .core_count = row.cores,
      .lanes_per_core = row.lanes_per_core,
      .clock_hz = row.clock_ghz * 1e9,
      .memory_bytes_per_second = row.memory_gb_per_second * 1e9,
  };
}

}  // namespace

const std::vector<DeviceSpec>& CudaArchitectures() {
  static const auto* const kSpecs = [] {
    auto* specs = new std::vector<DeviceSpec>;
    for (const CudaRow& row : kCudaRows) specs->push_back(ToSpec(row));
    return specs;
  }();
  return *kSpecs;
}

absl::StatusOr<DeviceSpec> FindArchitecture(std::string_view name) {
  if (name.substr(0, name.find(':')) == kVulkanArchitecture)
    return ParseVulkanArchitecture(name);
  std::vector<std::string_view> known;
  for (const DeviceSpec& spec : CudaArchitectures()) {
    if (spec.name == name) return spec;
    known.push_back(spec.name);
  }
  known.push_back(kVulkanArchitecture);
  return InvalidArgument("unknown architecture '%s'; expected one of %s", name,
                         absl::StrJoin(known, ", "));
}

}  // namespace kiln
