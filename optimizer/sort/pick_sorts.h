#ifndef KILN_OPTIMIZER_SORT_PICK_SORTS_H_
#define KILN_OPTIMIZER_SORT_PICK_SORTS_H_

#include "absl/status/status.h"
#include "hlo/module.h"
#include "target/device_spec.h"

namespace kiln {

// Needs: NormalizeModule and LegalizeTypes have run.
// Guarantees: no sort need be stable. With `by_keys`, one whose comparator
// orders by a few keys is a sort-by-key for each, if the device has a plan for
// that. Those move no iota and no array that is unused, give no more columns
// than the slices after them take, and have the workspace that they need.
absl::Status PickSorts(HloModule& module, const DeviceSpec& device,
                       bool by_keys);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_SORT_PICK_SORTS_H_
