#include "optimizer/sort/pick_sorts.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/types/span.h"
#include "base/element_type.h"
#include "base/shape.h"
#include "base/status.h"
#include "hlo/analysis/control_flow.h"
#include "hlo/attributes.h"
#include "hlo/shape_inference.h"
#include "kernel_plan/plan_key_sort.h"
#include "kernel_plan/plan_sort.h"
#include "optimizer/builder.h"
#include "optimizer/dead_code.h"
#include "optimizer/flatten_tuples.h"
#include "optimizer/sort/expand_sorts.h"
#include "optimizer/sort/sort_keys.h"

namespace kiln {
namespace {

using Instructions = std::vector<HloInstruction*>;

// Each key costs a whole sort, so beyond this one network does better.
constexpr size_t kMaxKeys = 4;

// Whether each element is its own column, converted.
bool HoldsColumns(const HloInstruction& array) {
  return array.opcode() == HloOpcode::kIota &&
         array.dimensions()[0] == array.shape().rank() - 1 &&
         IsInteger(array.shape().type());
}

// Whether a key puts ties in the order that a stable sort leaves them in.
bool KeepsOrder(const SortKey& key, const HloInstruction& sort) {
  const HloInstruction& array = *sort.operand(key.array);
  return key.value->opcode() == HloOpcode::kParameter && !key.descending &&
         HoldsColumns(array) && BitWidth(array.shape().type()) >= 32;
}

// How many of the first columns of `array` its users read.
int64_t ColumnsRead(const HloInstruction& array) {
  const int64_t all = array.shape().dims().back();
  int64_t columns = array.is_root() ? all : 1;
  for (const HloInstruction* user : array.users()) {
    if (user->opcode() != HloOpcode::kSlice) return all;
    columns = std::max(columns, user->attrs<SliceAttrs>().dims.back().limit);
  }
  return columns;
}

// If `reverse` turns rows around and does nothing else: its operand.
HloInstruction* Unreversed(const HloInstruction& reverse) {
  if (reverse.opcode() != HloOpcode::kReverse) return nullptr;
  const auto& dimensions = reverse.dimensions();
  return dimensions.size() == 1 && dimensions[0] == reverse.shape().rank() - 1
             ? reverse.operand(0)
             : nullptr;
}

// Sorts stably by one key after another, from the least to the weightiest.
class SortRewriter {
 public:
  SortRewriter(HloInstruction& sort, const DeviceSpec& device)
      : sort_(sort),
        device_(device),
        builder_(sort),
        arrays_(sort.operands().begin(), sort.operands().end()),
        results_(arrays_.size()) {
    if (sort.shape().is_array()) {
      results_[0] = {&sort};
      return;
    }
    for (HloInstruction* element : sort.users()) {
      results_[element->tuple_index()].push_back(element);
    }
  }

  absl::Status Run(std::vector<SortKey> all_keys) {
    if (DropReversals()) {
      for (SortKey& key : all_keys) key.descending = !key.descending;
    }
    absl::Span<const SortKey> keys = all_keys;
    int64_t limit = 1;
    for (const Instructions& results : results_) {
      for (const HloInstruction* result : results)
        limit = std::max(limit, ColumnsRead(*result));
    }
    const int64_t columns = sort_.operand(0)->shape().dims().back();
    while (!keys.empty()) {
      const SortKey& key = keys.back();
      keys.remove_suffix(1);
      KILN_RETURN_IF_ERROR(SortBy(key, keys, keys.empty() ? limit : columns));
    }
    for (size_t i = 0; i < results_.size(); ++i) {
      for (HloInstruction* result : results_[i]) Replace(*result, arrays_[i]);
    }
    return absl::OkStatus();
  }

 private:
  // A stable sort between two reversals is one in the other direction. If this
  // is such a sort, makes it stand for all three.
  bool DropReversals() {
    Instructions arrays(arrays_.size());
    std::vector<Instructions> results(results_.size());
    for (size_t i = 0; i < arrays_.size(); ++i) {
      arrays[i] = Unreversed(*arrays_[i]);
      if (arrays[i] == nullptr) return false;
      for (const HloInstruction* result : results_[i]) {
        if (result->is_root()) return false;
        for (HloInstruction* user : result->users()) {
          if (Unreversed(*user) == nullptr) return false;
          results[i].push_back(user);
        }
      }
    }
    arrays_ = std::move(arrays);
    results_ = std::move(results);
    return true;
  }

  // Replaces the arrays that a user or a later key needs by their sorted forms.
  absl::Status SortBy(const SortKey& key, absl::Span<const SortKey> later,
                      int64_t limit) {
    auto is_needed = [&](int array) {
      return !results_[array].empty() ||
             absl::c_any_of(later, [&](const SortKey& other) {
               return other.array == array;
             });
    };
    SortByKeyAttrs attrs{.limit = limit, .keeps_keys = is_needed(key.array)};
    Instructions operands = {arrays_[key.array]};
    std::vector<int> moved, counted;
    if (attrs.keeps_keys) moved.push_back(key.array);
    for (int i = 0; i < std::ssize(arrays_); ++i) {
      if (i == key.array || !is_needed(i)) continue;
      if (HoldsColumns(*arrays_[i])) {
        attrs.gives_places = true;
        counted.push_back(i);
      } else {
        operands.push_back(arrays_[i]);
        moved.push_back(i);
      }
    }

    InstructionSpec spec = {HloOpcode::kSortByKey,
                            Shape::Tuple({}),
                            std::move(operands),
                            attrs,
                            {AddKeyFunction(key)}};
    KILN_ASSIGN_OR_RETURN(const KeySortPlan plan, PlanKeySort(spec, device_));
    attrs.workspace_bytes = plan.workspace_bytes;
    spec.attributes = attrs;
    KILN_ASSIGN_OR_RETURN(spec.shape, InferShape(spec));
    HloInstruction* sorted = builder_.Add(std::move(spec));

    for (int64_t i = 0; i < std::ssize(moved); ++i) {
      arrays_[moved[i]] = builder_.Add(GetTupleElementSpec(sorted, i));
    }
    if (counted.empty()) return absl::OkStatus();
    HloInstruction* places =
        builder_.Add(GetTupleElementSpec(sorted, std::ssize(moved)));
    for (int i : counted) {
      arrays_[i] = builder_.Convert(places, arrays_[i]->shape().type());
    }
    return absl::OkStatus();
  }

  void Replace(HloInstruction& result, HloInstruction* sorted) {
    if (sorted->shape().dims() == result.shape().dims()) {
      return result.ReplaceAllUsesWith(sorted);
    }
    const Instructions slices(result.users().begin(), result.users().end());
    for (HloInstruction* slice : slices) {
      slice->ReplaceAllUsesWith(
          HloBuilder(*slice).Slice(sorted, slice->attrs<SliceAttrs>().dims));
    }
  }

  HloInstruction& sort_;
  const DeviceSpec& device_;
  HloBuilder builder_;
  // Each operand, as sorted so far.
  Instructions arrays_;
  // For each operand, the instructions that stand for it sorted.
  std::vector<Instructions> results_;
};

// None if the sort is to stay as it is.
std::vector<SortKey> UsableKeys(const HloInstruction& sort) {
  auto is_element = [](const HloInstruction* user) {
    return user->opcode() == HloOpcode::kGetTupleElement;
  };
  if (sort.opcode() != HloOpcode::kSort ||
      sort.operand_count() > kMaxSortedArrays ||
      sort.operand(0)->shape().dims().back() > kMaxKeySortColumns ||
      (sort.shape().is_tuple() &&
       (sort.is_root() || !absl::c_all_of(sort.users(), is_element)))) {
    return {};
  }
  std::vector<SortKey> keys = KeysOf(*sort.callee());
  if (keys.size() > 1 && KeepsOrder(keys.back(), sort)) keys.pop_back();
  if (keys.size() > kMaxKeys) keys.clear();
  return keys;
}

absl::Status SortByKeys(HloModule& module, const DeviceSpec& device) {
  for (HloComputation* computation : SequentialComputations(module)) {
    bool changed = false;
    for (HloInstruction* instruction : computation->PostOrder()) {
      std::vector<SortKey> keys = UsableKeys(*instruction);
      if (keys.empty()) continue;
      const absl::Status status =
          SortRewriter(*instruction, device).Run(std::move(keys));
      // Where the device has no plan, the sort stays, and what was added is
      // dead.
      if (!absl::IsUnimplemented(status))
        KILN_RETURN_IF_ERROR(WithContext(status, instruction->Describe()));
      changed = true;
    }
    if (changed) RemoveDeadInstructions(*computation);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status PickSorts(HloModule& module, const DeviceSpec& device,
                       bool by_keys) {
  if (by_keys) KILN_RETURN_IF_ERROR(SortByKeys(module, device));
  module.RemoveUncalledComputations();
  return BreakSortTies(module) ? FlattenTuples(module).status()
                               : absl::OkStatus();
}

}  // namespace kiln
