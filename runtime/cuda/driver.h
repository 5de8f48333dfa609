#ifndef KILN_RUNTIME_CUDA_DRIVER_H_
#define KILN_RUNTIME_CUDA_DRIVER_H_

#include <cuda.h>
#include <cudaTypedefs.h>

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace kiln::cuda {

// V(name without "cu", the CUDA version that fixes its signature). One number
// picks both the typedef and the symbol, so they agree on every later driver.
#define KILN_CUDA_FUNCTIONS(V)               \
  V(GetErrorName, 6000)                      \
  V(GetErrorString, 6000)                    \
  V(Init, 2000)                              \
  V(DriverGetVersion, 2020)                  \
  V(DeviceGetCount, 2000)                    \
  V(DeviceGet, 2000)                         \
  V(DeviceGetName, 2000)                     \
  V(DeviceGetAttribute, 2000)                \
  V(DeviceTotalMem, 3020)                    \
  V(DevicePrimaryCtxRetain, 7000)            \
  V(DevicePrimaryCtxRelease, 11000)          \
  V(CtxSetCurrent, 4000)                     \
  V(CtxEnablePeerAccess, 4000)               \
  V(CtxSynchronize, 2000)                    \
  V(MemAlloc, 3020)                          \
  V(MemFree, 3020)                           \
  V(MemHostAlloc, 2020)                      \
  V(MemFreeHost, 2000)                       \
  V(MemcpyHtoD, 3020)                        \
  V(MemcpyDtoH, 3020)                        \
  V(MemcpyHtoDAsync, 3020)                   \
  V(MemcpyDtoHAsync, 3020)                   \
  V(MemcpyDtoDAsync, 3020)                   \
  V(MemcpyPeerAsync, 4000)                   \
  V(StreamCreate, 2000)                      \
  V(StreamDestroy, 4000)                     \
  V(StreamSynchronize, 2000)                 \
  V(StreamWaitEvent, 3020)                   \
  V(EventCreate, 2000)                       \
  V(EventDestroy, 4000)                      \
  V(EventRecord, 2000)                       \
  V(EventQuery, 2000)                        \
  V(EventSynchronize, 2000)                  \
  V(EventElapsedTime, 2000)                  \
  V(ModuleLoadDataEx, 2010)                  \
  V(ModuleUnload, 2000)                      \
  V(ModuleGetFunction, 2000)                 \
  V(FuncSetAttribute, 9000)                  \
  V(LaunchKernelEx, 11060)                   \
  V(StreamBeginCapture, 10010)               \
  V(StreamEndCapture, 10000)                 \
  V(GraphCreate, 10000)                      \
  V(GraphDestroy, 10000)                     \
  V(GraphGetNodes, 10000)                    \
  V(GraphAddEmptyNode, 10000)                \
  V(GraphAddKernelNode, 12000)               \
  V(GraphAddChildGraphNode, 10000)           \
  V(GraphKernelNodeSetAttribute, 11000)      \
  V(GraphInstantiateWithFlags, 11040)        \
  V(GraphExecDestroy, 10000)                 \
  V(GraphExecKernelNodeSetParams, 12000)     \
  V(GraphExecChildGraphNodeSetParams, 11010) \
  V(GraphLaunch, 10000)

// The first version whose graphs have else-bodies, switches and empty bodies.
// The functions below are null before it.
inline constexpr int kControlFlowVersion = 12080;
#define KILN_CUDA_CONTROL_FLOW_FUNCTIONS(V) \
  V(GraphConditionalHandleCreate, 12030)    \
  V(GraphAddNode, 12030)

template <typename Pointer>
struct DriverFunction {
  const char* name;
  Pointer call = nullptr;
};

// The entry points of an initialized driver, which stays loaded for good.
struct Driver {
  // Any failure is an Unavailable error that says what is missing.
  static absl::StatusOr<Driver> Load(const std::string& library);

  struct Gpu {
    CUdevice device = 0;
    // 90 for sm_90.
    int compute_capability = 0;
  };
  // The error is Unavailable if there is no such GPU.
  absl::StatusOr<Gpu> FindGpu(int ordinal) const;

  // For the functions that need no context; see Context for the rest.
  template <typename Pointer, typename... Args>
  absl::Status Call(const DriverFunction<Pointer>& function,
                    Args... args) const {
    return ToStatus(function.name, function.call(args...));
  }

  // Running out of memory is ResourceExhausted.
  absl::Status ToStatus(std::string_view function, CUresult result) const;

  // As cuDriverGetVersion gives it: 12080 for CUDA 12.8.
  int version = 0;

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here.
#define KILN_MEMBER(name, version) \
  DriverFunction<PFN_cu##name##_v##version> name = {"cu" #name};
  // NOLINTEND(bugprone-macro-parentheses)
  KILN_CUDA_FUNCTIONS(KILN_MEMBER)
  KILN_CUDA_CONTROL_FLOW_FUNCTIONS(KILN_MEMBER)
#undef KILN_MEMBER
};

}  // namespace kiln::cuda

#endif  // KILN_RUNTIME_CUDA_DRIVER_H_
