#ifndef KILN_RUNTIME_CUDA_KERNEL_H_
#define KILN_RUNTIME_CUDA_KERNEL_H_

#include <cuda.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/driver.h"
#include "runtime/device.h"
#include "runtime/executable.h"

namespace kiln::cuda {

// The driver takes a pointer to each argument of a kernel, and copies the value
// during the call.
using KernelValues = absl::InlinedVector<uint64_t, 16>;
absl::InlinedVector<void*, 16> PointersTo(KernelValues& values);

class CudaKernel final : public LoadedKernel {
 public:
  // Loads the cubin if it runs on the GPU, and else has the driver compile the
  // PTX. The kernel is within the GPU's launch limits, and was compiled for a
  // compute capability no higher than the GPU's.
  static absl::StatusOr<std::unique_ptr<CudaKernel>> Load(
      Context& context, const Kernel& kernel, int compiled_capability,
      int gpu_capability);

  absl::Status Launch(CUstream stream,
                      absl::Span<const KernelArgument> arguments) const;
  // With a grid that is this wide, and these addresses and scalars.
  absl::Status Launch(CUstream stream, int64_t blocks,
                      KernelValues values) const;

  // Whether its grid is. The driver refuses to launch such a kernel.
  bool is_empty() const {
    return config_.gridDimX == 0 || config_.gridDimY == 0 ||
           config_.gridDimZ == 0;
  }
  // They follow the addresses among its arguments.
  const std::vector<uint64_t>& scalars() const { return scalars_; }
  // For a graph's node: all but the arguments, and what to set on it
  // afterwards.
  CUDA_KERNEL_NODE_PARAMS_v2 NodeShape() const;
  absl::Span<const CUlaunchAttribute> attributes() const { return attributes_; }

 private:
  CudaKernel(Context& context, const Kernel& kernel);

  absl::Status LoadModule(const std::string& image);

  Owned<CUmodule, &Driver::ModuleUnload> module_;
  CUfunction function_ = nullptr;
  std::vector<CUlaunchAttribute> attributes_;
  // All but the stream.
  CUlaunchConfig config_;
  const int64_t argument_count_;
  const std::vector<uint64_t> scalars_;
};

}  // namespace kiln::cuda

#endif  // KILN_RUNTIME_CUDA_KERNEL_H_
