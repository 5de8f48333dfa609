#ifndef KILN_OPTIMIZER_SPMD_ANNOTATIONS_H_
#define KILN_OPTIMIZER_SPMD_ANNOTATIONS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hlo/instruction.h"
#include "hlo/module.h"
#include "hlo/text/sharding.h"
#include "optimizer/spmd/mesh.h"

namespace kiln::spmd {

// How the caller holds an array of the parameters or the result.
struct Placement {
  TileAssignment tiles;
  Sharding sharding;
  // Empty if `sharding` says the same as `tiles`. Else it has the same tiles on
  // other devices, and these are the pairs (the caller's device, that other).
  std::vector<Dims> moves = {};
};

// The shardings that a module states, on a mesh that suits them.
class Annotations {
 public:
  // Refuses one that is malformed, or does not suit its instruction or the
  // number of partitions.
  static absl::StatusOr<Annotations> Read(const HloModule& module);

  const Mesh& mesh() const { return *mesh_; }

  // Of an array of the instruction's; kUnknown if it has none.
  const TileAssignment& TilesOf(const HloInstruction& instruction,
                                int64_t array = 0) const;
  // Nothing if it has none, or none that the mesh can express. It may not
  // divide the array.
  std::optional<Sharding> ShardingOf(const HloInstruction& instruction) const;
  // For the calls that enter and leave a manual computation.
  absl::StatusOr<Axes> ManualAxesOf(const HloInstruction& call) const;

  // For each array of a parameter of the entry, or of its root.
  absl::StatusOr<std::vector<Placement>> PlacementsOf(
      const HloInstruction& instruction) const;

  // Drops axes until each that the user has named is used whole or not at all,
  // since a framework can describe no other sharding.
  Sharding WithWholeAxes(Sharding sharding) const;

 private:
  struct Entry {
    TileAssignment tiles;
    // By dimension of the grid.
    std::optional<Sharding> axes;
  };

  const Entry& EntryOf(const HloInstruction& instruction, int64_t array) const;

  // By their text.
  std::map<std::string, std::vector<Entry>, std::less<>> entries_;
  std::unique_ptr<const Mesh> mesh_;
  // For each axis and for the end: whether one of the user's axes starts there.
  std::vector<bool> starts_;
};

}  // namespace kiln::spmd

#endif  // KILN_OPTIMIZER_SPMD_ANNOTATIONS_H_
