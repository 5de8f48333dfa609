#ifndef KILN_OPTIMIZER_FUSION_MERGE_GROUPS_H_
#define KILN_OPTIMIZER_FUSION_MERGE_GROUPS_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "hlo/analysis/alias_analysis.h"
#include "hlo/computation.h"
#include "mlir/IR/MLIRContext.h"
#include "optimizer/fusion/group_graph.h"
#include "target/device_spec.h"

namespace kiln {

// By group and operand: why the kernel that stores it was not merged in. Empty
// if that is no kernel.
using Refusals = absl::flat_hash_map<GroupId, std::vector<std::string>>;

// Starts from the seeds, and makes these moves while the cost model expects a
// gain: a group merges with a producer; readers of one array merge; a value is
// no longer stored, and its readers compute it for themselves.
//
// Guarantees: each group that needs a kernel has a plan.
absl::StatusOr<GroupGraph> MergeGroups(const HloComputation& computation,
                                       const Boundary& boundary,
                                       const DeviceSpec& device,
                                       mlir::MLIRContext* context,
                                       Refusals* refusals = nullptr);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_FUSION_MERGE_GROUPS_H_
