#include "optimizer/fusion/fuse.h"

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "hlo/analysis/control_flow.h"
#include "mlir/IR/MLIRContext.h"
#include "optimizer/dead_code.h"
#include "optimizer/fusion/group_graph.h"
#include "optimizer/fusion/merge_groups.h"
#include "optimizer/schedule/schedule.h"

namespace kiln {
namespace {

HloInstruction* MakeFusion(const Group& group,
                           std::vector<HloInstruction*> operands,
                           HloComputation& computation) {
  const HloInstruction& namesake =
      group.Combiner() ? *group.Combiner() : *group.outputs.back();
  const std::string name = absl::StrCat(
      namesake.name().substr(0, namesake.name().find('.')), "_fusion");
  HloComputation* body = computation.parent()->AddComputation(name + "_body");
  absl::flat_hash_map<const HloInstruction*, HloInstruction*> copies;
  for (const HloInstruction* operand : group.operands) {
    copies.emplace(operand,
                   body->Add(ParameterSpec(static_cast<int64_t>(copies.size()),
                                           operand->shape())));
  }
  for (const HloInstruction* member : group.members) {
    InstructionSpec spec = member->spec();
    for (HloInstruction*& operand : spec.operands) operand = copies.at(operand);
    copies[member] = body->Add(std::move(spec));
  }
  std::vector<HloInstruction*> outputs = group.outputs;
  for (HloInstruction*& output : outputs) output = copies.at(output);
  body->set_root(outputs.size() == 1 ? outputs[0]
                                     : body->Add(TupleSpec(outputs)));
  const FusionKind kind =
      group.Combiner() ? FusionKind::kInput : FusionKind::kLoop;
  return computation.Add({HloOpcode::kFusion,
                          body->root()->shape(),
                          std::move(operands),
                          FusionAttrs{kind},
                          {body},
                          name,
                          namesake.metadata()});
}

// Builds the new graph beside the old one, which is then dead.
void Materialize(const GroupGraph& graph, HloComputation& computation,
                 Refusals& refusals, FusionNotes* notes) {
  std::vector<HloInstruction*> stored(computation.id_limit());
  for (GroupId id : graph.InOrder()) {
    const Group& group = graph[id];
    HloInstruction* first = group.outputs[0];
    std::vector<HloInstruction*> operands = group.operands;
    for (HloInstruction*& operand : operands) operand = stored[operand->id()];

    if (!group.NeedsNoKernel()) {
      HloInstruction* fusion =
          MakeFusion(group, std::move(operands), computation);
      if (notes != nullptr)
        (*notes)[fusion->callee()] = std::move(refusals[id]);
      for (int64_t i = 0; i < group.outputs.size(); ++i) {
        stored[group.outputs[i]->id()] =
            group.outputs.size() == 1
                ? fusion
                : computation.Add(GetTupleElementSpec(fusion, i));
      }
    } else if (first->opcode() == HloOpcode::kReshape) {
      stored[first->id()] = computation.Add({HloOpcode::kBitcast,
                                             first->shape(),
                                             std::move(operands),
                                             {},
                                             {},
                                             first->name(),
                                             first->metadata()});
    } else {
      for (int i = 0; i < first->operand_count(); ++i) {
        first->SetOperand(i, stored[first->operand(i)->id()]);
      }
      stored[first->id()] = first;
    }
  }
  computation.set_root(stored[computation.root()->id()]);
  RemoveDeadInstructions(computation);
}

}  // namespace

absl::Status FuseInstructions(HloModule& module, const DeviceSpec& device,
                              FusionNotes* notes) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  const auto boundaries = HopedBoundaries(module);
  for (HloComputation* computation : SequentialComputations(module)) {
    Refusals refusals;
    KILN_ASSIGN_OR_RETURN(
        const GroupGraph graph,
        MergeGroups(*computation, boundaries.at(computation), device, &context,
                    notes ? &refusals : nullptr));
    Materialize(graph, *computation, refusals, notes);
  }
  module.RemoveUncalledComputations();
  return absl::OkStatus();
}

}  // namespace kiln
