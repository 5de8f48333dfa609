#include "runtime/cuda/cuda_device.h"

#include <cuda.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/graph.h"
#include "runtime/cuda/kernel.h"
#include "runtime/cuda/library/libraries.h"
#include "runtime/cuda/library/load.h"
#include "runtime/cuda/library/nccl.h"
#include "runtime/cuda/stream.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "runtime/graph.h"
#include "runtime/verifier.h"
#include "target/device_spec.h"

namespace kiln {
namespace {

using cuda::Context;
using cuda::Driver;

// Before CUDA 12.1, a kernel's parameters must fit in 4 KiB.
constexpr int kLargeParametersVersion = 12010;
constexpr int64_t kSmallParameterBytes = 4096;

// What the driver says of a GPU.
struct Gpu {
  CUdevice device = 0;
  // Higher than that of `info.spec` for a GPU that Kiln does not know.
  int compute_capability = 0;
  DeviceInfo info;
};

// The newest architecture whose code runs on a GPU, or null.
const DeviceSpec* NearestArchitecture(int compute_capability) {
  const DeviceSpec* nearest = nullptr;
  for (const DeviceSpec& spec : CudaArchitectures()) {
    if (spec.compute_capability <= compute_capability) nearest = &spec;
  }
  return nearest;
}

absl::StatusOr<Gpu> QueryGpu(const Driver& driver, int ordinal) {
  KILN_ASSIGN_OR_RETURN(const Driver::Gpu found, driver.FindGpu(ordinal));
  Gpu gpu = {found.device, found.compute_capability};
  std::array<char, 256> name = {};
  KILN_RETURN_IF_ERROR(driver.Call(driver.DeviceGetName, name.data(),
                                   static_cast<int>(name.size() - 1),
                                   gpu.device));
  size_t memory_bytes = 0;
  KILN_RETURN_IF_ERROR(
      driver.Call(driver.DeviceTotalMem, &memory_bytes, gpu.device));
  auto attribute = [&](CUdevice_attribute which) -> absl::StatusOr<int> {
    int value = 0;
    KILN_RETURN_IF_ERROR(
        driver.Call(driver.DeviceGetAttribute, &value, which, gpu.device));
    return value;
  };

  const DeviceSpec* nearest = NearestArchitecture(gpu.compute_capability);
  if (nearest == nullptr) {
    return absl::UnavailableError(absl::StrFormat(
        "%s is sm_%d, but Kiln needs %s or later", name.data(),
        gpu.compute_capability, CudaArchitectures().front().name));
  }

  DeviceSpec& spec = gpu.info.spec = *nearest;
  KILN_ASSIGN_OR_RETURN(spec.core_count,
                        attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
  KILN_ASSIGN_OR_RETURN(
      spec.max_threads_per_core,
      attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR));
  KILN_ASSIGN_OR_RETURN(
      spec.max_blocks_per_core,
      attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR));
  KILN_ASSIGN_OR_RETURN(
      spec.shared_bytes_per_core,
      attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR));
  // A kernel must suit both the GPU and the architecture that it names.
  KILN_ASSIGN_OR_RETURN(
      int64_t shared_bytes,
      attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  spec.max_shared_bytes_per_block =
      std::min(spec.max_shared_bytes_per_block, shared_bytes);

  if (driver.version < kLargeParametersVersion)
    spec.max_parameter_bytes = kSmallParameterBytes;

  // Not every GPU reports its rates, and they affect no result.
  const double core_khz = attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE).value_or(0);
  if (core_khz > 0) spec.clock_hz = core_khz * 1e3;
  const double memory_khz =
      attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE).value_or(0);
  const double bus_bits =
      attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH).value_or(0);
  if (memory_khz > 0 && bus_bits > 0) {
    // Data moves on both edges of the clock.
    spec.memory_bytes_per_second = 2 * memory_khz * 1e3 * bus_bits / 8;
  }

  KILN_ASSIGN_OR_RETURN(gpu.info.cache_bytes,
                        attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE));
  gpu.info.memory_bytes = static_cast<int64_t>(memory_bytes);
  gpu.info.description = absl::StrFormat(
      "%s (sm_%d, %d cores, %.1f GiB)", name.data(), gpu.compute_capability,
      spec.core_count, static_cast<double>(memory_bytes) / (1 << 30));
  return gpu;
}

class CudaBuffer final : public DeviceBuffer {
 public:
  CudaBuffer(Context& context, int64_t size_bytes)
      : memory_(context), size_bytes_(size_bytes) {}

  absl::Status Allocate() {
    // The driver refuses an empty allocation.
    if (size_bytes_ == 0) return memory_.context().Health();
    absl::Status status = memory_.Create(&Driver::MemAlloc, size_bytes_);
    if (!absl::IsResourceExhausted(status)) return status;
    // Memory that other libraries have freed may be held by queued work.
    const std::lock_guard lock(memory_.context().capture_mutex());
    KILN_RETURN_IF_ERROR(memory_.context().Call(&Driver::CtxSynchronize));
    return memory_.Create(&Driver::MemAlloc, size_bytes_);
  }

  DeviceSpan span() const override { return {memory_.get(), size_bytes_}; }

 private:
  cuda::Owned<CUdeviceptr, &Driver::MemFree> memory_;
  const int64_t size_bytes_;
};

class CudaDevice final : public Device {
 public:
  CudaDevice(Gpu gpu, std::unique_ptr<Context> context, int driver_version,
             GraphUse graphs)
      : gpu_(std::move(gpu)),
        context_(std::move(context)),
        libraries_(*context_, driver_version, gpu_.compute_capability),
        graphs_(graphs == GraphUse::kOff
                    ? nullptr
                    : cuda::CreateGraphFactory(*context_, driver_version,
                                               graphs == GraphUse::kAlways)) {}

  const DeviceInfo& info() const override { return gpu_.info; }

  absl::StatusOr<std::unique_ptr<DeviceBuffer>> Allocate(
      int64_t size_bytes) override {
    if (size_bytes < 0) {
      return InvalidArgument("cannot allocate %d bytes", size_bytes);
    }
    auto buffer = std::make_unique<CudaBuffer>(*context_, size_bytes);
    absl::Status status = buffer->Allocate();
    if (absl::IsResourceExhausted(status)) {
      return ResourceExhausted("out of memory: cannot allocate %d bytes on %s",
                               size_bytes, gpu_.info.description);
    }
    KILN_RETURN_IF_ERROR(status);
    return buffer;
  }

  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override {
    return cuda::CreateStream(*context_);
  }

  absl::StatusOr<std::unique_ptr<Event>> CreateEvent() override {
    return cuda::CreateEvent(*context_, CU_EVENT_DEFAULT);
  }

  absl::StatusOr<std::unique_ptr<Event>> CreateUntimedEvent() override {
    return cuda::CreateEvent(*context_, CU_EVENT_DISABLE_TIMING);
  }

  absl::StatusOr<std::unique_ptr<LoadedKernel>> LoadKernel(
      const Kernel& kernel, const DeviceSpec& architecture) override {
    const absl::Status suits =
        architecture.api != DeviceApi::kCuda
            ? InvalidArgument("the code is SPIR-V")
        : architecture.compute_capability > gpu_.compute_capability
            ? InvalidArgument("the GPU is older")
            : VerifyLaunchLimits(kernel, gpu_.info.spec);
    if (!suits.ok()) {
      return InvalidArgument("code for %s cannot run on %s: %s; compile for %s",
                             architecture.name, gpu_.info.description,
                             suits.message(), gpu_.info.spec.name);
    }
    return cuda::CudaKernel::Load(*context_, kernel,
                                  architecture.compute_capability,
                                  gpu_.compute_capability);
  }

  absl::StatusOr<std::unique_ptr<LoadedCall>> LoadCall(
      const LibraryCall& call) override {
    return cuda::LoadCall(call, libraries_);
  }

  absl::StatusOr<std::unique_ptr<Communicator>> CreateCommunicator() override {
    return cuda::CreateNcclCommunicator(libraries_);
  }

  absl::Status CopyFrom(Device& peer, DeviceSpan source, DeviceSpan destination,
                        Stream& stream) override {
    Context& theirs = *static_cast<CudaDevice&>(peer).context_;
    KILN_RETURN_IF_ERROR(theirs.Health());
    if (source.size_bytes == 0) return context_->Health();
    // This fails if it was done before. Where it cannot be done, the driver
    // copies through the host.
    context_->Call(&Driver::CtxEnablePeerAccess, theirs.get(), 0U)
        .IgnoreError();
    return context_->Call(&Driver::MemcpyPeerAsync, destination.address,
                          context_->get(), source.address, theirs.get(),
                          source.size_bytes,
                          static_cast<CUstream>(stream.native_handle()));
  }

  GraphFactory* graph_factory() override { return graphs_.get(); }

 private:
  const Gpu gpu_;
  const std::unique_ptr<Context> context_;
  cuda::Libraries libraries_;
  const std::unique_ptr<GraphFactory> graphs_;
};

absl::Status Describe(std::string_view library,
                      std::vector<std::string>& lines) {
  KILN_ASSIGN_OR_RETURN(Driver driver, Driver::Load(std::string(library)));
  int count = 0;
  KILN_RETURN_IF_ERROR(driver.Call(driver.DeviceGetCount, &count));
  lines.push_back(absl::StrFormat("NVIDIA driver for CUDA %d.%d",
                                  driver.version / 1000,
                                  driver.version % 1000 / 10));
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    absl::StatusOr<Gpu> gpu = QueryGpu(driver, ordinal);
    lines.push_back(absl::StrFormat(
        "GPU %d: %s", ordinal,
        gpu.ok() ? gpu->info.description : gpu.status().message()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(
    int ordinal, std::string_view driver_library, GraphUse graphs) {
  KILN_ASSIGN_OR_RETURN(Driver driver,
                        Driver::Load(std::string(driver_library)));
  KILN_ASSIGN_OR_RETURN(Gpu gpu, QueryGpu(driver, ordinal));

  KILN_ASSIGN_OR_RETURN(std::unique_ptr<Context> context,
                        Context::Retain(driver, gpu.device));
  return std::make_unique<CudaDevice>(std::move(gpu), std::move(context),
                                      driver.version, graphs);
}

int CountCudaDevices(std::string_view driver_library) {
  const absl::StatusOr<Driver> driver =
      Driver::Load(std::string(driver_library));
  int count = 0;
  return driver.ok() && driver->Call(driver->DeviceGetCount, &count).ok()
             ? count
             : 0;
}

std::vector<std::string> DescribeCudaDevices(std::string_view driver_library) {
  std::vector<std::string> lines;
  const absl::Status status = Describe(driver_library, lines);
  if (!status.ok()) lines.emplace_back(status.message());
  return lines;
}

}  // namespace kiln
