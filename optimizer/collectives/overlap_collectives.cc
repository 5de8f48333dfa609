#include "optimizer/collectives/overlap_collectives.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <iterator>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "hlo/analysis/alias_analysis.h"
#include "hlo/analysis/control_flow.h"
#include "hlo/analysis/replicas.h"

namespace kiln {
namespace {

// How far ahead independent work is looked for.
constexpr size_t kMaxWaiting = 64;

class Reorderer {
 public:
  Reorderer(const HloComputation& computation, const SideEffects& effects)
      : effects_(effects),
        pending_(computation.instructions().begin(),
                 computation.instructions().end()),
        due_bytes_(computation.id_limit()) {}

  std::vector<HloInstruction*> Run() && {
    while (!pending_.empty()) {
      const auto next = Choose();
      Place(**next);
      pending_.erase(next);
    }
    return std::move(order_);
  }

 private:
  static bool DoesWork(const HloInstruction& op) {
    const MemoryRole role = MemoryRoleOf(op);
    return role != MemoryRole::kInput && role != MemoryRole::kForward;
  }

  // The array that a view is of.
  static const HloInstruction* Base(const HloInstruction* op) {
    while (op->opcode() == HloOpcode::kBitcast) op = op->operand(0);
    return op;
  }

  // The first instruction that waits for nothing, or else the very first.
  std::deque<HloInstruction*>::iterator Choose() {
    absl::flat_hash_set<const HloInstruction*> passed, read;
    for (auto it = pending_.begin();
         it != pending_.end() && passed.size() < kMaxWaiting; ++it) {
      const HloInstruction& op = **it;
      if (IsControlFlow(op) || effects_.Has(op)) break;
      const bool waits =
          absl::c_any_of(op.operands(), [&](const HloInstruction* operand) {
            return passed.contains(operand) ||
                   (DoesWork(op) && (due_bytes_[operand->id()] > made_bytes_ ||
                                     read.contains(Base(operand))));
          });
      if (!waits) return it;
      passed.insert(&op);
      for (const HloInstruction* operand : op.operands()) {
        if (!operand->shape().is_scalar()) read.insert(Base(operand));
      }
    }
    // It waits for the collectives, which end in their order.
    for (const HloInstruction* operand : pending_.front()->operands())
      made_bytes_ = std::max(made_bytes_, due_bytes_[operand->id()]);
    return pending_.begin();
  }

  void Place(HloInstruction& op) {
    order_.push_back(&op);
    double& due = due_bytes_[op.id()];
    if (!DoesWork(op)) {
      for (const HloInstruction* operand : op.operands())
        due = std::max(due, due_bytes_[operand->id()]);
      return;
    }
    const auto size_bytes = static_cast<double>(op.shape().size_bytes());
    made_bytes_ += size_bytes;
    if (IsCollective(op)) due = made_bytes_ + size_bytes;
  }

  const SideEffects& effects_;
  std::deque<HloInstruction*> pending_;
  std::vector<HloInstruction*> order_;
  // A clock: the size of all results so far.
  double made_bytes_ = 0;
  // By instruction id, when its value is expected.
  std::vector<double> due_bytes_;
};

}  // namespace

void OverlapCollectives(HloModule& module) {
  if (DeviceCount(module.config()) == 1) return;
  const SideEffects effects(module);
  for (HloComputation* computation : SequentialComputations(module))
    computation->Reorder(Reorderer(*computation, effects).Run());
}

}  // namespace kiln
