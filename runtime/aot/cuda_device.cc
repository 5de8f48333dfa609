#include <cuda.h>

#include <bit>
#include <cstdint>
#include <iterator>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "runtime/aot/device.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/kernel.h"

namespace kiln::aot {
namespace {

using cuda::Driver;

CUdeviceptr AddressOf(const void* data) {
  return std::bit_cast<CUdeviceptr>(data);
}

class CudaDevice final : public KilnDevice {
 public:
  CudaDevice(std::unique_ptr<cuda::Context> context, int compute_capability)
      : context_(std::move(context)), compute_capability_(compute_capability) {}

  ~CudaDevice() override {
    context_->Call(&Driver::CtxSynchronize).IgnoreError();
    FreeConstants();
  }

  const char* kind() const override { return "cuda"; }

  // The newest that is not too new. Failing a cubin, its PTX runs.
  absl::StatusOr<int64_t> SelectTarget(
      absl::Span<const Target> targets) const override {
    int64_t best = -1, newest = 0;
    for (int64_t i = 0; i < std::ssize(targets); ++i) {
      const int64_t capability = targets[i].compute_capability;
      if (targets[i].on_cuda && capability <= compute_capability_ &&
          capability > newest) {
        best = i;
        newest = capability;
      }
    }
    if (best >= 0) return best;
    return NoCodeFor(absl::StrCat("sm_", compute_capability_), targets);
  }

  absl::StatusOr<void*> Allocate(int64_t size_bytes) override {
    CUdeviceptr address = 0;
    KILN_RETURN_IF_ERROR(
        context_->Call(&Driver::MemAlloc, &address, size_bytes));
    return std::bit_cast<void*>(address);
  }

  void Free(void* data) override {
    context_->CleanUp(&Driver::MemFree, AddressOf(data));
  }

  absl::Status Upload(void* to, const void* from, int64_t size_bytes) override {
    KILN_RETURN_IF_ERROR(
        context_->Call(&Driver::MemcpyHtoD, AddressOf(to), from, size_bytes));
    // Memory that is not pinned has only been staged so far.
    return Synchronize(nullptr);
  }

  absl::Status Download(void* to, const void* from,
                        int64_t size_bytes) override {
    return context_->Call(&Driver::MemcpyDtoH, to, AddressOf(from), size_bytes);
  }

  absl::Status Copy(void* stream, void* to, const void* from,
                    int64_t size_bytes) override {
    return context_->Call(&Driver::MemcpyDtoDAsync, AddressOf(to),
                          AddressOf(from), size_bytes,
                          static_cast<CUstream>(stream));
  }

  absl::Status Launch(void* stream, const Kernel& kernel, int64_t blocks,
                      absl::Span<const KernelArgument> arguments,
                      absl::Span<const int64_t> scalars) override {
    KILN_ASSIGN_OR_RETURN(const cuda::CudaKernel* loaded, Load(kernel));
    cuda::KernelValues values;
    for (const KernelArgument& argument : arguments)
      values.push_back(argument.memory.address);
    values.insert(values.end(), scalars.begin(), scalars.end());
    return loaded->Launch(static_cast<CUstream>(stream), blocks,
                          std::move(values));
  }

  absl::Status Synchronize(void* stream) override {
    return context_->Call(&Driver::StreamSynchronize,
                          static_cast<CUstream>(stream));
  }

 private:
  absl::StatusOr<const cuda::CudaKernel*> Load(const Kernel& kernel) {
    const std::lock_guard lock(mutex_);
    std::unique_ptr<cuda::CudaKernel>& loaded = kernels_[kernel.id];
    if (!loaded) {
      const kiln::Kernel code = {
          .name = kernel.name,
          .block = {.x = kernel.block_threads},
          .dynamic_shared_bytes = kernel.dynamic_shared_bytes,
          .cubin = std::string(kernel.cubin, kernel.cubin_bytes),
          .ptx = kernel.ptx,
          .cluster_blocks = kernel.cluster_blocks};
      KILN_ASSIGN_OR_RETURN(
          loaded,
          cuda::CudaKernel::Load(*context_, code,
                                 static_cast<int>(kernel.compute_capability),
                                 compute_capability_));
    }
    return loaded.get();
  }

  const std::unique_ptr<cuda::Context> context_;
  const int compute_capability_;
  std::mutex mutex_;
  absl::flat_hash_map<uint64_t, std::unique_ptr<cuda::CudaKernel>> kernels_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<KilnDevice>> OpenCuda(
    int ordinal, const std::string& driver_library) {
  KILN_ASSIGN_OR_RETURN(const Driver driver, Driver::Load(driver_library));
  KILN_ASSIGN_OR_RETURN(const Driver::Gpu gpu, driver.FindGpu(ordinal));
  KILN_ASSIGN_OR_RETURN(std::unique_ptr<cuda::Context> context,
                        cuda::Context::Retain(driver, gpu.device));
  return std::make_unique<CudaDevice>(std::move(context),
                                      gpu.compute_capability);
}

}  // namespace kiln::aot
