#ifndef KILN_OPTIMIZER_SORT_SORT_SCATTERS_H_
#define KILN_OPTIMIZER_SORT_SORT_SCATTERS_H_

#include "absl/status/status.h"
#include "hlo/module.h"

namespace kiln {

// Rewrites each scatter whose result could depend on the order in which its
// threads arrive. The updates are sorted by their places, those of one place
// are combined by a scan, and the last of each run is then scattered alone. Of
// updates that replace each other, the last wins.
//
// A combiner that may be neither regrouped nor reordered is refused.
//
// Needs: NormalizeModule has run, and LegalizeTypes, which would hide the
// combiners, has not.
absl::Status SortScatters(HloModule& module);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_SORT_SORT_SCATTERS_H_
