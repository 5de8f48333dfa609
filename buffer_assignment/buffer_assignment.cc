#include "buffer_assignment/buffer_assignment.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "buffer_assignment/boundaries.h"
#include "buffer_assignment/buffer_set.h"
#include "buffer_assignment/copy_insertion.h"
#include "buffer_assignment/in_place_table.h"
#include "buffer_assignment/placement.h"
#include "buffer_assignment/verifier.h"
#include "hlo/analysis/control_flow.h"
#include "hlo/analysis/liveness.h"
#include "hlo/computation.h"

namespace kiln {
namespace {

std::string Suffix(const ShapeIndex& index) {
  return index.empty() ? "" : ShapeIndexToString(index);
}

std::string Describe(const BufferAllocation& allocation) {
  std::vector<std::string> parts = {
      absl::StrCat(allocation.size_bytes, " bytes")};
  if (allocation.parameter) {
    parts.push_back(absl::StrCat("parameter ", allocation.parameter->number,
                                 Suffix(allocation.parameter->index)));
  }
  if (allocation.output) {
    parts.push_back("output " + ShapeIndexToString(*allocation.output));
  }
  if (allocation.constant != nullptr) parts.emplace_back("constant");
  if (allocation.is_temporary) parts.emplace_back("temporary");
  return absl::StrFormat("allocation %d: %s\n", allocation.index,
                         absl::StrJoin(parts, ", "));
}

absl::Status CheckCallSites(absl::Span<HloComputation* const> computations) {
  absl::flat_hash_set<const HloComputation*> called;
  for (const HloComputation* computation : computations) {
    for (const HloInstruction* instruction : computation->instructions()) {
      if (!IsControlFlow(*instruction)) continue;
      for (const HloComputation* callee : instruction->called_computations()) {
        if (called.insert(callee).second) continue;
        return InvalidArgument(
            "%s: %s must have no other caller to get buffers",
            instruction->Describe(), callee->name());
      }
    }
  }
  return absl::OkStatus();
}

// Callers go first, since what a branch may overwrite depends on its caller.
Frames InsertAllCopies(const HloModule& module,
                       absl::Span<HloComputation* const> computations,
                       InPlaceTable& in_place) {
  BoundaryPlanner planner(module, computations, in_place);
  Frames frames;
  for (HloComputation* computation : computations) {
    Boundary boundary = planner.Plan(*computation);
    InsertCopies(*computation, boundary, in_place);
    frames.try_emplace(computation,
                       AliasAnalysis(*computation, std::move(boundary)),
                       in_place);
  }
  return frames;
}

}  // namespace

std::string BufferAssignment::ToString() const {
  std::vector<std::string> sections;
  sections.reserve(allocations_.size());
  for (const BufferAllocation& allocation : allocations_) {
    sections.push_back(Describe(allocation));
  }
  for (const HloComputation* computation : SequentialComputations(*module_)) {
    const auto& [aliases, slices] = values_.at(computation);
    const Liveness liveness(aliases);
    const std::string prefix =
        computation == module_->entry() ? "" : computation->name() + "/";
    for (ValueId id = 0; id < slices.size(); ++id) {
      const HloValue& value = aliases.value(id);
      const AllocationSlice& slice = slices[id];
      const LiveRange range = liveness.RangeOf(id);
      absl::StrAppendFormat(
          &sections[slice.allocation],
          "  %s%s%s: %v, offset %d, %d bytes, steps %d to %d\n", prefix,
          value.instruction->name(), Suffix(value.index),
          value.instruction->shape().Subshape(value.index), slice.offset_bytes,
          slice.size_bytes, range.first, range.last);
    }
  }
  return absl::StrJoin(sections, "");
}

absl::StatusOr<BufferAssignment> AssignBuffers(HloModule& module,
                                               const InPlaceOracle& oracle) {
  if (!module.config().is_scheduled) {
    return InvalidArgument("module %s must be scheduled before it gets buffers",
                           module.name());
  }
  const std::vector<HloComputation*> computations =
      SequentialComputations(module);
  KILN_RETURN_IF_ERROR(CheckCallSites(computations));
  // The verifier is given the oracle's own answers.
  absl::flat_hash_map<const HloInstruction*, std::vector<InPlaceUse>> answers;
  auto remember = [&](const HloInstruction& kernel) {
    absl::StatusOr<std::vector<InPlaceUse>> uses = oracle(kernel);
    if (uses.ok()) answers[&kernel] = *uses;
    return uses;
  };
  KILN_ASSIGN_OR_RETURN(InPlaceTable in_place,
                        InPlaceTable::Create(computations, remember));
  Frames frames = InsertAllCopies(module, computations, in_place);
  KILN_ASSIGN_OR_RETURN(Placement placement, PlaceBuffers(module, frames));

  BufferAssignment assignment(module);
  assignment.allocations_ = std::move(placement.allocations);
  assignment.temporaries_ = std::move(placement.temporaries);
  for (const HloComputation* computation : computations) {
    auto& [aliases, buffers] = frames.at(computation);
    const std::vector<AllocationSlice>& placed =
        placement.slices.at(computation);
    std::vector<AllocationSlice> slices(aliases.values().size());
    for (ValueId id = 0; id < slices.size(); ++id) {
      slices[id] = placed[buffers.BufferOf(id)];
    }
    assignment.values_.emplace(
        computation,
        BufferAssignment::Values{std::move(aliases), std::move(slices)});
  }

  KILN_RETURN_IF_ERROR(VerifyAssignment(
      module, assignment.allocations(),
      [&](const HloInstruction& instruction, const ShapeIndex& index) {
        return assignment.SliceOf(instruction, index);
      },
      [&](const HloInstruction& kernel) { return answers.at(&kernel); }));
  return assignment;
}

}  // namespace kiln
