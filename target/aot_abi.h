#ifndef KILN_TARGET_AOT_ABI_H_
#define KILN_TARGET_AOT_ABI_H_

#include <cstdint>

// The contract between lowering/host, which writes an object file, and
// runtime/aot, which that file links against. Every field is a 64-bit word.

namespace kiln::aot {

// Rises with any change to this file, to sim_abi.h, or to the names of the
// simulator's functions.
inline constexpr int64_t kObjectVersion = 1;

// Where kernels need each buffer to start.
inline constexpr int64_t kAlignmentBytes = 16;

// The words of a KilnArray.
enum ArrayWord : uint8_t { kDataWord, kRankWord, kFirstSizeWord };

struct Target {
  int64_t compute_capability;
  // Whether its kernels have code for each kind of device.
  int64_t on_cuda;
  int64_t on_sim;
};

struct Object {
  int64_t version;
  int64_t target_count;
  const Target* targets;
  // The simulator's code jumps through `imports`, which the runtime fills in
  // by these names.
  int64_t import_count;
  const char* const* import_names;
  uintptr_t* imports;
  // What any of that code needs.
  const int64_t* stack_bytes;
};

struct Kernel {
  struct Argument {
    // Its place among the buffers of a launch.
    int64_t buffer;
    int64_t is_read;
    int64_t is_written;
  };

  const Object* object;
  // A hash of the code.
  uint64_t id;
  const char* name;
  int64_t compute_capability;
  int64_t block_threads;
  int64_t cluster_blocks;
  int64_t dynamic_shared_bytes;
  int64_t argument_count;
  const Argument* arguments;
  int64_t scalar_count;
  // Empty unless its target is on cuda.
  int64_t cubin_bytes;
  const char* cubin;
  const char* ptx;
  // Null unless its target is on sim. The text is from DescribeProgram.
  void (*sim_entry)();
  const char* sim_program;
};

struct Buffer {
  void* data;
  int64_t size_bytes;
};

}  // namespace kiln::aot

#endif  // KILN_TARGET_AOT_ABI_H_
