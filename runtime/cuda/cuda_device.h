#ifndef KILN_RUNTIME_CUDA_CUDA_DEVICE_H_
#define KILN_RUNTIME_CUDA_CUDA_DEVICE_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/device.h"

namespace kiln {

inline constexpr std::string_view kCudaDriverLibrary = "libcuda.so.1";

// Loads the driver and opens an NVIDIA GPU. The error is Unavailable if there
// is no driver, no such GPU, or only one that is too old.
absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(
    int ordinal = 0, std::string_view driver_library = kCudaDriverLibrary,
    GraphUse graphs = GraphUse::kAuto);

// Those that the driver sees; 0 without one.
int CountCudaDevices(std::string_view driver_library = kCudaDriverLibrary);

// Lines for people: the driver and each GPU, or what is missing. No GPU is
// opened.
std::vector<std::string> DescribeCudaDevices(
    std::string_view driver_library = kCudaDriverLibrary);

}  // namespace kiln

#endif  // KILN_RUNTIME_CUDA_CUDA_DEVICE_H_
