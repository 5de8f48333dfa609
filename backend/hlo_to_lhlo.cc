#include "backend/hlo_to_lhlo.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "backend/fit_memory.h"
#include "base/arithmetic.h"
#include "base/status.h"
#include "emitter/lhlo_dialect_emitter.h"
#include "hlo/text/parser.h"
#include "hlo/verifier.h"
#include "kernel_plan/joint.h"
#include "kernel_plan/plan_key_sort.h"
#include "optimizer/attention/pick_attention.h"
#include "optimizer/collectives/combine_collectives.h"
#include "optimizer/collectives/lower_collectives.h"
#include "optimizer/collectives/overlap_collectives.h"
#include "optimizer/dots/generated_dots.h"
#include "optimizer/effects/external_calls.h"
#include "optimizer/effects/synchronous.h"
#include "optimizer/fusion/fuse.h"
#include "optimizer/fusion/prepare.h"
#include "optimizer/fusion/row_scatters.h"
#include "optimizer/fusion/share_sums.h"
#include "optimizer/fusion/split_reductions.h"
#include "optimizer/horizontal/join_kernels.h"
#include "optimizer/library/expand_calls.h"
#include "optimizer/library/pick_calls.h"
#include "optimizer/loops/optimize_loops.h"
#include "optimizer/loops/stacks.h"
#include "optimizer/pipeline.h"
#include "optimizer/schedule/schedule.h"
#include "optimizer/sort/pick_sorts.h"
#include "optimizer/sort/sort_scatters.h"
#include "optimizer/types/legalize_types.h"
#include "optimizer/windows/scans.h"
#include "optimizer/windows/select_and_scatter.h"

namespace kiln {
namespace {

// `shape` is the part of the result at `index`.
Shape RowMajorUnlessAliased(const Shape& shape, ShapeIndex& index,
                            const absl::flat_hash_set<ShapeIndex>& aliased) {
  if (shape.is_array()) {
    return aliased.contains(index) ? shape : shape.WithRowMajorLayout();
  }
  std::vector<Shape> elements;
  elements.reserve(shape.elements().size());
  for (const Shape& element : shape.elements()) {
    index.push_back(static_cast<int64_t>(elements.size()));
    elements.push_back(RowMajorUnlessAliased(element, index, aliased));
    index.pop_back();
  }
  return Shape::Tuple(std::move(elements));
}

void MakeResultsRowMajor(ModuleConfig& config) {
  absl::flat_hash_set<ShapeIndex> aliased;
  for (const InputOutputAlias& alias : config.aliases)
    aliased.insert(alias.output);
  ShapeIndex index;
  config.result_shape =
      RowMajorUnlessAliased(config.result_shape, index, aliased);
}

// Lets output i overwrite operand i.
std::vector<InPlaceUse> EachOperandInPlace(const HloInstruction& kernel) {
  std::vector<InPlaceUse> uses;
  uses.reserve(kernel.operand_count());
  for (int i = 0; i < kernel.operand_count(); ++i) {
    uses.push_back({i, i, /*required=*/false});
  }
  return uses;
}

absl::StatusOr<std::vector<InPlaceUse>> SortedInPlace(
    const HloInstruction& sort, const DeviceSpec& device) {
  KILN_ASSIGN_OR_RETURN(const KeySortPlan plan,
                        PlanKeySort(sort.spec(), device));
  if (!plan.in_place) return std::vector<InPlaceUse>();
  std::vector<InPlaceUse> uses = EachOperandInPlace(sort);
  if (sort.attrs<SortByKeyAttrs>().keeps_keys) return uses;
  uses.erase(uses.begin());
  for (InPlaceUse& use : uses) --use.output;
  return uses;
}

absl::StatusOr<std::vector<InPlaceUse>> AliasedUses(
    const HloInstruction& call) {
  const std::vector<ShapeIndex> outputs = call.shape().LeafIndices();
  std::vector<InPlaceUse> uses;
  for (const OperandAlias& alias : call.attrs<CustomCallAttrs>().aliases) {
    const auto output = std::ranges::find(outputs, alias.output);
    if (output == outputs.end() || !alias.operand_index.empty()) {
      return Unimplemented("%s: an alias must join an array to a whole operand",
                           call.Describe());
    }
    uses.push_back({.operand = static_cast<int>(alias.operand),
                    .output = static_cast<int>(output - outputs.begin()),
                    .required = true});
  }
  return uses;
}

LibraryPolicy PolicyFor(const DeviceSpec& device,
                        const CompileOptions& options) {
  LibraryPolicy policy = {
      .spec = LibrariesOf(device),
      .enabled = options.libraries && HasLibraries(device),
      .tf32 = options.tf32,
      .refused_calls = options.refused_calls,
      .autotune = options.autotune && !options.deterministic,
      .deterministic = options.deterministic};
  if (!options.memory_limit_bytes) return policy;
  // A library has other algorithms for a smaller workspace.
  constexpr int64_t kLimitPerWorkspace = 16;
  const int64_t most_bytes =
      RoundUp(*options.memory_limit_bytes / kLimitPerWorkspace + 1, 256);
  for (int64_t* bytes :
       {&policy.spec.min_workspace_bytes, &policy.spec.max_gemm_workspace_bytes,
        &policy.spec.max_convolution_workspace_bytes}) {
    *bytes = std::min(*bytes, most_bytes);
  }
  return policy;
}

}  // namespace

absl::Status OptimizeHlo(HloModule& module, const DeviceSpec& device,
                         const CompileOptions& options, FusionNotes* notes,
                         Partitioning* partitioning) {
  if (!options.declared_result_layouts)
    MakeResultsRowMajor(module.mutable_config());
  if (!options.partition && !NeedsItsDevices(module))
    module.mutable_config().replica_count =
        module.mutable_config().partition_count = 1;
  KILN_RETURN_IF_ERROR(MakeSynchronous(module));
  KILN_ASSIGN_OR_RETURN(Partitioning done, PartitionModule(module));
  if (partitioning != nullptr) *partitioning = std::move(done);
  KILN_RETURN_IF_ERROR(
      LowerCollectives(module, /*keeps_all=*/options.opt == 0));
  const LibraryPolicy policy = PolicyFor(device, options);
  KILN_RETURN_IF_ERROR(ExpandLibraryOps(module, policy));
  KILN_RETURN_IF_ERROR(
      PrepareExternalCalls(module, options.custom_call_targets));
  KILN_RETURN_IF_ERROR(NormalizeModule(module, {}, HasLibraries(device)));
  ExpandSelectAndScatter(module);
  if (options.opt > 0 && (HasProducts(module) || HasLoops(module))) {
    // Stacks, transposes and epilogues are recognized in their simplest forms.
    KILN_RETURN_IF_ERROR(SimplifyModule(module));
    KILN_RETURN_IF_ERROR(OptimizeLoops(module));
  }
  if (options.opt > 0) PickAttentionCalls(module, policy);
  PickLibraryCalls(module, policy);
  if (options.deterministic) KILN_RETURN_IF_ERROR(SortScatters(module));
  KILN_RETURN_IF_ERROR(LegalizeTypes(module));
  PrepareGeneratedDots(module, device, /*fuses=*/options.opt > 0);
  if (options.opt > 0) KILN_RETURN_IF_ERROR(SimplifyModule(module));
  KILN_RETURN_IF_ERROR(PickSorts(module, device, /*by_keys=*/options.opt > 0));
  RecognizeScans(module);
  SeparateScatterOperands(module);
  SplitConcatenates(module);
  if (options.opt > 0) {
    CombineCollectives(module);
    LeaveStacksUnfilled(module);
    ExpandRowScatters(module);
    ShareColumnSums(module);
    PinSharedValues(module);
    SplitReductions(module, device);
    KILN_RETURN_IF_ERROR(FuseInstructions(module, device, notes));
  }
  ScheduleModule(module);
  if (options.memory_limit_bytes) {
    KILN_RETURN_IF_ERROR(FitMemory(module, device, *options.memory_limit_bytes,
                                   /*joins=*/options.opt > 0));
  } else if (options.opt > 0) {
    KILN_RETURN_IF_ERROR(JoinKernels(module, device));
    OverlapCollectives(module);
  }
  if (const absl::Status status = VerifyHlo(module); !status.ok()) {
    return Internal("the optimizer made invalid HLO: %s", status.message());
  }
  return absl::OkStatus();
}

absl::StatusOr<BufferAssignment> AssignPlannedBuffers(HloModule& module,
                                                      KernelPlanner& planner) {
  return AssignBuffers(
      module,
      [&](const HloInstruction& kernel)
          -> absl::StatusOr<std::vector<InPlaceUse>> {
        if (kernel.opcode() == HloOpcode::kSort ||
            kernel.opcode() == HloOpcode::kRngGetAndUpdateState) {
          return EachOperandInPlace(kernel);
        }
        if (kernel.opcode() == HloOpcode::kSortByKey)
          return SortedInPlace(kernel, planner.device());
        if (kernel.opcode() == HloOpcode::kCustomCall)
          return AliasedUses(kernel);
        if (!IsKernel(kernel)) return std::vector<InPlaceUse>();
        KILN_ASSIGN_OR_RETURN(const std::vector<Overwrite> overwrites,
                              OverwritesOf(kernel, planner));
        std::vector<InPlaceUse> uses;
        uses.reserve(overwrites.size());
        for (const auto& [operand, output, required] : overwrites) {
          uses.push_back({operand, output, required});
        }
        return uses;
      });
}

absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>>
HloTextToLhloTranslateFunction(std::string_view text,
                               mlir::MLIRContext* context,
                               const CompileOptions& options) {
  KILN_ASSIGN_OR_RETURN(const DeviceSpec device,
                        FindArchitecture(options.arch));
  KILN_ASSIGN_OR_RETURN(const std::unique_ptr<HloModule> module,
                        ParseHlo(text));
  KILN_RETURN_IF_ERROR(OptimizeHlo(*module, device, options));
  KernelPlanner planner(device, context);
  KILN_ASSIGN_OR_RETURN(const BufferAssignment assignment,
                        AssignPlannedBuffers(*module, planner));
  return HloToLhloModule(assignment, planner);
}

}  // namespace kiln
