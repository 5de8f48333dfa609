#ifndef KILN_OPTIMIZER_COLLECTIVES_COMBINE_COLLECTIVES_H_
#define KILN_OPTIMIZER_COLLECTIVES_COMBINE_COLLECTIVES_H_

#include "hlo/module.h"

namespace kiln {

// Makes one collective of several that are small, alike and independent, so
// that they pay the network's latency once.
//
// Needs: LowerCollectives and NormalizeModule have run.
void CombineCollectives(HloModule& module);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_COLLECTIVES_COMBINE_COLLECTIVES_H_
