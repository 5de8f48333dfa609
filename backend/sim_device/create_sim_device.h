#ifndef KILN_BACKEND_SIM_DEVICE_CREATE_SIM_DEVICE_H_
#define KILN_BACKEND_SIM_DEVICE_CREATE_SIM_DEVICE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/sim/sim_device.h"

namespace kiln {

// The simulator, joined to the compiler that turns kernels into host code.
std::unique_ptr<SimDevice> CreateSimDevice(const SimOptions& options = {});
std::vector<std::unique_ptr<SimDevice>> CreateSimDevices(
    int64_t count, const SimOptions& options = {});

}  // namespace kiln

#endif  // KILN_BACKEND_SIM_DEVICE_CREATE_SIM_DEVICE_H_
