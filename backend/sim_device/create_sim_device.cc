#include "backend/sim_device/create_sim_device.h"

#include <cstdint>
#include <memory>
#include <vector>

#include "lowering/sim/compile.h"
#include "runtime/sim/sim_device.h"

namespace kiln {

std::unique_ptr<SimDevice> CreateSimDevice(const SimOptions& options) {
  return SimDevice::Create(options, sim::CompileForHost);
}

std::vector<std::unique_ptr<SimDevice>> CreateSimDevices(
    int64_t count, const SimOptions& options) {
  return SimDevice::CreateSeveral(count, options, sim::CompileForHost);
}

}  // namespace kiln
