#ifndef KILN_RUNTIME_TEAM_H_
#define KILN_RUNTIME_TEAM_H_

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/shape.h"

namespace kiln {

// Long enough for one host to compile while another waits.
inline constexpr std::chrono::milliseconds kDefaultPeerTimeout =
    std::chrono::minutes(10);

// What the processes of a job share. Any thread may call.
class KeyValueStore {
 public:
  virtual ~KeyValueStore() = default;

  // Each key is put once.
  virtual absl::Status Put(std::string_view key, std::string_view value) = 0;
  // Waits for the key. The error is DeadlineExceeded if it does not come.
  virtual absl::StatusOr<std::string> Get(
      std::string_view key, std::chrono::milliseconds timeout) = 0;

  // Once a wait for a peer has failed, the processes are out of step for good.
  // This is then the first such error.
  absl::Status health() const;
  void Fail(const absl::Status& error);

 private:
  mutable std::mutex mutex_;
  absl::Status health_;
};

// The devices that run one program together, once, as one process sees them.
// They are known by their numbers in the program. Any thread may call.
class Team {
 public:
  struct Options {
    // For each device, a number that it has in every team of the job.
    Dims ids;
    // Those that are in other processes, by number; empty if none is.
    std::vector<bool> is_remote = {};
    // For those, with a name that this run has in every process and no other
    // has.
    std::shared_ptr<KeyValueStore> store = nullptr;
    std::string name = {};
    // How long a device waits for another.
    std::chrono::milliseconds timeout = kDefaultPeerTimeout;
  };

  explicit Team(Options options);

  const Options& options() const { return options_; }
  // The ids of some devices.
  Dims IdsOf(const Dims& devices) const;

  // All of `members` call this, and make their calls for them in one order. A
  // device leaves a message if it has one, and waits for those of `senders`,
  // which are positions in `members`.
  using Message = std::shared_ptr<const std::string>;
  absl::StatusOr<std::vector<Message>> Meet(int64_t self, const Dims& members,
                                            std::optional<std::string> message,
                                            const Dims& senders);

  // Ends every wait in this process, now and later, with the first such error.
  void Fail(const absl::Status& error);
  absl::Status status() const;
  // The same, and tells the listeners that the results of collectives that seem
  // to succeed may be wrong. One that is added later is told at once.
  void Spoil(const absl::Status& error);
  using Listener = std::function<void(const absl::Status&)>;
  void OnSpoiled(int64_t device, Listener listener);
  // The error of a wait that has taken too long.
  absl::Status TimedOut(std::string_view awaited) const;

 private:
  friend class Member;

  struct Meeting {
    // By position; null until it comes.
    std::vector<Message> messages;
    // The members in this process that have not yet left it.
    int64_t pending = 0;
  };
  struct Group {
    // By position, how many meetings each has joined.
    Dims rounds;
    std::map<int64_t, Meeting> meetings;
  };

  bool IsRemote(int64_t device) const {
    return !options_.is_remote.empty() && options_.is_remote[device];
  }
  absl::StatusOr<Message> AwaitLocal(const Message& slot, int64_t device);
  absl::StatusOr<Message> AwaitRemote(const std::string& key, int64_t device);

  const Options options_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  absl::Status status_;
  absl::Status spoiled_;
  std::map<int64_t, Listener> listeners_;
  std::vector<bool> has_left_;
  std::map<Dims, Group> groups_;
};

// A device's place in a team. One that is dropped before it leaves fails the
// team, so that nobody waits for a device that never started.
class Member {
 public:
  Member(std::shared_ptr<Team> team, int64_t number)
      : team_(std::move(team)), number_(number) {}
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;
  ~Member();

  const std::shared_ptr<Team>& team() const { return team_; }
  int64_t number() const { return number_; }

  // After it has issued its last thunk, or has failed to. Only the first call
  // counts.
  void Leave(const absl::Status& outcome);

 private:
  const std::shared_ptr<Team> team_;
  const int64_t number_;
  bool has_left_ = false;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_TEAM_H_
