#ifndef KILN_OPTIMIZER_SPMD_MESH_H_
#define KILN_OPTIMIZER_SPMD_MESH_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "base/shape.h"
#include "hlo/text/sharding.h"

namespace kiln::spmd {

// Axes of the mesh, from major to minor.
using Axes = Dims;

// For each dimension of an array, the axes that split it into equal tiles.
// Devices that differ only along other axes hold the same tile.
using Sharding = std::vector<Axes>;

// The partitions of a program, as a grid whose extents are prime. Every mesh of
// the user's is a grouping of these axes, so shardings of different meshes
// compare directly, and a reshape can split what the user sees as one axis.
// Eight devices have three axes; a user's axis of four is two of those.
class Mesh {
 public:
  // Orders the primes so that as many of `wanted` as possible have axes.
  static Mesh For(int64_t device_count,
                  absl::Span<const TileAssignment> wanted);

  int64_t axis_count() const { return static_cast<int64_t>(sizes_.size()); }
  int64_t SizeOf(int64_t axis) const { return sizes_[axis]; }
  int64_t SizeOf(absl::Span<const int64_t> axes) const;
  // The difference between the numbers of neighbours along an axis.
  int64_t StrideOf(int64_t axis) const { return strides_[axis]; }

  // The shape of one tile, in the same layout.
  Shape TileOf(const Shape& shape, const Sharding& sharding) const;

  // All devices, in row-major order of `axes` and then of the other axes.
  Dims Devices(const Axes& axes) const;
  // The devices that differ only along `axes`, each group in their order.
  std::vector<Dims> Groups(const Axes& axes) const;

  // The axes of each dimension of the grid, and none for a replicated subgroup.
  // Nothing if the devices are in an order that axes cannot give.
  std::optional<Sharding> AxesOf(const TileAssignment& tiles) const;
  // Some sharding with these numbers of tiles.
  Sharding AnyWith(absl::Span<const int64_t> tile_counts) const;
  TileAssignment TilesOf(const Sharding& sharding) const;

 private:
  explicit Mesh(Dims sizes);

  Axes Others(const Axes& axes) const;

  Dims sizes_;
  Dims strides_;
};

// The axes of all dimensions, in order.
Axes AllAxes(const Sharding& sharding);

bool StartsWith(absl::Span<const int64_t> axes,
                absl::Span<const int64_t> prefix);

}  // namespace kiln::spmd

#endif  // KILN_OPTIMIZER_SPMD_MESH_H_
