#ifndef KILN_OPTIMIZER_COLLECTIVES_LOWER_COLLECTIVES_H_
#define KILN_OPTIMIZER_COLLECTIVES_LOWER_COLLECTIVES_H_

#include "absl/status/status.h"
#include "hlo/module.h"

namespace kiln {

// Leaves only collectives that the runtime has; see base/collective.h. Any
// other reduction becomes an all-gather and elementwise work. Refuses groups
// that do not suit the module's devices or the instruction's shapes.
//
// Needs: MakeSynchronous has run. Run NormalizeModule afterwards.
// Guarantees: a collective has one operand, and any dimension of it is 0. No
// user reads its result on a device that receives nothing. Unless `keeps_all`,
// it moves data between devices.
absl::Status LowerCollectives(HloModule& module, bool keeps_all);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_COLLECTIVES_LOWER_COLLECTIVES_H_
