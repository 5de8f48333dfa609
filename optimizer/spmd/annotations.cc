#include "optimizer/spmd/annotations.h"

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/status.h"

namespace kiln::spmd {
namespace {

using Kind = TileAssignment::Kind;

int64_t RankOf(const TileAssignment& tiles) {
  return std::ssize(tiles.grid) - std::ssize(tiles.subgroups);
}

absl::Status CheckDevices(const TileAssignment& tiles, int64_t partitions) {
  const bool fits =
      tiles.kind == Kind::kTiled
          ? Shape(ElementType::kU8, tiles.grid).element_count() == partitions
          : absl::c_all_of(tiles.devices, [&](int64_t device) {
              return device >= 0 && device < partitions;
            });
  if (fits) return absl::OkStatus();
  return InvalidArgument("the sharding %s is not one of %d partitions",
                         tiles.ToString(), partitions);
}

}  // namespace

absl::StatusOr<Annotations> Annotations::Read(const HloModule& module) {
  const int64_t partitions = module.config().partition_count;
  Annotations read;
  read.entries_[""] = {Entry()};
  std::vector<TileAssignment> tiled;
  auto add = [&](const HloInstruction& op) -> absl::Status {
    const std::string_view text = ShardingText(op);
    if (text.empty()) return absl::OkStatus();
    const auto [it, is_new] = read.entries_.try_emplace(std::string(text));
    std::vector<Entry>& entries = it->second;
    if (is_new) {
      KILN_ASSIGN_OR_RETURN(const std::vector<TileAssignment> all,
                            ParseShardings(text));
      for (const TileAssignment& tiles : all) {
        KILN_RETURN_IF_ERROR(CheckDevices(tiles, partitions));
        entries.push_back({tiles});
        if (tiles.kind == Kind::kTiled) tiled.push_back(tiles);
      }
    }
    // Of a tuple, only the caller's view matters.
    const bool is_signature =
        op.parent() == module.entry() &&
        (op.is_root() || op.opcode() == HloOpcode::kParameter);
    if (op.shape().is_tuple() && !is_signature) return absl::OkStatus();
    const std::vector<ShapeIndex> arrays = op.shape().LeafIndices();
    if (entries.size() != 1 && entries.size() != arrays.size()) {
      return InvalidArgument("it has %d shardings for %d arrays",
                             entries.size(), arrays.size());
    }
    for (int64_t i = 0; i < std::ssize(arrays); ++i) {
      const Shape& shape = op.shape().Subshape(arrays[i]);
      const TileAssignment& tiles = read.TilesOf(op, i);
      if (tiles.kind == Kind::kTiled && RankOf(tiles) != shape.rank()) {
        return InvalidArgument("the sharding %s does not have the rank of %v",
                               tiles.ToString(), shape);
      }
    }
    return absl::OkStatus();
  };
  for (const HloComputation* computation : module.PostOrder()) {
    for (const HloInstruction* op : computation->instructions()) {
      if (const absl::Status status = add(*op); !status.ok())
        return WithContext(status, op->Describe());
    }
  }

  read.mesh_ = std::make_unique<Mesh>(Mesh::For(partitions, tiled));
  const Mesh& mesh = read.mesh();
  read.starts_.resize(mesh.axis_count() + 1);
  read.starts_.front() = read.starts_.back() = true;
  for (auto& [text, entries] : read.entries_) {
    for (auto& [tiles, sharding] : entries) {
      if (tiles.kind == Kind::kTiled) sharding = mesh.AxesOf(tiles);
      const Dims strides = RowMajorStrides(tiles.iota_dims);
      for (int64_t axis = 0; axis < mesh.axis_count(); ++axis) {
        if (absl::c_contains(strides, mesh.StrideOf(axis)))
          read.starts_[axis + 1] = true;
      }
      for (const Axes& axes : sharding.value_or(Sharding())) {
        for (size_t i = 0; i < axes.size(); ++i) {
          if (i == 0 || axes[i - 1] != axes[i] - 1)
            read.starts_[axes[i]] = true;
          if (i + 1 == axes.size() || axes[i + 1] != axes[i] + 1)
            read.starts_[axes[i] + 1] = true;
        }
      }
    }
  }
  return read;
}

const Annotations::Entry& Annotations::EntryOf(
    const HloInstruction& instruction, int64_t array) const {
  const auto found = entries_.find(ShardingText(instruction));
  // One sharding may stand for all of a tuple.
  if (found == entries_.end() || found->second.empty())
    return entries_.at("")[0];
  return found->second[found->second.size() == 1 ? 0 : array];
}

const TileAssignment& Annotations::TilesOf(const HloInstruction& instruction,
                                           int64_t array) const {
  return EntryOf(instruction, array).tiles;
}

std::optional<Sharding> Annotations::ShardingOf(
    const HloInstruction& instruction) const {
  if (instruction.shape().is_tuple()) return std::nullopt;
  const auto& [tiles, axes] = EntryOf(instruction, 0);
  const int rank = instruction.shape().rank();
  if (tiles.kind == Kind::kReplicated) return Sharding(rank);
  if (!axes) return std::nullopt;
  return Sharding(axes->begin(), axes->begin() + rank);
}

absl::StatusOr<Axes> Annotations::ManualAxesOf(
    const HloInstruction& call) const {
  const std::string_view target = ShardingTargetOf(call);
  if (target.empty() || target == kShardingTarget) return Axes();
  const bool enters = target == kFullToShardTarget;
  const auto& [tiles, axes] = EntryOf(enters ? call : *call.operand(0), 0);
  const Entry& outer = EntryOf(enters ? *call.operand(0) : call, 0);
  if ((tiles.kind == Kind::kTiled && !axes) ||
      (outer.tiles.kind == Kind::kTiled && !outer.axes)) {
    return Unimplemented(
        "%s: a manual computation whose mesh orders the devices unlike the "
        "rest "
        "of the program is not supported",
        call.Describe());
  }
  Axes manual;
  if (tiles.kind == Kind::kManual) {
    manual.resize(mesh().axis_count());
    absl::c_iota(manual, 0);
  } else if (axes) {
    manual = AllAxes({axes->begin() + RankOf(tiles), axes->end()});
  }
  return manual;
}

absl::StatusOr<std::vector<Placement>> Annotations::PlacementsOf(
    const HloInstruction& instruction) const {
  std::vector<Placement> placements;
  for (const ShapeIndex& index : instruction.shape().LeafIndices()) {
    const Shape& shape = instruction.shape().Subshape(index);
    const auto& [tiles, axes] = EntryOf(instruction, std::ssize(placements));
    Placement& placement =
        placements.emplace_back(tiles, Sharding(shape.rank()));
    if (tiles.kind == Kind::kUnknown || tiles.kind == Kind::kReplicated)
      continue;
    bool is_even = tiles.kind == Kind::kTiled &&
                   !absl::c_contains(tiles.subgroups, Kind::kManual);
    for (int d = 0; d < shape.rank() && is_even; ++d)
      is_even = shape.dim(d) % tiles.grid[d] == 0;
    if (!is_even) {
      return Unimplemented(
          "%s: the sharding %s of %v is not supported; a parameter or a result "
          "must have tiles of one size on all devices",
          instruction.Describe(), tiles.ToString(), shape);
    }
    if (axes) {
      placement.sharding.assign(axes->begin(), axes->begin() + shape.rank());
      continue;
    }
    placement.sharding =
        mesh().AnyWith(absl::MakeSpan(tiles.grid).first(shape.rank()));
    const Dims theirs = tiles.Devices();
    const Dims ours = mesh().Devices(AllAxes(placement.sharding));
    for (size_t i = 0; i < ours.size(); ++i)
      placement.moves.push_back({theirs[i], ours[i]});
  }
  return placements;
}

Sharding Annotations::WithWholeAxes(Sharding sharding) const {
  for (Axes& axes : sharding) {
    size_t whole = 0;
    for (size_t i = 0; i < axes.size(); ++i) {
      if (i == whole ? !starts_[axes[i]] : axes[i] != axes[i - 1] + 1) break;
      if (starts_[axes[i] + 1]) whole = i + 1;
    }
    axes.resize(whole);
  }
  return sharding;
}

}  // namespace kiln::spmd
