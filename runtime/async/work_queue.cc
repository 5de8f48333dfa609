#include "runtime/async/work_queue.h"

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "base/status.h"

namespace kiln {
namespace {

thread_local bool is_issuer = false;

// Hands values from any thread to one other.
template <typename T>
class Mailbox {
 public:
  void Put(T value) {
    {
      const std::lock_guard lock(mutex_);
      values_.push_back(std::move(value));
    }
    // Under the lock, the thread would wake only to wait for that.
    changed_.notify_one();
  }

  void Close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_one();
  }

  // Nothing once it is closed and empty.
  std::optional<T> Take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || !values_.empty(); });
    return Pop();
  }

  // Nothing if it is empty now.
  std::optional<T> Poll() {
    const std::lock_guard lock(mutex_);
    return Pop();
  }

 private:
  std::optional<T> Pop() {
    if (values_.empty()) return std::nullopt;
    T value = std::move(values_.front());
    values_.pop_front();
    return value;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<T> values_;
  bool closed_ = false;
};

}  // namespace

struct WorkQueue::Job {
  Task task;
  std::vector<std::shared_ptr<Completion>> inputs;
  std::shared_ptr<Completion> completion;
  // Follows the task on the stream. Null if that could not be recorded.
  std::unique_ptr<Event> end = nullptr;
};

struct WorkQueue::State {
  absl::Status Issue(Job& job) try {
    for (const auto& input : job.inputs)
      KILN_RETURN_IF_ERROR(input->issue_status_);
    return job.task(*stream);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("the host is out of memory");
  }

  absl::Status RecordEnd(Job& job) {
    std::unique_ptr<Event> event = spare_events.Poll().value_or(nullptr);
    if (!event) {
      KILN_ASSIGN_OR_RETURN(event, device->CreateUntimedEvent());
    }
    KILN_RETURN_IF_ERROR(stream->Record(*event));
    job.end = std::move(event);
    return absl::OkStatus();
  }

  // Issues a job and hands it to the watcher. The caller holds `issue_mutex`.
  void Start(Job job) {
    absl::Status& status = job.completion->issue_status_;
    status = Issue(job);
    job.completion->is_issued_ = true;
    // A task that fails may have queued work before that.
    status.Update(RecordEnd(job));
    if (!job.end) stream->Synchronize().IgnoreError();
    issued.Put(std::move(job));
  }

  std::shared_ptr<Device> device;
  std::unique_ptr<Stream> stream;
  Mailbox<Job> submitted;
  Mailbox<Job> issued;
  Mailbox<std::unique_ptr<Event>> spare_events;
  std::mutex issue_mutex;

  std::mutex backlog_mutex;
  std::condition_variable backlog_shrank;
  size_t backlog = 0;
};

absl::StatusOr<std::unique_ptr<WorkQueue>> WorkQueue::Create(
    std::shared_ptr<Device> device) {
  auto state = std::make_shared<State>();
  KILN_ASSIGN_OR_RETURN(state->stream, device->CreateStream());
  state->device = std::move(device);
  return std::unique_ptr<WorkQueue>(new WorkQueue(std::move(state)));
}

WorkQueue::WorkQueue(std::shared_ptr<State> state)
    : state_(std::move(state)),
      issuer_(IssueJobs, state_),
      watcher_(EndJobs, state_) {}

WorkQueue::~WorkQueue() {
  state_->submitted.Close();
  const bool can_wait = !IsOwnThread();
  for (std::thread* thread : {&issuer_, &watcher_}) {
    can_wait ? thread->join() : thread->detach();
  }
}

void WorkQueue::IssueJobs(const std::shared_ptr<State>& state) {
  is_issuer = true;
  while (std::optional<Job> job = state->submitted.Take()) {
    const std::lock_guard lock(state->issue_mutex);
    state->Start(*std::move(job));
  }
  state->issued.Close();
}

void WorkQueue::EndJobs(const std::shared_ptr<State>& state) {
  while (std::optional<Job> job = state->issued.Take()) {
    const std::shared_ptr<Completion> completion = job->completion;
    absl::Status outcome = completion->issue_status_;
    if (job->end) {
      outcome.Update(job->end->Wait());
      state->spare_events.Put(std::move(job->end));
    }
    // Whoever learns of the end finds the task's resources released.
    job.reset();
    completion->End(outcome);
    const std::lock_guard lock(state->backlog_mutex);
    --state->backlog;
    state->backlog_shrank.notify_all();
  }
}

bool WorkQueue::IsInTask() { return is_issuer; }

bool WorkQueue::IsOwnThread() const {
  const std::thread::id id = std::this_thread::get_id();
  return id == issuer_.get_id() || id == watcher_.get_id();
}

std::shared_ptr<Completion> WorkQueue::Submit(
    Task task, std::vector<std::shared_ptr<Completion>> inputs) {
  if (IsInTask()) {
    return Completion::Ended(absl::FailedPreconditionError(
        "a host callback cannot give work to the device that waits for it; "
        "compute with NumPy or on the CPU there"));
  }
  auto completion = std::make_shared<Completion>();
  const std::lock_guard lock(state_->backlog_mutex);
  state_->submitted.Put({std::move(task), std::move(inputs), completion});
  ++state_->backlog;
  return completion;
}

std::shared_ptr<Completion> WorkQueue::SubmitBrief(
    Task task, std::vector<std::shared_ptr<Completion>> inputs) {
  std::unique_lock backlog_lock(state_->backlog_mutex);
  // A stream without a handle does the work itself, before it returns.
  if (state_->backlog > 0 || IsInTask() ||
      state_->stream->native_handle() == nullptr) {
    backlog_lock.unlock();
    return Submit(std::move(task), std::move(inputs));
  }
  // Taken before any later task can be submitted.
  const std::lock_guard issue_lock(state_->issue_mutex);
  ++state_->backlog;
  backlog_lock.unlock();
  auto completion = std::make_shared<Completion>();
  state_->Start({std::move(task), std::move(inputs), completion});
  return completion;
}

std::shared_ptr<Completion> WorkQueue::SubmitRead(
    Task task, std::shared_ptr<Completion> input) {
  if (std::this_thread::get_id() != issuer_.get_id() || !input->is_issued_) {
    return Submit(std::move(task), {std::move(input)});
  }
  Job job = {std::move(task), {std::move(input)}};
  return Completion::Ended(state_->Issue(job));
}

bool WorkQueue::IsIdle() const {
  const std::lock_guard lock(state_->backlog_mutex);
  return state_->backlog == 0;
}

void WorkQueue::WaitForBacklog(size_t count) {
  if (IsOwnThread() || IsInTask()) return;
  std::unique_lock lock(state_->backlog_mutex);
  state_->backlog_shrank.wait(lock, [&] { return state_->backlog <= count; });
}

}  // namespace kiln
