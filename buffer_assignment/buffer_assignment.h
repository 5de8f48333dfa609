#ifndef KILN_BUFFER_ASSIGNMENT_BUFFER_ASSIGNMENT_H_
#define KILN_BUFFER_ASSIGNMENT_BUFFER_ASSIGNMENT_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/shape.h"
#include "buffer_assignment/allocation.h"
#include "buffer_assignment/in_place.h"
#include "hlo/analysis/alias_analysis.h"
#include "hlo/computation.h"
#include "hlo/instruction.h"
#include "hlo/module.h"

namespace kiln {

// Where each array of a module's sequential computations lives. The module must
// outlive it and stay unchanged.
class BufferAssignment {
 public:
  const HloModule& module() const { return *module_; }

  // First the parameters' arrays in order, then the outputs that are not in a
  // parameter, the constants, and the temporary allocation if one is needed.
  absl::Span<const BufferAllocation> allocations() const {
    return allocations_;
  }

  const TemporaryMemory& temporaries() const { return temporaries_; }

  // `index` names an array of the instruction's shape.
  AllocationSlice SliceOf(const HloInstruction& instruction,
                          const ShapeIndex& index = {}) const {
    const Values& values = values_.at(instruction.parent());
    return values.slices[values.aliases.ValueAt(instruction, index)];
  }

  // Lists each allocation with its values, their bytes and their live ranges.
  std::string ToString() const;

 private:
  friend absl::StatusOr<BufferAssignment> AssignBuffers(
      HloModule& module, const InPlaceOracle& oracle);

  explicit BufferAssignment(const HloModule& module) : module_(&module) {}

  struct Values {
    AliasAnalysis aliases;
    std::vector<AllocationSlice> slices;  // By value.
  };

  const HloModule* module_;
  std::vector<BufferAllocation> allocations_;
  TemporaryMemory temporaries_;
  absl::flat_hash_map<const HloComputation*, Values> values_;
};

// Inserts the copies that `module` needs, gives each array a slice, and
// verifies the outcome. Asks `oracle` once about each kernel.
//
// Needs: a verified, scheduled module whose calls are inlined, and whose
// conditions, bodies and branches have one caller each.
// Guarantees: each array of the root has an allocation to itself at the end of
// a run, which is that of its parameter if the config aliases the two.
// Constants, and parameters that are not also outputs, are never written. A
// carry has one slice before, in and after its loop, and a result of a
// conditional has the same slice in every branch.
absl::StatusOr<BufferAssignment> AssignBuffers(HloModule& module,
                                               const InPlaceOracle& oracle);

}  // namespace kiln

#endif  // KILN_BUFFER_ASSIGNMENT_BUFFER_ASSIGNMENT_H_
