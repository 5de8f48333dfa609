#include "pjrt/placement.h"

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/status.h"
#include "hlo/text/sharding.h"
#include "pjrt/wire.pb.h"

namespace kiln::pjrt {
namespace {

absl::StatusOr<Placement> PlaceOn(const Client& client, Dims ids,
                                  int64_t partitions) {
  Placement placement = {partitions, std::move(ids)};
  std::vector<bool> is_taken(client.entries.size());
  for (int64_t number = 0; number < std::ssize(placement.ids); ++number) {
    const auto id = static_cast<size_t>(placement.ids[number]);
    if (id >= is_taken.size() || is_taken[id])
      return InvalidArgument("device %d does not exist, or is assigned twice",
                             placement.ids[number]);
    is_taken[id] = true;
    DeviceEntry* entry = client.entries[id];
    placement.is_remote.push_back(entry->device == nullptr);
    if (entry->device == nullptr) continue;
    placement.entries.push_back(entry);
    placement.logical_ids.push_back({static_cast<int>(number / partitions),
                                     static_cast<int>(number % partitions)});
  }
  return placement;
}

}  // namespace

absl::StatusOr<Placement> Placement::Default(const Client& client,
                                             int64_t replicas,
                                             int64_t partitions) {
  const int64_t count = replicas * partitions;
  if (replicas < 1 || partitions < 1 || count > client.entries.size()) {
    return InvalidArgument("the program is for %d devices, but there are %d",
                           count, client.entries.size());
  }
  Dims ids(count);
  absl::c_iota(ids, count == 1 ? client.own_entries[0]->id : 0);
  return PlaceOn(client, std::move(ids), partitions);
}

absl::StatusOr<Placement> Placement::Read(const Client& client,
                                          std::string_view options,
                                          int64_t replicas,
                                          int64_t partitions) {
  wire::CompileOptions message;
  if (!message.ParseFromString(options))
    return InvalidArgument("the compile options do not parse");
  if (!message.build().has_devices())
    return Default(client, replicas, partitions);
  const auto& columns = message.build().devices().partitions();
  if (columns.size() != partitions ||
      !absl::c_all_of(columns, [&](const auto& column) {
        return column.devices_size() == replicas;
      })) {
    return InvalidArgument(
        "the program has %d replicas of %d partitions, but its devices have "
        "not",
        replicas, partitions);
  }
  Dims ids;
  for (int replica = 0; replica < replicas; ++replica) {
    for (const auto& column : columns) ids.push_back(column.devices(replica));
  }
  return PlaceOn(client, std::move(ids), partitions);
}

std::string Placement::Serialize() const {
  wire::DeviceAssignment message;
  message.set_replica_count(
      static_cast<int>(std::ssize(ids) / partition_count));
  message.set_partition_count(static_cast<int>(partition_count));
  for (int64_t partition = 0; partition < partition_count; ++partition) {
    wire::DeviceAssignment::Partition* column = message.add_partitions();
    for (size_t i = partition; i < ids.size(); i += partition_count)
      column->add_devices(ids[i]);
  }
  return message.SerializeAsString();
}

absl::Status Shardings::Assign(absl::Span<const std::string> texts) {
  for (const std::string& text : texts) {
    KILN_ASSIGN_OR_RETURN(const std::vector<TileAssignment> parsed,
                          ParseShardings(text));
    if (parsed.size() != 1)
      return InvalidArgument("an array has %d shardings", parsed.size());
    const TileAssignment& tiles = parsed[0];
    wire::Sharding message;
    if (tiles.kind == TileAssignment::Kind::kTiled)
      message.set_kind(wire::Sharding::TILED);
    message.mutable_grid()->Assign(tiles.grid.begin(), tiles.grid.end());
    message.mutable_devices()->Assign(tiles.devices.begin(),
                                      tiles.devices.end());
    message.set_last_is_replicated(!tiles.subgroups.empty());
    message.mutable_iota_dims()->Assign(tiles.iota_dims.begin(),
                                        tiles.iota_dims.end());
    for (const int64_t dim : tiles.iota_order)
      message.add_iota_order(static_cast<int>(dim));
    messages_.push_back(message.SerializeAsString());
  }
  for (const std::string& message : messages_) {
    pointers_.push_back(message.data());
    sizes_.push_back(message.size());
  }
  return absl::OkStatus();
}

}  // namespace kiln::pjrt
