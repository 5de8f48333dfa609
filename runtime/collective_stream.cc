#include "runtime/collective_stream.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/memory/memory.h"
#include "base/status.h"

namespace kiln {
namespace {

// It has no members if the device takes no part.
Exchange PartOf(const Collective& collective, const Member& self) {
  Exchange exchange = {collective.kind, collective.reduction};
  const int64_t number = self.number();
  if (collective.kind == CollectiveKind::kPermute) {
    exchange.members.resize(self.team()->options().ids.size());
    absl::c_iota(exchange.members, 0);
    exchange.rank = number;
    for (const Dims& pair : collective.groups) {
      if (pair[0] == number) exchange.target = pair[1];
      if (pair[1] == number) exchange.source = pair[0];
    }
    return exchange;
  }
  for (const Dims& group : collective.groups) {
    const auto own = absl::c_find(group, number);
    if (own == group.end()) continue;
    exchange.members = group;
    exchange.rank = own - group.begin();
  }
  return exchange;
}

}  // namespace

absl::StatusOr<std::unique_ptr<CollectiveStream>> CollectiveStream::Create(
    Device& device) {
  auto made = absl::WrapUnique(new CollectiveStream(device));
  KILN_ASSIGN_OR_RETURN(made->communicator_, device.CreateCommunicator());
  KILN_ASSIGN_OR_RETURN(made->start_, device.CreateUntimedEvent());
  KILN_ASSIGN_OR_RETURN(made->stream_, device.CreateStream());
  return made;
}

absl::Status CollectiveStream::Start(const CollectiveThunk& thunk,
                                     absl::Span<const DeviceSpan> allocations,
                                     const Member& self, Stream& main) {
  Exchange exchange = PartOf(thunk.collective, self);
  auto resolve = [&](const BufferSlice& slice) {
    return allocations[slice.allocation].Subspan(slice.offset_bytes,
                                                 slice.size_bytes);
  };
  for (size_t i = 0; i < thunk.inputs.size(); ++i) {
    const auto& [slice, shape] = thunk.inputs[i];
    if (slice.size_bytes == 0) continue;
    exchange.arrays.push_back(
        {shape.type(), resolve(slice), resolve(thunk.outputs[i].slice)});
  }
  if (spare_.empty()) {
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<Event> event,
                          device_.CreateUntimedEvent());
    spare_.push_back(std::move(event));
  }
  KILN_RETURN_IF_ERROR(main.Record(*start_));
  KILN_RETURN_IF_ERROR(stream_->WaitFor(*start_));
  if (!exchange.members.empty() && !exchange.arrays.empty())
    KILN_RETURN_IF_ERROR(communicator_->Enqueue(exchange, self, *stream_));
  running_.push_back(std::move(spare_.back()));
  spare_.pop_back();
  return stream_->Record(*running_.back());
}

absl::Status CollectiveStream::Join(int64_t count, Stream& main) {
  if (count <= joined_) return absl::OkStatus();
  for (; joined_ < count; ++joined_) {
    spare_.push_back(std::move(running_.front()));
    running_.pop_front();
  }
  return main.WaitFor(*spare_.back());
}

}  // namespace kiln
