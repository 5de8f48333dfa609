#include "buffer_assignment/exact_packer.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"

// The method is that of Moffitt's "MiniMalloc: A Lightweight Memory Allocator
// for Hardware-Accelerated Machine Learning" (ASPLOS 2023).
//
// Any packing can be lowered until each item rests on another or on the floor.
// So the search drops items in one after another, in the order of their
// offsets, and of a fixed ranking where those are equal. It leaves a branch
// when what remains at some time no longer fits above the lowest place that is
// left there.

namespace kiln {
namespace {

using Outcome = SearchResult::Outcome;

// Times are counted in sections, between which no item starts or ends.
struct Item {
  int first, limit;
  int64_t size_bytes;
  int number;
  // The most that is live during any of its sections.
  int64_t crowding = 0;
  double length = 0;
  int rank = 0;
  // Where it would come to rest now.
  int64_t offset_bytes = 0;
};

class Search {
 public:
  Search(absl::Span<const PackItem> items, int64_t capacity_bytes,
         absl::FunctionRef<bool(int64_t)> goes_on)
      : capacity_bytes_(capacity_bytes),
        goes_on_(goes_on),
        offsets_(items.size()) {
    std::vector<int64_t> times;
    for (const PackItem& item : items)
      times.insert(times.end(), {item.lower, item.upper});
    absl::c_sort(times);
    times.erase(std::unique(times.begin(), times.end()), times.end());
    auto section = [&](int64_t time) {
      return static_cast<int>(absl::c_lower_bound(times, time) - times.begin());
    };
    remaining_.resize(times.size());
    floors_.resize(times.size());
    for (int i = 0; i < std::ssize(items); ++i) {
      const auto& [lower, upper, size_bytes] = items[i];
      if (size_bytes == 0) continue;
      items_.push_back({.first = section(lower),
                        .limit = section(upper),
                        .size_bytes = size_bytes,
                        .number = i,
                        .length = static_cast<double>(upper - lower)});
      Account(items_.back(), 1);
    }
    absl::c_stable_sort(
        items_, [](const Item& a, const Item& b) { return a.first < b.first; });
  }

  SearchResult Run() && {
    std::vector<Item*> all;
    all.reserve(items_.size());
    for (Item& item : items_) all.push_back(&item);
    const Outcome outcome =
        ForEachRun(all, [&](Items run) { return SolveInTurns(run); });
    return {outcome, outcome == Outcome::kFound ? std::move(offsets_)
                                                : std::vector<int64_t>()};
  }

 private:
  // In the order of their starts.
  using Items = absl::Span<Item* const>;

  void Account(const Item& item, int sign) {
    for (int s = item.first; s < item.limit; ++s)
      remaining_[s] += sign * item.size_bytes;
  }

  // Items that no chain of overlaps joins are problems of their own.
  static Outcome ForEachRun(Items items,
                            absl::FunctionRef<Outcome(Items)> solve) {
    while (!items.empty()) {
      size_t count = 1;
      for (int limit = items[0]->limit;
           count < items.size() && items[count]->first < limit; ++count)
        limit = std::max(limit, items[count]->limit);
      if (const Outcome outcome = solve(items.first(count));
          outcome != Outcome::kFound)
        return outcome;
      items.remove_prefix(count);
    }
    return Outcome::kFound;
  }

  // A ranking that suits one problem can lose its way in another, so several
  // take turns, for ever longer.
  Outcome SolveInTurns(Items items) {
    for (int64_t nodes = 2 * std::ssize(items);; nodes *= 2) {
      for (ranking_ = 0; ranking_ < kRankings; ++ranking_) {
        nodes_left_ = nodes;
        const Outcome outcome = SolveAnew(items);
        if (outcome != Outcome::kGaveUp || is_stopped_) return outcome;
      }
    }
  }

  Outcome SolveAnew(Items items) {
    std::vector<std::pair<Item*, int>> old_ranks;
    old_ranks.reserve(items.size());
    for (Item* item : items) {
      item->crowding =
          *std::max_element(&remaining_[item->first], &remaining_[item->limit]);
      old_ranks.emplace_back(item, item->rank);
    }
    auto key = [&](const Item* item) {
      const double area = item->length * static_cast<double>(item->size_bytes),
                   crowding = static_cast<double>(item->crowding);
      const std::array keys = {std::tuple(item->length, area, crowding),
                               std::tuple(crowding, area, item->length),
                               std::tuple(crowding, item->length, area)};
      return keys[ranking_];
    };
    std::vector<Item*> ranked(items.begin(), items.end());
    absl::c_stable_sort(
        ranked, [&](const Item* a, const Item* b) { return key(a) > key(b); });
    for (int i = 0; i < std::ssize(ranked); ++i) ranked[i]->rank = i;
    const Outcome outcome = Solve(items, {0, 0});
    for (const auto& [item, rank] : old_ranks) item->rank = rank;
    return outcome;
  }

  // Whether each section holds what remains of it, with nothing below
  // `least_bytes`.
  bool MayFit(Items items, int64_t least_bytes) {
    int limit = 0;
    for (const Item* item : items) {
      limit = std::max(limit, item->first);
      for (; limit < item->limit; ++limit)
        floors_[limit] = std::numeric_limits<int64_t>::max();
      for (int s = item->first; s < item->limit; ++s)
        floors_[s] = std::min(floors_[s], item->offset_bytes);
      work_ += item->limit - item->first;
    }
    for (int s = items.empty() ? 0 : items[0]->first; s < limit; ++s) {
      if (remaining_[s] > 0 &&
          std::max(floors_[s], least_bytes) > capacity_bytes_ - remaining_[s])
        return false;
    }
    return true;
  }

  // `last` is the offset and the rank of the item that was dropped last. Leaves
  // the state as it was.
  Outcome Solve(Items items, std::pair<int64_t, int> last) {
    is_stopped_ = is_stopped_ || !goes_on_(work_);
    if (--nodes_left_ < 0 || is_stopped_) return Outcome::kGaveUp;
    auto place_of = [](const Item* item) {
      return std::pair(item->offset_bytes, item->rank);
    };
    // An item that rests this high would leave room below itself for the whole
    // of another.
    int64_t too_high = std::numeric_limits<int64_t>::max();
    for (const Item* item : items)
      too_high = std::min(too_high, item->offset_bytes + item->size_bytes);
    std::vector<Item*> candidates;
    absl::c_copy_if(
        items, std::back_inserter(candidates), [&](const Item* item) {
          return place_of(item) >= last && item->offset_bytes < too_high;
        });
    std::ranges::sort(candidates, {}, place_of);
    for (Item* item : candidates) {
      if (const Outcome outcome = Drop(*item, items);
          outcome != Outcome::kImpossible)
        return outcome;
    }
    return Outcome::kImpossible;
  }

  Outcome Drop(Item& item, Items items) {
    const int64_t top = item.offset_bytes + item.size_bytes;
    if (top > capacity_bytes_) return Outcome::kImpossible;
    offsets_[item.number] = item.offset_bytes;
    std::vector<Item*> rest;
    rest.reserve(items.size());
    const size_t mark = raised_.size();
    for (Item* other : items) {
      if (other == &item) continue;
      rest.push_back(other);
      if (other->first < item.limit && item.first < other->limit &&
          other->offset_bytes < top)
        raised_.emplace_back(other, std::exchange(other->offset_bytes, top));
    }
    Account(item, -1);
    const Outcome outcome =
        !MayFit(rest, item.offset_bytes)
            ? Outcome::kImpossible
            : ForEachRun(rest, [&](Items run) {
                return run.size() == rest.size()
                           ? Solve(run, {item.offset_bytes, item.rank})
                           : SolveAnew(run);
              });
    Account(item, 1);
    for (; raised_.size() > mark; raised_.pop_back())
      raised_.back().first->offset_bytes = raised_.back().second;
    return outcome;
  }

  static constexpr int kRankings = 3;

  const int64_t capacity_bytes_;
  const absl::FunctionRef<bool(int64_t)> goes_on_;
  std::vector<Item> items_;
  std::vector<int64_t> offsets_;
  // By section: the sizes of the items that are still to be dropped, and the
  // lowest of their places.
  std::vector<int64_t> remaining_, floors_;
  // Items, and their offsets before a drop raised them.
  std::vector<std::pair<Item*, int64_t>> raised_;
  int ranking_ = 0;
  int64_t nodes_left_ = 0, work_ = 0;
  bool is_stopped_ = false;
};

}  // namespace

SearchResult SearchPacking(absl::Span<const PackItem> items,
                           int64_t capacity_bytes,
                           absl::FunctionRef<bool(int64_t work)> goes_on) {
  return Search(items, capacity_bytes, goes_on).Run();
}

}  // namespace kiln
