#include "pjrt/job.h"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "backend/open_device.h"
#include "base/status.h"
#include "pjrt/objects.h"
#include "pjrt/wire.pb.h"

namespace kiln::pjrt {
namespace {

absl::Status Consume(Error* error) {
  const std::unique_ptr<Error> owned(error);
  return owned ? owned->status : absl::OkStatus();
}

class HostStore final : public KeyValueStore {
 public:
  explicit HostStore(const StoreCallbacks& callbacks) : callbacks_(callbacks) {}

  absl::Status Put(std::string_view key, std::string_view value) override {
    ErrorMaker make_error = MakeHostError;
    StorePutArgs a = {
        {sizeof(a), nullptr}, key, value, &make_error, callbacks_.put_context};
    return Consume(callbacks_.put(&a));
  }

  absl::StatusOr<std::string> Get(std::string_view key,
                                  std::chrono::milliseconds timeout) override {
    ErrorMaker make_error = MakeHostError;
    StoreGetArgs a = {{sizeof(a), nullptr},
                      key,
                      static_cast<int>(timeout.count()),
                      &make_error,
                      callbacks_.get_context};
    KILN_RETURN_IF_ERROR(Consume(callbacks_.get(&a)));
    const std::unique_ptr<char, void (*)(char*)> value(a.value, a.deleter);
    return std::string(value.get(), a.value_size);
  }

 private:
  const StoreCallbacks callbacks_;
};

}  // namespace

const NamedValue* FindOption(const ClientCreateArgs& arguments,
                             std::string_view name, ValueType type) {
  for (const NamedValue& option : arguments.options.span()) {
    if (option.name.view() == name && option.type == type) return &option;
  }
  return nullptr;
}

absl::StatusOr<std::unique_ptr<Job>> Job::Create(
    const ClientCreateArgs& arguments) {
  auto job = absl::WrapUnique(new Job);
  KILN_ASSIGN_OR_RETURN(job->timeout_, PeerTimeout());
  const NamedValue* count =
      FindOption(arguments, "num_nodes", ValueType::kInt64);
  const NamedValue* process =
      FindOption(arguments, "node_id", ValueType::kInt64);
  if (count == nullptr || count->int64_value <= 1) return job;
  if (process == nullptr || process->int64_value < 0 ||
      process->int64_value >= count->int64_value ||
      arguments.store.get == nullptr) {
    return InvalidArgument(
        "a client of %d processes needs its node_id and a key-value store",
        count->int64_value);
  }
  job->process_ = static_cast<int>(process->int64_value);
  job->process_count_ = static_cast<int>(count->int64_value);
  job->store_ = std::make_shared<HostStore>(arguments.store);
  // The store outlives a client, and its processes may all make another.
  static std::atomic<int> generation = 0;
  job->prefix_ = absl::StrCat("kiln/", generation++);
  return job;
}

absl::StatusOr<std::vector<std::vector<std::string>>> Job::ShareDevices(
    const std::vector<std::string>& descriptions) {
  std::vector<std::vector<std::string>> all(process_count_, descriptions);
  if (process_count_ == 1) return all;
  auto key_of = [&](int process) {
    return absl::StrCat(prefix_, "/devices/", process);
  };
  wire::ProcessDevices message;
  message.mutable_descriptions()->Assign(descriptions.begin(),
                                         descriptions.end());
  KILN_RETURN_IF_ERROR(
      store_->Put(key_of(process_), message.SerializeAsString()));
  for (int process = 0; process < process_count_; ++process) {
    const absl::StatusOr<std::string> bytes =
        store_->Get(key_of(process), timeout_);
    if (absl::IsDeadlineExceeded(bytes.status())) {
      return absl::DeadlineExceededError(absl::StrFormat(
          "waited %g s for process %d to start Kiln; it has died, or uses "
          "another "
          "platform, or needs a longer KILN_PEER_TIMEOUT",
          std::chrono::duration<double>(timeout_).count(), process));
    }
    KILN_RETURN_IF_ERROR(bytes.status());
    if (!message.ParseFromString(*bytes))
      return InvalidArgument("the devices of process %d do not parse", process);
    all[process].assign(message.descriptions().begin(),
                        message.descriptions().end());
  }
  return all;
}

std::shared_ptr<Team> Job::NextTeam(Dims ids, std::vector<bool> is_remote) {
  std::string name;
  if (absl::c_contains(is_remote, true)) {
    name = absl::StrCat(prefix_, "/runs/", absl::StrJoin(ids, ","), "/",
                        runs_[ids]++);
  }
  return std::make_shared<Team>(Team::Options{
      std::move(ids), std::move(is_remote), store_, std::move(name), timeout_});
}

}  // namespace kiln::pjrt
