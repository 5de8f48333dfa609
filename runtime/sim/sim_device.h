#ifndef KILN_RUNTIME_SIM_SIM_DEVICE_H_
#define KILN_RUNTIME_SIM_SIM_DEVICE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/device.h"
#include "runtime/sim/traffic.h"
#include "target/device_spec.h"
#include "target/sim_abi.h"

namespace kiln {

struct SimOptions {
  // What info() tells a compiler to target. Kernels of every architecture run,
  // each under its own limits.
  DeviceSpec spec = *FindArchitecture(kDefaultArchitecture);
  // Whether stats() counts bytes, which takes time and memory.
  bool count_traffic = false;
  // Shuffles the order of blocks, warps and lanes.
  std::optional<uint64_t> seed;
  // By default, most of what the host and this process's limits allow.
  std::optional<int64_t> memory_bytes;
  // Whether a data race is a fault. Checking takes time and memory.
  bool check_races = false;
};

// Runs a GPU's kernels on the host, and checks all that they do; see
// docs/simulator.md. Work is done by the time the call that queues it returns,
// and that call reports its fault. The device still works after one.
class SimDevice : public Device {
 public:
  // Most callers want CreateSimDevice, which supplies the compiler.
  static std::unique_ptr<SimDevice> Create(const SimOptions& options,
                                           sim::Compiler compiler);
  // Devices that share their host code and, by default, the host's memory.
  static std::vector<std::unique_ptr<SimDevice>> CreateSeveral(
      int64_t count, SimOptions options, const sim::Compiler& compiler);

  // Totals since the device was created. Without count_traffic, all but
  // `launches` are zero.
  virtual SimStats stats() const = 0;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_SIM_SIM_DEVICE_H_
