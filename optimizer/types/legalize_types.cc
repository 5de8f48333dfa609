#include "optimizer/types/legalize_types.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/element_type.h"
#include "base/shape.h"
#include "base/status.h"
#include "hlo/attributes.h"
#include "hlo/computation.h"
#include "hlo/instruction.h"
#include "hlo/opcode.h"
#include "optimizer/dead_code.h"
#include "optimizer/empty_arrays.h"
#include "optimizer/flatten_tuples.h"
#include "optimizer/reduce_inits.h"
#include "optimizer/types/elementwise.h"
#include "optimizer/types/expr.h"
#include "optimizer/types/tiny_types.h"
#include "optimizer/types/value.h"

namespace kiln::types {
namespace {

using enum HloOpcode;

// How a computation takes its parameters and gives its result.
enum class Convention : uint8_t {
  // As declared.
  kEntry,
  // Of a loop or a branch: in Form::kParts.
  kNested,
  // A parameter for each part, and all the parts of the result.
  kScalar,
  // The same, with only one part of a complex result.
  kScalarReal,
  kScalarImag,
  // A pair of parameters for each part.
  kComparator,
};

bool NeedsLegalizing(const HloInstruction* instruction) {
  return instruction->opcode() == kStochasticConvert ||
         !IsPlain(instruction->shape()) ||
         absl::c_any_of(instruction->operands(),
                        [](const HloInstruction* operand) {
                          return !IsPlain(operand->shape());
                        });
}

bool IsIndexOperand(const HloInstruction& op, int i) {
  if (op.opcode() == kGather || op.opcode() == kDynamicSlice) return i >= 1;
  if (op.opcode() == kDynamicUpdateSlice) return i >= 2;
  return op.opcode() == kScatter && i == op.operand_count() / 2;
}

// Whether `op` combines one array by one of `opcodes`, and no more.
bool CombinesBy(const HloInstruction& op, absl::Span<const HloOpcode> opcodes) {
  const HloInstruction& root = *op.callee()->root();
  return op.shape().is_array() &&
         absl::c_linear_search(opcodes, root.opcode()) &&
         absl::c_is_permutation(root.operands(), op.callee()->Parameters());
}

Value ValueOf(Array array) {
  return {std::make_shared<Array>(std::move(array))};
}
Value ValueOf(Parts parts) { return ValueOf(Array::OfParts(std::move(parts))); }

// Makes a legal copy of each computation, for each way in which it is called.
class ModuleLegalizer {
 public:
  explicit ModuleLegalizer(HloModule& module);

  absl::StatusOr<HloComputation*> Legalize(HloComputation* computation,
                                           Convention convention);
  // The plain combiner of `op`, for scalars of another type.
  HloComputation* Retyped(const HloInstruction& op, ElementType type);

 private:
  HloModule& module_;
  // Those that need legalizing, or call one that does.
  absl::flat_hash_set<const HloComputation*> affected_;
  absl::flat_hash_map<std::pair<const HloComputation*, Convention>,
                      HloComputation*>
      copies_;
};

// Fills an empty computation with the legal form of another.
class ComputationLegalizer {
 public:
  ComputationLegalizer(ModuleLegalizer& module, const HloComputation& source,
                       HloComputation& target)
      : module_(module),
        source_(source),
        site_{&target, nullptr},
        values_(source.id_limit()) {}

  absl::Status Run(Convention convention);

 private:
  const HloInstruction& op() const { return *site_.origin; }
  const Parts& PartsOf(const HloInstruction* array) {
    return values_[array->id()][0]->GetParts(site_);
  }
  // The exact value of a real array, in a type that kernels have.
  Expr Decoded(const HloInstruction* array) {
    return Decode(Expr(site_, PartsOf(array)[0]), array->shape().type());
  }

  void AddParameters(Convention convention);
  absl::StatusOr<Value> Visit();
  absl::StatusOr<Value> Clone(Form form, Convention callees);
  Value TupleElement();
  Value BitcastConvert();
  Value ForEachPart(HloComputation* callee = nullptr);
  absl::StatusOr<Value> Elementwise();
  absl::StatusOr<Value> Combine();
  absl::StatusOr<Value> WithAllParts(Convention convention, const Shape& shape);
  Value Product();

  ModuleLegalizer& module_;
  const HloComputation& source_;
  Site site_;
  // Indexed by the ids of `source_`.
  std::vector<Value> values_;
};

Form FormOf(Convention convention) {
  return convention == Convention::kEntry ? Form::kDeclared : Form::kParts;
}

absl::Status ComputationLegalizer::Run(Convention convention) {
  AddParameters(convention);
  for (const HloInstruction* instruction : source_.PostOrder()) {
    if (instruction->opcode() == kParameter) continue;
    site_.origin = instruction;
    KILN_ASSIGN_OR_RETURN(values_[instruction->id()], Visit());
  }
  const HloInstruction* root = site_.origin = source_.root();
  if (convention == Convention::kScalarReal ||
      convention == Convention::kScalarImag) {
    site_.computation->set_root(
        PartsOf(root)[convention == Convention::kScalarReal ? 0 : 1]);
  } else {
    site_.computation->set_root(
        Join(site_, values_[root->id()], root->shape(), FormOf(convention)));
  }
  return absl::OkStatus();
}

void ComputationLegalizer::AddParameters(Convention convention) {
  const Form form = FormOf(convention);
  int64_t next = 0;
  for (const HloInstruction* parameter : source_.Parameters()) {
    site_.origin = parameter;
    const Shape& shape = parameter->shape();
    const int64_t number = parameter->parameter_number();
    if (convention == Convention::kEntry || convention == Convention::kNested) {
      values_[parameter->id()] = Split(
          site_, site_.Add(ParameterSpec(number, ShapeInForm(shape, form))),
          shape, form);
      continue;
    }
    const int64_t count = PartCount(shape.type());
    Parts parts(count);
    for (int64_t i = 0; i < count; ++i) {
      // The second of a pair goes between the parts of the first.
      const int64_t position = convention == Convention::kComparator
                                   ? next + 2 * i - number % 2 * (count - 1)
                                   : next + i;
      parts[i] = site_.Add(ParameterSpec(position, PartShape(shape)));
    }
    next += count;
    values_[parameter->id()] = ValueOf(std::move(parts));
  }
}

absl::StatusOr<Value> ComputationLegalizer::Visit() {
  const HloOpcode opcode = op().opcode();
  const Shape& shape = op().shape();
  if (opcode == kGetTupleElement) return TupleElement();
  if (opcode == kTuple) {
    Value all;
    for (const HloInstruction* operand : op().operands()) {
      const Value& value = values_[operand->id()];
      all.insert(all.end(), value.begin(), value.end());
    }
    return all;
  }
  if (opcode == kWhile || opcode == kConditional ||
      opcode == kOptimizationBarrier) {
    return Clone(Form::kParts, Convention::kNested);
  }
  if (!NeedsLegalizing(&op()))
    return Clone(Form::kDeclared, Convention::kScalar);
  if (shape.is_array() && shape.rank() == kMaxRank) {
    return ResourceExhausted(
        "%s: an array of %v may have at most %d dimensions", op().Describe(),
        shape.type(), kMaxRank - 1);
  }

  if (opcode == kConstant)
    return ValueOf(Array::OfConstant(site_, op().literal()));
  if (opcode == kIota) {
    const Expr count(
        site_,
        site_.Add(
            {kIota, shape.WithType(ElementType::kS64), {}, op().attributes()}));
    return ValueOf(ConvertToParts(count, shape.type()));
  }
  if (opcode == kBitcastConvert && IsComplex(shape.type()) &&
      shape != op().operand(0)->shape()) {
    return Unimplemented(
        "%s: bitcast-convert between c64 and c128 is not supported",
        op().Describe());
  }
  if (opcode == kBitcast || opcode == kBitcastConvert) return BitcastConvert();
  if (opcode == kDot || opcode == kConvolution) return Product();
  if (opcode == kComplex || opcode == kStochasticConvert) return Elementwise();
  if (opcode == kSort) return WithAllParts(Convention::kComparator, shape);
  switch (ClassOf(opcode)) {
    case OpClass::kElementwise:
      return Elementwise();
    case OpClass::kDataMovement:
      return ForEachPart();
    case OpClass::kReduce:
    case OpClass::kGenerated:
      return Combine();
    case OpClass::kLibrary:
    case OpClass::kEffect:
    case OpClass::kCollective:
      return Clone(Form::kDeclared, Convention::kEntry);
    case OpClass::kSource:
    case OpClass::kStructure:
    case OpClass::kControlFlow:
    case OpClass::kExpanded:
      break;
  }
  return Unimplemented(
      "%s: %v is not supported for complex types or those of 8 bits and fewer",
      op().Describe(), opcode);
}

// The same instruction, with its operands and its result in `form`.
absl::StatusOr<Value> ComputationLegalizer::Clone(Form form,
                                                  Convention callees) {
  InstructionSpec spec = op().spec();
  spec.shape = ShapeInForm(spec.shape, form);
  for (HloInstruction*& operand : spec.operands) {
    operand = Join(site_, values_[operand->id()], operand->shape(), form);
  }
  for (HloComputation*& callee : spec.called_computations) {
    // A library reads its combiner, and does not run it.
    if (callees == Convention::kEntry) continue;
    KILN_ASSIGN_OR_RETURN(callee, module_.Legalize(callee, callees));
  }
  return Split(site_, site_.Add(std::move(spec)), op().shape(), form);
}

Value ComputationLegalizer::TupleElement() {
  const HloInstruction& tuple = *op().operand(0);
  const Value& all = values_[tuple.id()];
  auto first = all.begin();
  for (const Shape& skipped :
       tuple.shape().elements().first(op().tuple_index())) {
    first += skipped.is_array() ? 1 : std::ssize(skipped.LeafIndices());
  }
  return {first, first + std::ssize(op().shape().LeafIndices())};
}

// And a bitcast.
Value ComputationLegalizer::BitcastConvert() {
  const HloInstruction* operand = op().operand(0);
  const Shape& from = operand->shape();
  const Shape& to = op().shape();
  const Value& value = values_[operand->id()];
  if (from == to) return value;
  if (op().opcode() == kBitcast) {
    HloInstruction* memory = value[0]->GetDeclared(site_, from);
    return ValueOf(Array{Bitcast(site_, memory, to), {}});
  }
  if (BitWidth(from.type()) >= 8 && BitWidth(to.type()) >= 8)
    return ForEachPart();
  return ValueOf(Parts{
      Repack(Expr(site_, PartsOf(operand)[0]), from.type(), to).instruction()});
}

// For an instruction that treats the parts alike and keeps them apart.
Value ComputationLegalizer::ForEachPart(HloComputation* callee) {
  Parts parts(PartCount(op().shape().type()));
  for (size_t number = 0; number < parts.size(); ++number) {
    InstructionSpec spec = op().spec();
    spec.shape = PartShape(spec.shape);
    for (int i = 0; i < op().operand_count(); ++i) {
      spec.operands[i] = IsIndexOperand(op(), i)
                             ? Decoded(op().operand(i)).instruction()
                             : PartsOf(op().operand(i))[number];
    }
    if (callee != nullptr) spec.called_computations = {callee};
    parts[number] = site_.Add(std::move(spec));
  }
  return ValueOf(std::move(parts));
}

absl::StatusOr<Value> ComputationLegalizer::Elementwise() {
  const Shape& shape = op().shape();
  if (op().opcode() != kMap) {
    std::vector<Parts> operands;
    operands.reserve(op().operand_count());
    for (const HloInstruction* operand : op().operands())
      operands.push_back(PartsOf(operand));
    KILN_ASSIGN_OR_RETURN(Parts parts, LegalizeElementwise(site_, operands));
    return ValueOf(std::move(parts));
  }
  if (!IsComplex(shape.type())) return WithAllParts(Convention::kScalar, shape);
  // A map has only one result.
  KILN_ASSIGN_OR_RETURN(
      const Value re, WithAllParts(Convention::kScalarReal, PartShape(shape)));
  KILN_ASSIGN_OR_RETURN(
      const Value im, WithAllParts(Convention::kScalarImag, PartShape(shape)));
  return ValueOf(Parts{re[0]->parts[0], im[0]->parts[0]});
}

// Of reduce, reduce-window, cumulative and scatter.
absl::StatusOr<Value> ComputationLegalizer::Combine() {
  const HloOpcode opcode = op().opcode();
  const ElementType type = op().operand(0)->shape().type();
  // Two real sums can use atomics, which one sum of pairs cannot.
  if (opcode == kScatter && IsComplex(type) && CombinesBy(op(), {kAdd})) {
    return ForEachPart(module_.Retyped(op(), ComponentType(type)));
  }
  if (!IsTiny(type) || opcode == kScatter ||
      !CombinesBy(op(),
                  {kAdd, kAnd, kMaximum, kMinimum, kMultiply, kOr, kXor})) {
    return WithAllParts(Convention::kScalar, op().shape());
  }
  InstructionSpec spec = op().spec();
  spec.shape = spec.shape.WithType(WideType(type));
  for (HloInstruction*& operand : spec.operands)
    operand = Decoded(operand).instruction();
  spec.called_computations = {module_.Retyped(op(), WideType(type))};
  return ValueOf(ConvertToParts(Expr(site_, site_.Add(std::move(spec))), type));
}

// For a variadic instruction, which takes each part as an operand.
absl::StatusOr<Value> ComputationLegalizer::WithAllParts(Convention convention,
                                                         const Shape& shape) {
  InstructionSpec spec = op().spec();
  spec.shape = ShapeInForm(shape, Form::kParts);
  spec.operands.clear();
  for (int i = 0; i < op().operand_count(); ++i) {
    const Parts parts = IsIndexOperand(op(), i)
                            ? Parts{Decoded(op().operand(i)).instruction()}
                            : PartsOf(op().operand(i));
    spec.operands.insert(spec.operands.end(), parts.begin(), parts.end());
  }
  for (HloComputation*& callee : spec.called_computations) {
    KILN_ASSIGN_OR_RETURN(callee, module_.Legalize(callee, convention));
  }
  return Split(site_, site_.Add(std::move(spec)), shape, Form::kParts);
}

// Of dot and convolution.
Value ComputationLegalizer::Product() {
  const ElementType lhs = op().operand(0)->shape().type();
  const ElementType rhs = op().operand(1)->shape().type();
  const ElementType result = op().shape().type();
  ElementType sum = ComponentType(result);
  if (IsTiny(result))
    sum = IsFloat(result) ? ElementType::kF32 : ElementType::kS32;
  // Tensor cores take these two types, and they hold every tiny value.
  ElementType factor = sum;
  auto fits = [&](ElementType wide) {
    return absl::c_all_of(op().operands(), [&](const HloInstruction* operand) {
      const ElementType type = operand->shape().type();
      return type == wide ||
             (IsTiny(type) && (IsFloat(wide) || IsInteger(type)));
    });
  };
  if (sum == ElementType::kF32 && fits(ElementType::kBF16))
    factor = ElementType::kBF16;
  if (sum == ElementType::kS32 && fits(ElementType::kS8))
    factor = ElementType::kS8;
  std::vector<Expr> factors[2];
  for (int i = 0; i < 2; ++i) {
    const HloInstruction* operand = op().operand(i);
    factors[i].push_back(Decoded(operand).Convert(factor));
    if (IsComplex(operand->shape().type())) {
      factors[i].push_back(Expr(site_, PartsOf(operand)[1]).Convert(factor));
    }
  }
  auto product = [&](size_t i, size_t j) {
    InstructionSpec spec = op().spec();
    spec.shape = spec.shape.WithType(sum);
    spec.operands = {factors[0][i].instruction(), factors[1][j].instruction()};
    if (auto* dot = std::get_if<DotAttrs>(&spec.attributes);
        dot != nullptr && (IsTiny(lhs) || IsTiny(rhs))) {
      dot->precision.algorithm.clear();
    }
    return Expr(site_, site_.Add(std::move(spec)));
  };

  const bool both = IsComplex(lhs) && IsComplex(rhs);
  Expr re = product(0, 0);
  if (both) re = re - product(1, 1);
  if (!IsComplex(result) || (!IsComplex(lhs) && !IsComplex(rhs))) {
    return ValueOf(ConvertToParts(re, result));
  }
  Expr im = IsComplex(lhs) ? product(1, 0) : product(0, 1);
  if (both) im = im + product(0, 1);
  return ValueOf(Parts{re.instruction(), im.instruction()});
}

ModuleLegalizer::ModuleLegalizer(HloModule& module) : module_(module) {
  auto is_affected = [&](const HloInstruction* instruction) {
    return instruction->opcode() == kStochasticConvert ||
           !IsPlain(instruction->shape()) ||
           absl::c_any_of(instruction->called_computations(),
                          [&](const HloComputation* callee) {
                            return affected_.contains(callee);
                          });
  };
  for (const HloComputation* computation : module.PostOrder()) {
    if (absl::c_any_of(computation->instructions(), is_affected))
      affected_.insert(computation);
  }
}

absl::StatusOr<HloComputation*> ModuleLegalizer::Legalize(
    HloComputation* computation, Convention convention) {
  if (!affected_.contains(computation)) return computation;
  const auto [it, is_new] = copies_.try_emplace({computation, convention});
  if (!is_new) return it->second;
  HloComputation* copy = it->second =
      module_.AddComputation(computation->name());
  KILN_RETURN_IF_ERROR(
      ComputationLegalizer(*this, *computation, *copy).Run(convention));
  return copy;
}

HloComputation* ModuleLegalizer::Retyped(const HloInstruction& op,
                                         ElementType type) {
  const Site site{module_.AddComputation(op.callee()->name()),
                  op.callee()->root()};
  const Expr a(site, site.Add(ParameterSpec(0, Shape::Scalar(type))));
  const Expr b(site, site.Add(ParameterSpec(1, Shape::Scalar(type))));
  site.computation->set_root(a.Apply(site.origin->opcode(), b).instruction());
  return site.computation;
}

}  // namespace
}  // namespace kiln::types

namespace kiln {

absl::Status LegalizeTypes(HloModule& module) {
  KILN_ASSIGN_OR_RETURN(HloComputation * entry,
                        types::ModuleLegalizer(module).Legalize(
                            module.entry(), types::Convention::kEntry));
  if (entry == module.entry()) return absl::OkStatus();
  module.set_entry(entry);
  for (auto pass : {RemoveDeadCode, HoistReduceInits, FlattenTuples,
                    RemoveEmptyArrays, RemoveDeadCode}) {
    KILN_RETURN_IF_ERROR(pass(module).status());
  }
  return absl::OkStatus();
}

}  // namespace kiln
