#ifndef KILN_RUNTIME_ASYNC_WORK_QUEUE_H_
#define KILN_RUNTIME_ASYNC_WORK_QUEUE_H_

#include <memory>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/async/completion.h"
#include "runtime/device.h"

namespace kiln {

// Runs tasks on one stream, in the order of submission, without holding up the
// threads that submit them. One thread issues them, since that may wait for the
// device or call the user. Another watches for their ends.
class WorkQueue {
 public:
  // It, and so all that it holds, lives until its work on the device has ended.
  using Task = absl::AnyInvocable<absl::Status(Stream&)>;

  static absl::StatusOr<std::unique_ptr<WorkQueue>> Create(
      std::shared_ptr<Device> device);
  // Waits for all tasks, unless it is called by one of their callbacks.
  ~WorkQueue();

  // `inputs` are earlier tasks. If one of them could not be issued, this one
  // fails with the same error and does not run. No task, of any queue, can
  // submit another.
  std::shared_ptr<Completion> Submit(
      Task task, std::vector<std::shared_ptr<Completion>> inputs = {});

  // The same for a task that only queues work, and waits for nothing. If the
  // device is idle the caller issues it, which is quicker than waking a thread.
  std::shared_ptr<Completion> SubmitBrief(
      Task task, std::vector<std::shared_ptr<Completion>> inputs = {});

  // The same for a task that only downloads what `input` made. Another task may
  // submit it, if `input` came before that one.
  std::shared_ptr<Completion> SubmitRead(Task task,
                                         std::shared_ptr<Completion> input);

  // Whether the caller is a task, or a callback of one.
  bool IsOwnThread() const;
  // Whether it is a task of any queue. Through collectives, this one may be
  // waiting for that.
  static bool IsInTask();

  // Waits until at most `count` tasks are unfinished. Returns at once on the
  // queue's own threads.
  void WaitForBacklog(size_t count);
  bool IsIdle() const;

 private:
  struct Job;
  struct State;

  explicit WorkQueue(std::shared_ptr<State> state);
  static void IssueJobs(const std::shared_ptr<State>& state);
  static void EndJobs(const std::shared_ptr<State>& state);

  std::shared_ptr<State> state_;
  std::thread issuer_;
  std::thread watcher_;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_ASYNC_WORK_QUEUE_H_
