#ifndef KILN_RUNTIME_SIM_LAUNCH_H_
#define KILN_RUNTIME_SIM_LAUNCH_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "target/sim_abi.h"

namespace kiln::sim {

class Ledger;
class RaceChecker;

// What all the blocks of a launch have in common.
struct Launch {
  int64_t cluster_count() const { return grid.count() / cluster_blocks; }
  // Whether two arguments are one array, and the code allows that.
  bool Coincide(size_t a, size_t b) const {
    const DeviceSpan &x = arguments[a].memory, &y = arguments[b].memory;
    return program->regions[a].may_coincide &&
           program->regions[b].may_coincide && x.address == y.address &&
           x.size_bytes == y.size_bytes;
  }

  const Program* program = nullptr;
  Dim3 grid;
  Dim3 block;
  int64_t cluster_blocks = 1;
  int64_t dynamic_shared_bytes = 0;
  absl::Span<const KernelArgument> arguments;
  absl::Span<const int64_t> scalars;
  // Shuffles the order of blocks, warps and lanes.
  std::optional<uint64_t> seed;
  // Null unless traffic is counted.
  Ledger* ledger = nullptr;
  // Null unless races are checked.
  RaceChecker* races = nullptr;
};

}  // namespace kiln::sim

#endif  // KILN_RUNTIME_SIM_LAUNCH_H_
