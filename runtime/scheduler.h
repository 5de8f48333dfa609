#ifndef KILN_RUNTIME_SCHEDULER_H_
#define KILN_RUNTIME_SCHEDULER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "runtime/executable.h"

namespace kiln {

// For each thunk, the earlier ones that it must wait for, in ascending order:
// the last to write each byte that it uses and, if it writes that byte, those
// that have read it since. Transfers, custom calls and collectives also keep
// their order. The time taken grows with the number of these edges, not with
// the number of pairs of thunks.
std::vector<std::vector<int64_t>> ThunkDependencies(
    absl::Span<const Thunk> thunks);

// Removes dependencies that others imply, and sorts the rest, which may repeat
// before. To take linear time it follows no path back over more than 1,024
// thunks, so a longer dependency may stay though it is implied.
void DropImpliedDependencies(std::vector<std::vector<int64_t>>& dependencies);

// An order in which to issue thunks that respects their dependencies. It is the
// compiler's own unless there is a seed, which picks a random one. All give the
// same results if the thunks name all the memory that they use.
std::vector<int64_t> ScheduleThunks(
    absl::Span<const Thunk> thunks,
    std::optional<uint64_t> shuffle_seed = std::nullopt);

}  // namespace kiln

#endif  // KILN_RUNTIME_SCHEDULER_H_
