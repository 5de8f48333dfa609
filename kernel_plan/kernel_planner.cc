#include "kernel_plan/kernel_planner.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/status.h"
#include "kernel_plan/align_tilings.h"
#include "kernel_plan/cost_model.h"
#include "kernel_plan/fusion.h"
#include "kernel_plan/plan_kernel.h"

namespace kiln {
namespace {

bool AllowsOverwritesOf(const KernelPlan& plan, const KernelPlan& other) {
  return absl::c_all_of(other.overwrites, [&](const Overwrite& wanted) {
    return absl::c_any_of(plan.overwrites, [&](const Overwrite& allowed) {
      return allowed.operand == wanted.operand &&
             allowed.output == wanted.output;
    });
  });
}

}  // namespace

bool IsKernel(const HloInstruction& instruction) {
  switch (ClassOf(instruction.opcode())) {
    case OpClass::kSource:
      return instruction.opcode() == HloOpcode::kIota;
    case OpClass::kStructure:
      return instruction.opcode() == HloOpcode::kFusion;
    case OpClass::kDataMovement:
      return instruction.opcode() != HloOpcode::kBitcast &&
             instruction.opcode() != HloOpcode::kCopy;
    case OpClass::kElementwise:
    case OpClass::kReduce:
    case OpClass::kGenerated:
      return true;
    case OpClass::kLibrary:
    case OpClass::kControlFlow:
    case OpClass::kEffect:
    case OpClass::kCollective:
    case OpClass::kExpanded:
      return false;
  }
}

absl::StatusOr<const KernelPlan*> KernelPlanner::PlanOf(
    const HloInstruction& instruction) {
  auto it = plans_.find(&instruction);
  if (it == plans_.end()) {
    absl::StatusOr<KernelPlan> plan =
        PlanKernel(Fusion::Of(instruction), device_, context_);
    KILN_RETURN_IF_ERROR(WithContext(plan.status(), instruction.Describe()));
    it = plans_.emplace(&instruction, *std::move(plan)).first;
  }
  return &it->second;
}

absl::Status KernelPlanner::Choose(const HloInstruction& instruction,
                                   int number) {
  KILN_ASSIGN_OR_RETURN(
      std::vector<KernelPlan> candidates,
      PlanCandidates(Fusion::Of(instruction), device_, context_));
  if (number < 0 || number >= candidates.size()) {
    return InvalidArgument("%s has no plan %d; expected 0 to %d",
                           instruction.name(), number, candidates.size() - 1);
  }
  plans_[&instruction] = std::move(candidates[number]);
  return absl::OkStatus();
}

absl::Status KernelPlanner::Align(
    absl::Span<const HloInstruction* const> kernels) {
  std::vector<PlannedKernel> planned;
  for (const HloInstruction* kernel : kernels) {
    KILN_RETURN_IF_ERROR(PlanOf(*kernel).status());
    planned.push_back({kernel, &plans_.at(kernel)});
  }
  AlignTilings(planned, device_);
  return absl::OkStatus();
}

absl::StatusOr<bool> KernelPlanner::PlanAgain(const HloInstruction& instruction,
                                              int64_t spill_bytes) {
  KILN_ASSIGN_OR_RETURN(const KernelPlan* old, PlanOf(instruction));
  const int64_t wanted = FreeRegistersAfterSpill(*old, spill_bytes, device_);
  KILN_ASSIGN_OR_RETURN(
      std::vector<KernelPlan> candidates,
      PlanCandidates(Fusion::Of(instruction), device_, context_));
  const auto better = absl::c_find_if(candidates, [&](const KernelPlan& plan) {
    return FreeRegisters(plan, device_) >= wanted &&
           AllowsOverwritesOf(plan, *old);
  });
  if (better == candidates.end()) return false;
  plans_[&instruction] = std::move(*better);
  return true;
}

}  // namespace kiln
