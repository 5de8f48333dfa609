#ifndef KILN_OPTIMIZER_EFFECTS_SYNCHRONOUS_H_
#define KILN_OPTIMIZER_EFFECTS_SYNCHRONOUS_H_

#include "absl/status/status.h"
#include "hlo/module.h"

namespace kiln {

// Removes what means nothing to a program whose order is Kiln's to choose: the
// halves of asynchronous ops, domains, placements, and constraints on
// shardings that leave no choice. Refuses, by name, dynamic dimensions and
// sends between devices.
//
// Needs: a verified module. Run NormalizeModule afterwards.
absl::Status MakeSynchronous(HloModule& module);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_EFFECTS_SYNCHRONOUS_H_
