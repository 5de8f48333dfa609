#ifndef KILN_TARGET_DEVICE_SPEC_H_
#define KILN_TARGET_DEVICE_SPEC_H_

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace kiln {

// What runs an architecture's kernels. The simulator stands in for CUDA.
enum class DeviceApi : uint8_t { kCuda, kVulkan };

// What the compiler and the simulator know of an architecture.
struct DeviceSpec {
  // "sm_90", and 90. The name of a Vulkan architecture spells out its limits.
  std::string name;
  int compute_capability = 0;
  // The PTX ISA to emit, as 10 * major + minor.
  int ptx_version = 0;

  // Limits, which every GPU of the architecture shares.
  int subgroup_size = 32;
  int max_threads_per_block = 1024;
  int max_threads_per_core = 2048;
  int max_blocks_per_core = 32;
  int max_blocks_per_cluster = 1;
  int64_t max_grid_x = (int64_t{1} << 31) - 1;
  int64_t max_grid_yz = 65535;
  int registers_per_core = 65536;
  int max_registers_per_thread = 255;
  int64_t static_shared_bytes_per_block = int64_t{48} << 10;
  int64_t max_shared_bytes_per_block = 0;
  int64_t shared_bytes_per_core = 0;
  int64_t max_parameter_bytes = 32764;
  // The widest access by one thread, the unit of traffic to memory, and the
  // cache line.
  int vector_bytes = 16;
  int sector_bytes = 32;
  int line_bytes = 128;

  // Rates of the architecture's best-known GPU. They steer the cost model and
  // never affect a result.
  int core_count = 0;
  int lanes_per_core = 128;
  double clock_hz = 0;
  double memory_bytes_per_second = 0;
  double launch_seconds = 2e-6;

  DeviceApi api = DeviceApi::kCuda;
  // Whether a block that has started is sure to go on while another waits for
  // it.
  bool blocks_may_wait = true;
  // For one array of a kernel, and for the numbers that set apart kernels that
  // share code.
  int64_t max_buffer_bytes = std::numeric_limits<int64_t>::max();
  int64_t max_scalars = 64;
  bool has_int64 = true;
  bool has_float64 = true;
  // Loads and stores of 8 and 16 bits, in the device's memory.
  bool has_narrow_storage = true;
  bool has_int64_atomics = true;
  bool has_float32_atomic_add = true;
  bool has_float64_atomic_add = true;
  // Whether arithmetic can be told never to flush them to zero.
  bool keeps_subnormals = true;
};

// All NVIDIA architectures that Kiln compiles for, oldest first.
const std::vector<DeviceSpec>& CudaArchitectures();

// Looks up a name such as "sm_90", "vulkan" or "vulkan:subgroup=8". The error
// lists the known ones.
absl::StatusOr<DeviceSpec> FindArchitecture(std::string_view name);

// The architecture to use where no device or flag names one.
inline constexpr std::string_view kDefaultArchitecture = "sm_90";

}  // namespace kiln

#endif  // KILN_TARGET_DEVICE_SPEC_H_
