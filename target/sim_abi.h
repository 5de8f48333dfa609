#ifndef KILN_TARGET_SIM_ABI_H_
#define KILN_TARGET_SIM_ABI_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

// The contract between lowering/sim, which turns a kernel into host code, and
// runtime/sim, which runs that code. Neither depends on the other.

namespace kiln::sim {

// Each of these has an x, a y and a z.
enum class SpecialRegister : int32_t {
  kThreadId,
  kBlockSize,
  kBlockId,
  kGridSize,
  kBlockInCluster,
  kClusterSize,
  kClusterId,
  kClusterCount,
  // The same on every axis.
  kLane,
};

// What the lanes of a warp do together.
enum class WarpOp : int32_t {
  // The only one that orders accesses to memory.
  kBarrier,
  kShuffleIndex,
  kShuffleUp,
  kShuffleDown,
  kShuffleButterfly,
  kBallot,
  kMatchAny,
  kAdd,
  kAnd,
  kOr,
  kXor,
  kSignedMin,
  kSignedMax,
  kUnsignedMin,
  kUnsignedMax,
};

// The threads among which an atomic access or a fence counts. Each scope
// contains those before it, and a plain access has none.
enum class Scope : int32_t { kNone, kBlock, kCluster, kDevice };

// What a thread calls for everything that it cannot do alone. A hook that finds
// a fault does not return. `point` tells one barrier or warp op from another.
// A truth value is 0 or 1.
struct Hooks {
  int32_t (*read_register)(SpecialRegister which, int32_t axis);
  // The address of the caller's table of addresses, in which each argument and
  // shared variable has its place in Program::regions.
  uint64_t (*region_table)();
  // From the caller's shared memory to that of a block in its cluster.
  int64_t (*shared_distance_bytes)(uint32_t rank);
  // Comes before each instruction in Program::accesses. For a private region
  // the address is an offset from its start.
  void (*access)(int32_t access, uint64_t address);
  void (*fence)(Scope scope, int32_t acquires, int32_t releases);
  // Returns the sum of the block's votes.
  int32_t (*barrier)(int32_t point, int32_t vote);
  void (*cluster_arrive)(int32_t releases);
  void (*cluster_wait)();
  // The last two are the operands of PTX's shfl.sync, and only for shuffles.
  uint32_t (*warp)(int32_t point, WarpOp op, uint32_t members, uint64_t value,
                   int32_t lane, int32_t segment_and_clamp);
  void (*trap)();
};

// An object in memory.
struct Region {
  enum class Kind {
    kArgument,
    // No memory: the table of addresses holds an argument's 64-bit value.
    kScalar,
    kShared,
    kDynamicShared,
    // A thread's local array, or a table of constants that is part of the code.
    kPrivate,
  };
  Kind kind = Kind::kArgument;
  std::string name;
  // Zero for the kinds whose size the launch sets.
  int64_t size_bytes = 0;
  int64_t alignment_bytes = 1;
  // Of an argument: whether the code allows it to be the same array as another
  // that does.
  bool may_coincide = false;
};

// A load, a store, or an atomic update, which is both.
struct Access {
  bool is_atomic() const { return scope != Scope::kNone; }

  bool loads = false;
  bool stores = false;
  Scope scope = Scope::kNone;
  bool acquires = false;
  bool releases = false;
  // Whether it is atomic and its value is used, so that a loop around it can
  // wait for another thread.
  bool polls = false;
  // Whether it may reach the shared memory of another block in the cluster.
  bool is_remote = false;
  int64_t size_bytes = 0;
  int64_t alignment_bytes = 1;
  // The regions that its pointer may be derived from. Straying from those into
  // any other is a fault.
  std::vector<int32_t> regions;
};

// A kernel as host code.
struct Program {
  // Runs one thread to its end.
  void (*entry)() = nullptr;
  // Keeps `entry` valid.
  std::shared_ptr<void> code;
  // The arguments come first, in order, and then the scalars.
  std::vector<Region> regions;
  std::vector<Access> accesses;
  // Whether it has a barrier or a warp op.
  bool synchronizes = false;
  // Whether its threads may wait for each other through memory: it has a fence,
  // an atomic load or store, or an update that acquires or releases.
  bool signals = false;
  // The size of cluster that it was compiled for; 0 if it states none.
  int64_t cluster_blocks = 0;
  // The largest block that it was compiled for; 0 if it states none.
  int64_t max_threads_per_block = 0;
  // The stack that its own frames need, without those of the hooks.
  int64_t stack_bytes = 0;
};

// All of a program but its code and its stack, as text; and the reverse.
std::string DescribeProgram(Program program);
Program ReadProgram(const std::string& description);

// Makes a Program of a kernel's final bitcode. `optimize` asks for faster code
// at the price of a slower compilation; the results are the same.
using Compiler = std::function<absl::StatusOr<Program>(
    std::string_view bitcode, const Hooks& hooks, bool optimize)>;

}  // namespace kiln::sim

#endif  // KILN_TARGET_SIM_ABI_H_
