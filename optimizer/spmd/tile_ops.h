#ifndef KILN_OPTIMIZER_SPMD_TILE_OPS_H_
#define KILN_OPTIMIZER_SPMD_TILE_OPS_H_

#include <cstdint>

#include "hlo/instruction.h"
#include "hlo/module.h"
#include "optimizer/spmd/mesh.h"
#include "optimizer/spmd/reshard.h"

// What an op becomes on one device, where more than its shapes must change.

namespace kiln::spmd {

// The tile of an iota.
HloInstruction* IotaTile(const HloInstruction& iota, const Sharding& sharding,
                         const Mesh& mesh, TileBuilder& tiles);

// Adds `spec`, which is that of `op` with tiles for its operands and results.
// The first operand has the sharding `first`. Along `summed` the result is a
// partial one.
HloInstruction* AddOnTiles(const HloInstruction& op, InstructionSpec spec,
                           const Sharding& first, const Axes& summed,
                           TileBuilder& tiles);

// What joins the partial results of an op that has one result.
HloComputation* CombinerOf(const HloInstruction& op);

// Joins those of a reduce of several arrays, which no collective can.
HloInstruction* FinishReduce(HloInstruction* partial, const Axes& summed,
                             const Mesh& mesh, TileBuilder& tiles);

// Adds `op`, which has side effects, so that it runs on one partition alone and
// gives its result to all.
HloInstruction* RunOnOnePartition(InstructionSpec op, int64_t partition,
                                  HloModule& module, TileBuilder& tiles);

}  // namespace kiln::spmd

#endif  // KILN_OPTIMIZER_SPMD_TILE_OPS_H_
