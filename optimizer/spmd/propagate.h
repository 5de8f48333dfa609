#ifndef KILN_OPTIMIZER_SPMD_PROPAGATE_H_
#define KILN_OPTIMIZER_SPMD_PROPAGATE_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/shape.h"
#include "hlo/module.h"
#include "optimizer/spmd/annotations.h"
#include "optimizer/spmd/mesh.h"

namespace kiln::spmd {

// The caller's view of a module, by array.
struct Signature {
  std::vector<Placement> parameters;
  std::vector<Placement> results;
};

// A sharding for each array of a module. Tuples share the arrays of their
// elements, and a loop shares its own with its computations' parameters.
struct Shardings {
  struct Array {
    Shape shape;
    Sharding sharding;
  };
  std::vector<Array> arrays;
  // Positions in `arrays`: those of an instruction's value, and those that a
  // computation's root has to be brought to.
  absl::flat_hash_map<const HloInstruction*, Dims> of_value;
  absl::flat_hash_map<const HloComputation*, Dims> of_result;

  // Those of all its operands, in order.
  Dims OfOperands(const HloInstruction& instruction) const;
};

// An iota, or a broadcast of a scalar. It has no sharding, since each user can
// make the tile that it needs.
bool IsFree(const HloInstruction& instruction);

// Spreads the stated shardings over the module, along the factors of its ops.
// An array only ever gains axes, so the order decides conflicts: ops that pass
// data through go first, then those that contract, then broadcasts, and
// factors that are summed or needed whole last. Within an op, the largest array
// goes first.
//
// Needs: calls are inlined, and control flow and tuples are flat.
// Guarantees: every sharding divides its array.
absl::StatusOr<Shardings> PropagateShardings(const HloModule& module,
                                             const Annotations& annotations,
                                             const Signature& signature);

}  // namespace kiln::spmd

#endif  // KILN_OPTIMIZER_SPMD_PROPAGATE_H_
