#include "optimizer/fusion/merge_groups.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "kernel_plan/plan_memo.h"
#include "optimizer/fusion/seed_groups.h"

namespace kiln {
namespace {

using Instructions = std::vector<HloInstruction*>;

// These keep the number of plans linear in the size of the program.
constexpr size_t kMaxNeighbours = 16;
constexpr size_t kMaxSiblings = 4;
constexpr int kMaxRounds = 5;
// Repeating more than this makes kernels that are large and all different.
constexpr size_t kMaxRepeatedOperands = 4;
constexpr size_t kMaxRepeats = 4;
// More short kernels than this are left to a joint, which has less code.
constexpr size_t kMaxShortProducers = 8;
// Readers gain nothing by sharing an array this much smaller than their space.
constexpr int64_t kTinyShare = 8;
// Work on each result of a reduce may slow its kernel by this share. Left
// outside, it would keep the kernel from merging with the next stage.
constexpr double kTailShare = 0.05;
// An estimate of bytes is exact and one of waiting is rough, so a pass over
// memory that two reductions can share counts this much more than its time.
constexpr double kSharedPassBonus = 0.5;
// A kernel that takes less than this many launches' time is mostly launch.
constexpr double kShortKernelLaunches = 4;

// For each result that is to end in the memory of an argument, the argument.
absl::flat_hash_map<const HloInstruction*, const HloInstruction*>
OverwrittenArguments(const HloComputation& computation,
                     const Boundary& boundary) {
  absl::flat_hash_map<const HloInstruction*, const HloInstruction*> overwritten;
  if (absl::c_none_of(boundary.destinations,
                      [](std::optional<int> to) { return to.has_value(); })) {
    return overwritten;
  }
  const AliasAnalysis aliases(computation, boundary);
  std::vector<const HloInstruction*> arguments(aliases.arguments().size());
  for (const HloInstruction* instruction : computation.instructions()) {
    if (!instruction->shape().is_array()) continue;
    const HloValue& value = aliases.value(aliases.ValueAt(*instruction));
    if (value.argument && !arguments[*value.argument])
      arguments[*value.argument] = instruction;
  }
  const std::vector<ValueId> results = aliases.ValuesOf(*computation.root());
  for (size_t i = 0; i < results.size(); ++i) {
    const std::optional<int> to = boundary.destinations[i];
    if (!to || !arguments[*to]) continue;
    const HloInstruction* result = aliases.value(results[i]).instruction;
    while (result->opcode() == HloOpcode::kReshape) result = result->operand(0);
    overwritten[result] = arguments[*to];
  }
  return overwritten;
}

// How to compute some outputs of a group in another kernel.
struct Cone {
  Instructions members;
  // What the group must store for that: results of its combiners, and what is
  // derived from those before it is broadcast.
  Instructions kept;
};

// Nothing if the values are themselves such results.
std::optional<Cone> ConeOf(const Group& group, const Instructions& values) {
  absl::flat_hash_map<const HloInstruction*, bool> is_combined;
  for (const HloInstruction* member : group.members) {
    const bool combined =
        IsCombiner(*member) ||
        absl::c_any_of(member->operands(), [&](const HloInstruction* operand) {
          const auto it = is_combined.find(operand);
          return it != is_combined.end() && it->second;
        });
    is_combined[member] = combined;
  }
  auto is_result = [](const HloInstruction* member) {
    return IsCombiner(*member) ||
           member->opcode() == HloOpcode::kGetTupleElement;
  };
  if (absl::c_any_of(values, is_result)) return std::nullopt;

  Cone cone{.members = values};
  absl::flat_hash_set<const HloInstruction*> seen(group.outputs.begin(),
                                                  group.outputs.end());
  absl::flat_hash_set<const HloInstruction*> under_broadcast;
  for (size_t i = 0; i < cone.members.size(); ++i) {
    const HloInstruction* user = cone.members[i];
    const bool small = user->opcode() == HloOpcode::kBroadcast ||
                       under_broadcast.contains(user);
    for (HloInstruction* operand : user->operands()) {
      const auto member = is_combined.find(operand);
      if (member == is_combined.end() || !seen.insert(operand).second) continue;
      if (small && operand->opcode() == HloOpcode::kReshape) {
        under_broadcast.insert(operand);
      } else if (is_result(operand) || (small && member->second)) {
        cone.kept.push_back(operand);
        continue;
      }
      cone.members.push_back(operand);
    }
  }
  return cone;
}

// Whether `group` has a point for each line that `producer` reduces.
bool IsTail(const Group& group, const Group& producer) {
  const HloInstruction* reduce = producer.Combiner();
  return reduce && reduce->opcode() == HloOpcode::kReduce &&
         !group.Combiner() && group.points == LineCount(*reduce);
}

bool HasTooManyLoads(const Group& group) {
  size_t parts = 0;
  for (const HloInstruction* member : group.members) {
    if (member->opcode() == HloOpcode::kConcatenate)
      parts += member->operands().size();
  }
  return std::max(parts, group.operands.size()) > kMaxLoads;
}

class Merger {
 public:
  Merger(const HloComputation& computation, const Boundary& boundary,
         const DeviceSpec& device, mlir::MLIRContext* context)
      : computation_(computation),
        device_(device),
        overwritten_(OverwrittenArguments(computation, boundary)),
        plans_(computation, device, context),
        graph_(computation) {}

  absl::StatusOr<GroupGraph> Run(Refusals* refusals) && {
    KILN_RETURN_IF_ERROR(Seed());
    for (round_ = 0; changed_ && round_ < kMaxRounds; ++round_) {
      changed_ = round_ == 0;
      // Producers settle first, so that what is derived from a reduce's results
      // is computed once, beside them.
      for (GroupId id : graph_.InOrder()) MergeWithProducers(id);
      for (const HloInstruction* value : computation_.instructions())
        MergeReaders(value);
      for (GroupId id : graph_.InOrder()) StoreLess(id);
      const std::vector<GroupId> order = graph_.InOrder();
      for (auto it = order.rbegin(); it != order.rend(); ++it) DropUnread(*it);
    }
    for (GroupId id : graph_.InOrder()) MergeShortProducers(id);
    if (refusals != nullptr) {
      for (GroupId id : graph_.InOrder()) Explain(id, *refusals);
    }
    return std::move(graph_);
  }

 private:
  absl::Status Estimate(Group& group) {
    if (group.members.empty() || group.NeedsNoKernel()) return absl::OkStatus();
    KILN_ASSIGN_OR_RETURN(const PlanSummary plan,
                          plans_.Summarize(group.AsFusion()));
    group.seconds = plan.cost.seconds;
    group.bytes =
        static_cast<double>(plan.cost.bytes_read + plan.cost.bytes_written);
    group.points = plan.space.rows * plan.space.columns;
    return absl::OkStatus();
  }

  // A seed that has no plan falls apart, and merging puts together what it can.
  absl::Status Seed() {
    std::vector<bool> alone(computation_.id_limit());
    std::vector<Group> groups;
    for (bool refused = true; refused;) {
      refused = false;
      groups = SeedGroups(computation_, graph_, alone);
      // Seeds share members, so one that falls apart marks some of another's.
      const std::vector<bool> was_alone = alone;
      for (Group& group : groups) {
        const absl::Status status = Estimate(group);
        if (status.ok()) continue;
        if (was_alone[group.members[0]->id()]) {
          return WithContext(status, group.members[0]->Describe());
        }
        for (const HloInstruction* member : group.members)
          alone[member->id()] = true;
        refused = true;
      }
    }
    for (Group& group : groups) graph_.Append(std::move(group));
    return absl::OkStatus();
  }

  bool IsKernel(GroupId id) const {
    return graph_.IsLive(id) && !graph_[id].NeedsNoKernel();
  }

  bool IsShort(GroupId id) const {
    return graph_[id].seconds < kShortKernelLaunches * device_.launch_seconds;
  }

  // Saving a launch can close the way to saving a pass: once a loss is in one
  // kernel with the count that it is divided by, its gradient needs that
  // kernel. So short kernels wait, unless a long one takes them in.
  bool Waits(GroupId id) const { return round_ == 0 && IsShort(id); }

  // The producer of the largest operand comes first, and of equals the latest,
  // since the path from an earlier one may lead through it.
  void MergeWithProducers(GroupId id) {
    if (!IsKernel(id)) return;
    std::vector<std::pair<GroupId, const HloInstruction*>> inputs;
    for (const HloInstruction* operand : graph_[id].operands) {
      const std::optional<GroupId> producer = graph_.Storer(operand);
      if (!producer || !graph_[*producer].fusible || Waits(*producer)) continue;
      // Many readers of a small value share a launch with less code as a joint.
      if (IsShort(*producer) && graph_.Readers(operand).size() > kMaxNeighbours)
        continue;
      inputs.emplace_back(*producer, operand);
    }
    absl::c_stable_sort(inputs, [&](const auto& a, const auto& b) {
      const int64_t a_bytes = a.second->shape().size_bytes(),
                    b_bytes = b.second->shape().size_bytes();
      return a_bytes != b_bytes ? a_bytes > b_bytes
                                : graph_.IsBefore(b.first, a.first);
    });
    std::vector<GroupId> tried;
    for (const auto& [producer, operand] : inputs) {
      if (tried.size() == kMaxNeighbours) break;
      if (absl::c_contains(tried, producer)) continue;
      tried.push_back(producer);
      id = TryMerge(producer, id).value_or(id);
    }
  }

  // Readers of one array that have spaces of like size can share the reading.
  void MergeReaders(const HloInstruction* value) {
    if (graph_.Readers(value).size() < 2 || !value->shape().is_array()) return;
    std::vector<GroupId> readers;
    for (GroupId id : graph_.Readers(value)) {
      if (IsKernel(id) && !Waits(id) &&
          graph_[id].points / kTinyShare <= value->shape().element_count())
        readers.push_back(id);
    }
    MergeSiblings(std::move(readers));
  }

  // Short kernels that one other waits for can share a launch.
  void MergeShortProducers(GroupId id) {
    if (!IsKernel(id)) return;
    absl::btree_map<int64_t, std::vector<GroupId>> by_points;
    for (const HloInstruction* operand : graph_[id].operands) {
      const std::optional<GroupId> producer = graph_.Storer(operand);
      if (!producer || !IsKernel(*producer) || !IsShort(*producer)) continue;
      std::vector<GroupId>& alike = by_points[graph_[*producer].points];
      if (!absl::c_contains(alike, *producer)) alike.push_back(*producer);
    }
    for (auto& [points, alike] : by_points) {
      if (alike.size() <= kMaxShortProducers) MergeSiblings(std::move(alike));
    }
  }

  void MergeSiblings(std::vector<GroupId> ids) {
    graph_.SortByOrder(ids);
    // The latest comes first.
    std::vector<GroupId> siblings;
    for (GroupId id : ids) {
      for (auto it = siblings.begin(); it != siblings.end();) {
        const int64_t a = graph_[*it].points, b = graph_[id].points;
        const std::optional<GroupId> merged =
            std::min(a, b) > std::max(a, b) / 2 ? TryMerge(*it, id)
                                                : std::nullopt;
        id = merged.value_or(id);
        it = merged ? siblings.erase(it) : it + 1;
      }
      siblings.insert(siblings.begin(), id);
      if (siblings.size() > kMaxSiblings) siblings.pop_back();
    }
  }

  struct Merge {
    GroupGraph::Detour detour;
    Group group;
  };

  // The error says, for people, why the two stay apart.
  absl::StatusOr<Merge> Weigh(GroupId a, GroupId b) {
    std::optional<GroupGraph::Detour> detour = graph_.DetourOf(a, b);
    if (!detour)
      return absl::AbortedError(
          "other work must run between the two, or they are too far apart to "
          "tell");
    Group merged = graph_.Union(a, b);
    if (merged.outputs.empty())
      return absl::AbortedError("nothing reads what they compute");
    if (HasTooManyLoads(merged))
      return ResourceExhausted("one kernel would read more than %d arrays",
                               kMaxLoads);
    KILN_RETURN_IF_ERROR(Estimate(merged));
    const double apart = graph_[a].seconds + graph_[b].seconds;
    double gain = apart - merged.seconds;
    if (IsTail(graph_[b], graph_[a])) gain += kTailShare * graph_[a].seconds;
    if (merged.Combiner()) {
      gain += kSharedPassBonus *
              (graph_[a].bytes + graph_[b].bytes - merged.bytes) /
              device_.memory_bytes_per_second;
    }
    if (gain < 0) {
      return ResourceExhausted(
          "the cost model expects %.1f us for one kernel, and %.1f us for the "
          "two",
          merged.seconds * 1e6, apart * 1e6);
    }
    if (gain < CopySeconds(a, b) + CopySeconds(b, a))
      return absl::AbortedError(
          "an array that is updated in place would have to be copied first");
    return Merge{*std::move(detour), std::move(merged)};
  }

  std::optional<GroupId> TryMerge(GroupId a, GroupId b) {
    absl::StatusOr<Merge> merge = Weigh(a, b);
    if (!merge.ok()) return std::nullopt;
    changed_ = true;
    return graph_.Merge(a, b, std::move(merge->detour),
                        std::move(merge->group));
  }

  void Explain(GroupId id, Refusals& refusals) {
    if (!IsKernel(id) || !graph_[id].fusible) return;
    absl::flat_hash_map<GroupId, std::string> known;
    for (const HloInstruction* operand : graph_[id].operands) {
      std::string& reason = refusals[id].emplace_back();
      const std::optional<GroupId> producer = graph_.Storer(operand);
      if (!producer || !IsKernel(*producer) || !graph_[*producer].fusible)
        continue;
      const auto [verdict, is_new] = known.try_emplace(*producer);
      if (is_new) {
        const absl::Status status = Weigh(*producer, id).status();
        verdict->second = status.ok() ? "one kernel might be quicker, but the "
                                        "search tries only so many rounds and "
                                        "neighbours, and leaves short kernels "
                                        "with many readers to share a launch"
                                      : status.message();
      }
      reason = verdict->second;
    }
  }

  // An argument that is still read after its successor is made costs a copy.
  // This is the time of those that `writer` would cause by merging with
  // `other`.
  double CopySeconds(GroupId writer, GroupId other) {
    double seconds = 0;
    for (const HloInstruction* output : graph_[writer].outputs) {
      const auto argument = overwritten_.find(output);
      if (argument == overwritten_.end()) continue;
      const auto& readers = graph_.Readers(argument->second);
      if (readers.size() > kMaxNeighbours) continue;
      if (absl::c_any_of(readers, [&](GroupId reader) {
            return reader != writer && graph_.MayLeadTo(other, reader) &&
                   !graph_.MayLeadTo(writer, reader);
          })) {
        seconds += kShortKernelLaunches * device_.launch_seconds +
                   2 * static_cast<double>(output->shape().size_bytes()) /
                       device_.memory_bytes_per_second;
      }
    }
    return seconds;
  }

  // Tries to do without the group, and else without each of its large outputs.
  void StoreLess(GroupId id) {
    if (!graph_.IsLive(id) || !graph_[id].fusible || Waits(id)) return;
    const Instructions outputs = graph_[id].outputs;
    if (!graph_[id].Combiner() &&
        graph_[id].operands.size() <= kMaxRepeatedOperands &&
        (TryRecompute(id, outputs) || outputs.size() == 1)) {
      return;
    }
    for (HloInstruction* output : outputs) {
      if (output->shape().element_count() > graph_[id].points / 2 &&
          graph_[id].outputs.size() > 1)
        TryRecompute(id, {output});
    }
  }

  // Has the readers of `values` compute them, and `producer` not store them.
  bool TryRecompute(GroupId producer, const Instructions& values) {
    std::vector<GroupId> ids;
    for (const HloInstruction* value : values) {
      if (value->is_root()) return false;
      for (GroupId reader : graph_.Readers(value)) {
        if (absl::c_contains(ids, reader)) continue;
        if (!IsKernel(reader) || ids.size() == kMaxRepeats) return false;
        ids.push_back(reader);
      }
    }
    const std::optional<Cone> cone = ConeOf(graph_[producer], values);
    if (!cone || absl::c_any_of(cone->kept, [&](const HloInstruction* value) {
          return graph_.Storer(value).has_value();
        })) {
      return false;
    }
    std::vector<Group> groups;
    groups.reserve(ids.size() + 1);
    for (GroupId reader : ids) {
      Instructions members = graph_[reader].members;
      members.insert(members.end(), cone->members.begin(), cone->members.end());
      groups.push_back(
          graph_.MakeGroup(std::move(members), graph_[reader].outputs));
    }
    Instructions outputs = cone->kept;
    for (HloInstruction* output : graph_[producer].outputs) {
      if (!absl::c_contains(values, output)) outputs.push_back(output);
    }
    ids.push_back(producer);
    groups.push_back(
        graph_.MakeGroup(graph_[producer].members, std::move(outputs)));

    // Planning is slow, so the bytes or a launch must promise a gain first.
    double saved_bytes = 0, gain = 0;
    for (size_t i = 0; i < ids.size(); ++i)
      saved_bytes += graph_[ids[i]].MemoryBytes() - groups[i].MemoryBytes();
    if (saved_bytes <= 0 && !groups.back().members.empty()) return false;
    for (size_t i = 0; i < ids.size(); ++i) {
      if (HasTooManyLoads(groups[i]) || !Estimate(groups[i]).ok()) return false;
      gain += graph_[ids[i]].seconds - groups[i].seconds;
    }
    if (gain < 0) return false;
    for (size_t i = 0; i < ids.size(); ++i)
      graph_.Replace(ids[i], std::move(groups[i]));
    return changed_ = true;
  }

  // A merge may leave a value unread, if the other group computed it anyway.
  void DropUnread(GroupId id) {
    if (!graph_[id].fusible) return;
    Instructions outputs = graph_[id].outputs;
    if (std::erase_if(outputs, [&](const HloInstruction* output) {
          return !output->is_root() && graph_.Readers(output).empty();
        }) == 0) {
      return;
    }
    Group group = graph_.MakeGroup(graph_[id].members, std::move(outputs));
    if (Estimate(group).ok()) graph_.Replace(id, std::move(group));
  }

  const HloComputation& computation_;
  const DeviceSpec& device_;
  const absl::flat_hash_map<const HloInstruction*, const HloInstruction*>
      overwritten_;
  PlanMemo plans_;
  GroupGraph graph_;
  int round_ = 0;
  // Whether the round leaves work for another.
  bool changed_ = true;
};

}  // namespace

absl::StatusOr<GroupGraph> MergeGroups(const HloComputation& computation,
                                       const Boundary& boundary,
                                       const DeviceSpec& device,
                                       mlir::MLIRContext* context,
                                       Refusals* refusals) {
  return Merger(computation, boundary, device, context).Run(refusals);
}

}  // namespace kiln
