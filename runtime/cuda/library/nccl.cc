#include "runtime/cuda/library/nccl.h"

#include <cuda.h>

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/library/nccl_api.h"

namespace kiln::cuda {
namespace {

using Clock = std::chrono::steady_clock;
using OwnedEvent = Owned<CUevent, &Driver::EventDestroy>;

// The watcher only finds failures, so it may be slow. A call that is in
// progress holds up the program.
constexpr std::chrono::milliseconds kWatchPeriod(10);
constexpr std::chrono::microseconds kProgressPeriod(20);

// Far fewer than fill a stream. A call would block on one that is full, and
// keep the watcher out.
constexpr size_t kMaxQueued = 128;

// Lets other devices fail a context for as long as it exists.
struct Alarm {
  void Raise(const absl::Status& error) {
    const std::lock_guard lock(mutex);
    if (context != nullptr)
      context->Fail(WithContext(
          error, "a collective failed, and this process has lost the GPU"));
  }

  std::mutex mutex;
  Context* context = nullptr;
};

absl::StatusOr<nccl::Api> LoadApi(const Libraries& libraries) {
  KILN_ASSIGN_OR_RETURN(const SharedLibrary library,
                        libraries.Open(nccl::kName));
  nccl::Api api = {.statuses = library.statuses()};
#define KILN_RESOLVE(name, parameters) \
  KILN_RETURN_IF_ERROR(library.Resolve("nccl" #name, api.name));
  KILN_NCCL_FUNCTIONS(KILN_RESOLVE)
#undef KILN_RESOLVE
  return api;
}

// Of a type that IsNativeReduction accepts. A pred is a u8.
nccl::Type TypeOf(ElementType type) {
  using enum ElementType;
  constexpr std::pair<ElementType, nccl::Type> kTypes[] = {
      {kS8, nccl::kS8},   {kS32, nccl::kS32}, {kU32, nccl::kU32},
      {kS64, nccl::kS64}, {kU64, nccl::kU64}, {kF16, nccl::kF16},
      {kF32, nccl::kF32}, {kF64, nccl::kF64}, {kBF16, nccl::kBF16}};
  for (const auto& [ours, theirs] : kTypes) {
    if (ours == type) return theirs;
  }
  return nccl::kU8;
}

nccl::Operation OperationOf(Reduction reduction) {
  if (reduction == Reduction::kSum) return nccl::kSum;
  if (reduction == Reduction::kProduct) return nccl::kProduct;
  return reduction == Reduction::kMin ? nccl::kMin : nccl::kMax;
}

// Makes the calls for one array, within a group, and adds their results. What
// is only moved goes as bytes.
void Post(const nccl::Api& api, const Exchange& exchange,
          const Exchange::Array& array, nccl::Comm comm, CUstream stream,
          std::vector<int>& results) {
  const auto& [type, input, output] = array;
  auto send = [&](DeviceSpan from, int64_t peer) {
    results.push_back(api.Send(PointerTo(from), from.size_bytes, nccl::kU8,
                               static_cast<int>(peer), comm, stream));
  };
  auto receive = [&](DeviceSpan to, int64_t peer) {
    results.push_back(api.Recv(PointerTo(to), to.size_bytes, nccl::kU8,
                               static_cast<int>(peer), comm, stream));
  };
  switch (exchange.kind) {
    case CollectiveKind::kAllGather:
      return results.push_back(
          api.AllGather(PointerTo(input), PointerTo(output), input.size_bytes,
                        nccl::kU8, comm, stream));
    case CollectiveKind::kAllReduce:
    case CollectiveKind::kReduceScatter:
      return results.push_back((exchange.kind == CollectiveKind::kAllReduce
                                    ? api.AllReduce
                                    : api.ReduceScatter)(
          PointerTo(input), PointerTo(output),
          output.size_bytes / ByteWidth(type), TypeOf(type),
          OperationOf(exchange.reduction), comm, stream));
    case CollectiveKind::kBroadcast:
      return results.push_back(
          api.Broadcast(PointerTo(input), PointerTo(output), input.size_bytes,
                        nccl::kU8, /*root=*/0, comm, stream));
    case CollectiveKind::kAllToAll: {
      const int64_t block_bytes =
          input.size_bytes / std::ssize(exchange.members);
      for (int64_t peer = 0; peer < std::ssize(exchange.members); ++peer) {
        send(input.Subspan(peer * block_bytes, block_bytes), peer);
        receive(output.Subspan(peer * block_bytes, block_bytes), peer);
      }
      return;
    }
    case CollectiveKind::kPermute:
      if (exchange.target) send(input, *exchange.target);
      if (exchange.source) receive(output, *exchange.source);
      return;
  }
}

class NcclCommunicator final : public Communicator {
 public:
  explicit NcclCommunicator(Libraries& libraries)
      : libraries_(libraries),
        context_(libraries.context()),
        watcher_([this](const std::stop_token& stop) { Watch(stop); }) {
    alarm_->context = &context_;
  }

  ~NcclCommunicator() override {
    watcher_.request_stop();
    watcher_.join();
    if (const absl::Status health = context_.MakeCurrent(); !health.ok())
      Abort(health).IgnoreError();
    for (const auto& [ids, comm] : comms_) api_.CommDestroy(comm);
    const std::lock_guard lock(alarm_->mutex);
    alarm_->context = nullptr;
  }

  absl::Status Enqueue(const Exchange& exchange, const Member& self,
                       Stream& stream) override {
    self.team()->OnSpoiled(
        self.number(),
        [alarm = alarm_](const absl::Status& error) { alarm->Raise(error); });
    // Nothing is lost as long as nothing has started.
    KILN_RETURN_IF_ERROR(self.team()->status());
    std::unique_lock lock(mutex_);
    team_ = self.team();
    while (queue_.size() >= kMaxQueued) {
      KILN_RETURN_IF_ERROR(Pause(lock));
      KILN_RETURN_IF_ERROR(Inspect());
    }
    KILN_ASSIGN_OR_RETURN(const nccl::Comm comm, CommFor(exchange, self, lock));
    const auto handle = static_cast<CUstream>(stream.native_handle());
    Queued queued = {comm, self.team(), Describe(exchange, self)};
    KILN_ASSIGN_OR_RETURN(queued.start, Record(handle));

    std::vector<int> results = {api_.GroupStart()};
    for (const Exchange::Array& array : exchange.arrays)
      Post(api_, exchange, array, comm, handle, results);
    results.push_back(api_.GroupEnd());
    for (const int result : results)
      KILN_RETURN_IF_ERROR(Check(queued.what, result));
    // Only then is the work on the stream.
    KILN_RETURN_IF_ERROR(Settle(comm, *queued.team, queued.what, lock));
    KILN_ASSIGN_OR_RETURN(queued.end, Record(handle));
    queue_.push_back(std::move(queued));
    changed_.notify_one();
    return absl::OkStatus();
  }

 private:
  struct Queued {
    nccl::Comm comm;
    std::shared_ptr<Team> team;
    std::string what;
    std::unique_ptr<OwnedEvent> start = nullptr;
    std::unique_ptr<OwnedEvent> end = nullptr;
    // From when it is seen to have started.
    std::optional<Clock::time_point> deadline = std::nullopt;
  };

  static std::string Describe(const Exchange& exchange, const Member& self) {
    return absl::StrCat(
        "NCCL's ", kCollectiveNames[static_cast<int>(exchange.kind)], " among ",
        exchange.members.size(), " devices, on device ",
        self.team()->options().ids[self.number()]);
  }

  // The rest need the mutex.

  // Ends NCCL's kernels. Those leave wrong values in their outputs, and hand
  // them to their peers, which therefore must fail first.
  absl::Status Abort(const absl::Status& error) {
    alarm_->Raise(error);
    for (const Queued& queued : queue_) queued.team->Spoil(error);
    if (team_) team_->Spoil(error);
    {
      // An abort waits for its communicator's work, which may be queued behind
      // that of another.
      std::vector<std::jthread> aborts;
      aborts.reserve(comms_.size());
      for (const auto& [ids, comm] : comms_)
        aborts.emplace_back(api_.CommAbort, comm);
    }
    comms_.clear();
    queue_.clear();
    return context_.Health();
  }

  absl::Status Check(std::string_view what, int result) {
    if (result == 0 || result == nccl::kInProgress) return absl::OkStatus();
    return Abort(api_.statuses.ToStatus(what, result));
  }

  absl::StatusOr<bool> IsInProgress(nccl::Comm comm, std::string_view what) {
    int state = 0;
    KILN_RETURN_IF_ERROR(Check(what, api_.CommGetAsyncError(comm, &state)));
    KILN_RETURN_IF_ERROR(Check(what, state));
    return state == nccl::kInProgress;
  }

  absl::Status CheckWait(const Team& team, std::string_view what,
                         Clock::time_point deadline) {
    absl::Status status = team.status();
    if (Clock::now() > deadline) status.Update(team.TimedOut(what));
    return status.ok() ? status : Abort(status);
  }

  // The watcher may abort meanwhile.
  absl::Status Pause(std::unique_lock<std::mutex>& lock) {
    lock.unlock();
    std::this_thread::sleep_for(kProgressPeriod);
    lock.lock();
    return context_.Health();
  }

  absl::Status Settle(nccl::Comm comm, const Team& team, std::string_view what,
                      std::unique_lock<std::mutex>& lock) {
    const Clock::time_point deadline = Clock::now() + team.options().timeout;
    while (true) {
      KILN_ASSIGN_OR_RETURN(const bool is_busy, IsInProgress(comm, what));
      if (!is_busy) return absl::OkStatus();
      KILN_RETURN_IF_ERROR(CheckWait(team, what, deadline));
      KILN_RETURN_IF_ERROR(Pause(lock));
    }
  }

  absl::StatusOr<nccl::Comm> CommFor(const Exchange& exchange,
                                     const Member& self,
                                     std::unique_lock<std::mutex>& lock) {
    KILN_RETURN_IF_ERROR(context_.MakeCurrent());
    Team& team = *self.team();
    const Dims ids = team.IdsOf(exchange.members);
    if (const auto found = comms_.find(ids); found != comms_.end())
      return found->second;
    if (api_.GetUniqueId == nullptr) {
      KILN_ASSIGN_OR_RETURN(api_, LoadApi(libraries_));
    }

    nccl::UniqueId id = {};
    std::optional<std::string> message;
    if (exchange.rank == 0) {
      KILN_RETURN_IF_ERROR(
          api_.statuses.ToStatus("ncclGetUniqueId", api_.GetUniqueId(&id)));
      message.emplace(id.bytes, sizeof(id.bytes));
    }
    lock.unlock();
    const auto received =
        team.Meet(self.number(), exchange.members, std::move(message), {0});
    lock.lock();
    KILN_RETURN_IF_ERROR(received.status());
    KILN_RETURN_IF_ERROR(context_.MakeCurrent());
    received->front()->copy(id.bytes, sizeof(id.bytes));

    const std::string what =
        absl::StrCat("the start of ", Describe(exchange, self));
    nccl::Comm comm = nullptr;
    nccl::Config config;
    const int result =
        api_.CommInitRankConfig(&comm, static_cast<int>(ids.size()), id,
                                static_cast<int>(exchange.rank), &config);
    if (comm != nullptr) comms_[ids] = comm;
    KILN_RETURN_IF_ERROR(Check(what, result));
    KILN_RETURN_IF_ERROR(Settle(comm, team, what, lock));
    return comm;
  }

  absl::StatusOr<std::unique_ptr<OwnedEvent>> Record(CUstream stream) {
    if (spare_events_.empty()) {
      auto event = std::make_unique<OwnedEvent>(context_);
      KILN_RETURN_IF_ERROR(
          event->Create(&Driver::EventCreate, CU_EVENT_DISABLE_TIMING));
      spare_events_.push_back(std::move(event));
    }
    std::unique_ptr<OwnedEvent> event = std::move(spare_events_.back());
    spare_events_.pop_back();
    KILN_RETURN_IF_ERROR(
        context_.Call(&Driver::EventRecord, event->get(), stream));
    return event;
  }

  // Forgets what has ended, and checks the first that has not.
  absl::Status Inspect() {
    while (!queue_.empty()) {
      Queued& first = queue_.front();
      // Copies, since an abort empties the queue.
      const std::string what = first.what;
      const std::shared_ptr<Team> team = first.team;
      KILN_RETURN_IF_ERROR(IsInProgress(first.comm, what).status());
      KILN_ASSIGN_OR_RETURN(const bool has_ended,
                            context_.IsReached(first.end->get()));
      if (has_ended) {
        spare_events_.push_back(std::move(first.start));
        spare_events_.push_back(std::move(first.end));
        queue_.pop_front();
        continue;
      }
      KILN_ASSIGN_OR_RETURN(const bool has_started,
                            context_.IsReached(first.start->get()));
      if (!has_started) break;
      const Clock::time_point deadline =
          first.deadline.value_or(Clock::now() + team->options().timeout);
      first.deadline = deadline;
      return CheckWait(*team, what, deadline);
    }
    return absl::OkStatus();
  }

  void Watch(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return !queue_.empty(); }) &&
           !stop.stop_requested()) {
      if (const absl::Status status = Inspect(); !status.ok())
        Abort(status).IgnoreError();
      changed_.wait_for(lock, stop, kWatchPeriod, [] { return false; });
    }
  }

  Libraries& libraries_;
  Context& context_;
  // No thread may be in a call of NCCL while another aborts.
  std::mutex mutex_;
  std::condition_variable_any changed_;
  nccl::Api api_;
  // By the ids of their members.
  std::map<Dims, nccl::Comm> comms_;
  std::deque<Queued> queue_;
  // That of the latest exchange.
  std::shared_ptr<Team> team_;
  const std::shared_ptr<Alarm> alarm_ = std::make_shared<Alarm>();
  std::vector<std::unique_ptr<OwnedEvent>> spare_events_;
  std::jthread watcher_;
};

}  // namespace

std::unique_ptr<Communicator> CreateNcclCommunicator(Libraries& libraries) {
  return std::make_unique<NcclCommunicator>(libraries);
}

}  // namespace kiln::cuda
