#ifndef KILN_OPTIMIZER_COLLECTIVES_OVERLAP_COLLECTIVES_H_
#define KILN_OPTIMIZER_COLLECTIVES_OVERLAP_COLLECTIVES_H_

#include "hlo/module.h"

namespace kiln {

// Puts independent work between each collective and its first user, until that
// work has made as many bytes as the collective does. So the memory that this
// costs is of the order of the collectives that are under way.
//
// Needs: a scheduled module.
// Guarantees: it is still scheduled. Side effects and control flow pass
// nothing, and the readers of an array keep their order.
void OverlapCollectives(HloModule& module);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_COLLECTIVES_OVERLAP_COLLECTIVES_H_
