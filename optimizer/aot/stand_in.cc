#include "optimizer/aot/stand_in.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "hlo/analysis/inputs.h"
#include "hlo/analysis/symbolic_sizes.h"
#include "kernel_plan/plan_kernel.h"
#include "llvm/ADT/STLExtras.h"
#include "optimizer/builder.h"
#include "optimizer/dead_code.h"
#include "optimizer/flatten_tuples.h"
#include "optimizer/inline_calls.h"

namespace kiln {
namespace {

using Kind = AotOperand::Kind;

// More than simplification could bring within one kernel. It bounds recursion.
constexpr size_t kMaxValues = 4 * kMaxFusionMembers;

// For each dimension of an array, the axis that it runs along.
using View = Dims;
// That of a dimension of size 1.
constexpr int64_t kNoAxis = -1;

// The dimensions of a stand-in array, as bits.
enum Reach : uint8_t { kScalar = 0, kRows = 1, kColumns = 2, kBoth = 3 };

Dims ExtentsOf(Reach reach) {
  Dims extents;
  if (reach & kRows) extents.push_back(kStandInRows);
  if (reach & kColumns) extents.push_back(kStandInColumns);
  return extents;
}

Reach ReachOf(const HloInstruction& array) {
  const auto has = [&](int64_t extent) {
    return absl::c_contains(array.shape().dims(), extent);
  };
  return static_cast<Reach>((has(kStandInRows) ? kRows : 0) |
                            (has(kStandInColumns) ? kColumns : 0));
}

Dims AxesOf(View view) {
  view.erase(std::remove(view.begin(), view.end(), kNoAxis), view.end());
  return view;
}

IndexExprs WithoutUnits(llvm::ArrayRef<mlir::AffineExpr> sizes) {
  return llvm::filter_to_vector<4>(
      sizes, [](mlir::AffineExpr size) { return size != 1; });
}

// Gives the dimensions that are longer than 1 these axes, in order.
View ViewAlong(const IndexExprs& sizes, const Dims& axes) {
  View view;
  const int64_t* next = axes.data();
  for (mlir::AffineExpr size : sizes)
    view.push_back(size == 1 ? kNoAxis : *next++);
  return view;
}

// jax.export asserts what it assumed of the sizes. The uses say what is needed.
void DropShapeAssertions(HloComputation& entry) {
  for (HloInstruction* call : entry.PostOrder()) {
    if (call->opcode() == HloOpcode::kCustomCall && call->users().empty() &&
        !call->is_root() &&
        call->attrs<CustomCallAttrs>().target == "shape_assertion") {
      entry.Remove(call);
    }
  }
}

// Whether the program is elementwise, on scalars and on arrays of one shape of
// which no size is known.
bool TakesAnyRank(const HloComputation& entry, const SymbolicSizes& sizes,
                  const AotProgram& program) {
  const std::vector<const HloInstruction*> results = ResultsOf(entry);
  const IndexExprs& common = sizes.Of(*results[0]);
  const InputNumbers inputs = NumberInputs(entry);
  absl::flat_hash_set<int64_t> tied;
  for (const HloInstruction* op : entry.instructions()) {
    if (op->shape().is_tuple()) continue;
    if (const auto input = inputs.find(op); input != inputs.end()) {
      if (sizes.Of(*op) == common) tied.insert(input->second);
    } else if (op->opcode() == HloOpcode::kBroadcast) {
      if (!op->dimensions().empty()) return false;
    } else if (!KeepsIndex(*op) && !(op->opcode() == HloOpcode::kConstant &&
                                     op->shape().is_scalar())) {
      return false;
    }
  }
  for (int64_t i = 0; i < std::ssize(program.inputs); ++i) {
    if (!program.inputs[i].shape.is_scalar() && !tied.contains(i)) return false;
  }
  return !common.empty() &&
         absl::c_count(results[0]->shape().dims(), 0) == std::ssize(common) &&
         llvm::all_of(
             common,
             [](mlir::AffineExpr size) {
               return mlir::isa_and_present<mlir::AffineSymbolExpr>(size);
             }) &&
         absl::c_all_of(results, [&](const HloInstruction* result) {
           return sizes.Of(*result) == common;
         });
}

class StandInBuilder {
 public:
  StandInBuilder(const HloComputation& entry, SymbolicSizes sizes,
                 AotProgram& program)
      : entry_(entry),
        inputs_(NumberInputs(entry)),
        sizes_(std::move(sizes)),
        program_(program),
        stand_in_(*entry.parent()->AddComputation("stand_in")) {}

  absl::StatusOr<HloComputation*> BuildAnyRank(mlir::MLIRContext* context) && {
    program_.extents = {
        getAffineSymbolExpr(BroadcastSymbols::kElementCount, context)};
    for (const HloInstruction* result : ResultsOf(entry_))
      KILN_RETURN_IF_ERROR(AddOutput(*result, {0}, kBoth, {}));
    return Finish();
  }

  absl::StatusOr<HloComputation*> BuildDynamic() && {
    const std::vector<const HloInstruction*> results = ResultsOf(entry_);
    KILN_RETURN_IF_ERROR(ChooseAxes(results));
    program_.checks = sizes_.checks;
    for (const HloInstruction* result : results) {
      const IndexExprs& sizes = sizes_.Of(*result);
      const IndexExprs extents = WithoutUnits(sizes);
      const bool per_row =
          program_.reduces && llvm::equal(extents, RowExtents());
      if (!per_row && extents != program_.extents) {
        return Unimplemented(
            "%s needs a kernel of its own: nothing ties its sizes to those of "
            "%s",
            result->Describe(), leader_->name());
      }
      KILN_RETURN_IF_ERROR(AddOutput(*result, ViewAlong(sizes, all_axes_),
                                     per_row ? kRows : kBoth, sizes));
    }
    return Finish();
  }

 private:
  llvm::ArrayRef<mlir::AffineExpr> RowExtents() const {
    return llvm::ArrayRef(program_.extents).take_front(program_.row_axes);
  }

  // Those of the last reduce's operand, or else of the first result.
  absl::Status ChooseAxes(absl::Span<const HloInstruction* const> results) {
    leader_ = results[0];
    for (const HloInstruction* op : entry_.PostOrder()) {
      if (llvm::is_contained(sizes_.Of(*op), mlir::AffineExpr())) {
        return Unimplemented("%s: no input decides the sizes of %v",
                             op->Describe(), op->shape());
      }
      if (op->opcode() != HloOpcode::kReduce) continue;
      leader_ = op->operand(0);
      program_.reduces = true;
      program_.row_axes = std::ssize(WithoutUnits(sizes_.Of(*op)));
    }
    program_.extents = WithoutUnits(sizes_.Of(*leader_));
    for (int64_t axis = 0; axis < std::ssize(program_.extents); ++axis)
      all_axes_.push_back(axis);
    return absl::OkStatus();
  }

  absl::Status AddOutput(const HloInstruction& result, const View& view,
                         Reach reach, const IndexExprs& sizes) {
    KILN_ASSIGN_OR_RETURN(HloInstruction * value, ValueAt(result, view));
    outputs_.push_back(Spread(value, reach));
    program_.outputs.push_back({result.shape().type(), sizes, &result});
    return absl::OkStatus();
  }

  HloComputation* Finish() {
    stand_in_.set_root(stand_in_.Add(TupleSpec(outputs_)));
    return &stand_in_;
  }

  HloInstruction* Spread(HloInstruction* array, Reach to) {
    const Reach from = ReachOf(*array);
    if (from == to) return array;
    Dims dimensions;
    if (from != kScalar) dimensions.push_back(from == kRows ? 0 : 1);
    return stand_in_.Add({HloOpcode::kBroadcast,
                          Shape(array->shape().type(), ExtentsOf(to)),
                          {array},
                          DimensionAttrs{dimensions}});
  }

  // Without reduces, any array that is repeated stands as one that is repeated
  // down the rows. So does a coordinate, which is no traffic.
  Reach ReachOfOperand(const AotOperand& operand) const {
    if (operand.axes.empty()) return kScalar;
    if (!program_.reduces) {
      return operand.kind != Kind::kCoordinate &&
                     operand.axes.size() == program_.extents.size()
                 ? kBoth
                 : kColumns;
    }
    int reach = kScalar;
    for (const int64_t axis : operand.axes)
      reach |= axis < program_.row_axes ? kRows : kColumns;
    return static_cast<Reach>(reach);
  }

  HloInstruction* AddOperand(AotOperand operand, ElementType type) {
    const Shape shape(type, ExtentsOf(ReachOfOperand(operand)));
    program_.operands.push_back(std::move(operand));
    return stand_in_.Add(
        ParameterSpec(std::ssize(program_.operands) - 1, shape));
  }

  // A number that the kernel computes, in the type of `op`.
  HloInstruction* AddNumber(AotOperand operand, const HloInstruction& op) {
    HloInstruction* number = AddOperand(std::move(operand), ElementType::kS64);
    return stand_in_.Add({HloOpcode::kConvert,
                          number->shape().WithType(op.shape().type()),
                          {number}});
  }

  absl::StatusOr<HloInstruction*> ValueAt(const HloInstruction& op,
                                          const View& view) {
    // Several instructions may name one input.
    const auto input = inputs_.find(&op);
    const auto key = input == inputs_.end()
                         ? std::pair(op.id(), view)
                         : std::pair(-1 - input->second, view);
    if (const auto known = values_.find(key); known != values_.end())
      return known->second;
    if (++visits_ > kMaxValues) {
      return ResourceExhausted("the kernel would pass %d instructions",
                               kMaxFusionMembers);
    }
    KILN_ASSIGN_OR_RETURN(HloInstruction * value, MakeValue(op, view));
    return values_[key] = value;
  }

  absl::StatusOr<HloInstruction*> MakeValue(const HloInstruction& op,
                                            const View& view) {
    const HloOpcode opcode = op.opcode();
    if (const auto input = inputs_.find(&op); input != inputs_.end()) {
      return AddOperand(
          {.kind = Kind::kInput, .input = input->second, .axes = AxesOf(view)},
          op.shape().type());
    }
    if (opcode == HloOpcode::kConstant) {
      if (op.shape().is_scalar()) return stand_in_.Add(op.spec());
      return AddOperand(
          {.kind = Kind::kConstant, .constant = &op, .axes = AxesOf(view)},
          op.shape().type());
    }
    if (opcode == HloOpcode::kIota)
      return Iota(op, AxesOf(Pick(view, op.dimensions())));
    const HloInstruction& operand = *op.operand(0);
    if (opcode == HloOpcode::kGetDimensionSize) {
      return AddNumber(
          {.kind = Kind::kSize, .size = sizes_.Of(operand)[op.dimensions()[0]]},
          op);
    }
    if (opcode == HloOpcode::kBroadcast)
      return ValueAt(operand, Pick(view, op.dimensions()));
    if (opcode == HloOpcode::kTranspose)
      return ValueAt(operand, Pick(view, ArgSort(op.dimensions())));
    if (opcode == HloOpcode::kReshape)
      return ValueAt(operand, ViewAlong(sizes_.Of(operand), AxesOf(view)));
    if (opcode == HloOpcode::kReduce) return Reduce(op, view);
    if (opcode == HloOpcode::kGetTupleElement) {
      KILN_ASSIGN_OR_RETURN(HloInstruction * tuple, ValueAt(operand, view));
      return stand_in_.Add(GetTupleElementSpec(tuple, op.tuple_index()));
    }
    return Elementwise(op, view);
  }

  // One that counts the columns of a reduce stays an iota, since passes look
  // for that, as in an argmax.
  HloInstruction* Iota(const HloInstruction& op, const Dims& axes) {
    const int64_t first_column = program_.row_axes;
    if (!program_.reduces || axes != Dims{first_column} ||
        first_column + 1 != std::ssize(program_.extents)) {
      return AddNumber({.kind = Kind::kCoordinate, .axes = axes}, op);
    }
    return stand_in_.Add({HloOpcode::kIota,
                          Shape(op.shape().type(), ExtentsOf(kColumns)),
                          {},
                          DimensionAttrs{{0}}});
  }

  absl::StatusOr<HloInstruction*> Elementwise(const HloInstruction& op,
                                              const View& view) {
    InstructionSpec spec = op.spec();
    int reach = kScalar;
    for (HloInstruction*& operand : spec.operands) {
      KILN_ASSIGN_OR_RETURN(
          operand,
          ValueAt(*operand, operand->shape().is_scalar() ? View() : view));
      reach |= ReachOf(*operand);
    }
    for (HloInstruction*& operand : spec.operands)
      operand = Spread(operand, static_cast<Reach>(reach));
    spec.shape = spec.operands[0]->shape().WithType(op.shape().type());
    return stand_in_.Add(std::move(spec));
  }

  absl::StatusOr<HloInstruction*> Reduce(const HloInstruction& op,
                                         const View& view) {
    const IndexExprs& sizes = sizes_.Of(*op.operand(0));
    if (WithoutUnits(sizes) != program_.extents ||
        !llvm::equal(WithoutUnits(sizes_.Of(op)), RowExtents())) {
      return Unimplemented("%s has lines of another shape than the kernel's",
                           op.Describe());
    }
    if (view != ViewAlong(sizes_.Of(op), all_axes_)) {
      return Unimplemented("a result of %s is needed outside its own line",
                           op.Describe());
    }
    InstructionSpec spec = op.spec();
    const int count = op.operand_count() / 2;
    std::vector<Shape> results;
    results.reserve(count);
    for (int i = 0; i < count; ++i) {
      KILN_ASSIGN_OR_RETURN(
          HloInstruction * array,
          ValueAt(*op.operand(i), ViewAlong(sizes, all_axes_)));
      KILN_ASSIGN_OR_RETURN(HloInstruction * init,
                            ValueAt(*op.operand(count + i), {}));
      if (ReachOf(*init) != kScalar) {
        return Unimplemented("the init value of %s comes from another reduce",
                             op.Describe());
      }
      spec.operands[i] = Spread(array, kBoth);
      spec.operands[count + i] = init;
      results.emplace_back(init->shape().type(), ExtentsOf(kRows));
    }
    spec.shape = op.shape().is_tuple() ? Shape::Tuple(results) : results[0];
    spec.attributes = DimensionAttrs{{1}};
    return stand_in_.Add(std::move(spec));
  }

  const HloComputation& entry_;
  const InputNumbers inputs_;
  const SymbolicSizes sizes_;
  AotProgram& program_;
  HloComputation& stand_in_;
  // The array whose dimensions are the axes.
  const HloInstruction* leader_ = nullptr;
  Dims all_axes_;
  absl::flat_hash_map<std::pair<int64_t, View>, HloInstruction*> values_;
  size_t visits_ = 0;
  std::vector<HloInstruction*> outputs_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HloModule>> MakeStandIn(
    HloModule& source, AotProgram& program, mlir::MLIRContext* context) {
  HloComputation& entry = *source.entry();
  KILN_RETURN_IF_ERROR(InlineCalls(source).status());
  DropShapeAssertions(entry);
  KILN_RETURN_IF_ERROR(FlattenTuples(source).status());
  KILN_RETURN_IF_ERROR(RemoveDeadCode(source).status());
  KILN_ASSIGN_OR_RETURN(SymbolicSizes sizes, InferSizes(entry, context));

  const bool any_rank = TakesAnyRank(entry, sizes, program);
  program.sizing = any_rank ? Sizing::kAnyRank : Sizing::kDynamic;
  StandInBuilder builder(entry, std::move(sizes), program);
  KILN_ASSIGN_OR_RETURN(HloComputation * stand_in,
                        any_rank ? std::move(builder).BuildAnyRank(context)
                                 : std::move(builder).BuildDynamic());
  source.set_entry(stand_in);
  ModuleConfig& config = source.mutable_config() = {};
  for (const HloInstruction* parameter : stand_in->Parameters())
    config.parameter_shapes.push_back(parameter->shape());
  config.result_shape = stand_in->root()->shape();
  return source.Clone();
}

}  // namespace kiln
