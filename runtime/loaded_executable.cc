#include "runtime/loaded_executable.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "runtime/graph.h"
#include "runtime/graph_plan.h"
#include "runtime/loaded_code.h"
#include "runtime/profiler_range.h"
#include "runtime/replayer.h"
#include "runtime/scheduler.h"
#include "runtime/verifier.h"

namespace kiln {

namespace {

// Thunks that are issued in order, unless their replayer runs them.
struct Step {
  absl::Span<const Thunk> thunks;
  std::unique_ptr<Replayer> replayer = nullptr;
  // Of the graph, for a profiler.
  std::string name = {};
  // How many of the sequence's collectives must end before it.
  int64_t joins = 0;
};

bool IsCollective(const Thunk& thunk) {
  return std::holds_alternative<CollectiveThunk>(thunk.op);
}

// For each thunk, how many of the collectives must end before it. Those keep
// their order anyway.
std::vector<int64_t> CollectivesAwaited(const std::vector<Thunk>& thunks) {
  std::vector<int64_t> awaited(thunks.size());
  if (std::ranges::none_of(thunks, IsCollective)) return awaited;
  const std::vector<std::vector<int64_t>> dependencies =
      ThunkDependencies(thunks);
  // From 1; 0 for another thunk.
  std::vector<int64_t> ordinals(thunks.size());
  for (size_t i = 0, count = 0; i < thunks.size(); ++i) {
    if (IsCollective(thunks[i])) {
      ordinals[i] = static_cast<int64_t>(++count);
      continue;
    }
    for (const int64_t earlier : dependencies[i])
      awaited[i] = std::max(awaited[i], ordinals[earlier]);
  }
  return awaited;
}

// A loop that the host drives moves to the device after this many trips, by
// when its library calls have run, and a graph is likely to pay.
constexpr int64_t kHostTrips = 8;

absl::Status Cancelled() {
  return absl::CancelledError("the run was cancelled");
}

using Allocations = absl::InlinedVector<DeviceSpan, 16>;

}  // namespace

struct LoadedExecutable::State {
  void Plan(const std::vector<Thunk>& thunks, GraphFactory* graphs) {
    std::vector<Step>& sequence = steps[&thunks];
    const std::vector<int64_t> awaited = CollectivesAwaited(thunks);
    if (graphs == nullptr || shuffle_seed) {
      for (const int64_t index : ScheduleThunks(thunks, shuffle_seed)) {
        sequence.push_back(
            {.thunks = {&thunks[index], 1}, .joins = awaited[index]});
      }
      return;
    }
    // A graph ends where a collective is first needed.
    for (size_t first = 0, limit = 0; first < thunks.size(); first = limit) {
      while (limit < thunks.size() && awaited[limit] <= awaited[first]) ++limit;
      const size_t step = sequence.size();
      PlanGraphs({&thunks[first], limit - first}, graphs, sequence);
      sequence[step].joins = awaited[first];
    }
  }

  void PlanGraphs(absl::Span<const Thunk> thunks, GraphFactory* graphs,
                  std::vector<Step>& sequence) {
    for (const auto& [part, is_graph] :
         SplitIntoSegments(thunks, code, *graphs)) {
      sequence.push_back(
          {part, is_graph ? std::make_unique<Replayer>(part, code, *graphs)
                          : nullptr});
      if (!is_graph) continue;
      sequence.back().name = absl::StrCat("graph of ", part.front().name,
                                          " to ", part.back().name);
      for (const Thunk& thunk : part) {
        const auto* loop = std::get_if<WhileThunk>(&thunk.op);
        if (loop == nullptr || loop->trip_count) continue;
        loops[loop] = std::make_unique<Replayer>(absl::MakeConstSpan(&thunk, 1),
                                                 code, *graphs);
      }
    }
  }

  absl::Status UploadConstants(Device& device) {
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream,
                          device.CreateStream());
    constants.reserve(executable.allocations.size());
    for (const Allocation& allocation : executable.allocations) {
      std::unique_ptr<DeviceBuffer>& buffer = constants.emplace_back();
      if (!allocation.constant) continue;
      KILN_ASSIGN_OR_RETURN(buffer, device.Allocate(allocation.size_bytes));
      KILN_RETURN_IF_ERROR(
          stream->Upload(*allocation.constant, buffer->span()));
    }
    // The program may run on any stream.
    return stream->Synchronize();
  }

  // Checks the caller's buffers, and puts the constants among them.
  absl::StatusOr<Allocations> Bind(absl::Span<const DeviceSpan> buffers,
                                   const Peers* peers) const {
    const size_t devices = peers ? peers->self.team()->options().ids.size() : 1;
    if (devices != executable.device_count()) {
      return InvalidArgument("the program is for %d devices, but runs on %d",
                             executable.device_count(), devices);
    }
    if (buffers.size() != executable.allocations.size()) {
      return InvalidArgument("got %d buffers for %d allocations",
                             buffers.size(), executable.allocations.size());
    }
    Allocations bound(buffers.begin(), buffers.end());
    for (int64_t i = 0; i < buffers.size(); ++i) {
      const int64_t size_bytes = executable.allocations[i].size_bytes;
      if (constants[i]) {
        bound[i] = constants[i]->span();
      } else if (size_bytes > 0 &&
                 (buffers[i].size_bytes < size_bytes ||
                  buffers[i].address % kSliceAlignmentBytes != 0)) {
        return InvalidArgument(
            "buffer %d has %d bytes at %#x; expected %d, aligned to %d", i,
            buffers[i].size_bytes, buffers[i].address, size_bytes,
            kSliceAlignmentBytes);
      }
    }
    return bound;
  }

  const Executable& executable;
  const std::optional<uint64_t> shuffle_seed;
  const absl::flat_hash_map<std::string, CustomCallTarget> targets;
  const LoadedCode code;
  // By allocation; null for one that is no constant.
  std::vector<std::unique_ptr<DeviceBuffer>> constants;
  // For each sequence of thunks.
  absl::flat_hash_map<const std::vector<Thunk>*, std::vector<Step>> steps;
  // For each loop with no trip count that can be a graph. All of its state is
  // in memory, so the graph can take over before any trip.
  absl::flat_hash_map<const WhileThunk*, std::unique_ptr<Replayer>> loops;
};

LoadedExecutable::LoadedExecutable(std::unique_ptr<State> state)
    : state_(std::move(state)) {}
LoadedExecutable::LoadedExecutable(LoadedExecutable&&) noexcept = default;
LoadedExecutable& LoadedExecutable::operator=(LoadedExecutable&&) noexcept =
    default;
LoadedExecutable::~LoadedExecutable() = default;

class LoadedExecutable::Issuer {
 public:
  Issuer(const State& program, Stream& stream,
         absl::Span<const DeviceSpan> allocations, HostChannels* host,
         std::stop_token stop = {}, const Peers* peers = nullptr)
      : program_(program),
        stream_(stream),
        allocations_(allocations),
        host_(host),
        stop_(std::move(stop)),
        peers_(peers) {}

  absl::Status IssueAll(const std::vector<Thunk>& sequence) {
    // The stream's count after each of this sequence's collectives.
    std::vector<int64_t> counts;
    for (const auto& [thunks, replayer, name, joins] :
         program_.steps.at(&sequence)) {
      KILN_RETURN_IF_ERROR(CheckStop());
      if (peers_ != nullptr && joins > 0)
        KILN_RETURN_IF_ERROR(
            peers_->collectives.Join(counts[joins - 1], stream_));
      if (replayer) {
        const ProfilerRange range(name);
        KILN_ASSIGN_OR_RETURN(const bool launched,
                              replayer->Launch(stream_, allocations_));
        if (launched) continue;
      }
      for (const Thunk& thunk : thunks) KILN_RETURN_IF_ERROR(Issue(thunk));
      if (peers_ != nullptr && IsCollective(thunks.front()))
        counts.push_back(peers_->collectives.count());
    }
    return counts.empty() ? absl::OkStatus()
                          : peers_->collectives.Join(counts.back(), stream_);
  }

  absl::Status Issue(const Thunk& thunk) {
    const ProfilerRange range(thunk.name);
    absl::Status status =
        std::visit([&](const auto& op) { return Issue(op); }, thunk.op);
    if (status.ok()) return status;
    return WithContext(status, absl::StrCat("thunk ", thunk.name));
  }

 private:
  absl::Status CheckStop() const {
    return stop_.stop_requested() ? Cancelled() : absl::OkStatus();
  }

  DeviceSpan Resolve(const BufferSlice& slice) const {
    return kiln::Resolve(slice, allocations_);
  }

  std::vector<DeviceArray> Resolve(
      const std::vector<ArraySlice>& arrays) const {
    std::vector<DeviceArray> resolved;
    resolved.reserve(arrays.size());
    for (const auto& [slice, shape] : arrays)
      resolved.push_back({Resolve(slice), shape});
    return resolved;
  }

  template <typename T>
  absl::StatusOr<T> ReadBack(const BufferSlice& source) {
    T value = 0;
    KILN_RETURN_IF_ERROR(stream_.Download(
        Resolve(source),
        {reinterpret_cast<std::byte*>(&value), sizeof(value)}));
    return value;
  }

  absl::Status Issue(const LaunchThunk& launch) {
    absl::InlinedVector<KernelArgument, 16> arguments;
    arguments.reserve(launch.arguments.size());
    for (const SliceUse& use : launch.arguments) {
      arguments.push_back({Resolve(use.slice), use.written, use.read});
    }
    return stream_.Launch(program_.code.Of(launch), arguments);
  }

  absl::Status Issue(const CopyThunk& copy) {
    return stream_.Copy(Resolve(copy.source), Resolve(copy.destination));
  }

  absl::Status Issue(const LibraryThunk& library) {
    absl::InlinedVector<DeviceSpan, 8> spans;
    for (const BufferSlice& slice : library.buffers)
      spans.push_back(Resolve(slice));
    return stream_.Call(program_.code.Of(library), spans);
  }

  absl::Status Issue(const CustomCallThunk& call) {
    return program_.targets.at(call.target)(
        {stream_, Resolve(call.operands), Resolve(call.results), call.config});
  }

  absl::Status Issue(const CollectiveThunk& exchange) {
    if (peers_ != nullptr)
      return peers_->collectives.Start(exchange, allocations_, peers_->self,
                                       stream_);
    for (size_t i = 0; i < exchange.inputs.size(); ++i)
      KILN_RETURN_IF_ERROR(Issue(
          CopyThunk{exchange.inputs[i].slice, exchange.outputs[i].slice}));
    return absl::OkStatus();
  }

  absl::Status Issue(const DeviceIdThunk& id) {
    const int64_t device = peers_ ? peers_->self.number() : 0;
    const int64_t partitions = program_.executable.partition_count;
    const auto value = static_cast<uint32_t>(
        id.of_partition ? device % partitions : device / partitions);
    return stream_.Upload(
        {reinterpret_cast<const std::byte*>(&value), sizeof(value)},
        Resolve(id.destination));
  }

  absl::Status Issue(const TransferThunk& transfer) {
    return transfer.to_host ? Send(transfer) : Receive(transfer);
  }

  absl::Status Send(const TransferThunk& transfer) {
    std::vector<Literal> arrays;
    arrays.reserve(transfer.arrays.size());
    for (const auto& [slice, shape] : transfer.arrays) {
      KILN_RETURN_IF_ERROR(stream_.Download(
          Resolve(slice), arrays.emplace_back(shape).mutable_bytes()));
    }
    return SendToHost(host_, transfer.channel, std::move(arrays));
  }

  absl::Status Receive(const TransferThunk& transfer) {
    std::vector<Shape> shapes;
    shapes.reserve(transfer.arrays.size());
    for (const ArraySlice& array : transfer.arrays)
      shapes.push_back(array.shape);
    KILN_ASSIGN_OR_RETURN(const std::vector<Literal> arrays,
                          ReceiveFromHost(host_, transfer.channel, shapes));
    for (size_t i = 0; i < arrays.size(); ++i) {
      KILN_RETURN_IF_ERROR(
          stream_.Upload(arrays[i].bytes(), Resolve(transfer.arrays[i].slice)));
    }
    return absl::OkStatus();
  }

  absl::Status Issue(const WhileThunk& loop) {
    if (loop.trip_count) {
      const int64_t trips = loop.body.empty() ? 0 : *loop.trip_count;
      for (int64_t trip = 0; trip < trips; ++trip) {
        KILN_RETURN_IF_ERROR(IssueAll(loop.body));
      }
      return absl::OkStatus();
    }
    const auto replayer = program_.loops.find(&loop);
    for (int64_t trip = 1;; ++trip) {
      // An empty condition and body would never ask.
      KILN_RETURN_IF_ERROR(CheckStop());
      if (trip >= kHostTrips && replayer != program_.loops.end()) {
        KILN_ASSIGN_OR_RETURN(const bool launched,
                              replayer->second->Launch(stream_, allocations_));
        if (launched) return absl::OkStatus();
      }
      KILN_RETURN_IF_ERROR(IssueAll(loop.condition));
      KILN_ASSIGN_OR_RETURN(const uint8_t again,
                            ReadBack<uint8_t>(loop.predicate));
      if (again == 0) return absl::OkStatus();
      KILN_RETURN_IF_ERROR(IssueAll(loop.body));
    }
  }

  absl::Status Issue(const ConditionalThunk& conditional) {
    size_t branch = conditional.branches.size() - 1;
    if (conditional.selector.size_bytes == 1) {
      KILN_ASSIGN_OR_RETURN(const uint8_t pred,
                            ReadBack<uint8_t>(conditional.selector));
      if (pred != 0) branch = 0;
    } else {
      // A negative index is a large one here.
      KILN_ASSIGN_OR_RETURN(const uint32_t index,
                            ReadBack<uint32_t>(conditional.selector));
      branch = std::min<size_t>(branch, index);
    }
    return IssueAll(conditional.branches[branch]);
  }

  const State& program_;
  Stream& stream_;
  absl::Span<const DeviceSpan> allocations_;
  HostChannels* host_;
  std::stop_token stop_;
  const Peers* peers_;
};

absl::StatusOr<LoadedExecutable> LoadedExecutable::Load(
    Device& device, const Executable& executable,
    std::optional<uint64_t> shuffle_seed, const CustomCallRegistry& targets) {
  KILN_RETURN_IF_ERROR(VerifyExecutable(executable));
  const std::vector<const Thunk*> thunks = AllThunks(executable.thunks);
  absl::flat_hash_map<std::string, CustomCallTarget> needed;
  for (const Thunk* thunk : thunks) {
    const auto* call = std::get_if<CustomCallThunk>(&thunk->op);
    if (call == nullptr) continue;
    const CustomCallTarget* target = targets.Find(call->target);
    if (target == nullptr) {
      return Unimplemented(
          "thunk %s: the custom call target \"%s\" is not registered",
          thunk->name, absl::CHexEscape(call->target));
    }
    needed.emplace(call->target, *target);
  }
  KILN_ASSIGN_OR_RETURN(LoadedCode code, LoadedCode::Load(device, executable));

  auto state = std::make_unique<State>(executable, shuffle_seed,
                                       std::move(needed), std::move(code));
  KILN_RETURN_IF_ERROR(state->UploadConstants(device));
  state->Plan(executable.thunks, device.graph_factory());
  for (const Thunk* thunk : thunks) {
    for (const std::vector<Thunk>* sequence : thunk->Sequences()) {
      state->Plan(*sequence, device.graph_factory());
    }
  }
  return LoadedExecutable(std::move(state));
}

absl::Status LoadedExecutable::Enqueue(Stream& stream,
                                       absl::Span<const DeviceSpan> buffers,
                                       HostChannels* host, std::stop_token stop,
                                       const Peers* peers) const {
  KILN_ASSIGN_OR_RETURN(const Allocations allocations,
                        state_->Bind(buffers, peers));
  const ProfilerRange range(state_->executable.name);
  const std::stop_callback wake(stop, [&] {
    if (peers != nullptr) peers->self.team()->Fail(Cancelled());
  });
  absl::Status status =
      Issuer(*state_, stream, allocations, host, std::move(stop), peers)
          .IssueAll(state_->executable.thunks);
  if (peers == nullptr) return status;
  // After an error, the buffers must still outlive what was started.
  status.Update(peers->collectives.Join(peers->collectives.count(), stream));
  peers->self.Leave(status);
  return status;
}

absl::Status LoadedExecutable::Enqueue(Stream& stream,
                                       absl::Span<const DeviceSpan> buffers,
                                       Hook before, Hook after,
                                       HostChannels* host) const {
  KILN_ASSIGN_OR_RETURN(const Allocations allocations,
                        state_->Bind(buffers, /*peers=*/nullptr));
  Issuer issuer(*state_, stream, allocations, host);
  const std::vector<Thunk>& thunks = state_->executable.thunks;
  for (const Step& step : state_->steps.at(&thunks)) {
    for (const Thunk& thunk : step.thunks) {
      const int64_t index = &thunk - thunks.data();
      KILN_RETURN_IF_ERROR(before(index));
      KILN_RETURN_IF_ERROR(issuer.Issue(thunk));
      KILN_RETURN_IF_ERROR(after(index));
    }
  }
  return absl::OkStatus();
}

}  // namespace kiln
