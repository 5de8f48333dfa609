#ifndef KILN_OPTIMIZER_SPMD_FACTORS_H_
#define KILN_OPTIMIZER_SPMD_FACTORS_H_

#include <cstdint>
#include <vector>

#include "base/shape.h"
#include "hlo/instruction.h"

namespace kiln::spmd {

// One of the loops that an op can be thought of as. A matrix product has three:
// ik,kj->ij, with k summed.
struct Factor {
  enum class Kind : uint8_t {
    // Its iterations are independent.
    kParallel,
    // Its iterations are combined, and no result has it.
    kSummed,
    // The op needs all of it, as a sort does. Its arrays may still be sharded
    // alike along it.
    kWhole,
    // It is the devices of a manual computation, and only the array outside has
    // it.
    kManual,
  };
  int64_t size = 1;
  Kind kind = Kind::kParallel;
};

// How an op's arrays relate, which is all that propagation and partitioning
// know of most opcodes.
struct FactorRule {
  std::vector<Factor> factors;
  // For each array of the operands and then of the result, and each of its
  // dimensions: the factors that make it up, from major to minor. What they
  // leave of a dimension, the op needs whole.
  std::vector<std::vector<Dims>> arrays;
  int64_t operand_count = 0;
};

// The table. An opcode that it does not cover has no factors.
FactorRule RuleOf(const HloInstruction& instruction);

// That of a copy.
FactorRule IdentityRule(const Shape& shape);

}  // namespace kiln::spmd

#endif  // KILN_OPTIMIZER_SPMD_FACTORS_H_
