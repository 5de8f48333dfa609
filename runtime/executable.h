#ifndef KILN_RUNTIME_EXECUTABLE_H_
#define KILN_RUNTIME_EXECUTABLE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/collective.h"
#include "base/library/library_call.h"
#include "base/shape.h"

namespace kiln {

// Every slice that is not empty starts at a multiple of this.
inline constexpr int64_t kSliceAlignmentBytes = 16;

// One block of device memory, possibly empty. It is a constant, a parameter, a
// result, both of those (a donated parameter), or else a temporary.
struct Allocation {
  int64_t size_bytes = 0;
  // Positions in Executable::ParameterArrays() and ResultArrays(). Each array
  // has exactly one allocation, and fills it.
  std::optional<int64_t> parameter;
  std::optional<int64_t> result;
  // All `size_bytes` of the contents.
  std::optional<std::vector<std::byte>> constant;
  // Makes `constant` only the contents at load. Thunks may write them, and the
  // next run finds what this one left.
  bool is_state = false;

  bool is_temporary() const { return !parameter && !result && !constant; }
  bool is_donated() const { return parameter && result; }
  bool is_writable() const { return result || is_state || is_temporary(); }

  bool operator==(const Allocation&) const = default;
};

// A range of bytes in an allocation, possibly empty.
struct BufferSlice {
  int64_t allocation = 0;
  int64_t offset_bytes = 0;
  int64_t size_bytes = 0;

  bool operator==(const BufferSlice&) const = default;
};

// A slice, and what a thunk does to it.
struct SliceUse {
  BufferSlice slice;
  bool read = false;
  bool written = false;

  bool operator==(const SliceUse&) const = default;
};

// The extents of a grid or of a block.
struct Dim3 {
  int64_t x = 1;
  int64_t y = 1;
  int64_t z = 1;

  int64_t count() const { return x * y * z; }

  bool operator==(const Dim3&) const = default;
};

// Compiled code, and how to launch it. Its arguments are flat pointers,
// and then its scalars.
struct Kernel {
  // The entry point's symbol in each image.
  std::string name;
  // A grid with an extent of zero is never launched.
  Dim3 grid;
  Dim3 block;
  int64_t static_shared_bytes = 0;
  int64_t dynamic_shared_bytes = 0;
  int64_t argument_count = 0;
  // For each thread, as the assembler reports them.
  int64_t registers = 0;
  int64_t spill_bytes = 0;

  // The same code in several forms. One that is absent is empty.
  std::string cubin;
  std::string ptx;
  std::string bitcode;

  // This many neighbours in the grid's x run together, and can reach each
  // other's shared memory. It divides that extent.
  int64_t cluster_blocks = 1;
  // They set apart kernels that share their code, and are not among the
  // `argument_count`.
  std::vector<int64_t> scalars;

  // The image for Vulkan, and for each argument its binding there. The
  // arguments of one binding are the elements of an array of descriptors, in
  // order.
  std::string spirv;
  std::vector<int64_t> bindings;

  bool operator==(const Kernel&) const = default;
};

// Launches a kernel with the address of each slice.
struct LaunchThunk {
  int64_t kernel = 0;
  std::vector<SliceUse> arguments;

  bool operator==(const LaunchThunk&) const = default;
};

// Copies between slices of one size that do not overlap.
struct CopyThunk {
  BufferSlice source;
  BufferSlice destination;

  bool operator==(const CopyThunk&) const = default;
};

// Calls a vendor's library, with a slice for each of the call's buffers.
struct LibraryThunk {
  LibraryCall call;
  std::vector<BufferSlice> buffers;

  bool operator==(const LibraryThunk&) const = default;
};

// A row-major array that fills a slice.
struct ArraySlice {
  BufferSlice slice;
  Shape shape;

  bool operator==(const ArraySlice&) const = default;
};

// Hands arrays to the host, or fills them from it: a send or a recv if it has a
// channel, and else an outfeed or an infeed.
struct TransferThunk {
  bool to_host = false;
  std::optional<int64_t> channel;
  std::vector<ArraySlice> arrays;

  bool operator==(const TransferThunk&) const = default;
};

// Calls a target of the user's CustomCallRegistry.
struct CustomCallThunk {
  std::string target;
  std::string config;
  std::vector<ArraySlice> operands;
  std::vector<ArraySlice> results;

  bool operator==(const CustomCallThunk&) const = default;
};

// Exchanges arrays with the same thunk on other devices. It has an output for
// each input.
struct CollectiveThunk {
  Collective collective;
  std::vector<ArraySlice> inputs;
  std::vector<ArraySlice> outputs;

  bool operator==(const CollectiveThunk&) const = default;
};

// Writes the number of the device's replica, or of its partition, as a u32.
struct DeviceIdThunk {
  bool of_partition = false;
  BufferSlice destination;

  bool operator==(const DeviceIdThunk&) const = default;
};

struct Thunk;

// How deep loops and conditionals may nest.
inline constexpr int kMaxThunkDepth = 256;

// Runs `body` for as long as `condition` leaves a byte other than zero in
// `predicate`. With a trip count it runs `body` that often, and nothing else.
struct WhileThunk {
  BufferSlice predicate;
  std::optional<int64_t> trip_count;
  std::vector<Thunk> condition;
  std::vector<Thunk> body;

  bool operator==(const WhileThunk&) const = default;
};

// Runs one of its branches. A selector of one byte is a pred, and picks the
// first of two if it is true. One of four is an s32, and picks the last branch
// if it is out of range.
struct ConditionalThunk {
  BufferSlice selector;
  std::vector<std::vector<Thunk>> branches;

  bool operator==(const ConditionalThunk&) const = default;
};

// One step of a program.
struct Thunk {
  std::string name;
  std::variant<LaunchThunk, CopyThunk, LibraryThunk, WhileThunk,
               ConditionalThunk, TransferThunk, CustomCallThunk,
               CollectiveThunk, DeviceIdThunk>
      op;

  // All the memory that it, or a thunk inside it, may touch.
  std::vector<SliceUse> Uses() const;
  // Whether it, or a thunk inside it, is a transfer, a custom call or a
  // collective.
  bool IsExternal() const;
  // A loop's condition and body, or a conditional's branches.
  std::vector<const std::vector<Thunk>*> Sequences() const;

  bool operator==(const Thunk&) const = default;
};

// `thunks` and all that are inside them, each before its contents.
std::vector<const Thunk*> AllThunks(const std::vector<Thunk>& thunks);

// A compiled program, as plain data.
struct Executable {
  std::string name;
  // The name of a DeviceSpec, such as "sm_90".
  std::string architecture;
  std::vector<Shape> parameter_shapes;
  Shape result_shape;
  std::vector<Allocation> allocations;
  // Several thunks may launch one kernel.
  std::vector<Kernel> kernels;
  // The program means what running these in order does.
  std::vector<Thunk> thunks;
  // What the compiler was given. The runtime never reads it.
  std::string input_program;
  // Those of the compiler's options that must hold if it runs again, as users
  // write them.
  std::map<std::string, std::string> kept_options;

  // Each of these many devices runs the thunks.
  int64_t replica_count = 1;
  int64_t partition_count = 1;
  // If the compiler has partitioned the program, the shapes above are those of
  // tiles. These then say whose, for each array, as HLO text.
  std::vector<std::string> parameter_shardings;
  std::vector<std::string> result_shardings;

  bool HasCollectives() const;
  int64_t device_count() const { return replica_count * partition_count; }

  // The arrays, with their layouts: tuples are flattened depth first.
  std::vector<Shape> ParameterArrays() const;
  std::vector<Shape> ResultArrays() const;
  // Each distinct call once.
  std::vector<LibraryCall> LibraryCalls() const;

  bool operator==(const Executable&) const = default;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_EXECUTABLE_H_
