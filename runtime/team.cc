#include "runtime/team.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iterator>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace kiln {
namespace {

// The store cannot be interrupted, so a wait for it goes in steps.
constexpr std::chrono::milliseconds kStoreStep(500);

}  // namespace

absl::Status KeyValueStore::health() const {
  const std::lock_guard lock(mutex_);
  return health_;
}

void KeyValueStore::Fail(const absl::Status& error) {
  const std::lock_guard lock(mutex_);
  health_.Update(error);
}

Team::Team(Options options)
    : options_(std::move(options)), has_left_(options_.ids.size()) {}

Dims Team::IdsOf(const Dims& devices) const {
  Dims ids = devices;
  for (int64_t& id : ids) id = options_.ids[id];
  return ids;
}

void Team::Fail(const absl::Status& error) {
  const std::lock_guard lock(mutex_);
  status_.Update(error);
  changed_.notify_all();
}

void Team::Spoil(const absl::Status& error) {
  Fail(error);
  const std::lock_guard lock(mutex_);
  spoiled_.Update(error);
  for (const auto& [device, listener] : listeners_) listener(error);
}

void Team::OnSpoiled(int64_t device, Listener listener) {
  const std::lock_guard lock(mutex_);
  if (!spoiled_.ok()) listener(spoiled_);
  listeners_[device] = std::move(listener);
}

absl::Status Team::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

absl::Status Team::TimedOut(std::string_view awaited) const {
  return absl::DeadlineExceededError(absl::StrFormat(
      "waited %g s for %s; a peer has died, or runs other programs, or needs a "
      "longer KILN_PEER_TIMEOUT",
      std::chrono::duration<double>(options_.timeout).count(), awaited));
}

absl::StatusOr<std::vector<Team::Message>> Team::Meet(
    int64_t self, const Dims& members, std::optional<std::string> message,
    const Dims& senders) {
  const int64_t position = absl::c_find(members, self) - members.begin();
  const int64_t remote_count = absl::c_count_if(
      members, [&](int64_t device) { return IsRemote(device); });
  if (remote_count > 0) KILN_RETURN_IF_ERROR(options_.store->health());
  const Message own =
      message ? std::make_shared<std::string>(*std::move(message)) : nullptr;

  std::unique_lock lock(mutex_);
  Group& group = groups_[members];
  group.rounds.resize(members.size());
  const int64_t round = group.rounds[position]++;
  Meeting& meeting = group.meetings[round];
  if (meeting.messages.empty())
    meeting = {std::vector<Message>(members.size()),
               std::ssize(members) - remote_count};
  meeting.messages[position] = own;
  changed_.notify_all();
  lock.unlock();

  auto key_of = [&](int64_t sender) {
    return absl::StrCat(options_.name, "/", absl::StrJoin(members, ","), "/",
                        round, "/", sender);
  };
  if (own && remote_count > 0)
    KILN_RETURN_IF_ERROR(options_.store->Put(key_of(position), *own));
  std::vector<Message> received;
  received.reserve(senders.size());
  for (const int64_t sender : senders) {
    const int64_t device = members[sender];
    KILN_ASSIGN_OR_RETURN(received.emplace_back(),
                          IsRemote(device)
                              ? AwaitRemote(key_of(sender), device)
                              : AwaitLocal(meeting.messages[sender], device));
  }
  lock.lock();
  if (--meeting.pending == 0) group.meetings.erase(round);
  return received;
}

absl::StatusOr<Team::Message> Team::AwaitLocal(const Message& slot,
                                               int64_t device) {
  std::unique_lock lock(mutex_);
  const bool is_decided = changed_.wait_for(lock, options_.timeout, [&] {
    return slot || !status_.ok() || has_left_[device];
  });
  if (slot) return slot;
  KILN_RETURN_IF_ERROR(status_);
  if (!is_decided)
    return TimedOut(absl::StrCat("device ", options_.ids[device]));
  return absl::AbortedError(
      absl::StrFormat("device %d has ended the program without this collective",
                      options_.ids[device]));
}

absl::StatusOr<Team::Message> Team::AwaitRemote(const std::string& key,
                                                int64_t device) {
  const std::string awaited = absl::StrCat("device ", options_.ids[device]);
  const auto deadline = std::chrono::steady_clock::now() + options_.timeout;
  do {
    KILN_RETURN_IF_ERROR(status());
    absl::StatusOr<std::string> value =
        options_.store->Get(key, std::min(kStoreStep, options_.timeout));
    if (value.ok()) return std::make_shared<std::string>(*std::move(value));
    if (!absl::IsDeadlineExceeded(value.status()))
      return WithContext(value.status(),
                         absl::StrCat("while waiting for ", awaited));
  } while (std::chrono::steady_clock::now() < deadline);
  options_.store->Fail(TimedOut(awaited));
  return TimedOut(awaited);
}

Member::~Member() {
  Leave(absl::AbortedError("it could not start the program"));
}

void Member::Leave(const absl::Status& outcome) {
  if (std::exchange(has_left_, true)) return;
  const std::lock_guard lock(team_->mutex_);
  team_->status_.Update(WithContext(
      outcome, absl::StrCat("device ", team_->options_.ids[number_])));
  team_->has_left_[number_] = true;
  team_->changed_.notify_all();
}

}  // namespace kiln
