#ifndef KILN_RUNTIME_CUDA_TESTING_FAKE_NCCL_H_
#define KILN_RUNTIME_CUDA_TESTING_FAKE_NCCL_H_

#include <atomic>

// A stand-in for libnccl.so.2, on the fake driver's streams and memory. It
// aborts on a call that NCCL's contracts forbid. With one rank the work is
// queued, and runs late. With several it is done within ncclGroupEnd.

namespace kiln::cuda {

struct FakeNccl {
  // What a test sets: what ncclCommGetAsyncError gives, and whether a group
  // starts and then stays on its stream.
  std::atomic<int> async_error = 0;
  std::atomic<bool> stalls = false;

  // What it observes.
  std::atomic<int> communicators_made = 0;
  std::atomic<int> communicators_alive = 0;
  std::atomic<int> aborts = 0;
  std::atomic<int> groups = 0;
};

extern "C" FakeNccl* KilnFakeNccl();

}  // namespace kiln::cuda

#endif  // KILN_RUNTIME_CUDA_TESTING_FAKE_NCCL_H_
