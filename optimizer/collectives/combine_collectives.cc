#include "optimizer/collectives/combine_collectives.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/collective.h"
#include "hlo/analysis/control_flow.h"
#include "hlo/analysis/replicas.h"
#include "hlo/tuples.h"
#include "optimizer/builder.h"

namespace kiln {
namespace {

// Of operands and results. Past this, the latency is a small part of the time,
// and a larger batch would only start later and hold more memory.
constexpr int64_t kMaxBatchBytes = int64_t{32} << 20;

// By instruction id: the most collectives on any path from the start of the
// computation or, going backward, from its end. Those of one level are
// independent, and stay so when others of one level are joined.
std::vector<int64_t> Levels(const HloComputation& computation,
                            const SideEffects& effects, bool backward) {
  std::vector<HloInstruction*> order = computation.PostOrder();
  if (backward) absl::c_reverse(order);
  std::vector<int64_t> levels(computation.id_limit());
  int64_t last_effect = 0;
  for (const HloInstruction* op : order) {
    int64_t& level = levels[op->id()];
    for (const HloInstruction* next : backward ? op->users() : op->operands())
      level = std::max(level, levels[next->id()]);
    if (effects.Has(*op)) level = last_effect = std::max(level, last_effect);
    if (IsCollective(*op)) ++level;
  }
  return levels;
}

void Join(const std::vector<HloInstruction*>& batch) {
  if (batch.size() < 2) return;
  InstructionSpec spec = batch.front()->spec();
  spec.shape = Shape::Tuple(ShapesOf(batch));
  spec.operands.clear();
  for (const HloInstruction* op : batch)
    spec.operands.push_back(op->operand(0));
  HloInstruction* joined = HloBuilder(*batch.front()).Add(std::move(spec));
  for (int64_t i = 0; i < std::ssize(batch); ++i) {
    batch[i]->ReplaceAllUsesWith(
        HloBuilder(*batch[i]).Add(GetTupleElementSpec(joined, i)));
    joined->parent()->Remove(batch[i]);
  }
}

// Reductions wait for each other, as gradients can. The rest start early, as
// the gathers of weights can.
void Combine(HloComputation& computation, const SideEffects& effects,
             bool of_reductions) {
  const std::vector<int64_t> levels =
      Levels(computation, effects, of_reductions);
  struct Batch {
    std::vector<HloInstruction*> members;
    int64_t size_bytes = 0;
  };
  std::vector<Batch> batches;
  // The batch that is being filled, by all that its members have in common.
  std::map<std::tuple<int64_t, CollectiveKind, Reduction, ElementType,
                      std::vector<Dims>>,
           size_t>
      open;
  for (HloInstruction* op : computation.PostOrder()) {
    // In HLO, an all-to-all of several operands sends each to one device.
    if (!IsCollective(*op) || op->operand_count() > 1 ||
        op->opcode() == HloOpcode::kAllToAll)
      continue;
    Collective collective = *CollectiveOf(*op);
    const int64_t size_bytes =
        op->shape().size_bytes() + op->operand(0)->shape().size_bytes();
    if (collective.reduces() != of_reductions ||
        size_bytes > kMaxBatchBytes / 2)
      continue;
    const auto [it, is_new] = open.try_emplace(
        {levels[op->id()], collective.kind, collective.reduction,
         of_reductions ? op->shape().type() : ElementType::kU8,
         std::move(collective.groups)});
    if (is_new ||
        batches[it->second].size_bytes + size_bytes > kMaxBatchBytes) {
      it->second = batches.size();
      batches.emplace_back();
    }
    batches[it->second].members.push_back(op);
    batches[it->second].size_bytes += size_bytes;
  }
  for (const Batch& batch : batches) Join(batch.members);
}

}  // namespace

void CombineCollectives(HloModule& module) {
  if (DeviceCount(module.config()) == 1) return;
  const SideEffects effects(module);
  for (HloComputation* computation : SequentialComputations(module)) {
    Combine(*computation, effects, /*of_reductions=*/false);
    Combine(*computation, effects, /*of_reductions=*/true);
  }
  module.RemoveUncalledComputations();
}

}  // namespace kiln
