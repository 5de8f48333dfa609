#include "optimizer/spmd/mesh.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "optimizer/builder.h"

namespace kiln::spmd {
namespace {

using Kind = TileAssignment::Kind;

// How many orders of the primes are tried.
constexpr int kMaxOrders = 512;

// Ascending.
Dims PrimeFactors(int64_t number) {
  Dims primes;
  for (int64_t prime = 2; number > 1; ++prime) {
    for (; number % prime == 0; number /= prime) primes.push_back(prime);
  }
  return primes;
}

}  // namespace

Mesh::Mesh(Dims sizes)
    : sizes_(std::move(sizes)), strides_(RowMajorStrides(sizes_)) {}

Mesh Mesh::For(int64_t device_count, absl::Span<const TileAssignment> wanted) {
  Dims primes = PrimeFactors(device_count);
  Mesh best(primes);
  // How many have axes, and how many also have those of the user's mesh.
  std::pair<size_t, size_t> most = {0, 0};
  for (int order = 0; order < kMaxOrders && most.second < wanted.size();
       ++order) {
    const Mesh mesh(primes);
    std::pair<size_t, size_t> count = {0, 0};
    for (const TileAssignment& tiles : wanted) {
      if (!mesh.AxesOf(tiles)) continue;
      ++count.first;
      count.second +=
          absl::c_all_of(RowMajorStrides(tiles.iota_dims), [&](int64_t stride) {
            return stride == device_count ||
                   absl::c_contains(mesh.strides_, stride);
          });
    }
    if (count > most) best = mesh;
    most = std::max(most, count);
    if (!absl::c_next_permutation(primes)) break;
  }
  return best;
}

int64_t Mesh::SizeOf(absl::Span<const int64_t> axes) const {
  int64_t size = 1;
  for (const int64_t axis : axes) size *= sizes_[axis];
  return size;
}

Shape Mesh::TileOf(const Shape& shape, const Sharding& sharding) const {
  Dims dims(shape.dims().begin(), shape.dims().end());
  for (size_t d = 0; d < dims.size(); ++d) dims[d] /= SizeOf(sharding[d]);
  return {shape.type(), dims, shape.minor_to_major()};
}

Axes Mesh::Others(const Axes& axes) const {
  Axes others;
  for (int64_t axis = 0; axis < axis_count(); ++axis) {
    if (!absl::c_contains(axes, axis)) others.push_back(axis);
  }
  return others;
}

Dims Mesh::Devices(const Axes& axes) const {
  Dims devices = {0};
  for (const int64_t axis : AllAxes({axes, Others(axes)})) {
    Dims longer;
    longer.reserve(devices.size() * sizes_[axis]);
    for (const int64_t device : devices) {
      for (int64_t i = 0; i < sizes_[axis]; ++i)
        longer.push_back(device + i * strides_[axis]);
    }
    devices = std::move(longer);
  }
  return devices;
}

std::vector<Dims> Mesh::Groups(const Axes& axes) const {
  const Dims devices = Devices(AllAxes({Others(axes), axes}));
  const int64_t size = SizeOf(axes);
  std::vector<Dims> groups;
  groups.reserve(devices.size() / size);
  for (auto first = devices.begin(); first != devices.end(); first += size)
    groups.emplace_back(first, first + size);
  return groups;
}

std::optional<Sharding> Mesh::AxesOf(const TileAssignment& tiles) const {
  const Dims positions = ArgSort(tiles.Devices());
  const Dims grid_strides = RowMajorStrides(tiles.grid);
  const size_t rank = tiles.grid.size() - tiles.subgroups.size();
  Sharding sharding(tiles.grid.size());
  for (size_t d = 0; d < sharding.size(); ++d) {
    if (d >= rank && tiles.subgroups[d - rank] == Kind::kReplicated) continue;
    auto tile_of = [&](int64_t device) {
      return positions[device] / grid_strides[d] % tiles.grid[d];
    };
    // One step along an axis shows its weight, if axes can say this at all.
    Axes& axes = sharding[d];
    for (int64_t axis = 0; axis < axis_count(); ++axis) {
      if (tile_of(strides_[axis]) > 0) axes.push_back(axis);
    }
    absl::c_stable_sort(axes, [&](int64_t a, int64_t b) {
      return tile_of(strides_[a]) > tile_of(strides_[b]);
    });
    for (int64_t device = 0; device < std::ssize(positions); ++device) {
      int64_t tile = 0;
      for (const int64_t axis : axes)
        tile = tile * sizes_[axis] + device / strides_[axis] % sizes_[axis];
      if (tile != tile_of(device)) return std::nullopt;
    }
  }
  return sharding;
}

Sharding Mesh::AnyWith(absl::Span<const int64_t> tile_counts) const {
  Sharding sharding;
  Axes unused = Others({});
  for (const int64_t count : tile_counts) {
    Axes& axes = sharding.emplace_back();
    for (const int64_t prime : PrimeFactors(count)) {
      const auto found = absl::c_find_if(
          unused, [&](int64_t axis) { return sizes_[axis] == prime; });
      axes.push_back(*found);
      unused.erase(found);
    }
  }
  return sharding;
}

TileAssignment Mesh::TilesOf(const Sharding& sharding) const {
  const Axes used = AllAxes(sharding);
  if (used.empty()) return {Kind::kReplicated};
  const Axes others = Others(used);
  TileAssignment tiles = {.kind = Kind::kTiled,
                          .iota_dims = sizes_,
                          .iota_order = AllAxes({used, others})};
  for (const Axes& axes : sharding) tiles.grid.push_back(SizeOf(axes));
  if (!others.empty()) {
    tiles.grid.push_back(SizeOf(others));
    tiles.subgroups = {Kind::kReplicated};
  }
  return tiles;
}

Axes AllAxes(const Sharding& sharding) {
  Axes all;
  for (const Axes& axes : sharding)
    all.insert(all.end(), axes.begin(), axes.end());
  return all;
}

bool StartsWith(absl::Span<const int64_t> axes,
                absl::Span<const int64_t> prefix) {
  return axes.subspan(0, prefix.size()) == prefix;
}

}  // namespace kiln::spmd
