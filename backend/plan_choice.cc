#include "backend/plan_choice.h"

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/status.h"
#include "hlo/analysis/control_flow.h"
#include "kernel_plan/fusion.h"
#include "kernel_plan/joint.h"
#include "kernel_plan/plan_kernel.h"

namespace kiln {
namespace {

bool HasCandidates(const HloInstruction& instruction) {
  return IsKernel(instruction) && !IsJoint(instruction) &&
         instruction.opcode() != HloOpcode::kSort &&
         instruction.opcode() != HloOpcode::kSortByKey;
}

// By name, which their thunks have too.
absl::flat_hash_map<std::string_view, const HloInstruction*> OpenKernels(
    const HloModule& module) {
  absl::flat_hash_map<std::string_view, const HloInstruction*> kernels;
  for (const HloComputation* computation : SequentialComputations(module)) {
    for (const HloInstruction* instruction : computation->instructions()) {
      if (HasCandidates(*instruction))
        kernels[instruction->name()] = instruction;
    }
  }
  return kernels;
}

void FindSpills(const Executable& executable, const std::vector<Thunk>& thunks,
                std::map<std::string, int64_t>& spill_bytes) {
  for (const Thunk& thunk : thunks) {
    const auto* launch = std::get_if<LaunchThunk>(&thunk.op);
    if (launch && executable.kernels[launch->kernel].spill_bytes > 0)
      spill_bytes[thunk.name] = executable.kernels[launch->kernel].spill_bytes;
    for (const std::vector<Thunk>* inner : thunk.Sequences())
      FindSpills(executable, *inner, spill_bytes);
  }
}

}  // namespace

absl::StatusOr<std::vector<KernelCandidates>> CandidatesOf(
    const HloComputation& computation, const KernelPlanner& planner) {
  std::vector<KernelCandidates> kernels;
  for (const HloInstruction* instruction : computation.instructions()) {
    if (!HasCandidates(*instruction)) continue;
    KILN_ASSIGN_OR_RETURN(const std::vector<KernelPlan> plans,
                          PlanCandidates(Fusion::Of(*instruction),
                                         planner.device(), planner.context()));
    KernelCandidates& kernel = kernels.emplace_back();
    kernel.name = instruction->name();
    for (const KernelPlan& plan : plans)
      kernel.candidates.push_back({plan.tiling.ToString(), plan.cost.seconds});
  }
  return kernels;
}

absl::Status AlignPlans(const HloModule& module, KernelPlanner& planner) {
  for (const HloComputation* computation : SequentialComputations(module)) {
    std::vector<const HloInstruction*> open;
    for (const HloInstruction* instruction : computation->instructions()) {
      if (HasCandidates(*instruction)) open.push_back(instruction);
    }
    KILN_RETURN_IF_ERROR(planner.Align(open));
  }
  return absl::OkStatus();
}

absl::Status ApplyPlanChoices(const std::map<std::string, int>& choices,
                              const HloModule& module, KernelPlanner& planner) {
  if (choices.empty()) return absl::OkStatus();
  const auto kernels = OpenKernels(module);
  for (const auto& [name, number] : choices) {
    const auto kernel = kernels.find(name);
    if (kernel == kernels.end())
      return InvalidArgument("no kernel named %s has a choice of plans", name);
    KILN_RETURN_IF_ERROR(planner.Choose(*kernel->second, number));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> ReplanSpills(const Executable& executable,
                                  const std::map<std::string, int>& choices,
                                  const HloModule& module,
                                  KernelPlanner& planner) {
  std::map<std::string, int64_t> spill_bytes;
  FindSpills(executable, executable.thunks, spill_bytes);
  if (spill_bytes.empty()) return false;
  const auto kernels = OpenKernels(module);
  bool any_changed = false;
  for (const auto& [name, bytes] : spill_bytes) {
    const auto kernel = kernels.find(name);
    if (kernel == kernels.end() || choices.contains(name)) continue;
    KILN_ASSIGN_OR_RETURN(const bool changed,
                          planner.PlanAgain(*kernel->second, bytes));
    any_changed = any_changed || changed;
  }
  return any_changed;
}

}  // namespace kiln
