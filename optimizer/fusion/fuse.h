#ifndef KILN_OPTIMIZER_FUSION_FUSE_H_
#define KILN_OPTIMIZER_FUSION_FUSE_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "hlo/module.h"
#include "target/device_spec.h"

namespace kiln {

// By a fusion's body and operand: why the fusion that makes it is another.
// Empty if none does.
using FusionNotes =
    absl::flat_hash_map<const HloComputation*, std::vector<std::string>>;

// Groups each sequential computation's instructions into fusions. Two groups
// become one wherever PlanKernel accepts the result and expects it to be
// faster, so no pattern is known here: a softmax is what the plan happens to
// allow.
//
// Needs: a normalized module.
// Guarantees: all the work is in fusions, each of which has a plan. A reshape
// that needs no kernel is a bitcast.
absl::Status FuseInstructions(HloModule& module, const DeviceSpec& device,
                              FusionNotes* notes = nullptr);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_FUSION_FUSE_H_
