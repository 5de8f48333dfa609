#ifndef KILN_KERNEL_PLAN_AOT_PROGRAM_H_
#define KILN_KERNEL_PLAN_AOT_PROGRAM_H_

#include <cstdint>
#include <vector>

#include "base/shape.h"
#include "hlo/analysis/indexing/index_simplifier.h"
#include "hlo/analysis/symbolic_sizes.h"
#include "hlo/instruction.h"
#include "kernel_plan/fusion.h"
#include "mlir/IR/AffineExpr.h"

namespace kiln {

// What a call tells of the arrays' shapes.
enum class Sizing : uint8_t {
  kStatic,
  // The sizes of dynamic dimensions. Host expressions are in SizeSymbols.
  kDynamic,
  // Ranks too, and the inputs broadcast as in NumPy. Host expressions are in
  // BroadcastSymbols.
  kAnyRank,
};

// After broadcasting, neighbouring dimensions that each input either has or
// repeats form a group. Groups are numbered from the innermost. Those that a
// call lacks have the extent 1 and strides of 0.
struct BroadcastSymbols {
  static constexpr int64_t kMaxGroups = 16;

  static constexpr int64_t kElementCount = 0;
  static constexpr int64_t kGroupCount = 1;
  static int64_t Extent(int64_t group) { return 2 + group; }
  // In elements; 0 if the input is repeated.
  static int64_t Stride(int64_t input, int64_t group) {
    return Extent(group) + (1 + input) * kMaxGroups;
  }
};

// What an operand of the fusion stands for.
struct AotOperand {
  enum class Kind : uint8_t { kInput, kConstant, kCoordinate, kSize };

  Kind kind;
  int64_t input = 0;
  const HloInstruction* constant = nullptr;
  mlir::AffineExpr size = {};
  // Unless sizing is static: the axis along which each of the array's
  // dimensions runs, without those of size 1; or the axis of the coordinate.
  Dims axes = {};
};

// A program that is one kernel, and the function through which it is called.
// It points into the modules that it was made from.
struct AotProgram {
  struct Input {
    Shape shape;
    const HloInstruction* parameter;
  };
  struct Output {
    ElementType type;
    // None for any rank.
    IndexExprs sizes;
    const HloInstruction* source;
  };

  Sizing sizing = Sizing::kStatic;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::vector<SizeCheck> checks;

  // Unless sizing is static, a stand-in: its arrays have the shapes [], [R],
  // [C] and [R,C] for any R and C, and it has an operand for each way in which
  // the program reads an array.
  Fusion fusion;
  // For each of the fusion's operands, and each of its outputs. An output that
  // is always empty has no place in the fusion.
  std::vector<AotOperand> operands;
  std::vector<int64_t> output_numbers;

  // Unless sizing is static: the extents of the axes that the kernel visits,
  // outermost first. Reduces keep the first `row_axes`.
  IndexExprs extents;
  int64_t row_axes = 0;
  bool reduces = false;
};

}  // namespace kiln

#endif  // KILN_KERNEL_PLAN_AOT_PROGRAM_H_
