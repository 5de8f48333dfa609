#include "runtime/cuda/driver.h"

#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"

namespace kiln::cuda {
namespace {

absl::Status TooOld(std::string_view missing_function) {
  return absl::UnavailableError(absl::StrFormat(
      "the NVIDIA driver lacks %s; Kiln needs driver 525 (CUDA 12.0) or later",
      missing_function));
}

template <typename Pointer>
absl::Status Resolve(PFN_cuGetProcAddress_v12000 get_address, int version,
                     DriverFunction<Pointer>& function) {
  void* address = nullptr;
  CUdriverProcAddressQueryResult found;
  // An unknown function is a success, with a null address.
  if (get_address(function.name, &address, version, CU_GET_PROC_ADDRESS_DEFAULT,
                  &found) != CUDA_SUCCESS ||
      address == nullptr) {
    return TooOld(function.name);
  }
  function.call = reinterpret_cast<Pointer>(address);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Driver> Driver::Load(const std::string& library) {
  // Never closed: the driver starts threads of its own.
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    return absl::UnavailableError(
        absl::StrFormat("no NVIDIA driver was found (%s)", dlerror()));
  }
  // The bare names that the library exports have their oldest signatures.
  constexpr const char* kGetAddress = "cuGetProcAddress_v2";
  const auto get_address =
      reinterpret_cast<PFN_cuGetProcAddress_v12000>(dlsym(handle, kGetAddress));
  if (get_address == nullptr) return TooOld(kGetAddress);

  Driver driver;
#define KILN_RESOLVE(name, version) \
  KILN_RETURN_IF_ERROR(Resolve(get_address, version, driver.name));
  KILN_CUDA_FUNCTIONS(KILN_RESOLVE)
  KILN_RETURN_IF_ERROR(driver.Call(driver.DriverGetVersion, &driver.version));
  if (driver.version >= kControlFlowVersion) {
    KILN_CUDA_CONTROL_FLOW_FUNCTIONS(KILN_RESOLVE)
  }
#undef KILN_RESOLVE

  if (absl::Status status = driver.Call(driver.Init, 0U); !status.ok()) {
    return absl::UnavailableError(absl::StrCat(
        "the NVIDIA driver has no usable GPU: ", status.message()));
  }
  return driver;
}

absl::StatusOr<Driver::Gpu> Driver::FindGpu(int ordinal) const {
  int count = 0;
  KILN_RETURN_IF_ERROR(Call(DeviceGetCount, &count));
  if (ordinal < 0 || ordinal >= count) {
    return absl::UnavailableError(absl::StrFormat(
        "there is no GPU %d: the NVIDIA driver sees %d", ordinal, count));
  }
  CUdevice device = 0;
  int major = 0, minor = 0;
  KILN_RETURN_IF_ERROR(Call(DeviceGet, &device, ordinal));
  KILN_RETURN_IF_ERROR(Call(DeviceGetAttribute, &major,
                            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                            device));
  KILN_RETURN_IF_ERROR(Call(DeviceGetAttribute, &minor,
                            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                            device));
  return Gpu{device, 10 * major + minor};
}

absl::Status Driver::ToStatus(std::string_view function,
                              CUresult result) const {
  if (result == CUDA_SUCCESS) return absl::OkStatus();
  const char* name = nullptr;
  const char* text = nullptr;
  if (GetErrorName.call(result, &name) != CUDA_SUCCESS ||
      GetErrorString.call(result, &text) != CUDA_SUCCESS) {
    return Internal("%s failed with error %d", function, result);
  }
  return {result == CUDA_ERROR_OUT_OF_MEMORY
              ? absl::StatusCode::kResourceExhausted
              : absl::StatusCode::kInternal,
          absl::StrFormat("%s failed with %s (%s)", function, name, text)};
}

}  // namespace kiln::cuda
