#include "buffer_assignment/packer.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <limits>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "base/arithmetic.h"
#include "base/status.h"
#include "buffer_assignment/exact_packer.h"

namespace kiln {
namespace {

// Bounds the time and memory of PackBySize.
constexpr int64_t kMaxOverlappingPairs = int64_t{1} << 23;
// For each capacity that Pack tries.
constexpr int64_t kSearchWork = 20'000'000;

// The indices of the items that take memory, in the order of `key`.
template <typename Key>
std::vector<int> SortedBy(absl::Span<const PackItem> items, Key key) {
  std::vector<int> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int i) { return items[i].size_bytes == 0; });
  absl::c_stable_sort(
      order, [&](int a, int b) { return key(items[a]) < key(items[b]); });
  return order;
}

// A best-fit allocator over an address space with no end.
class Heap {
 public:
  int64_t Allocate(int64_t size) {
    const auto best = by_size_.lower_bound({size, 0});
    if (best == by_size_.end()) return std::exchange(top_, top_ + size);
    const auto [hole_size, offset] = *best;
    RemoveHole(offset);
    if (hole_size > size) AddHole(offset + size, hole_size - size);
    return offset;
  }

  void Free(int64_t offset, int64_t size) {
    if (by_offset_.contains(offset + size)) size += RemoveHole(offset + size);
    const auto above = by_offset_.lower_bound(offset);
    if (above != by_offset_.begin()) {
      const auto [below_offset, below_size] = *std::prev(above);
      if (below_offset + below_size == offset) {
        size += RemoveHole(below_offset);
        offset = below_offset;
      }
    }
    if (offset + size == top_) {
      top_ = offset;
    } else {
      AddHole(offset, size);
    }
  }

 private:
  void AddHole(int64_t offset, int64_t size) {
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }
  // Returns the hole's size.
  int64_t RemoveHole(int64_t offset) {
    const int64_t size = by_offset_.extract(offset).mapped();
    by_size_.erase({size, offset});
    return size;
  }

  int64_t top_ = 0;  // Everything from here up is free.
  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
};

std::vector<int64_t> PackByTime(absl::Span<const PackItem> items) {
  // Of items that start together, the one that ends last goes lowest.
  const std::vector<int> starts = SortedBy(items, [](const PackItem& item) {
    return std::pair(item.lower, -item.upper);
  });
  const std::vector<int> ends =
      SortedBy(items, [](const PackItem& item) { return item.upper; });
  std::vector<int64_t> offsets(items.size());
  Heap heap;
  auto ended = ends.begin();
  for (int i : starts) {
    for (; items[*ended].upper <= items[i].lower; ++ended) {
      heap.Free(offsets[*ended], items[*ended].size_bytes);
    }
    offsets[i] = heap.Allocate(items[i].size_bytes);
  }
  return offsets;
}

// For each item, those that overlap it in time and come before it in `order`.
// Nothing if there are too many.
std::optional<std::vector<std::vector<int>>> EarlierNeighbours(
    absl::Span<const PackItem> items, absl::Span<const int> order) {
  std::vector<int> rank(items.size());
  for (int i = 0; i < order.size(); ++i) rank[order[i]] = i;
  std::vector<std::vector<int>> neighbours(items.size());
  std::vector<int> live;
  int64_t pairs = 0;
  for (int i :
       SortedBy(items, [](const PackItem& item) { return item.lower; })) {
    std::erase_if(live,
                  [&](int j) { return items[j].upper <= items[i].lower; });
    pairs += std::ssize(live);
    if (pairs > kMaxOverlappingPairs) return std::nullopt;
    for (int j : live) {
      if (rank[j] < rank[i]) {
        neighbours[i].push_back(j);
      } else {
        neighbours[j].push_back(i);
      }
    }
    live.push_back(i);
  }
  return neighbours;
}

std::optional<std::vector<int64_t>> PackBySize(
    absl::Span<const PackItem> items) {
  const std::vector<int> order = SortedBy(items, [](const PackItem& item) {
    return std::pair(-item.size_bytes, item.lower - item.upper);
  });
  std::optional<std::vector<std::vector<int>>> neighbours =
      EarlierNeighbours(items, order);
  if (!neighbours) return std::nullopt;

  std::vector<int64_t> offsets(items.size());
  for (int i : order) {
    std::vector<int>& placed = (*neighbours)[i];
    absl::c_sort(placed, [&](int a, int b) { return offsets[a] < offsets[b]; });
    std::optional<int64_t> best_offset;
    int64_t best_gap = std::numeric_limits<int64_t>::max();
    int64_t top = 0;
    for (int j : placed) {
      const int64_t gap = offsets[j] - top;
      if (gap >= items[i].size_bytes && gap < best_gap) {
        best_offset = top;
        best_gap = gap;
      }
      top = std::max(top, offsets[j] + items[j].size_bytes);
    }
    offsets[i] = best_offset.value_or(top);
  }
  return offsets;
}

Packing Measure(absl::Span<const PackItem> items,
                std::vector<int64_t> offsets) {
  int64_t size_bytes = 0;
  for (int i = 0; i < items.size(); ++i) {
    size_bytes = std::max(size_bytes, offsets[i] + items[i].size_bytes);
  }
  return {std::move(offsets), size_bytes};
}

// The most bytes that are live at once, and when.
std::pair<int64_t, int64_t> FindPeak(absl::Span<const PackItem> items) {
  // At one time, ends come before starts.
  std::vector<std::pair<int64_t, int64_t>> changes;
  changes.reserve(2 * items.size());
  for (const auto& [lower, upper, size_bytes] : items)
    changes.insert(changes.end(), {{lower, size_bytes}, {upper, -size_bytes}});
  absl::c_sort(changes);
  std::pair<int64_t, int64_t> peak;
  int64_t live_bytes = 0;
  for (const auto& [time, change_bytes] : changes) {
    live_bytes += change_bytes;
    if (live_bytes > peak.first) peak = {live_bytes, time};
  }
  return peak;
}

// Checks the items, and rounds their sizes up.
absl::StatusOr<std::vector<PackItem>> Align(absl::Span<const PackItem> items,
                                            int64_t alignment_bytes) {
  if (alignment_bytes <= 0) {
    return InvalidArgument("alignment is %d; expected at least 1",
                           alignment_bytes);
  }
  // No offset exceeds the sum of the sizes, so one check rules out overflow.
  std::vector<PackItem> aligned(items.begin(), items.end());
  int64_t room_bytes = kMaxPackedBytes;
  for (int i = 0; i < items.size(); ++i) {
    const auto [lower, upper, size_bytes] = items[i];
    if (lower < 0 || lower >= upper || size_bytes < 0) {
      return InvalidArgument(
          "item %d has times [%d, %d) and %d bytes; expected 0 <= lower < "
          "upper and a size that is not negative",
          i, lower, upper, size_bytes);
    }
    if (CeilDiv(size_bytes, alignment_bytes) > room_bytes / alignment_bytes) {
      return ResourceExhausted(
          "buffers add up to more than the limit of %d bytes", kMaxPackedBytes);
    }
    aligned[i].size_bytes = RoundUp(size_bytes, alignment_bytes);
    room_bytes -= aligned[i].size_bytes;
  }
  return aligned;
}

Packing BestFit(absl::Span<const PackItem> items,
                absl::Span<const PackItem> aligned) {
  Packing best = Measure(items, PackByTime(aligned));
  if (std::optional<std::vector<int64_t>> offsets = PackBySize(aligned)) {
    Packing by_size = Measure(items, *std::move(offsets));
    if (by_size.size_bytes < best.size_bytes) best = std::move(by_size);
  }
  std::tie(best.bound_bytes, best.peak_time) = FindPeak(items);
  return best;
}

void Adopt(absl::Span<const PackItem> items, SearchResult found,
           Packing& packing) {
  packing.size_bytes = Measure(items, found.offsets_bytes).size_bytes;
  packing.offsets_bytes = std::move(found.offsets_bytes);
}

}  // namespace

absl::StatusOr<Packing> Pack(absl::Span<const PackItem> items,
                             int64_t alignment_bytes) {
  KILN_ASSIGN_OR_RETURN(const std::vector<PackItem> aligned,
                        Align(items, alignment_bytes));
  Packing packing = BestFit(items, aligned);
  if (std::ssize(items) > kMaxSearchedItems) return packing;
  // A little room makes the search much shorter.
  const int64_t bound_bytes = FindPeak(aligned).first;
  for (const int64_t percent : {1, 2, 4, 8}) {
    const int64_t capacity_bytes = bound_bytes + bound_bytes / 100 * percent;
    if (packing.size_bytes <= capacity_bytes) break;
    SearchResult result =
        SearchPacking(aligned, capacity_bytes,
                      [](int64_t work) { return work < kSearchWork; });
    if (result.outcome == SearchResult::Outcome::kFound)
      Adopt(items, std::move(result), packing);
  }
  return packing;
}

absl::StatusOr<Packing> PackWithin(absl::Span<const PackItem> items,
                                   int64_t capacity_bytes,
                                   absl::FunctionRef<bool()> goes_on) {
  KILN_RETURN_IF_ERROR(Align(items, 1).status());
  Packing packing = BestFit(items, items);
  if (packing.size_bytes <= capacity_bytes) return packing;
  if (packing.bound_bytes > capacity_bytes) {
    return ResourceExhausted(
        "the buffers cannot fit the capacity of %d: at time %d, those that are "
        "live take %d",
        capacity_bytes, packing.peak_time, packing.bound_bytes);
  }
  if (std::ssize(items) > kMaxSearchedItems) {
    return ResourceExhausted(
        "a quick packing needs a capacity of %d, and the limit for a search is "
        "%d buffers",
        packing.size_bytes, kMaxSearchedItems);
  }
  SearchResult result = SearchPacking(
      items, capacity_bytes, [&](int64_t /*work*/) { return goes_on(); });
  switch (result.outcome) {
    case SearchResult::Outcome::kFound:
      Adopt(items, std::move(result), packing);
      return packing;
    case SearchResult::Outcome::kImpossible:
      return ResourceExhausted(
          "no packing fits the capacity of %d, though at most %d are live at "
          "once",
          capacity_bytes, packing.bound_bytes);
    case SearchResult::Outcome::kGaveUp:
      return absl::DeadlineExceededError(
          absl::StrFormat("the search found no packing that fits the capacity "
                          "of %d in its time; one fits %d",
                          capacity_bytes, packing.size_bytes));
  }
}

}  // namespace kiln
