#include "optimizer/pipeline.h"

#include "base/status.h"
#include "optimizer/algebra.h"
#include "optimizer/constant_folding.h"
#include "optimizer/cse.h"
#include "optimizer/dead_code.h"
#include "optimizer/empty_arrays.h"
#include "optimizer/explicit_broadcasts.h"
#include "optimizer/flatten_control_flow.h"
#include "optimizer/flatten_tuples.h"
#include "optimizer/inline_calls.h"
#include "optimizer/layouts.h"
#include "optimizer/linear_algebra/linear_algebra.h"
#include "optimizer/nan_ties.h"
#include "optimizer/reduce_inits.h"
#include "optimizer/rng/expand_rng.h"
#include "optimizer/scalar_callees.h"
#include "optimizer/simplify_control_flow.h"
#include "optimizer/sort/expand_sorts.h"
#include "optimizer/updates.h"

namespace kiln {
namespace {

constexpr HloPass kRemoveDeadCode = {"remove-dead-code", RemoveDeadCode};
constexpr HloPass kFlattenTuples = {"flatten-tuples", FlattenTuples};
constexpr HloPass kHoistReduceInits = {"hoist-reduce-inits", HoistReduceInits};

template <bool kHasLibraries>
constexpr HloPass kNormalization[] = {
    kRemoveDeadCode,
    {"strip-layouts", StripLayouts},
    {"expand-sorts", ExpandSorts},
    {"expand-rng", ExpandRng},
    {"expand-linear-algebra",
     kHasLibraries ? ExpandLinearAlgebra : GenerateLinearAlgebra},
    {"inline-calls", InlineCalls},
    {"flatten-control-flow", FlattenControlFlow},
    kFlattenTuples,
    {"remove-empty-arrays", RemoveEmptyArrays},
    {"make-broadcasts-explicit", MakeBroadcastsExplicit},
    // A combiner that has lost its reduce must not be refused.
    kRemoveDeadCode,
    {"make-callees-scalar", MakeCalleesScalar},
    kHoistReduceInits,
    kFlattenTuples,
    {"break-nan-ties", BreakNanTies},
    {"apply-caller-layouts", ApplyCallerLayouts},
    kRemoveDeadCode,
};

constexpr HloPass kSimplification[] = {
    {"fold-constants", FoldConstants},
    {"simplify-algebra", SimplifyAlgebra},
    {"merge-common-subexpressions", MergeCommonSubexpressions},
    {"simplify-updates", SimplifyUpdates},
    {"simplify-control-flow", SimplifyControlFlow},
    kRemoveDeadCode,
};

constexpr HloPass kFinishing[] = {
    // A combiner may have turned out to be a plain one.
    kHoistReduceInits,
    kFlattenTuples,
    {"unshare-initial-values", UnshareInitialValues},
    kRemoveDeadCode,
};

// Each pass makes work for the others, but after a few rounds little is left.
constexpr int kMaxRounds = 8;

}  // namespace

absl::Status NormalizeModule(HloModule& module, PassOptions options,
                             bool has_libraries) {
  module.mutable_config().is_scheduled = false;
  return RunPasses(has_libraries ? kNormalization<true> : kNormalization<false>,
                   module, options)
      .status();
}

absl::Status SimplifyModule(HloModule& module, PassOptions options) {
  bool changed = true;
  for (int round = 0; changed && round < kMaxRounds; ++round) {
    KILN_ASSIGN_OR_RETURN(changed, RunPasses(kSimplification, module, options));
  }
  return RunPasses(kFinishing, module, options).status();
}

}  // namespace kiln
