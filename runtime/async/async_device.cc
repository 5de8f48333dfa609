#include "runtime/async/async_device.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "runtime/async/strided_copy.h"

namespace kiln {
namespace {

using Block = MemoryPool::Block;

// Enough to keep a device busy, and few enough that Ctrl-C is soon obeyed.
constexpr size_t kMaxBacklog = 64;
// Copying less than this is quicker than tracking the caller's memory.
constexpr int64_t kMinLentBytes = int64_t{1} << 20;
constexpr size_t kListedShapes = 8;

absl::Status Read(Stream& stream, DeviceSpan source, const Shape& from,
                  const Shape& to, std::byte* destination) {
  const Dims strides = ByteStrides(from);
  if (HasLayout(strides, to))
    return stream.Download(
        source, {destination, static_cast<size_t>(source.size_bytes)});
  std::vector<std::byte> staged(source.size_bytes);
  KILN_RETURN_IF_ERROR(stream.Download(source, absl::MakeSpan(staged)));
  GatherStrided(staged.data(), strides, to, destination);
  return absl::OkStatus();
}

bool IsToken(const Shape& shape) { return shape.type() == ElementType::kToken; }

absl::Status CheckArguments(const AsyncProgram& program,
                            absl::Span<const AsyncDevice::Argument> arguments) {
  const absl::Span<const Shape> parameters = program.parameters();
  if (arguments.size() != parameters.size()) {
    return InvalidArgument("the program takes %d arrays, but was given %d",
                           parameters.size(), arguments.size());
  }
  absl::flat_hash_map<const AsyncArray*, int> uses;
  uses.reserve(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Shape& shape = arguments[i].array->shape();
    ++uses[arguments[i].array];
    if (shape == parameters[i] || IsToken(parameters[i])) continue;
    if (!shape.IsCompatible(parameters[i]) ||
        !HasLayout(ByteStrides(shape), parameters[i])) {
      return InvalidArgument("argument %d is %s; expected %s", i,
                             shape.ToStringWithLayout(),
                             parameters[i].ToStringWithLayout());
    }
  }
  for (const Allocation& allocation : program.executable().allocations) {
    if (!allocation.parameter || !allocation.result) continue;
    const auto& [array, is_donatable] = arguments[*allocation.parameter];
    if (is_donatable && uses.at(array) > 1) {
      return InvalidArgument(
          "argument %d is donated, but the same array is also another argument",
          *allocation.parameter);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Block> AsyncArray::memory() const {
  const std::lock_guard lock(mutex_);
  if (!memory_) return InvalidArgument("the array has been deleted or donated");
  return memory_;
}

bool AsyncArray::IsDeleted() const {
  const std::lock_guard lock(mutex_);
  return !memory_;
}

void AsyncArray::Delete() {
  const std::lock_guard lock(mutex_);
  memory_ = nullptr;
}

AsyncProgram::AsyncProgram(std::shared_ptr<Device> device,
                           std::shared_ptr<const Executable> executable,
                           LoadedExecutable loaded)
    : device_(std::move(device)),
      executable_(std::move(executable)),
      loaded_(std::move(loaded)),
      parameters_(executable_->ParameterArrays()),
      results_(executable_->ResultArrays()),
      is_brief_(absl::c_all_of(executable_->thunks, [](const Thunk& thunk) {
        return thunk.Sequences().empty() && !thunk.IsExternal();
      })) {}

absl::StatusOr<std::unique_ptr<AsyncDevice>> AsyncDevice::Create(
    std::unique_ptr<Device> device) {
  std::shared_ptr<Device> shared = std::move(device);
  KILN_ASSIGN_OR_RETURN(auto read_stream, shared->CreateStream());
  KILN_ASSIGN_OR_RETURN(auto queue, WorkQueue::Create(shared));
  return std::unique_ptr<AsyncDevice>(new AsyncDevice(
      std::move(shared), std::move(read_stream), std::move(queue)));
}

AsyncDevice::AsyncDevice(std::shared_ptr<Device> device,
                         std::unique_ptr<Stream> read_stream,
                         std::unique_ptr<WorkQueue> queue)
    : device_(std::move(device)),
      pool_(std::make_shared<MemoryPool>(device_)),
      read_stream_(std::move(read_stream)),
      queue_(std::move(queue)) {}

void AsyncDevice::Cancel() {
  const std::lock_guard lock(stop_mutex_);
  std::exchange(stop_, {}).request_stop();
}

void AsyncDevice::ReleaseMemory() {
  if (queue_->IsOwnThread() || WorkQueue::IsInTask()) return;
  std::unique_lock lock(readers_mutex_);
  const std::vector<std::shared_ptr<Completion>> readers = readers_;
  lock.unlock();
  for (const auto& reader : readers) reader->Await().IgnoreError();
  // The segments go with the task, once all work before it has ended.
  queue_
      ->Submit([segments = pool_->TakeFreeSegments()](Stream&) {
        return absl::OkStatus();
      })
      ->Await()
      .IgnoreError();
}

absl::Status AsyncDevice::ExplainExhaustion(const absl::Status& error) const {
  if (!absl::IsResourceExhausted(error)) return error;
  const MemoryStats stats = pool_->stats();
  return ResourceExhausted("%s. Arrays take %d of the device's %d bytes%s%s",
                           error.message(), stats.bytes_in_use,
                           device_->info().memory_bytes,
                           stats.bytes_in_use > 0 ? "; the largest are:" : "",
                           pool_->DescribeLargest(kListedShapes));
}

absl::StatusOr<Block> AsyncDevice::Allocate(const Shape& shape) {
  absl::StatusOr<Block> block = pool_->Allocate(shape);
  if (absl::IsResourceExhausted(block.status())) {
    ReleaseMemory();
    block = pool_->Allocate(shape);
  }
  if (block.ok()) return block;
  return ExplainExhaustion(WithContext(
      block.status(), shape.is_tuple()
                          ? "cannot allocate temporary memory"
                          : absl::StrCat("cannot allocate ", shape)));
}

absl::StatusOr<AsyncDevice::Uploaded> AsyncDevice::Upload(
    const std::byte* source, absl::Span<const int64_t> byte_strides,
    const Shape& shape, bool is_lent) {
  KILN_ASSIGN_OR_RETURN(Block block, Allocate(shape));
  const int64_t size_bytes = shape.size_bytes();
  is_lent =
      is_lent && size_bytes >= kMinLentBytes && HasLayout(byte_strides, shape);
  std::vector<std::byte> staged;
  if (!is_lent) {
    staged.resize(size_bytes);
    if (!IsToken(shape))
      GatherStrided(source, byte_strides, shape, staged.data());
    source = staged.data();
  }
  std::shared_ptr<Completion> ready = queue_->Submit(
      [source, staged = std::move(staged), to = *block](Stream& stream) {
        return stream.Upload({source, static_cast<size_t>(to.size_bytes)}, to);
      });
  return Uploaded{std::make_unique<AsyncArray>(shape, std::move(block), ready),
                  is_lent ? ready : Completion::Ended(absl::OkStatus())};
}

std::shared_ptr<Completion> AsyncDevice::Download(const AsyncArray& array,
                                                  const Shape& shape,
                                                  std::byte* destination) {
  const absl::StatusOr<Block> block = array.memory();
  if (!block.ok()) return Completion::Ended(block.status());
  // A callback on another device cannot queue behind what may wait for it.
  if (WorkQueue::IsInTask() && !queue_->IsOwnThread())
    array.ready()->Await().IgnoreError();
  if (const std::optional<absl::Status> outcome = array.ready()->Poll()) {
    return Completion::Ended(
        outcome->ok()
            ? Read(*read_stream_, **block, array.shape(), shape, destination)
            : *outcome);
  }
  return queue_->SubmitRead(
      [source = **block, from = array.shape(), shape,
       destination](Stream& stream) {
        return Read(stream, source, from, shape, destination);
      },
      array.ready());
}

absl::StatusOr<std::unique_ptr<AsyncArray>> AsyncDevice::Copy(
    const AsyncArray& array) {
  KILN_ASSIGN_OR_RETURN(const Block source, array.memory());
  KILN_ASSIGN_OR_RETURN(Block block, Allocate(array.shape()));
  std::shared_ptr<Completion> ready =
      queue_->SubmitBrief([from = *source, to = *block](
                              Stream& stream) { return stream.Copy(from, to); },
                          {array.ready()});
  return std::make_unique<AsyncArray>(array.shape(), std::move(block),
                                      std::move(ready));
}

absl::StatusOr<std::unique_ptr<AsyncArray>> AsyncDevice::CopyFrom(
    AsyncDevice& peer, const AsyncArray& array) {
  if (&peer == this) return Copy(array);
  KILN_ASSIGN_OR_RETURN(Block source, array.memory());
  KILN_ASSIGN_OR_RETURN(Block block, Allocate(array.shape()));
  // The peer's order of work does not guard the source, so the task holds it.
  std::shared_ptr<Completion> ready =
      queue_->Submit([ours = device_, theirs = peer.device_,
                      written = array.ready(), source = std::move(source),
                      to = *block](Stream& stream) -> absl::Status {
        KILN_RETURN_IF_ERROR(written->Await());
        return ours->CopyFrom(*theirs, *source, to, stream);
      });
  const std::lock_guard lock(peer.readers_mutex_);
  std::erase_if(peer.readers_,
                [](const auto& reader) { return reader->Poll().has_value(); });
  peer.readers_.push_back(ready);
  return std::make_unique<AsyncArray>(array.shape(), std::move(block),
                                      std::move(ready));
}

absl::StatusOr<std::shared_ptr<const AsyncProgram>> AsyncDevice::Load(
    std::shared_ptr<const Executable> executable,
    const CustomCallRegistry& targets) {
  absl::StatusOr<LoadedExecutable> loaded =
      LoadedExecutable::Load(*device_, *executable, std::nullopt, targets);
  if (absl::IsResourceExhausted(loaded.status())) {
    ReleaseMemory();
    loaded =
        LoadedExecutable::Load(*device_, *executable, std::nullopt, targets);
  }
  KILN_RETURN_IF_ERROR(ExplainExhaustion(loaded.status()));
  return std::shared_ptr<const AsyncProgram>(
      new AsyncProgram(device_, std::move(executable), *std::move(loaded)));
}

absl::StatusOr<AsyncDevice::Execution> AsyncDevice::Execute(
    const std::shared_ptr<const AsyncProgram>& program,
    absl::Span<const Argument> arguments, std::unique_ptr<HostChannels> host) {
  KILN_ASSIGN_OR_RETURN(Prepared prepared, Prepare(program, arguments));
  return Start(std::move(prepared), std::move(host));
}

absl::StatusOr<AsyncDevice::Prepared> AsyncDevice::Prepare(
    std::shared_ptr<const AsyncProgram> program,
    absl::Span<const Argument> arguments) {
  KILN_RETURN_IF_ERROR(CheckArguments(*program, arguments));
  if (program->executable().device_count() > 1) {
    std::call_once(collectives_made_,
                   [&] { collectives_ = CollectiveStream::Create(*device_); });
    KILN_RETURN_IF_ERROR(collectives_.status());
  }
  queue_->WaitForBacklog(kMaxBacklog);

  const std::vector<Allocation>& allocations =
      program->executable().allocations;
  std::vector<Block> blocks(allocations.size());
  for (size_t i = 0; i < allocations.size(); ++i) {
    const Allocation& allocation = allocations[i];
    if (allocation.parameter &&
        !IsToken(program->parameters()[*allocation.parameter])) {
      KILN_ASSIGN_OR_RETURN(blocks[i],
                            arguments[*allocation.parameter].array->memory());
    } else if (!allocation.constant) {
      KILN_ASSIGN_OR_RETURN(
          blocks[i],
          Allocate(allocation.result
                       ? program->results()[*allocation.result]
                       : Shape::Tuple({Shape(ElementType::kU8,
                                             {allocation.size_bytes})})));
    }
  }
  std::vector<Block> spares(allocations.size());
  for (size_t i = 0; i < allocations.size(); ++i) {
    const auto& [size_bytes, parameter, result, constant, is_state] =
        allocations[i];
    // One use is the array's, and one is ours.
    if (!parameter || !result ||
        (arguments[*parameter].is_donatable && blocks[i].use_count() <= 2))
      continue;
    KILN_ASSIGN_OR_RETURN(spares[i], Allocate(program->results()[*result]));
  }
  return Prepared{std::move(program),
                  {arguments.begin(), arguments.end()},
                  std::move(blocks),
                  std::move(spares)};
}

absl::StatusOr<AsyncDevice::Execution> AsyncDevice::Start(
    Prepared prepared, std::unique_ptr<HostChannels> host,
    const std::shared_ptr<Member>& member) {
  auto& [program, arguments, blocks, spares] = prepared;
  const std::vector<Allocation>& allocations =
      program->executable().allocations;
  // The program overwrites a copy of what it may not take, and of what another
  // thread is reading.
  std::vector<Block> originals;
  std::vector<std::pair<DeviceSpan, DeviceSpan>> copies;
  for (size_t i = 0; i < allocations.size(); ++i) {
    const Allocation& allocation = allocations[i];
    if (!allocation.parameter || !allocation.result) continue;
    const auto& [array, is_donatable] = arguments[*allocation.parameter];
    if (is_donatable) array->Delete();
    if (blocks[i].use_count() == 1) continue;
    originals.push_back(blocks[i]);
    if (!spares[i]) {
      KILN_ASSIGN_OR_RETURN(spares[i],
                            Allocate(program->results()[*allocation.result]));
    }
    blocks[i] = std::move(spares[i]);
    copies.emplace_back(*originals.back(), *blocks[i]);
  }

  std::vector<DeviceSpan> spans(blocks.size());
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (blocks[i]) spans[i] = *blocks[i];
  }
  std::vector<std::shared_ptr<Completion>> inputs;
  inputs.reserve(arguments.size());
  for (const Argument& argument : arguments)
    inputs.push_back(argument.array->ready());
  std::unique_lock stop_lock(stop_mutex_);
  std::stop_token stop = stop_.get_token();
  stop_lock.unlock();
  WorkQueue::Task task =
      [program, spans = std::move(spans), copies = std::move(copies),
       host = std::move(host), member,
       collectives = member ? *collectives_ : nullptr,
       stop = std::move(stop)](Stream& stream) -> absl::Status {
    for (const auto& [from, to] : copies)
      KILN_RETURN_IF_ERROR(stream.Copy(from, to));
    if (!member)
      return program->loaded_.Enqueue(stream, spans, host.get(), stop);
    const Peers peers = {*member, *collectives};
    return program->loaded_.Enqueue(stream, spans, host.get(), stop, &peers);
  };
  Execution execution;
  execution.completion =
      program->is_brief_
          ? queue_->SubmitBrief(std::move(task), std::move(inputs))
          : queue_->Submit(std::move(task), std::move(inputs));

  // The task does not run if one of its inputs has failed.
  if (member)
    execution.completion->OnEnd(
        [member](const absl::Status& outcome) { member->Leave(outcome); });

  execution.results.resize(program->results().size());
  for (size_t i = 0; i < allocations.size(); ++i) {
    if (const std::optional<int64_t>& result = allocations[i].result) {
      execution.results[*result] = std::make_unique<AsyncArray>(
          program->results()[*result], std::move(blocks[i]),
          execution.completion);
    }
  }
  return execution;
}

}  // namespace kiln
