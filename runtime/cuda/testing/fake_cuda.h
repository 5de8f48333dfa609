#ifndef KILN_RUNTIME_CUDA_TESTING_FAKE_CUDA_H_
#define KILN_RUNTIME_CUDA_TESTING_FAKE_CUDA_H_

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

// A stand-in for libcuda.so.1 that is stricter than the real one: what the
// driver's contracts leave undefined, it records as a violation. Queued work
// runs only when something waits for it, and time is simulated. A graph runs
// its nodes as late-first as their edges allow, and takes the time of its
// longest path.
//
// An image is text: "cubin 90 NAME" or "ptx 90 NAME", for a compute capability
// and an entry of FakeCuda::kernels. A real cubin loads too, and does nothing.

namespace kiln::cuda {

struct FakeGpu {
  int compute_capability = 90;
  int shared_bytes_per_block = 232448;
  int64_t memory_bytes = int64_t{1} << 30;
  int cache_bytes = 1 << 16;
};

// The rates of every fake GPU. Memory is slow, so that a small copy takes long.
inline constexpr int kFakeCoreCount = 7;
inline constexpr double kFakeBytesPerSecond = 8e9;
inline constexpr double kFakeHostSecondsPerCall = 4e-6;

struct FakeKernel {
  // Each argument reaches from its pointer to the end of its allocation.
  using Arguments = std::span<const std::span<std::byte>>;

  int argument_count = 0;
  // An error is a fault, which loses the context.
  std::function<CUresult(Arguments)> run;
  double seconds = 0;
  // How many numbers follow the arguments.
  int scalar_count = 0;
};

// Use it only while no other thread is in the driver.
struct FakeCuda {
  // What a test sets.
  int version = 13000;
  std::vector<FakeGpu> gpus = {{}};
  std::map<std::string, FakeKernel> kernels;
  std::string missing_function;
  // Whether the first GPU to be opened has one. Else its use is a violation.
  bool has_null_stream = false;
  // By function, the results of its next calls. Success lets a call go ahead.
  std::map<std::string, std::deque<CUresult>> injected;

  // What it observes.
  std::map<std::string, int> calls;
  std::vector<std::string> loaded_images;
  // Of all the kernels that have run, in order.
  std::vector<int64_t> scalars;
  std::vector<std::string> violations;
};

// The library exports these. Resetting returns the violations and the leaks,
// and makes the driver as new.
extern "C" FakeCuda* KilnFakeCuda();
extern "C" void KilnResetFakeCuda(std::vector<std::string>* violations);

// For stand-in libraries. Only work that is running may ask for memory, which
// reaches to the end of its allocation, and is empty if it is not the device's.
extern "C" CUresult KilnEnqueueFakeWork(CUstream stream,
                                        const std::function<void()>& work);
extern "C" CUresult KilnAwaitFakeWork(CUstream stream);
extern "C" void KilnFindFakeMemory(const void* address,
                                   std::span<std::byte>* memory);

}  // namespace kiln::cuda

#endif  // KILN_RUNTIME_CUDA_TESTING_FAKE_CUDA_H_
