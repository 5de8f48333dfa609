#ifndef KILN_BUFFER_ASSIGNMENT_PACKER_H_
#define KILN_BUFFER_ASSIGNMENT_PACKER_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace kiln {

// The most that the sizes of one packing problem may add up to.
inline constexpr int64_t kMaxPackedBytes = int64_t{1} << 62;

// A need for memory at the times from `lower` up to, but not at, `upper`.
struct PackItem {
  int64_t lower;
  int64_t upper;
  int64_t size_bytes;
};

struct Packing {
  std::vector<int64_t> offsets_bytes;  // One for each item.
  int64_t size_bytes = 0;              // Where the highest item ends.
  // The most that is live at once, below which no packing can be; and the first
  // time at which it is.
  int64_t bound_bytes = 0;
  int64_t peak_time = 0;
};

// Gives each item an offset that is a multiple of `alignment_bytes`, so that
// items whose times overlap share no byte, and tries to keep the whole small.
//
// It starts from the smaller of two best-fit packings: one in order of time,
// and one in order of decreasing size. The second takes time for each pair of
// items that overlap, and is left out when there are many millions of those. If
// that is more than 1% above the bound, a search of bounded length tries to do
// better.
absl::StatusOr<Packing> Pack(absl::Span<const PackItem> items,
                             int64_t alignment_bytes);

// A packing that ends within the capacity, with no alignment. If the best-fit
// ones do not, it searches exactly, for as long as `goes_on`. The error says
// whether there is none, or none was found.
absl::StatusOr<Packing> PackWithin(absl::Span<const PackItem> items,
                                   int64_t capacity_bytes,
                                   absl::FunctionRef<bool()> goes_on);

}  // namespace kiln

#endif  // KILN_BUFFER_ASSIGNMENT_PACKER_H_
