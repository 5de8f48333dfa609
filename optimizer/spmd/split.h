#ifndef KILN_OPTIMIZER_SPMD_SPLIT_H_
#define KILN_OPTIMIZER_SPMD_SPLIT_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "optimizer/spmd/factors.h"
#include "optimizer/spmd/mesh.h"

namespace kiln::spmd {

// A way to divide an op among devices: the axes that split each of its factors.
class Split {
 public:
  // Only a manual factor may take one of `manual_axes`. The rule and the mesh
  // must outlive this.
  Split(const FactorRule& rule, const Mesh& mesh, Axes manual_axes = {});

  // Splits the factors of an array further, as its sharding does, with the axes
  // that are still unused. It leaves alone those of the kinds `spared`.
  void Adopt(int64_t array, const Sharding& sharding,
             absl::Span<const Factor::Kind> spared = {Factor::Kind::kWhole});

  // Gives those of `axes` that are unused to parallel factors that have room.
  // So a sort along a sharded dimension becomes one of whole rows, with fewer
  // rows on each device.
  void Spread(const Axes& axes);

  // Undoes what no sharding can express: the split of a factor within a
  // dimension whose more major factors are not split all the way.
  void DropGaps();

  // As far as it has no such gap.
  Sharding ShardingOf(int64_t array) const;
  Axes UsedAxes() const { return AllAxes(axes_); }
  // Those along which devices hold partial results.
  Axes SummedAxes() const;

  bool operator==(const Split& other) const { return axes_ == other.axes_; }

 private:
  bool IsComplete(int64_t factor) const;

  const FactorRule* rule_;
  const Mesh* mesh_;
  Axes manual_axes_;
  // By factor.
  std::vector<Axes> axes_;
};

}  // namespace kiln::spmd

#endif  // KILN_OPTIMIZER_SPMD_SPLIT_H_
