#ifndef KILN_RUNTIME_SIM_KERNEL_RUNNER_H_
#define KILN_RUNTIME_SIM_KERNEL_RUNNER_H_

#include <cstdint>
#include <mutex>
#include <optional>

#include "absl/status/status.h"
#include "runtime/device.h"
#include "runtime/sim/launch.h"
#include "runtime/sim/launcher.h"
#include "runtime/sim/traffic.h"

namespace kiln::sim {

// An error that names `what`, unless the value is from `low` to `high`.
absl::Status CheckLimit(const char* what, int64_t value, int64_t low,
                        int64_t high);

bool Overlap(DeviceSpan a, DeviceSpan b);

// Checks launches against their programs, runs them one at a time, and keeps
// the totals. Every method may be called from any thread.
class KernelRunner {
 public:
  // As in SimOptions.
  struct Options {
    bool count_traffic = false;
    bool check_races = false;
    std::optional<uint64_t> seed;
  };

  explicit KernelRunner(const Options& options) : options_(options) {}

  // Supplies the launch's seed, ledger and race checker. The last may take
  // `spare_bytes` of the host's memory.
  absl::Status Run(Launch launch, int64_t spare_bytes);

  // For copies and library calls, which are taken to move their bytes
  // perfectly.
  void CountBulk(int64_t bytes_read, int64_t bytes_written);

  SimStats stats() const;

 private:
  const Options options_;
  // Guards what follows. A launch has all the cores.
  mutable std::mutex mutex_;
  Launcher launcher_;
  SimStats stats_;
};

}  // namespace kiln::sim

#endif  // KILN_RUNTIME_SIM_KERNEL_RUNNER_H_
