#include "optimizer/spmd/partition.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/status.h"
#include "hlo/analysis/control_flow.h"
#include "hlo/text/sharding.h"
#include "hlo/verifier.h"
#include "optimizer/dead_code.h"
#include "optimizer/explicit_broadcasts.h"
#include "optimizer/flatten_control_flow.h"
#include "optimizer/flatten_tuples.h"
#include "optimizer/inline_calls.h"
#include "optimizer/layouts.h"
#include "optimizer/pass.h"
#include "optimizer/reduce_inits.h"
#include "optimizer/scalar_callees.h"
#include "optimizer/spmd/annotations.h"
#include "optimizer/spmd/partition_computation.h"
#include "optimizer/spmd/propagate.h"

namespace kiln {
namespace {

using spmd::Placement;

// Brings a module into the form that the table of factors describes. A reduce's
// initial value must be one that each device may start from.
constexpr HloPass kPreparation[] = {
    {"remove-dead-code", RemoveDeadCode},
    {"strip-layouts", StripLayouts},
    {"inline-calls", InlineCalls},
    {"flatten-control-flow", FlattenControlFlow},
    {"flatten-tuples", FlattenTuples},
    {"make-broadcasts-explicit", MakeBroadcastsExplicit},
    {"remove-dead-code", RemoveDeadCode},
    {"make-callees-scalar", MakeCalleesScalar},
    {"hoist-reduce-inits", HoistReduceInits},
    {"flatten-tuples", FlattenTuples},
};

bool IsForWholeArrays(const HloModule& module) {
  if (module.config().partition_count == 1) return false;
  bool has_collectives = false;
  for (const HloComputation* computation : module.PostOrder()) {
    for (const HloInstruction* op : computation->instructions()) {
      if (!ShardingTargetOf(*op).empty()) return true;
      has_collectives |= ClassOf(op->opcode()) == OpClass::kCollective;
    }
  }
  return !has_collectives;
}

absl::StatusOr<spmd::Signature> ReadSignature(
    const HloComputation& entry, const spmd::Annotations& annotations) {
  spmd::Signature signature;
  for (const HloInstruction* parameter : entry.Parameters()) {
    KILN_ASSIGN_OR_RETURN(const std::vector<Placement> own,
                          annotations.PlacementsOf(*parameter));
    signature.parameters.insert(signature.parameters.end(), own.begin(),
                                own.end());
  }
  KILN_ASSIGN_OR_RETURN(signature.results,
                        annotations.PlacementsOf(*entry.root()));
  return signature;
}

// Takes a placement for each array of `shape`, and says it in `texts`.
Shape TilesOf(const Shape& shape, const spmd::Mesh& mesh,
              const std::vector<Placement>& placements,
              std::vector<std::string>& texts) {
  if (shape.is_array()) {
    const auto& [tiles, sharding, moves] = placements[texts.size()];
    const bool is_stated = tiles.kind != TileAssignment::Kind::kUnknown;
    texts.push_back((is_stated ? tiles : mesh.TilesOf(sharding)).ToString());
    return mesh.TileOf(shape, sharding);
  }
  std::vector<Shape> elements;
  elements.reserve(shape.elements().size());
  for (const Shape& element : shape.elements())
    elements.push_back(TilesOf(element, mesh, placements, texts));
  return Shape::Tuple(std::move(elements));
}

// A parameter whose tile cannot hold its result's may still hold another.
void ReleaseUnequalAliases(ModuleConfig& config) {
  std::erase_if(config.aliases, [&](const InputOutputAlias& alias) {
    const auto& [number, index] = alias.parameter;
    if (config.parameter_shapes[number].Subshape(index).size_bytes() ==
        config.result_shape.Subshape(alias.output).size_bytes())
      return false;
    config.donors.push_back(alias.parameter);
    return true;
  });
}

}  // namespace

bool NeedsItsDevices(const HloModule& module) {
  for (const HloComputation* computation : module.PostOrder()) {
    for (const HloInstruction* op : computation->instructions()) {
      const std::string_view target = ShardingTargetOf(*op);
      if (ClassOf(op->opcode()) == OpClass::kCollective ||
          std::holds_alternative<CollectiveAttrs>(op->attributes()) ||
          target == kFullToShardTarget || target == kShardToFullTarget)
        return true;
    }
  }
  return false;
}

absl::StatusOr<Partitioning> PartitionModule(HloModule& module) {
  Partitioning partitioning;
  if (!IsForWholeArrays(module)) return partitioning;
  KILN_ASSIGN_OR_RETURN(const auto annotations,
                        spmd::Annotations::Read(module));
  KILN_ASSIGN_OR_RETURN(spmd::Signature signature,
                        ReadSignature(*module.entry(), annotations));
  ModuleConfig& config = module.mutable_config();
  config.is_scheduled = false;
  KILN_RETURN_IF_ERROR(RunPasses(kPreparation, module, {}).status());

  KILN_ASSIGN_OR_RETURN(
      const spmd::Shardings shardings,
      spmd::PropagateShardings(module, annotations, signature));
  const Dims& results = shardings.of_result.at(module.entry());
  for (size_t i = 0; i < results.size(); ++i)
    signature.results[i].sharding = shardings.arrays[results[i]].sharding;
  for (HloComputation* computation : SequentialComputations(module)) {
    KILN_RETURN_IF_ERROR(spmd::PartitionComputation(*computation, annotations,
                                                    signature, shardings,
                                                    partitioning.gathered));
  }

  const spmd::Mesh& mesh = annotations.mesh();
  for (Shape& shape : config.parameter_shapes)
    shape = TilesOf(shape, mesh, signature.parameters,
                    partitioning.parameter_shardings);
  config.result_shape = TilesOf(config.result_shape, mesh, signature.results,
                                partitioning.result_shardings);
  ReleaseUnequalAliases(config);
  KILN_RETURN_IF_ERROR(RemoveDeadCode(module).status());
  if (const absl::Status status = VerifyHlo(module); !status.ok())
    return Internal("the partitioner made invalid HLO: %s", status.message());
  return partitioning;
}

}  // namespace kiln
