#ifndef KILN_BUFFER_ASSIGNMENT_PLACEMENT_H_
#define KILN_BUFFER_ASSIGNMENT_PLACEMENT_H_

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "buffer_assignment/allocation.h"
#include "buffer_assignment/buffer_set.h"
#include "buffer_assignment/in_place_table.h"
#include "hlo/analysis/alias_analysis.h"
#include "hlo/computation.h"
#include "hlo/module.h"

namespace kiln {

// What is known of one sequential computation once its copies are in.
struct Frame {
  Frame(AliasAnalysis analysis, const InPlaceTable& in_place)
      : aliases(std::move(analysis)), buffers(aliases, in_place) {}

  AliasAnalysis aliases;
  BufferSet buffers;
};

using Frames = absl::flat_hash_map<const HloComputation*, Frame>;

struct Placement {
  std::vector<BufferAllocation> allocations;
  // By computation and buffer.
  absl::flat_hash_map<const HloComputation*, std::vector<AllocationSlice>>
      slices;
  TemporaryMemory temporaries;
};

// Makes the allocations, in the order that BufferAssignment promises, and
// gives each buffer a slice. No result of a frame may need a copy.
absl::StatusOr<Placement> PlaceBuffers(const HloModule& module,
                                       const Frames& frames);

}  // namespace kiln

#endif  // KILN_BUFFER_ASSIGNMENT_PLACEMENT_H_
