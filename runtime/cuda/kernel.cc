#include "runtime/cuda/kernel.h"

#include <cuda.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/driver.h"
#include "runtime/device.h"
#include "runtime/executable.h"

namespace kiln::cuda {

// Larger clusters must be asked for.
constexpr int64_t kPortableClusterBlocks = 8;

absl::InlinedVector<void*, 16> PointersTo(KernelValues& values) {
  absl::InlinedVector<void*, 16> pointers(values.size());
  for (size_t i = 0; i < values.size(); ++i) pointers[i] = &values[i];
  return pointers;
}

CudaKernel::CudaKernel(Context& context, const Kernel& kernel)
    : module_(context),
      config_{
          .gridDimX = static_cast<unsigned>(kernel.grid.x),
          .gridDimY = static_cast<unsigned>(kernel.grid.y),
          .gridDimZ = static_cast<unsigned>(kernel.grid.z),
          .blockDimX = static_cast<unsigned>(kernel.block.x),
          .blockDimY = static_cast<unsigned>(kernel.block.y),
          .blockDimZ = static_cast<unsigned>(kernel.block.z),
          .sharedMemBytes = static_cast<unsigned>(kernel.dynamic_shared_bytes),
      },
      argument_count_(kernel.argument_count),
      scalars_(kernel.scalars.begin(), kernel.scalars.end()) {
  if (kernel.cluster_blocks == 1) return;
  attributes_.push_back(
      {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
       .value = {.clusterDim = {static_cast<unsigned>(kernel.cluster_blocks), 1,
                                1}}});
  config_.attrs = attributes_.data();
  config_.numAttrs = 1;
}

absl::StatusOr<std::unique_ptr<CudaKernel>> CudaKernel::Load(
    Context& context, const Kernel& kernel, int compiled_capability,
    int gpu_capability) {
  auto loaded = absl::WrapUnique(new CudaKernel(context, kernel));
  absl::Status status = InvalidArgument(
      "it has neither PTX nor a cubin that runs on sm_%d", gpu_capability);
  // A cubin runs only within its major version, and even there the driver may
  // refuse it: embedded and desktop GPUs do not share cubins.
  if (!kernel.cubin.empty() &&
      compiled_capability / 10 == gpu_capability / 10) {
    status = loaded->LoadModule(kernel.cubin);
  }
  if (!status.ok() && !kernel.ptx.empty()) {
    status = loaded->LoadModule(kernel.ptx);
  }
  KILN_RETURN_IF_ERROR(status);

  KILN_RETURN_IF_ERROR(context.Call(&Driver::ModuleGetFunction,
                                    &loaded->function_, loaded->module_.get(),
                                    kernel.name.c_str()));
  // Without this a block gets 48 KiB, static and dynamic together.
  if (kernel.dynamic_shared_bytes > 0) {
    KILN_RETURN_IF_ERROR(
        context.Call(&Driver::FuncSetAttribute, loaded->function_,
                     CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                     static_cast<int>(kernel.dynamic_shared_bytes)));
  }
  if (kernel.cluster_blocks > kPortableClusterBlocks) {
    KILN_RETURN_IF_ERROR(
        context.Call(&Driver::FuncSetAttribute, loaded->function_,
                     CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
  }
  return loaded;
}

absl::Status CudaKernel::LoadModule(const std::string& image) {
  std::array<char, 4096> log = {};
  std::array options = {CU_JIT_ERROR_LOG_BUFFER,
                        CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  // An integer option is passed in place of a pointer.
  std::array<void*, 2> values = {log.data(),
                                 std::bit_cast<void*>(log.size() - 1)};
  // PTX must end in a NUL.
  absl::Status status = module_.Create(&Driver::ModuleLoadDataEx, image.c_str(),
                                       static_cast<unsigned>(options.size()),
                                       options.data(), values.data());
  if (status.ok() || log[0] == '\0') return status;
  return {status.code(), absl::StrCat(status.message(), ": ",
                                      absl::StripAsciiWhitespace(log.data()))};
}

absl::Status CudaKernel::Launch(
    CUstream stream, absl::Span<const KernelArgument> arguments) const {
  // The driver would read past the end of a short list.
  if (arguments.size() != argument_count_) {
    return InvalidArgument("the kernel takes %d arguments, but was given %d",
                           argument_count_, arguments.size());
  }
  if (is_empty()) return module_.context().Health();
  KernelValues values(arguments.size());
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = arguments[i].memory.address;
  values.insert(values.end(), scalars_.begin(), scalars_.end());
  return Launch(stream, config_.gridDimX, std::move(values));
}

absl::Status CudaKernel::Launch(CUstream stream, int64_t blocks,
                                KernelValues values) const {
  CUlaunchConfig config = config_;
  config.gridDimX = static_cast<unsigned>(blocks);
  config.hStream = stream;
  return module_.context().Call(&Driver::LaunchKernelEx, &config, function_,
                                PointersTo(values).data(), /*extra=*/nullptr);
}

CUDA_KERNEL_NODE_PARAMS_v2 CudaKernel::NodeShape() const {
  return {
      .func = function_,
      .gridDimX = config_.gridDimX,
      .gridDimY = config_.gridDimY,
      .gridDimZ = config_.gridDimZ,
      .blockDimX = config_.blockDimX,
      .blockDimY = config_.blockDimY,
      .blockDimZ = config_.blockDimZ,
      .sharedMemBytes = config_.sharedMemBytes,
  };
}

}  // namespace kiln::cuda
