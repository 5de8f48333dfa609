#ifndef KILN_PJRT_JOB_H_
#define KILN_PJRT_JOB_H_

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/shape.h"
#include "pjrt/abi.h"
#include "runtime/team.h"

namespace kiln::pjrt {

// The processes that `jax.distributed` has brought together, as one client sees
// them. Without it there is one.
class Job {
 public:
  static absl::StatusOr<std::unique_ptr<Job>> Create(
      const ClientCreateArgs& arguments);

  int process() const { return process_; }

  // Tells the others of this process's devices, and returns those of each.
  absl::StatusOr<std::vector<std::vector<std::string>>> ShareDevices(
      const std::vector<std::string>& descriptions);

  // A program is given to its devices under this, so that all see one order.
  std::mutex& launch_mutex() { return launch_mutex_; }
  // For the next run on these devices, which each of their processes must also
  // ask for. It needs that mutex.
  std::shared_ptr<Team> NextTeam(Dims ids, std::vector<bool> is_remote);

 private:
  Job() = default;

  int process_ = 0;
  int process_count_ = 1;
  std::chrono::milliseconds timeout_ = kDefaultPeerTimeout;
  std::shared_ptr<KeyValueStore> store_;
  // Of this client's keys.
  std::string prefix_;
  std::mutex launch_mutex_;
  // By the ids of their devices.
  std::map<Dims, int64_t> runs_;
};

// The option of that name; null if the host gives none.
const NamedValue* FindOption(const ClientCreateArgs& arguments,
                             std::string_view name, ValueType type);

}  // namespace kiln::pjrt

#endif  // KILN_PJRT_JOB_H_
