#include "runtime/cuda/context.h"

#include <cuda.h>

#include <memory>
#include <mutex>
#include <string_view>

#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/status.h"
#include "runtime/cuda/driver.h"

namespace kiln::cuda {
namespace {

// Whether the context is lost after this result.
bool IsFault(CUresult result) {
  switch (result) {
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
      return true;
    default:
      return false;
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Context>> Context::Retain(const Driver& driver,
                                                         CUdevice device) {
  CUcontext context = nullptr;
  KILN_RETURN_IF_ERROR(
      driver.Call(driver.DevicePrimaryCtxRetain, &context, device));
  return absl::WrapUnique(new Context(driver, device, context));
}

Context::~Context() { driver_.DevicePrimaryCtxRelease.call(device_); }

absl::Status Context::Health() const {
  std::lock_guard lock(mutex_);
  return fault_;
}

void Context::Fail(const absl::Status& error) {
  std::lock_guard lock(mutex_);
  fault_.Update(error);
}

absl::StatusOr<bool> Context::IsReached(CUevent event) {
  KILN_RETURN_IF_ERROR(MakeCurrent());
  const CUresult result = driver_.EventQuery.call(event);
  if (result == CUDA_ERROR_NOT_READY) return false;
  KILN_RETURN_IF_ERROR(Check(driver_.EventQuery.name, result));
  return true;
}

absl::Status Context::Check(std::string_view function, CUresult result) {
  absl::Status status = driver_.ToStatus(function, result);
  if (!IsFault(result)) return status;
  std::lock_guard lock(mutex_);
  fault_.Update(WithContext(
      status, "an earlier kernel faulted, and this process has lost the GPU"));
  return fault_;
}

}  // namespace kiln::cuda
