#ifndef KILN_BUFFER_ASSIGNMENT_EXACT_PACKER_H_
#define KILN_BUFFER_ASSIGNMENT_EXACT_PACKER_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "buffer_assignment/packer.h"

namespace kiln {

// The search recurses once for each item.
inline constexpr int64_t kMaxSearchedItems = 4096;

struct SearchResult {
  enum class Outcome : uint8_t { kFound, kImpossible, kGaveUp };

  Outcome outcome;
  std::vector<int64_t> offsets_bytes = {};
};

// Searches all packings for one that ends within the capacity. Offsets are sums
// of sizes, and so keep any alignment that those share. The items are valid, as
// for Pack, and no more than the limit.
//
// `goes_on` is asked from time to time, with the work so far, in steps of about
// a nanosecond. The result depends on nothing else.
SearchResult SearchPacking(absl::Span<const PackItem> items,
                           int64_t capacity_bytes,
                           absl::FunctionRef<bool(int64_t work)> goes_on);

}  // namespace kiln

#endif  // KILN_BUFFER_ASSIGNMENT_EXACT_PACKER_H_
