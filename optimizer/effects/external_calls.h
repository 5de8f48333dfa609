#ifndef KILN_OPTIMIZER_EFFECTS_EXTERNAL_CALLS_H_
#define KILN_OPTIMIZER_EFFECTS_EXTERNAL_CALLS_H_

#include <set>
#include <string>

#include "absl/status/status.h"
#include "hlo/module.h"

namespace kiln {

// Gives one form to all that leaves the program: transfers to and from the
// host, and calls to users' `targets`. Refuses a target that neither they nor
// Kiln supply.
//
// Needs: MakeSynchronous and ExpandLibraryOps have run.
// Guarantees: each is a custom-call of row-major arrays that gives a flat tuple
// of them; see hlo/host_transfer.h.
absl::Status PrepareExternalCalls(HloModule& module,
                                  const std::set<std::string>& targets);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_EFFECTS_EXTERNAL_CALLS_H_
