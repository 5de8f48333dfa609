#include "emitter/lhlo_dialect_emitter.h"

#include <cstdint>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "dialects/lhlo/lhlo_dialect.h"
#include "emitter/extra_allocations.h"
#include "emitter/point_emitter.h"
#include "emitter/scalar_emitter.h"
#include "emitter/sort_emitter.h"
#include "hlo/analysis/alias_analysis.h"
#include "hlo/analysis/control_flow.h"
#include "hlo/analysis/replicas.h"
#include "hlo/host_transfer.h"
#include "hlo/library_call.h"
#include "hlo/uninitialized.h"
#include "kernel_plan/joint.h"
#include "kernel_plan/plan_key_sort.h"
#include "kernel_plan/plan_sort.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace kiln {
namespace {

using ::kiln::lhlo::LhloDialect;

llvm::StringRef DirectionName(CompareDirection direction) {
  constexpr llvm::StringLiteral kNames[] = {"EQ", "NE", "LT", "LE", "GT", "GE"};
  return kNames[static_cast<int>(direction)];
}

}  // namespace

LhloDialectEmitter::LhloDialectEmitter(const BufferAssignment& assignment,
                                       KernelPlanner& planner,
                                       mlir::ModuleOp module)
    : assignment_(assignment),
      planner_(planner),
      builder_(mlir::OpBuilder::atBlockEnd(module.getBody())) {
  module.getContext()
      ->loadDialect<LhloDialect, mlir::arith::ArithDialect,
                    mlir::func::FuncDialect, mlir::math::MathDialect,
                    mlir::memref::MemRefDialect>();
  for (const ShapeIndex& index :
       assignment.module().config().result_shape.LeafIndices()) {
    output_numbers_.try_emplace(index, output_numbers_.size());
  }
  std::vector<mlir::Type> types;
  std::vector<mlir::DictionaryAttr> tags;
  for (const BufferAllocation& allocation : assignment.allocations()) {
    types.push_back(
        mlir::MemRefType::get({allocation.size_bytes}, builder_.getI8Type()));
    tags.push_back(DeclareAllocation(allocation));
  }
  function_ = builder_.create<mlir::func::FuncOp>(
      module.getLoc(), "main", builder_.getFunctionType(types, {}),
      llvm::ArrayRef<mlir::NamedAttribute>(), tags);
  builder_.setInsertionPointToStart(function_.addEntryBlock());
  builder_.setInsertionPoint(
      builder_.create<mlir::func::ReturnOp>(module.getLoc()));
}

mlir::DictionaryAttr LhloDialectEmitter::DeclareAllocation(
    const BufferAllocation& allocation) {
  mlir::NamedAttrList tags;
  if (allocation.parameter) {
    tags.append(LhloDialect::kParameterAttr,
                builder_.getI64IntegerAttr(parameter_count_++));
  }
  if (allocation.output) {
    tags.append(
        LhloDialect::kOutputAttr,
        builder_.getI64IntegerAttr(output_numbers_.at(*allocation.output)));
  }
  if (allocation.is_temporary) {
    tags.append(LhloDialect::kTemporaryAttr, builder_.getUnitAttr());
  }
  if (const HloInstruction* constant = allocation.constant) {
    const mlir::MemRefType type = BufferType(constant->shape());
    const absl::Span<const std::byte> bytes = constant->literal().bytes();
    auto global = builder_.create<mlir::memref::GlobalOp>(
        LocationOf(*constant, builder_.getContext()),
        absl::StrCat("constant.", allocation.index),
        builder_.getStringAttr("private"), type,
        mlir::DenseElementsAttr::getFromRawBuffer(
            mlir::RankedTensorType::get(type.getShape(), type.getElementType()),
            {reinterpret_cast<const char*>(bytes.data()), bytes.size()}),
        /*constant=*/true, /*alignment=*/nullptr);
    tags.append(LhloDialect::kConstantAttr, mlir::SymbolRefAttr::get(global));
  }
  return tags.getDictionary(builder_.getContext());
}

mlir::MemRefType LhloDialectEmitter::BufferType(const Shape& shape) {
  const Dims dims = shape.PhysicalDims();
  return mlir::MemRefType::get({dims.data(), dims.size()},
                               StorageType(shape.type(), builder_));
}

mlir::Value LhloDialectEmitter::GetOrCreateView(
    const HloInstruction& instruction, const ShapeIndex& index) {
  mlir::Value& view = views_[{&instruction, index}];
  if (view) return view;
  const AllocationSlice slice = assignment_.SliceOf(instruction, index);
  const mlir::Location location =
      LocationOf(instruction, builder_.getContext());
  return view = builder_.create<mlir::memref::ViewOp>(
             location, BufferType(instruction.shape().Subshape(index)),
             function_.getArgument(slice.allocation),
             builder_.create<mlir::arith::ConstantIndexOp>(location,
                                                           slice.offset_bytes),
             mlir::ValueRange());
}

LhloDialectEmitter::Buffers LhloDialectEmitter::BuffersOf(
    const HloInstruction& instruction) {
  Buffers buffers;
  auto append = [&](const HloInstruction& value, std::vector<mlir::Value>& to) {
    for (const ShapeIndex& index : value.shape().LeafIndices()) {
      const ElementType type = value.shape().Subshape(index).type();
      if (type == ElementType::kToken) continue;
      to.push_back(GetOrCreateView(value, index));
      buffers.element_types.emplace_back(ElementTypeName(type));
    }
  };
  for (const HloInstruction* operand : instruction.operands())
    append(*operand, buffers.inputs);
  append(instruction, buffers.outputs);
  return buffers;
}

absl::StatusOr<mlir::Operation*> LhloDialectEmitter::EmitOp(
    const HloInstruction& instruction) {
  if (IsJoint(instruction)) return EmitJoint(instruction);
  if (IsKernel(instruction)) return EmitKernel(instruction);
  if (instruction.opcode() == HloOpcode::kRngGetAndUpdateState) {
    mlir::ImplicitLocOpBuilder b(LocationOf(instruction, builder_.getContext()),
                                 builder_);
    const mlir::Value output = GetOrCreateView(instruction);
    const mlir::Value state =
        RngStateView(BufferType(instruction.shape()), function_, b);
    return b.create<lhlo::RngGetAndUpdateStateOp>(
        state, state, output, instruction.attrs<RngStateAttrs>().delta);
  }
  if (IsControlFlow(instruction)) return EmitControlFlow(instruction);
  if (IsLibraryCall(instruction)) return EmitLibraryCall(instruction);
  if (instruction.opcode() == HloOpcode::kCall) {
    return Unimplemented("%s: calls must be inlined before LHLO is emitted",
                         instruction.Describe());
  }
  if (IsUninitialized(instruction)) return nullptr;
  if (instruction.opcode() == HloOpcode::kCustomCall)
    return EmitExternalCall(instruction);
  if (ClassOf(instruction.opcode()) == OpClass::kCollective)
    return EmitCollective(instruction);
  // A token has done its work once the program is scheduled.
  if (instruction.shape() == Shape::Scalar(ElementType::kToken)) return nullptr;
  // Only what has no work to do may go without an op.
  if (MemoryRoleOf(instruction) == MemoryRole::kKernel) {
    return Unimplemented("%s: %v is not supported", instruction.Describe(),
                         instruction.opcode());
  }
  if (instruction.opcode() != HloOpcode::kCopy ||
      instruction.shape().size_bytes() == 0) {
    return nullptr;
  }
  const mlir::Value source = GetOrCreateView(*instruction.operand(0));
  return builder_.create<lhlo::CopyOp>(
      LocationOf(instruction, builder_.getContext()), source,
      GetOrCreateView(instruction));
}

absl::StatusOr<mlir::Operation*> LhloDialectEmitter::EmitControlFlow(
    const HloInstruction& instruction) {
  const mlir::Location location =
      LocationOf(instruction, builder_.getContext());
  const auto callees = instruction.called_computations();
  mlir::Operation* op = nullptr;
  if (instruction.opcode() == HloOpcode::kWhile) {
    const auto& trips = instruction.attrs<WhileAttrs>().trip_count;
    op = builder_.create<lhlo::WhileOp>(
        location, GetOrCreateView(*callees[0]->root()),
        trips ? builder_.getI64IntegerAttr(*trips) : mlir::IntegerAttr());
  } else {
    op = builder_.create<lhlo::CaseOp>(location,
                                       GetOrCreateView(*instruction.operand(0)),
                                       static_cast<unsigned>(callees.size()));
  }
  const mlir::OpBuilder::InsertionGuard guard(builder_);
  for (mlir::Region& region : op->getRegions()) {
    builder_.createBlock(&region);
    KILN_RETURN_IF_ERROR(VisitAll(*callees[region.getRegionNumber()]));
  }
  return op;
}

absl::StatusOr<mlir::Operation*> LhloDialectEmitter::EmitKernel(
    const HloInstruction& instruction) {
  auto [inputs, outputs, element_types] = BuffersOf(instruction);

  if (instruction.opcode() == HloOpcode::kSortByKey) {
    KILN_ASSIGN_OR_RETURN(const KeySortPlan plan,
                          PlanKeySort(instruction.spec(), planner_.device()));
    return EmitSortByKey(instruction, plan, inputs, outputs, builder_);
  }
  if (instruction.opcode() == HloOpcode::kSort) {
    KILN_ASSIGN_OR_RETURN(const SortPlan plan,
                          PlanSort(instruction, planner_.device()));
    return EmitSort(instruction, plan, inputs, outputs, builder_);
  }

  KILN_ASSIGN_OR_RETURN(const KernelPlan* plan, planner_.PlanOf(instruction));
  if (const int64_t words = plan->ScratchWords(); words > 0) {
    mlir::ImplicitLocOpBuilder b(LocationOf(instruction, builder_.getContext()),
                                 builder_);
    inputs.push_back(EmitZeroedWords(words, function_, b));
    outputs.push_back(inputs.back());
  }
  auto create = [&]<typename Op>(Op /*tag*/, auto... attributes) {
    auto op = builder_.create<Op>(
        LocationOf(instruction, builder_.getContext()), inputs, outputs,
        ToPlanAttr(*plan, builder_.getContext()), attributes...);
    EmitPoint(*plan, op.getPoint());
    return op.getOperation();
  };
  const HloOpcode opcode = instruction.opcode();
  if (opcode == HloOpcode::kReduce) {
    const absl::Span<const int64_t> dimensions = instruction.dimensions();
    return create(lhlo::ReduceOp(),
                  llvm::ArrayRef(dimensions.data(), dimensions.size()));
  }
  if (opcode == HloOpcode::kCompare) {
    const auto& attrs = instruction.attrs<CompareAttrs>();
    return create(lhlo::CompareOp(), DirectionName(attrs.direction),
                  attrs.total_order);
  }
  if (opcode == HloOpcode::kReducePrecision) {
    const auto& attrs = instruction.attrs<ReducePrecisionAttrs>();
    return create(lhlo::ReducePrecisionOp(), attrs.exponent_bits,
                  attrs.mantissa_bits);
  }
  if (opcode == HloOpcode::kScatter) return create(lhlo::ScatterOp());
  if (opcode == HloOpcode::kDot) return create(lhlo::DotOp());
  if (opcode == HloOpcode::kMap) return create(lhlo::MapOp());
  return create(lhlo::FusionOp());
}

absl::StatusOr<mlir::Operation*> LhloDialectEmitter::EmitJoint(
    const HloInstruction& joint) {
  // The arrays in the body have no slices of their own.
  auto bind = [&](const HloInstruction* inner, const ShapeIndex& index,
                  mlir::Value view) { views_[{inner, index}] = view; };
  for (const HloInstruction* parameter : joint.callee()->Parameters()) {
    bind(parameter, {},
         GetOrCreateView(*joint.operand(parameter->parameter_number())));
  }
  const std::vector<const HloInstruction*> parts = PartsOf(joint);
  for (const ShapeIndex& index : joint.shape().LeafIndices()) {
    bind(parts[index.front()], {index.begin() + 1, index.end()},
         GetOrCreateView(joint, index));
  }

  KILN_ASSIGN_OR_RETURN(const JointTraffic traffic, TrafficOf(joint, planner_));
  auto op =
      builder_.create<lhlo::JointOp>(LocationOf(joint, builder_.getContext()),
                                     traffic.bytes_read, traffic.bytes_written);
  const mlir::OpBuilder::InsertionGuard guard(builder_);
  builder_.createBlock(&op.getParts());
  for (const HloInstruction* part : parts) {
    KILN_RETURN_IF_ERROR(EmitKernel(*part).status());
  }
  return op;
}

absl::StatusOr<mlir::Operation*> LhloDialectEmitter::EmitLibraryCall(
    const HloInstruction& instruction) {
  KILN_ASSIGN_OR_RETURN(const LibraryCall call, LibraryCallOf(instruction));
  const auto [inputs, outputs, element_types] = BuffersOf(instruction);
  mlir::OperationState state(LocationOf(instruction, builder_.getContext()),
                             absl::StrCat("lhlo.", call.kind()));
  state.addOperands(inputs);
  state.addOperands(outputs);
  state.addAttribute("config", builder_.getStringAttr(call.config()));
  state.addAttribute(
      lhlo::GemmOp::getOperandSegmentSizeAttr(),
      builder_.getDenseI32ArrayAttr({static_cast<int32_t>(inputs.size()),
                                     static_cast<int32_t>(outputs.size())}));
  return builder_.create(state);
}

mlir::Operation* LhloDialectEmitter::EmitExternalCall(
    const HloInstruction& call) {
  const Buffers buffers = BuffersOf(call);
  auto create = [&]<typename Op>(Op /*tag*/, auto... attributes) {
    return builder_
        .create<Op>(LocationOf(call, builder_.getContext()), buffers.inputs,
                    buffers.outputs,
                    builder_.getStrArrayAttr(buffers.element_types),
                    attributes...)
        .getOperation();
  };
  const std::optional<HostTransfer> transfer = HostTransferOf(call);
  if (!transfer) {
    const auto& attrs = call.attrs<CustomCallAttrs>();
    return create(lhlo::CustomCallOp(), builder_.getStringAttr(attrs.target),
                  builder_.getStringAttr(attrs.backend_config));
  }
  const mlir::IntegerAttr channel =
      transfer->channel ? builder_.getI64IntegerAttr(*transfer->channel)
                        : nullptr;
  return transfer->to_host ? create(lhlo::OutfeedOp(), channel)
                           : create(lhlo::InfeedOp(), channel);
}

absl::StatusOr<mlir::Operation*> LhloDialectEmitter::EmitCollective(
    const HloInstruction& instruction) {
  const Buffers buffers = BuffersOf(instruction);
  mlir::OperationState state(
      LocationOf(instruction, builder_.getContext()),
      absl::StrCat(
          "lhlo.",
          absl::StrReplaceAll(OpcodeName(instruction.opcode()), {{"-", "_"}})));
  state.addOperands(buffers.inputs);
  state.addOperands(buffers.outputs);
  if (!IsCollective(instruction)) return builder_.create(state);

  KILN_ASSIGN_OR_RETURN(const Collective collective, CollectiveOf(instruction));
  std::vector<mlir::Attribute> groups;
  groups.reserve(collective.groups.size());
  for (const Dims& group : collective.groups)
    groups.push_back(
        builder_.getDenseI64ArrayAttr({group.data(), group.size()}));
  state.addAttribute("groups", builder_.getArrayAttr(groups));
  state.addAttribute(
      "reduction",
      builder_.getStringAttr(
          kReductionNames[static_cast<int>(collective.reduction)]));
  state.addAttribute("element_types",
                     builder_.getStrArrayAttr(buffers.element_types));
  const auto count = static_cast<int32_t>(buffers.inputs.size());
  state.addAttribute(lhlo::AllGatherOp::getOperandSegmentSizeAttr(),
                     builder_.getDenseI32ArrayAttr({count, count}));
  return builder_.create(state);
}

absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>> HloToLhloModule(
    const BufferAssignment& assignment, KernelPlanner& planner) {
  mlir::Builder builder(planner.context());
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(
      mlir::NameLoc::get(builder.getStringAttr(assignment.module().name())));
  LhloDialectEmitter emitter(assignment, planner, *module);
  KILN_RETURN_IF_ERROR(emitter.VisitAll(*assignment.module().entry()));
  return module;
}

}  // namespace kiln
