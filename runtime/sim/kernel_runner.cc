#include "runtime/sim/kernel_runner.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "base/status.h"
#include "runtime/sim/race_checker.h"

namespace kiln::sim {
namespace {

absl::Status CheckArguments(const Launch& launch) {
  const std::vector<Region>& regions = launch.program->regions;
  for (const auto& [kind, what, given] :
       {std::tuple(Region::Kind::kArgument, "arguments",
                   launch.arguments.size()),
        std::tuple(Region::Kind::kScalar, "scalars", launch.scalars.size())}) {
    const int64_t expected = std::ranges::count(regions, kind, &Region::kind);
    if (given != expected) {
      return InvalidArgument("it was given %d %s; expected %d", given, what,
                             expected);
    }
  }
  for (size_t i = 0; i < launch.arguments.size(); ++i) {
    const DeviceSpan& span = launch.arguments[i].memory;
    if (span.size_bytes > 0 && span.address % regions[i].alignment_bytes != 0) {
      return InvalidArgument("%s, at address %#x, is not aligned to %d bytes",
                             regions[i].name, span.address,
                             regions[i].alignment_bytes);
    }
  }
  return absl::OkStatus();
}

// Kernels are compiled on the promise that what one argument writes, no other
// touches, unless the two may be one array and are.
absl::Status CheckNoAliasing(const Launch& launch) {
  for (size_t i = 0; i < launch.arguments.size(); ++i) {
    if (!launch.arguments[i].writable) continue;
    for (size_t j = 0; j < launch.arguments.size(); ++j) {
      if (i != j &&
          Overlap(launch.arguments[i].memory, launch.arguments[j].memory) &&
          !launch.Coincide(i, j)) {
        return InvalidArgument(
            "argument %d is writable and overlaps argument %d", i, j);
      }
    }
  }
  return absl::OkStatus();
}

absl::Status CheckShape(const Launch& launch) {
  const Program& program = *launch.program;
  if (program.max_threads_per_block > 0) {
    KILN_RETURN_IF_ERROR(CheckLimit("threads per block", launch.block.count(),
                                    1, program.max_threads_per_block));
  }
  if (program.cluster_blocks > 0 &&
      program.cluster_blocks != launch.cluster_blocks) {
    return InvalidArgument("blocks per cluster is %d; it was compiled for %d",
                           launch.cluster_blocks, program.cluster_blocks);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckLimit(const char* what, int64_t value, int64_t low,
                        int64_t high) {
  if (value >= low && value <= high) return absl::OkStatus();
  return InvalidArgument("%s is %d; expected %d to %d", what, value, low, high);
}

bool Overlap(DeviceSpan a, DeviceSpan b) {
  return std::max(a.address, b.address) <
         std::min(a.address + a.size_bytes, b.address + b.size_bytes);
}

absl::Status KernelRunner::Run(Launch launch, int64_t spare_bytes) {
  KILN_RETURN_IF_ERROR(CheckArguments(launch));
  KILN_RETURN_IF_ERROR(CheckNoAliasing(launch));
  KILN_RETURN_IF_ERROR(CheckShape(launch));
  const std::lock_guard lock(mutex_);
  launch.seed = options_.seed;
  std::optional<Ledger> ledger;
  if (options_.count_traffic) {
    KILN_ASSIGN_OR_RETURN(Ledger created, Ledger::Create(launch.arguments));
    launch.ledger = &ledger.emplace(std::move(created));
  }
  std::optional<RaceChecker> races;
  if (options_.check_races) {
    KILN_ASSIGN_OR_RETURN(RaceChecker created,
                          RaceChecker::Create(launch, spare_bytes));
    launch.races = &races.emplace(std::move(created));
  }
  KILN_ASSIGN_OR_RETURN(const SimStats traffic, launcher_.Run(launch));
  stats_ += traffic;
  ++stats_.launches;
  return absl::OkStatus();
}

void KernelRunner::CountBulk(int64_t bytes_read, int64_t bytes_written) {
  const std::lock_guard lock(mutex_);
  ++stats_.launches;
  if (!options_.count_traffic) return;
  stats_ += {
      .bytes_read = bytes_read,
      .bytes_written = bytes_written,
      .bytes_wide = bytes_read + bytes_written,
      .bytes_coalesced = bytes_read + bytes_written,
  };
}

SimStats KernelRunner::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

}  // namespace kiln::sim
