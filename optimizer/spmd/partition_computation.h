#ifndef KILN_OPTIMIZER_SPMD_PARTITION_COMPUTATION_H_
#define KILN_OPTIMIZER_SPMD_PARTITION_COMPUTATION_H_

#include <vector>

#include "absl/status/status.h"
#include "hlo/computation.h"
#include "optimizer/spmd/annotations.h"
#include "optimizer/spmd/partition.h"
#include "optimizer/spmd/propagate.h"

namespace kiln::spmd {

// Rewrites a sequential computation to work on tiles. Each op is split as one
// or another of its arrays is, whichever sends the fewest bytes. Adds to
// `gathered` those that need more of an operand than its sharding gives them.
//
// Needs: its callees come after it.
absl::Status PartitionComputation(
    HloComputation& computation, const Annotations& annotations,
    const Signature& signature, const Shardings& shardings,
    std::vector<Partitioning::Gathered>& gathered);

}  // namespace kiln::spmd

#endif  // KILN_OPTIMIZER_SPMD_PARTITION_COMPUTATION_H_
