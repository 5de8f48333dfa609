#ifndef KILN_BUFFER_ASSIGNMENT_ALLOCATION_H_
#define KILN_BUFFER_ASSIGNMENT_ALLOCATION_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "base/shape.h"
#include "hlo/instruction.h"
#include "hlo/module.h"

namespace kiln {

// Every slice starts at a multiple of this within its allocation.
inline constexpr int64_t kPackingAlignmentBytes = 256;

// A block of device memory that a run of the program is given. It is a
// parameter, an output, both (if donated), a constant, or the temporary one.
struct BufferAllocation {
  int index = 0;
  int64_t size_bytes = 0;
  std::optional<ParameterPart> parameter = {};
  std::optional<ShapeIndex> output = {};
  const HloInstruction* constant = nullptr;
  // Which array of `constant`, if that is a tuple.
  ShapeIndex constant_index = {};
  bool is_temporary = false;
};

// The bytes that hold one array.
struct AllocationSlice {
  int allocation = 0;
  int64_t offset_bytes = 0;
  int64_t size_bytes = 0;
  bool operator==(const AllocationSlice&) const = default;
};

// How the temporary allocation is used. A clock runs once through each
// condition, body and branch, inside the step of its caller.
struct TemporaryMemory {
  // Arrays that replace one another in place are one buffer, which is named
  // after the first.
  struct Buffer {
    const HloInstruction* instruction;
    ShapeIndex index;
    int64_t first_time, time_limit;
    int64_t offset_bytes, size_bytes;
  };

  std::vector<Buffer> buffers;
  // By time; null at the start and the end of a computation.
  std::vector<const HloInstruction*> steps;
  int64_t size_bytes = 0;
  // The most that is live at once, and the first time at which it is.
  int64_t bound_bytes = 0;
  int64_t peak_time = 0;
};

}  // namespace kiln

#endif  // KILN_BUFFER_ASSIGNMENT_ALLOCATION_H_
