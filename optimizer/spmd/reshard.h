#ifndef KILN_OPTIMIZER_SPMD_RESHARD_H_
#define KILN_OPTIMIZER_SPMD_RESHARD_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "base/collective.h"
#include "base/shape.h"
#include "hlo/computation.h"
#include "hlo/instruction.h"
#include "hlo/module.h"
#include "optimizer/builder.h"
#include "optimizer/spmd/mesh.h"

namespace kiln::spmd {

// A step from one sharding of an array to another.
struct Move {
  // With none, each device keeps a slice of its tile.
  std::optional<CollectiveKind> collective;
  Axes axes;
  // The dimension that gives up the axes, and the one that takes them.
  int64_t from_dim = 0;
  int64_t to_dim = 0;
  // For a permute, `axes` are all those of the sharding before it, and these
  // are all those after it.
  Axes new_axes = {};
  // How many tiles the array has before the step.
  int64_t tile_count = 1;
};

// The steps from `from` to `to`. Along `summed`, devices start with partial
// results.
std::vector<Move> PlanMoves(const Mesh& mesh, Sharding from, const Sharding& to,
                            Axes summed = {});

// What each device sends in them.
int64_t BytesSent(const Mesh& mesh, const std::vector<Move>& moves,
                  const Shape& whole);

// Makes the instructions by which a device finds its place, and exchanges
// tiles.
class TileBuilder {
 public:
  TileBuilder(const Mesh& mesh, HloInstruction& origin);

  HloBuilder& builder() { return builder_; }

  // An s64: the number of this device's tile, along axes.
  HloInstruction* TileNumber(const Axes& axes);
  // The same, times `extent`.
  HloInstruction* TileStart(const Axes& axes, int64_t extent);
  HloInstruction* Scalar(int64_t value);

  // `combiner` joins partial results.
  HloInstruction* Apply(const std::vector<Move>& moves, HloInstruction* tile,
                        HloComputation* combiner = nullptr);

  // The groups, or the pairs, are of partitions.
  HloInstruction* Exchange(HloOpcode opcode, HloInstruction* tile,
                           std::vector<Dims> groups,
                           std::optional<int64_t> dimension = std::nullopt,
                           HloComputation* combiner = nullptr);

 private:
  HloInstruction* Apply(const Move& move, HloInstruction* tile,
                        HloComputation* combiner);
  HloInstruction* Slice(const Move& move, HloInstruction* tile);
  HloInstruction* AllToAll(const Move& move, HloInstruction* tile);

  const Mesh& mesh_;
  const ModuleConfig& config_;
  HloBuilder builder_;
};

}  // namespace kiln::spmd

#endif  // KILN_OPTIMIZER_SPMD_RESHARD_H_
