#ifndef KILN_RUNTIME_AOT_DEVICE_H_
#define KILN_RUNTIME_AOT_DEVICE_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/aot/kiln_runtime.h"
#include "runtime/device.h"
#include "target/aot_abi.h"

// What ahead-of-time code needs of a device. Unlike with a kiln::Device, the
// memory and the streams may be anyone's. No size is zero.
struct KilnDevice : kiln::DeviceHandle {
 public:
  virtual const char* kind() const = 0;
  // The number of the target whose code suits it best.
  virtual absl::StatusOr<int64_t> SelectTarget(
      absl::Span<const kiln::aot::Target> targets) const = 0;

  virtual absl::StatusOr<void*> Allocate(int64_t size_bytes) = 0;
  virtual void Free(void* data) = 0;

  // These are done when they return, whatever the streams hold.
  virtual absl::Status Upload(void* to, const void* from,
                              int64_t size_bytes) = 0;
  virtual absl::Status Download(void* to, const void* from,
                                int64_t size_bytes) = 0;

  virtual absl::Status Copy(void* stream, void* to, const void* from,
                            int64_t size_bytes) = 0;
  virtual absl::Status Launch(void* stream, const kiln::aot::Kernel& kernel,
                              int64_t blocks,
                              absl::Span<const kiln::KernelArgument> arguments,
                              absl::Span<const int64_t> scalars) = 0;
  virtual absl::Status Synchronize(void* stream) = 0;

  virtual KilnSimStats stats() const { return {}; }

  // A copy of the bytes on the device, made once for each `id`.
  absl::StatusOr<void*> Constant(uint64_t id, const void* bytes,
                                 int64_t size_bytes);

 protected:
  // For a subclass's destructor.
  void FreeConstants();

 private:
  std::mutex mutex_;
  absl::flat_hash_map<uint64_t, void*> constants_;
};

namespace kiln::aot {

// The error is Unavailable if there is no driver, or no such GPU.
absl::StatusOr<std::unique_ptr<KilnDevice>> OpenCuda(
    int ordinal, const std::string& driver_library);
std::unique_ptr<KilnDevice> OpenSim(uint32_t flags);

// The error for a device, such as "sm_80", that none of the targets suits.
absl::Status NoCodeFor(const std::string& device,
                       absl::Span<const Target> targets);

}  // namespace kiln::aot

#endif  // KILN_RUNTIME_AOT_DEVICE_H_
