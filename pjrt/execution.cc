// Running programs, and their calls back to the host.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "base/host_channels.h"
#include "base/status.h"
#include "pjrt/program.h"
#include "pjrt/table.h"

namespace kiln::pjrt {

// The host fills an array through this, at any time and from any thread, and
// then destroys it.
struct ReceiveStream {
  struct Shared {
    Literal array;
    size_t filled_bytes = 0;
    Completion done = {};
  };
  std::shared_ptr<Shared> shared;
};

namespace {

absl::Status AddChunk(ReceiveStream::Shared& stream, const Chunk& chunk) {
  const absl::Cleanup release = [&] {
    chunk.deleter(chunk.data, chunk.context);
  };
  const absl::Span<std::byte> room =
      stream.array.mutable_bytes().subspan(stream.filled_bytes);
  if (chunk.size > room.size()) {
    return InvalidArgument("the host gave more than the bytes of %v",
                           stream.array.shape());
  }
  std::copy_n(static_cast<const std::byte*>(chunk.data), chunk.size,
              room.data());
  stream.filled_bytes += chunk.size;
  if (chunk.size == room.size()) stream.done.End(absl::OkStatus());
  return absl::OkStatus();
}

// JAX's callbacks: it calls Python at the last send of an argument, and hands
// over the results at the recvs that follow.
class Callbacks final : public HostChannels {
 public:
  Callbacks(const ExecuteOptions& options, size_t device) {
    if (options.send_count > 0)
      sends_.assign(options.sends[device],
                    options.sends[device] + options.send_count);
    if (options.receive_count > 0)
      receives_.assign(options.receives[device],
                       options.receives[device] + options.receive_count);
  }

  absl::StatusOr<std::vector<Literal>> Provide(
      Channel channel, absl::Span<const Shape> shapes) override {
    KILN_ASSIGN_OR_RETURN(const ReceiveCallback callback,
                          Lookup(receives_, channel));
    std::vector<Literal> arrays;
    for (const Shape& shape : shapes) {
      const std::shared_ptr<ReceiveStream::Shared> shared(
          new ReceiveStream::Shared{Literal(shape)});
      callback.function(new ReceiveStream{shared}, callback.context);
      KILN_RETURN_IF_ERROR(shared->done.Await());
      arrays.push_back(shared->array);
    }
    return arrays;
  }

  absl::Status Accept(Channel channel, std::vector<Literal> arrays) override {
    KILN_ASSIGN_OR_RETURN(const SendCallback callback, Lookup(sends_, channel));
    ErrorMaker make_error = MakeHostError;
    for (Literal& array : arrays) {
      auto* owned = new Literal(std::move(array));
      Chunk chunk = {
          owned->mutable_bytes().data(), owned->bytes().size(),
          [](void*, void* literal) { delete static_cast<Literal*>(literal); },
          owned};
      const std::unique_ptr<Error> error(callback.function(
          &chunk, &make_error, chunk.size, /*is_last=*/true, callback.context));
      if (error) return error->status;
    }
    return absl::OkStatus();
  }

 private:
  template <typename Callback>
  static absl::StatusOr<Callback> Lookup(const std::vector<Callback>& callbacks,
                                         Channel channel) {
    if (!channel)
      return Unimplemented("PJRT has no infeed or outfeed; use a callback");
    const auto found =
        std::ranges::find(callbacks, *channel, &Callback::channel);
    if (found == callbacks.end())
      return InvalidArgument("the host has no callback for channel %d",
                             *channel);
    return *found;
  }

  std::vector<SendCallback> sends_;
  std::vector<ReceiveCallback> receives_;
};

// On the placement's nth entry.
absl::StatusOr<AsyncDevice::Prepared> PrepareOn(size_t nth,
                                                const ExecuteArgs& a) {
  const Compiled& compiled = *a.self->compiled;
  const DeviceEntry* entry = compiled.placement.entries[nth];
  std::vector<AsyncDevice::Argument> arguments(a.argument_count);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Buffer& buffer = *a.arguments[nth][i];
    if (buffer.entry != entry) {
      return InvalidArgument("argument %d is on %s; expected %s", i,
                             buffer.entry->name, entry->name);
    }
    arguments[i].array = buffer.array.get();
  }
  for (int64_t i : a.options->not_donatable.span()) {
    if (static_cast<size_t>(i) < arguments.size())
      arguments[i].is_donatable = false;
  }
  return entry->device->Prepare(compiled.copies[nth], arguments);
}

absl::Status Execute(ExecuteArgs& a) {
  if (a.self->is_deleted)
    return InvalidArgument("the program has been deleted");
  const Placement& placement = a.self->compiled->placement;
  if (a.device_count != placement.entries.size()) {
    return InvalidArgument("got arguments for %d devices; expected %d",
                           a.device_count, placement.entries.size());
  }
  if (a.device != nullptr && placement.entries != std::vector{a.device})
    return Unimplemented(
        "a program runs only on the devices that it was compiled for");

  std::vector<AsyncDevice::Prepared> prepared(a.device_count);
  for (size_t nth = 0; nth < prepared.size(); ++nth) {
    KILN_ASSIGN_OR_RETURN(prepared[nth], PrepareOn(nth, a));
  }

  std::unique_lock<std::mutex> lock;
  std::vector<std::shared_ptr<Member>> members(a.device_count);
  if (placement.ids.size() > 1) {
    // One process may run a program without collectives on its own.
    std::shared_ptr<Team> team;
    if (a.self->compiled->has_collectives) {
      Job& job = *a.self->client->job;
      lock = std::unique_lock(job.launch_mutex());
      team = job.NextTeam(placement.ids, placement.is_remote);
    } else {
      team = std::make_shared<Team>(Team::Options{placement.ids});
    }
    for (size_t nth = 0; nth < members.size(); ++nth) {
      const auto [replica, partition] = placement.logical_ids[nth];
      members[nth] = std::make_shared<Member>(
          team, replica * placement.partition_count + partition);
    }
  }
  std::vector<AsyncDevice::Execution> executions(a.device_count);
  for (size_t nth = 0; nth < executions.size(); ++nth) {
    KILN_ASSIGN_OR_RETURN(
        executions[nth],
        placement.entries[nth]->device->Start(
            std::move(prepared[nth]),
            std::make_unique<Callbacks>(*a.options, nth), members[nth]));
  }
  for (size_t nth = 0; nth < executions.size(); ++nth) {
    auto& [results, completion] = executions[nth];
    for (size_t i = 0; i < results.size(); ++i)
      a.results[nth][i] =
          new Buffer{placement.entries[nth], std::move(results[i])};
    if (a.done != nullptr) a.done[nth] = new Future{std::move(completion)};
  }
  return absl::OkStatus();
}

}  // namespace

void BindExecution(Api& api) {
  using enum Slot;
  Bind(api, kLoadedExecutableExecute,
       [](ExecuteArgs& a) { return Execute(a); });
  Bind(api, kCopyToDeviceStreamAddChunk,
       [](Find<ReceiveStream, Chunk*, Future*>& a) {
         // The host would abort on an error, so the program gets it instead.
         ReceiveStream::Shared& stream = *a.self->shared;
         if (const absl::Status status = AddChunk(stream, *a.key); !status.ok())
           stream.done.End(status);
         a.out = new Future{Completion::Ended(absl::OkStatus())};
       });
  Bind(api, kCopyToDeviceStreamTotalBytes, [](Get<ReceiveStream, int64_t>& a) {
    a.out = a.self->shared->array.shape().size_bytes();
  });
  Bind(api, kCopyToDeviceStreamCurrentBytes, [](Get<ReceiveStream, size_t>& a) {
    a.out = a.self->shared->filled_bytes;
  });
  Bind(api, kCopyToDeviceStreamGranuleSize,
       [](Get<ReceiveStream, int64_t>& a) { a.out = 1; });
  Bind(api, kCopyToDeviceStreamDestroy, [](On<ReceiveStream>& a) {
    a.self->shared->done.End(InvalidArgument("the host gave too few bytes"));
    delete a.self;
  });
}

}  // namespace kiln::pjrt
