#include "optimizer/spmd/reshard.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/functional/function_ref.h"

namespace kiln::spmd {
namespace {

using enum HloOpcode;
using AxesView = absl::Span<const int64_t>;

// Takes the step that sends least, again and again: it shrinks a tile before it
// moves it, and gathers last.
class Planner {
 public:
  Planner(const Mesh& mesh, Sharding from, const Sharding& to, Axes summed)
      : mesh_(mesh),
        now_(std::move(from)),
        to_(to),
        summed_(std::move(summed)) {}

  std::vector<Move> Run() && {
    while (now_ != to_ || !summed_.empty()) {
      const int64_t tile_count = mesh_.SizeOf(AllAxes(now_));
      if (!Slice() && !ReduceScatter() && !AllReduce() && !AllToAll() &&
          !Permute())
        AllGather();
      moves_.back().tile_count = tile_count;
    }
    return std::move(moves_);
  }

 private:
  int64_t rank() const { return std::ssize(now_); }

  // The axes that a dimension can take next.
  AxesView Wanted(int64_t dim) const {
    if (!StartsWith(to_[dim], now_[dim])) return {};
    return AxesView(to_[dim]).subspan(now_[dim].size());
  }

  // Those that it has to give up.
  AxesView Surplus(int64_t dim) const {
    return AxesView(now_[dim]).subspan(
        absl::c_mismatch(now_[dim], to_[dim]).first - now_[dim].begin());
  }

  // Gives some dimension as many of its next axes as are available.
  bool Take(std::optional<CollectiveKind> collective,
            absl::FunctionRef<bool(int64_t)> is_available) {
    for (int64_t dim = 0; dim < rank(); ++dim) {
      const AxesView wanted = Wanted(dim);
      const Axes axes(wanted.begin(),
                      absl::c_find_if_not(wanted, is_available));
      if (axes.empty()) continue;
      now_[dim].insert(now_[dim].end(), axes.begin(), axes.end());
      moves_.push_back({.collective = collective, .axes = axes, .to_dim = dim});
      return true;
    }
    return false;
  }

  bool Slice() {
    const Axes used = AllAxes({AllAxes(now_), summed_});
    return Take(std::nullopt,
                [&](int64_t axis) { return !absl::c_contains(used, axis); });
  }

  bool ReduceScatter() {
    if (!Take(CollectiveKind::kReduceScatter,
              [&](int64_t axis) { return absl::c_contains(summed_, axis); }))
      return false;
    for (const int64_t axis : moves_.back().axes)
      summed_.erase(absl::c_find(summed_, axis));
    return true;
  }

  bool AllReduce() {
    if (summed_.empty()) return false;
    moves_.push_back({CollectiveKind::kAllReduce, std::exchange(summed_, {})});
    return true;
  }

  bool AllToAll() {
    for (int64_t from = 0; from < rank(); ++from) {
      for (AxesView last = Surplus(from); !last.empty();
           last.remove_prefix(1)) {
        for (int64_t to = 0; to < rank(); ++to) {
          if (!StartsWith(Wanted(to), last)) continue;
          moves_.push_back({CollectiveKind::kAllToAll,
                            {last.begin(), last.end()},
                            from,
                            to});
          now_[to].insert(now_[to].end(), last.begin(), last.end());
          now_[from].resize(now_[from].size() - last.size());
          return true;
        }
      }
    }
    return false;
  }

  bool Permute() {
    for (int64_t dim = 0; dim < rank(); ++dim) {
      if (mesh_.SizeOf(now_[dim]) != mesh_.SizeOf(to_[dim])) return false;
    }
    moves_.push_back({.collective = CollectiveKind::kPermute,
                      .axes = AllAxes(now_),
                      .new_axes = AllAxes(to_)});
    now_ = to_;
    return true;
  }

  // Axes that the goal has no use for go first, which may free others to move.
  void AllGather() {
    const Axes needed = AllAxes(to_);
    for (const bool spares_needed : {true, false}) {
      for (int64_t dim = 0; dim < rank(); ++dim) {
        AxesView axes = Surplus(dim);
        while (spares_needed &&
               absl::c_find_first_of(axes, needed) != axes.end())
          axes.remove_prefix(1);
        if (axes.empty()) continue;
        moves_.push_back(
            {CollectiveKind::kAllGather, {axes.begin(), axes.end()}, dim});
        now_[dim].resize(now_[dim].size() - axes.size());
        return;
      }
    }
  }

  const Mesh& mesh_;
  Sharding now_;
  const Sharding& to_;
  Axes summed_;
  std::vector<Move> moves_;
};

Dims DimsOf(const HloInstruction& tile) {
  return {tile.shape().dims().begin(), tile.shape().dims().end()};
}

}  // namespace

std::vector<Move> PlanMoves(const Mesh& mesh, Sharding from, const Sharding& to,
                            Axes summed) {
  return Planner(mesh, std::move(from), to, std::move(summed)).Run();
}

int64_t BytesSent(const Mesh& mesh, const std::vector<Move>& moves,
                  const Shape& whole) {
  int64_t bytes = 0;
  for (const Move& move : moves) {
    if (!move.collective) continue;
    bytes += kiln::BytesSent(*move.collective, mesh.SizeOf(move.axes),
                             whole.size_bytes() / move.tile_count);
  }
  return bytes;
}

TileBuilder::TileBuilder(const Mesh& mesh, HloInstruction& origin)
    : mesh_(mesh),
      config_(origin.parent()->parent()->config()),
      builder_(origin) {}

HloInstruction* TileBuilder::Scalar(int64_t value) {
  Literal scalar(Shape::Scalar(ElementType::kS64));
  scalar.SetBits(0, value);
  return builder_.Constant(std::move(scalar));
}

HloInstruction* TileBuilder::TileNumber(const Axes& axes) {
  auto apply = [&](HloOpcode opcode, HloInstruction* lhs, int64_t rhs) {
    return builder_.Binary(opcode, lhs,
                           builder_.Constant(Literal::Scalar(
                               ElementType::kU32, static_cast<double>(rhs))));
  };
  const Shape id = Shape::Scalar(ElementType::kU32);
  HloInstruction* number = builder_.Constant(Literal(id));
  // Neighbouring axes count as one, so the code does not grow with the mesh.
  for (size_t first = 0, last = 0; first < axes.size(); first = ++last) {
    while (last + 1 < axes.size() && axes[last + 1] == axes[last] + 1) ++last;
    const int64_t size =
        mesh_.SizeOf(AxesView(axes).subspan(first, last + 1 - first));
    HloInstruction* digit =
        apply(kRemainder,
              apply(kDivide, builder_.Add({kPartitionId, id}),
                    mesh_.StrideOf(axes[last])),
              size);
    number = builder_.Binary(kAdd, apply(kMultiply, number, size), digit);
  }
  return builder_.Convert(number, ElementType::kS64);
}

HloInstruction* TileBuilder::TileStart(const Axes& axes, int64_t extent) {
  if (axes.empty()) return Scalar(0);
  HloInstruction* number = TileNumber(axes);
  return builder_.Binary(kMultiply, number, Scalar(extent));
}

HloInstruction* TileBuilder::Exchange(HloOpcode opcode, HloInstruction* tile,
                                      std::vector<Dims> groups,
                                      std::optional<int64_t> dimension,
                                      HloComputation* combiner) {
  InstructionSpec spec = {.opcode = opcode, .operands = {tile}};
  Dims dims = DimsOf(*tile);
  const int64_t members = std::ssize(groups.front());
  if (opcode == kAllGather) dims[dimension.value_or(0)] *= members;
  if (opcode == kReduceScatter) dims[dimension.value_or(0)] /= members;
  spec.shape = Shape(tile->shape().type(), dims);
  const bool reduces = opcode == kAllReduce || opcode == kReduceScatter;
  if (reduces) spec.called_computations = {combiner};
  // These have no mode that counts partitions.
  const bool counts_devices = reduces || opcode == kAllGather;
  const size_t count = groups.size();
  for (size_t i = count; counts_devices && i < count * config_.replica_count;
       ++i) {
    groups.push_back(Dims(groups[i - count]));
    for (int64_t& device : groups.back()) device += config_.partition_count;
  }
  spec.attributes = CollectiveAttrs{.groups = std::move(groups),
                                    .channel_id = 1,
                                    .use_global_device_ids = counts_devices,
                                    .dimension = dimension};
  return builder_.Add(std::move(spec));
}

HloInstruction* TileBuilder::Apply(const std::vector<Move>& moves,
                                   HloInstruction* tile,
                                   HloComputation* combiner) {
  for (const Move& move : moves) tile = Apply(move, tile, combiner);
  return tile;
}

HloInstruction* TileBuilder::Apply(const Move& move, HloInstruction* tile,
                                   HloComputation* combiner) {
  if (!move.collective) return Slice(move, tile);
  switch (*move.collective) {
    case CollectiveKind::kAllGather:
      return Exchange(kAllGather, tile, mesh_.Groups(move.axes), move.from_dim);
    case CollectiveKind::kAllReduce:
      return Exchange(kAllReduce, tile, mesh_.Groups(move.axes), std::nullopt,
                      combiner);
    case CollectiveKind::kReduceScatter:
      return Exchange(kReduceScatter, tile, mesh_.Groups(move.axes),
                      move.to_dim, combiner);
    case CollectiveKind::kAllToAll:
      return AllToAll(move, tile);
    case CollectiveKind::kBroadcast:
    case CollectiveKind::kPermute:
      break;
  }
  const Dims sources = mesh_.Devices(move.axes);
  const Dims targets = mesh_.Devices(move.new_axes);
  std::vector<Dims> pairs(sources.size());
  for (size_t i = 0; i < pairs.size(); ++i) pairs[i] = {sources[i], targets[i]};
  return Exchange(kCollectivePermute, tile, std::move(pairs));
}

HloInstruction* TileBuilder::Slice(const Move& move, HloInstruction* tile) {
  Dims dims = DimsOf(*tile);
  dims[move.to_dim] /= mesh_.SizeOf(move.axes);
  std::vector<HloInstruction*> operands(dims.size() + 1, Scalar(0));
  operands[0] = tile;
  operands[move.to_dim + 1] = TileStart(move.axes, dims[move.to_dim]);
  return builder_.Add(
      {kDynamicSlice, Shape(tile->shape().type(), dims), std::move(operands)});
}

HloInstruction* TileBuilder::AllToAll(const Move& move, HloInstruction* tile) {
  const int64_t members = mesh_.SizeOf(move.axes);
  Dims dims = DimsOf(*tile);
  dims[move.to_dim] /= members;
  // The blocks get a dimension of their own, which is first while they travel.
  Dims blocks = dims;
  blocks.insert(blocks.begin() + move.to_dim, members);
  auto to_front = [&](int64_t dim) {
    Dims order(blocks.size());
    absl::c_iota(order, 0);
    std::rotate(order.begin(), &order[dim], &order[dim] + 1);
    return order;
  };
  tile =
      builder_.Transpose(builder_.Reshape(tile, blocks), to_front(move.to_dim));
  tile = Exchange(kAllToAll, tile, mesh_.Groups(move.axes), 0);
  dims[move.from_dim] *= members;
  return builder_.Reshape(
      builder_.Transpose(tile, ArgSort(to_front(move.from_dim))), dims);
}

}  // namespace kiln::spmd
