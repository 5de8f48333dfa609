#ifndef KILN_OPTIMIZER_SPMD_PARTITION_H_
#define KILN_OPTIMIZER_SPMD_PARTITION_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hlo/module.h"

namespace kiln {

// What became of a program that was written for whole arrays.
struct Partitioning {
  // An instruction whose work is not divided as its shardings would have it.
  struct Gathered {
    // With the user's line.
    std::string name;
    std::string reason;
  };

  // For each array of the parameters and of the result, as HLO text. Both are
  // empty if the program was already one device's.
  std::vector<std::string> parameter_shardings;
  std::vector<std::string> result_shardings;
  std::vector<Gathered> gathered;
};

// Whether the module has a meaning only on all the devices that it declares:
// it has a collective, or code that is written for tiles.
bool NeedsItsDevices(const HloModule& module);

// Rewrites a program of several partitions as what each of them runs, on tiles
// of its arrays; see docs/sharding.md. A parameter with no sharding is
// replicated. A program that has collectives, and no custom call about
// shardings, is taken to be partitioned already.
//
// Needs: MakeSynchronous has run.
// Guarantees: the module's config has the shapes of tiles.
absl::StatusOr<Partitioning> PartitionModule(HloModule& module);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_SPMD_PARTITION_H_
