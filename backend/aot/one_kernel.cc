#include "backend/aot/one_kernel.h"

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "hlo/analysis/inputs.h"
#include "hlo/verifier.h"
#include "llvm/ADT/STLExtras.h"
#include "optimizer/aot/stand_in.h"
#include "optimizer/collectives/lower_collectives.h"
#include "optimizer/dots/generated_dots.h"
#include "optimizer/effects/external_calls.h"
#include "optimizer/effects/synchronous.h"
#include "optimizer/fusion/prepare.h"
#include "optimizer/fusion/row_scatters.h"
#include "optimizer/library/expand_calls.h"
#include "optimizer/pipeline.h"
#include "optimizer/spmd/partition.h"
#include "optimizer/types/legalize_types.h"
#include "optimizer/windows/scans.h"
#include "optimizer/windows/select_and_scatter.h"

namespace kiln {
namespace {

bool IsStatic(const HloModule& module) {
  return absl::c_all_of(
      module.entry()->instructions(),
      [](const HloInstruction* op) { return op->shape().IsStatic(); });
}

// Those of OptimizeHlo's passes that make no further kernels.
absl::Status Optimize(HloModule& module, const DeviceSpec& device) {
  ModuleConfig& config = module.mutable_config();
  for (Shape& shape : config.parameter_shapes)
    shape = shape.WithRowMajorLayout();
  config.result_shape = config.result_shape.WithRowMajorLayout();
  config.aliases.clear();
  config.donors.clear();

  const LibraryPolicy no_libraries = {LibrariesOf(device), /*enabled=*/false};
  if (!NeedsItsDevices(module))
    config.replica_count = config.partition_count = 1;
  if (const int64_t devices = config.replica_count * config.partition_count;
      devices > 1)
    return Unimplemented("the program is for %d devices; expected one",
                         devices);
  KILN_RETURN_IF_ERROR(MakeSynchronous(module));
  KILN_RETURN_IF_ERROR(LowerCollectives(module, /*keeps_all=*/false));
  KILN_RETURN_IF_ERROR(ExpandLibraryOps(module, no_libraries));
  KILN_RETURN_IF_ERROR(PrepareExternalCalls(module, {}));
  KILN_RETURN_IF_ERROR(NormalizeModule(module));
  ExpandSelectAndScatter(module);
  KILN_RETURN_IF_ERROR(LegalizeTypes(module));
  PrepareGeneratedDots(module, device, /*fuses=*/true);
  KILN_RETURN_IF_ERROR(SimplifyModule(module));
  RecognizeScans(module);
  ExpandRowScatters(module);
  PinSharedValues(module);
  const absl::Status status = VerifyHlo(module);
  return status.ok()
             ? status
             : Internal("the optimizer made invalid HLO: %s", status.message());
}

absl::Status CheckPassable(const HloInstruction& array) {
  const ElementType type = array.shape().type();
  if (!IsComplex(type) && !IsTiny(type) && type != ElementType::kToken)
    return absl::OkStatus();
  return Unimplemented("%s: a kernel cannot hand on %v untouched",
                       array.Describe(), array.shape());
}

Shape Resized(const Shape& shape, int64_t rows, int64_t columns) {
  if (shape.is_tuple()) {
    std::vector<Shape> elements(shape.elements().begin(),
                                shape.elements().end());
    for (Shape& element : elements) element = Resized(element, rows, columns);
    return Shape::Tuple(std::move(elements));
  }
  Dims dims(shape.dims().begin(), shape.dims().end());
  for (int64_t& extent : dims) {
    if (extent == kStandInRows || extent == kStandInColumns)
      extent = extent == kStandInRows ? rows : columns;
  }
  return {shape.type(), dims};
}

}  // namespace

absl::StatusOr<OneKernel> OneKernel::Create(const HloModule& module,
                                            const DeviceSpec& device,
                                            mlir::MLIRContext* context) {
  OneKernel kernel;
  AotProgram& program = kernel.program_;
  kernel.source_ = module.Clone();
  const HloComputation& entry = *kernel.source_->entry();
  for (const HloInstruction* parameter : entry.Parameters()) {
    for (const ShapeIndex& index : parameter->shape().LeafIndices())
      program.inputs.push_back({parameter->shape().Subshape(index), parameter});
  }
  if (entry.root()->shape().LeafIndices().empty())
    return InvalidArgument("%s: the program has no results",
                           entry.root()->Describe());

  if (IsStatic(module)) {
    kernel.optimized_ = module.Clone();
  } else {
    KILN_ASSIGN_OR_RETURN(kernel.optimized_,
                          MakeStandIn(*kernel.source_, program, context));
  }
  KILN_RETURN_IF_ERROR(Optimize(*kernel.optimized_, device));
  if (program.sizing == Sizing::kStatic) kernel.DescribeStaticOutputs(context);
  KILN_RETURN_IF_ERROR(kernel.Fuse());
  // Simplification may have left no reduce. The outputs' axes are then all
  // there are.
  const Fusion& fusion = program.fusion;
  if (program.reduces &&
      llvm::none_of(fusion.members, [](const HloInstruction* op) {
        return CombinesLines(*op);
      })) {
    if (fusion.outputs[0].shape().rank() == 1)
      program.extents.resize(program.row_axes);
    program.row_axes = 0;
    program.reduces = false;
  }
  for (HloInstruction* op : kernel.optimized_->entry()->instructions())
    kernel.shapes_.emplace_back(op, op->shape());
  return kernel;
}

void OneKernel::DescribeStaticOutputs(mlir::MLIRContext* context) {
  for (const HloInstruction* result : ResultsOf(*optimized_->entry())) {
    const Shape& shape = result->shape();
    auto constant = [&](int64_t extent) {
      return getAffineConstantExpr(extent, context);
    };
    program_.outputs.push_back(
        {shape.type(), llvm::map_to_vector<4>(shape.dims(), constant), result});
  }
}

absl::Status OneKernel::Fuse() {
  const HloComputation& entry = *optimized_->entry();
  const InputNumbers inputs = NumberInputs(entry);
  Fusion& fusion = program_.fusion;

  // A bitcast at the boundary only renames the caller's memory.
  absl::flat_hash_set<const HloInstruction*> renames, needed;
  for (auto [number, result] : llvm::enumerate(ResultsOf(entry))) {
    if (result->shape().size_bytes() == 0) continue;
    const HloInstruction* value = result;
    if (value->opcode() == HloOpcode::kBitcast && !inputs.contains(value)) {
      if (absl::c_all_of(value->users(), [](const HloInstruction* user) {
            return user->opcode() == HloOpcode::kTuple;
          })) {
        renames.insert(value);
      }
      value = value->operand(0);
    }
    KILN_RETURN_IF_ERROR(CheckPassable(*value));
    fusion.outputs.push_back({value});
    program_.output_numbers.push_back(static_cast<int64_t>(number));
    needed.insert(value);
  }

  auto is_in_memory = [&](const HloInstruction* op) {
    return inputs.contains(op) ||
           (op->opcode() == HloOpcode::kConstant && !IsFusible(*op));
  };
  const std::vector<HloInstruction*> order = entry.PostOrder();
  for (const HloInstruction* op : order) {
    if (is_in_memory(op) || renames.contains(op) ||
        op->opcode() == HloOpcode::kTuple)
      continue;
    if (!IsFusible(*op)) {
      return Unimplemented(
          "%s: the program must be one kernel, and none can hold this %v",
          op->Describe(), op->opcode());
    }
    fusion.members.push_back(op);
    needed.insert(op->operands().begin(), op->operands().end());
  }

  const std::vector<AotOperand> parameters =
      std::exchange(program_.operands, {});
  for (const HloInstruction* op : order) {
    if (!is_in_memory(op) || !needed.contains(op)) continue;
    fusion.operands.push_back(op);
    using Kind = AotOperand::Kind;
    const auto input = inputs.find(op);
    if (program_.sizing != Sizing::kStatic) {
      if (input == inputs.end())
        return Internal("%s: the stand-in has gained a constant",
                        op->Describe());
      program_.operands.push_back(parameters[input->second]);
    } else if (input != inputs.end()) {
      program_.operands.push_back(
          {.kind = Kind::kInput, .input = input->second});
    } else {
      program_.operands.push_back({.kind = Kind::kConstant, .constant = op});
    }
  }
  return absl::OkStatus();
}

void OneKernel::Resize(int64_t rows, int64_t columns) {
  for (const auto& [op, shape] : shapes_)
    op->set_shape(Resized(shape, rows, columns));
}

}  // namespace kiln
