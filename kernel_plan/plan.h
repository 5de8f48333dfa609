#ifndef KILN_KERNEL_PLAN_PLAN_H_
#define KILN_KERNEL_PLAN_PLAN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/arithmetic.h"
#include "base/element_type.h"
#include "hlo/analysis/indexing/index_simplifier.h"
#include "hlo/instruction.h"
#include "llvm/ADT/SmallVector.h"
#include "mlir/IR/AffineExpr.h"

namespace kiln {

enum class Axis : uint8_t { kRows, kColumns };

// The points that a kernel visits. In an index, d0 is the row and d1 the
// column. Neighbouring threads take neighbouring columns.
struct IterationSpace {
  int64_t rows = 1;
  int64_t columns = 1;
  // The axis along which a thread visits several points, and along which
  // reductions run. The points that differ only along it are a line.
  Axis axis = Axis::kColumns;
  // The rows are in this many equal runs, and no block has rows of two.
  int64_t groups = 1;

  int64_t line_count() const { return axis == Axis::kColumns ? rows : columns; }
  int64_t line_length() const {
    return axis == Axis::kColumns ? columns : rows;
  }
};

// How the space is spread over threads. A block is thread_rows by
// thread_columns threads. Each takes `chunks` vectors of `lanes` columns, a
// whole block's width or height apart.
struct Tiling {
  int64_t thread_rows = 1;
  int64_t thread_columns = 1;
  int64_t lanes = 1;
  int64_t chunks = 1;
  // Divides `chunks`. If it is less, each stage is a loop.
  int64_t unroll = 1;
  // If `lanes` does not divide the columns, a row's vectors start where
  // row * columns + column is a multiple of this. The columns before and after
  // them are the row's edge, and go one to a thread.
  int64_t row_alignment = 1;
  // How many blocks share a row, as a cluster.
  int64_t cluster_blocks = 1;
  // How many neighbouring rows the threads of a row take, one after another,
  // and whether they ask for each while they work on the one before.
  int64_t turns = 1;
  bool prefetch = false;
  // Whether later stages find the elements in registers, or read them again.
  bool keeps_elements = false;

  int64_t threads() const { return thread_rows * thread_columns; }
  bool is_loop() const { return unroll < chunks; }
  int64_t BlockCount(const IterationSpace& space) const;
  std::string ToString() const;
  bool operator==(const Tiling&) const = default;
};

// How much of a dot's depth a block stages at a time.
inline constexpr int64_t kDepthStep = 16;

inline constexpr int kNoNode = -1;

enum class NodeKind : uint8_t {
  kConstant,      // The one element of `instruction`.
  kIndex,         // The value of `index`.
  kOffset,        // Symbol `number`: input 0, clamped to `range`.
  kInRange,       // Whether `index` is in `range`.
  kIsInside,      // Whether input 0, an integer, is in `range`.
  kAnd,           // Whether both inputs hold.
  kChoice,        // Input 1 if input 0 holds, and else input 2.
  kCompute,       // `instruction`, on its inputs.
  kRead,          // Operand `number` at `index`, if `guard` holds.
  kWrite,         // Puts input 0 in output `number` at `index`, if `guard`.
  kReduce,        // Combines a line. The inputs are values, then identities.
  kScan,          // Combines a line up to each point. Inputs as for kReduce.
  kContract,      // The element of the matrix product of the plan's factors.
  kReduceResult,  // Result `number` of input 0.
  kLookBack,      // Combines input 0 of the earlier rows, in runs of `number`.
};

enum class Access : uint8_t {
  // An element at a time; once for the vector if its lanes share an address.
  kScalar,
  // One aligned access for the vector.
  kContiguous,
  // The block reads its tile along the rows, and turns it in shared memory.
  kTransposed,
};

enum class Merge : uint8_t {
  kReplace,
  // By the combiner. No two points have one index.
  kExclusive,
  // By the combiner, atomically.
  kAtomic,
  // By the combiner, one point after another: no atomic spans several arrays.
  kSerial,
  // By the combiner, over the rows that a thread takes in turn, and then
  // stored. The second input is the identity.
  kOverTurns,
};

// One scalar operation at a point of the space. An instruction has a node for
// each index at which it is needed, and data movement has none of its own.
struct PlanNode {
  // All nodes that this one needs.
  llvm::SmallVector<int> Dependencies() const;

  NodeKind kind;
  ElementType type = ElementType::kPred;
  const HloInstruction* instruction = nullptr;
  llvm::SmallVector<int, 3> inputs = {};
  int64_t number = 0;
  mlir::AffineExpr index = {};
  // The kOffset nodes of the symbols in `index`.
  llvm::SmallVector<int, 1> offsets = {};
  Interval range = {};
  int guard = kNoNode;
  // At most how many distinct elements a read or write touches.
  int64_t footprint = 0;
  // How a write meets others at its index. One that combines with what the
  // outputs hold has an input for each of them.
  Merge merge = Merge::kReplace;

  int use_count = 0;
  // Whether it varies along a line, and within a vector.
  bool per_element = false;
  bool per_lane = false;
  // How `index` grows from one lane to the next, if evenly.
  std::optional<int64_t> lane_step = {};
  Access access = Access::kScalar;
  // For a contiguous read: a symbol that is 1, or 0 if in this launch the lanes
  // share one element.
  mlir::AffineExpr launch_step = {};
  // A cheaper formula is allowed, because the result is narrowed.
  bool approximate = false;
};

// Work that needs no exchange between threads until its reductions, which
// happen together at its end.
struct Stage {
  // In order. A node of an earlier stage that is not listed again is kept.
  std::vector<int> nodes;
  std::vector<int> reductions;
};

// The kernel is right if `output` has the memory of `operand`. If `required`,
// it is right only then.
struct Overwrite {
  int operand;
  int output;
  bool required;
};

struct KernelCost {
  // Distinct bytes of device memory.
  int64_t bytes_read = 0;
  int64_t bytes_written = 0;
  int64_t shared_bytes = 0;
  // Estimates, for one thread.
  int64_t registers = 0;
  int64_t instructions = 0;
  // An estimate, good only for comparing plans.
  double seconds = 0;
};

// The numbers of the scalar arguments that give a plan's extents at launch. The
// plan's own are then bounds.
struct ExtentScalars {
  std::optional<int64_t> rows, columns, chunks;
};

// Every decision about one kernel. It points into the fusion's instructions
// and into the MLIR context that it was made with.
struct KernelPlan {
  int64_t BlockCount() const { return tiling.BlockCount(space); }
  bool Has(NodeKind kind) const;
  bool Has(Merge merge) const;
  // Whether it reduces or scans, so that a block must hold whole lines.
  bool CombinesLines() const {
    return Has(NodeKind::kReduce) || Has(NodeKind::kScan);
  }
  // The zeros that its blocks hand values on through, in 8-byte words.
  int64_t ScratchWords() const;
  // Whether its blocks work together, so that it needs a launch of its own.
  bool RunsAlone() const {
    return tiling.cluster_blocks > 1 || Has(NodeKind::kLookBack);
  }
  std::string ToString() const;

  IterationSpace space;
  Domain domain;
  // Each node comes after those that it needs.
  std::vector<PlanNode> nodes;
  std::vector<Stage> stages;
  // Of a dot: how to compute an element of each operand, as plans of one lane
  // whose write is never made. Their axis is the one that is contiguous.
  std::vector<KernelPlan> factors;
  Tiling tiling;
  int subgroup_size = 0;
  // 32 where the ranges of all indices allow it, and else 64.
  int index_bits = 64;
  std::vector<Overwrite> overwrites;
  KernelCost cost;
  // Only if sizes come at launch. Symbol N of an index is then scalar argument
  // N. One that divides is followed by its multiplier and its shift.
  std::optional<ExtentScalars> extent_scalars;
};

}  // namespace kiln

#endif  // KILN_KERNEL_PLAN_PLAN_H_
