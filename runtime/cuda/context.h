#ifndef KILN_RUNTIME_CUDA_CONTEXT_H_
#define KILN_RUNTIME_CUDA_CONTEXT_H_

#include <cuda.h>

#include <memory>
#include <mutex>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/status.h"
#include "runtime/cuda/driver.h"

namespace kiln::cuda {

// A reference to a GPU's primary context, which other libraries in the process
// share. Being current is per thread and anyone may change it, so every call
// goes through here and sets it anew.
class Context {
 public:
  static absl::StatusOr<std::unique_ptr<Context>> Retain(const Driver& driver,
                                                         CUdevice device);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  // For calls to other libraries. Fails at once after a fault.
  absl::Status MakeCurrent() {
    KILN_RETURN_IF_ERROR(Health());
    return Check(driver_.CtxSetCurrent.name,
                 driver_.CtxSetCurrent.call(context_));
  }

  // Call(&Driver::MemAlloc, &address, size). Fails at once after a fault.
  template <typename Pointer, typename... Args>
  absl::Status Call(DriverFunction<Pointer> Driver::* member, Args... args) {
    KILN_RETURN_IF_ERROR(MakeCurrent());
    const DriverFunction<Pointer>& function = driver_.*member;
    return Check(function.name, function.call(args...));
  }

  // For destructors: calls even after a fault, and has nobody to report to.
  template <typename Pointer, typename Handle>
  void CleanUp(DriverFunction<Pointer> Driver::* member, Handle handle) {
    if (driver_.CtxSetCurrent.call(context_) != CUDA_SUCCESS) return;
    const DriverFunction<Pointer>& function = driver_.*member;
    Check(function.name, function.call(handle)).IgnoreError();
  }

  // The first fault, if there has been one. A context never recovers from it.
  absl::Status Health() const;

  // Makes this a fault, if it is the first: work that was abandoned has left
  // wrong values behind.
  void Fail(const absl::Status& error);

  // The same as Call, for a function that waits. It also reports a fault that
  // came meanwhile.
  template <typename Pointer, typename Handle>
  absl::Status Await(DriverFunction<Pointer> Driver::* member, Handle handle) {
    KILN_RETURN_IF_ERROR(Call(member, handle));
    return Health();
  }
  absl::StatusOr<bool> IsReached(CUevent event);

  CUcontext get() const { return context_; }

  // Held while a stream is captured, and while the whole context is waited for,
  // since either makes the other fail.
  std::mutex& capture_mutex() { return capture_mutex_; }

 private:
  Context(const Driver& driver, CUdevice device, CUcontext context)
      : driver_(driver), device_(device), context_(context) {}

  // Converts a result, and keeps it if it is the first fault.
  absl::Status Check(std::string_view function, CUresult result);

  const Driver driver_;
  const CUdevice device_;
  CUcontext context_;
  std::mutex capture_mutex_;
  mutable std::mutex mutex_;
  absl::Status fault_;
};

// Owns a driver handle, and passes it to `kDestroy` in the end.
template <typename Handle, auto kDestroy>
class Owned {
 public:
  explicit Owned(Context& context) : context_(context) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle_) context_.CleanUp(kDestroy, handle_);
  }

  // Calls a driver function whose first argument receives the handle.
  template <typename Function, typename... Args>
  absl::Status Create(Function function, Args... args) {
    // The driver may leave anything here when it fails.
    Handle handle{};
    KILN_RETURN_IF_ERROR(context_.Call(function, &handle, args...));
    handle_ = handle;
    return absl::OkStatus();
  }

  // In place of Create.
  void Adopt(Handle handle) { handle_ = handle; }

  // Null until Create succeeds.
  Handle get() const { return handle_; }
  Context& context() const { return context_; }

 private:
  Context& context_;
  Handle handle_{};
};

}  // namespace kiln::cuda

#endif  // KILN_RUNTIME_CUDA_CONTEXT_H_
