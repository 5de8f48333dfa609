#ifndef KILN_RUNTIME_CUDA_LIBRARY_NCCL_API_H_
#define KILN_RUNTIME_CUDA_LIBRARY_NCCL_API_H_

#include <cuda.h>

#include <cstddef>
#include <limits>

#include "runtime/cuda/library/libraries.h"

// The part of NCCL's ABI that Kiln uses, as of version 2.14.

namespace kiln::cuda::nccl {

inline constexpr LibraryName kName = {.title = "NCCL",
                                      .cuda12_path = "nccl/lib/libnccl.so.2",
                                      .cuda13_path = "nccl/lib/libnccl.so.2",
                                      .status_namer = "ncclGetErrorString"};

// Any call on a communicator that does not block may say this.
inline constexpr int kInProgress = 7;

enum Type : int { kS8, kU8, kS32, kU32, kS64, kU64, kF16, kF32, kF64, kBF16 };
enum Operation : int { kSum, kProduct, kMax, kMin };

struct UniqueId {
  char bytes[128];
};

// Later versions have more fields, and default those that this lacks.
struct Config {
  size_t size = sizeof(Config);
  unsigned magic = 0xCAFEBEEF;
  unsigned version = 21400;
  // Only a communicator that does not block can be aborted safely.
  int blocking = 0;
  int unset = std::numeric_limits<int>::min();
};

using Comm = void*;

// V(name without "nccl", parameters). Counts are of elements.
#define KILN_NCCL_FUNCTIONS(V)                                                \
  V(GetUniqueId, (UniqueId*))                                                 \
  V(CommInitRankConfig, (Comm*, int ranks, UniqueId, int rank, Config*))      \
  V(CommGetAsyncError, (Comm, int*))                                          \
  V(CommAbort, (Comm))                                                        \
  V(CommDestroy, (Comm))                                                      \
  V(GroupStart, ())                                                           \
  V(GroupEnd, ())                                                             \
  V(AllGather, (const void*, void*, size_t sent, Type, Comm, CUstream))       \
  V(AllReduce, (const void*, void*, size_t, Type, Operation, Comm, CUstream)) \
  V(ReduceScatter,                                                            \
    (const void*, void*, size_t received, Type, Operation, Comm, CUstream))   \
  V(Broadcast, (const void*, void*, size_t, Type, int root, Comm, CUstream))  \
  V(Send, (const void*, size_t, Type, int peer, Comm, CUstream))              \
  V(Recv, (void*, size_t, Type, int peer, Comm, CUstream))

struct Api {
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here.
#define KILN_MEMBER(name, parameters) int(*name) parameters = nullptr;
  // NOLINTEND(bugprone-macro-parentheses)
  KILN_NCCL_FUNCTIONS(KILN_MEMBER)
#undef KILN_MEMBER
  LibraryStatuses statuses;
};

}  // namespace kiln::cuda::nccl

#endif  // KILN_RUNTIME_CUDA_LIBRARY_NCCL_API_H_
