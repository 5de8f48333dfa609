#ifndef KILN_OPTIMIZER_HORIZONTAL_TIMELINE_H_
#define KILN_OPTIMIZER_HORIZONTAL_TIMELINE_H_

#include <cstdint>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/numeric/int128.h"
#include "absl/types/span.h"
#include "hlo/analysis/alias_analysis.h"
#include "hlo/computation.h"
#include "hlo/instruction.h"
#include "kernel_plan/plan.h"

namespace kiln {

// The bytes that are in use at each time. A change takes logarithmic time.
class MemoryProfile {
 public:
  explicit MemoryProfile(int time_limit);

  // Both times are included. `bytes` may be negative.
  void Add(int first, int last, absl::int128 bytes);
  absl::int128 peak_bytes() const { return nodes_[1].peak_bytes; }

 private:
  // Of a binary tree over the times, where node n has children 2n and 2n + 1.
  struct Node {
    absl::int128 throughout_bytes = 0;
    absl::int128 peak_bytes = 0;
  };

  int leaf_count_;
  std::vector<Node> nodes_;
};

// A schedule in which kernels can be moved. Instructions start at even times,
// so that there is room between them. Those at one time are independent.
class Timeline {
 public:
  using Kernels = absl::Span<HloInstruction* const>;
  // Of the kernels that can move.
  using Plans = absl::flat_hash_map<const HloInstruction*, const KernelPlan*>;
  // The temporary memory of the computations that control flow runs.
  using Peaks = absl::flat_hash_map<const HloComputation*, absl::int128>;

  // Both times are included.
  struct Window {
    bool empty() const { return first > last; }
    bool Contains(int time) const { return first <= time && time <= last; }

    int first;
    int last;
  };

  Timeline(const AliasAnalysis& aliases, const Plans& plans,
           const Peaks& callee_peaks);

  // An element of a tuple, or a bitcast, has the time of its operand.
  int TimeOf(const HloInstruction& instruction) const {
    return steps_[source_[instruction.id()]].time;
  }
  absl::int128 peak_bytes() const { return memory_.peak_bytes(); }
  // From now on, no move may raise it.
  void KeepPeak() { limit_bytes_ = peak_bytes(); }

  // When `kernels` could run together, if nothing else moves.
  Window WindowOf(Kernels kernels) const;

  // Does nothing if `time` is outside the window, or the peak of memory would
  // be well above that of the original schedule.
  bool TryMove(Kernels kernels, int time);

 private:
  struct Read {
    ValueId value;
    // Whether a result could take the value's memory.
    bool overwrites;
  };

  struct Step {
    int time = 0;
    // The ids of the instructions that must run before it, and after it.
    std::vector<int64_t> before, after;
    std::vector<Read> reads;
    std::vector<ValueId> writes;
  };

  struct Lifetime {
    // Zero unless the value is a temporary.
    int64_t size_bytes = 0;
    int first = 0;
    // For each read, the last time at which it needs the memory to itself.
    absl::btree_multiset<int> ends;
  };

  void AddEdge(int64_t earlier, int64_t later);
  void AddStep(const HloInstruction& instruction, const KernelPlan* plan,
               const AliasAnalysis& aliases);
  // Keeps `overwriter` after the other readers of `value`, if it is now.
  void KeepAfterReaders(const HloInstruction& overwriter,
                        const HloValue& value);
  void ProtectResults(const AliasAnalysis& aliases);
  void Account(const Lifetime& lifetime, int sign);
  void Move(const HloInstruction& kernel, int time);

  int end_time_;
  // By instruction id.
  std::vector<int64_t> source_;
  std::vector<Step> steps_;
  // By value.
  std::vector<Lifetime> lifetimes_;
  // For each value that is an update in place, the value that it updates.
  absl::flat_hash_map<ValueId, ValueId> updated_;
  MemoryProfile memory_;
  absl::int128 limit_bytes_ = 0;
};

}  // namespace kiln

#endif  // KILN_OPTIMIZER_HORIZONTAL_TIMELINE_H_
