#ifndef KILN_BACKEND_PLAN_CHOICE_H_
#define KILN_BACKEND_PLAN_CHOICE_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/compiler.h"
#include "hlo/module.h"
#include "kernel_plan/kernel_planner.h"
#include "runtime/executable.h"

// Overruling the cost model. Sorts have one plan, and the parts of a joint must
// keep those with which they were joined.
namespace kiln {

absl::StatusOr<std::vector<KernelCandidates>> CandidatesOf(
    const HloComputation& computation, const KernelPlanner& planner);

// Lets the kernels of each computation share code; see KernelPlanner::Align.
absl::Status AlignPlans(const HloModule& module, KernelPlanner& planner);

// See CompileOptions::plan_choices.
absl::Status ApplyPlanChoices(const std::map<std::string, int>& choices,
                              const HloModule& module, KernelPlanner& planner);

// Gives the kernels that spill in `executable` other plans, but for the chosen
// ones. Says whether any has changed.
absl::StatusOr<bool> ReplanSpills(const Executable& executable,
                                  const std::map<std::string, int>& choices,
                                  const HloModule& module,
                                  KernelPlanner& planner);

}  // namespace kiln

#endif  // KILN_BACKEND_PLAN_CHOICE_H_
