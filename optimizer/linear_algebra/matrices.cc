#include "optimizer/linear_algebra/matrices.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/shape.h"
#include "hlo/computation.h"
#include "hlo/module.h"
#include "optimizer/builder.h"

namespace kiln {
namespace {

using Array = ArrayBuilder::Array;

constexpr ElementType kIndex = ElementType::kS32;

Dims DimsOf(Array array) {
  return {array->shape().dims().begin(), array->shape().dims().end()};
}

HloModule& ModuleOf(Array array) { return *array->parent()->parent(); }

}  // namespace

Matrices Matrices::Of(const ArrayBuilder& builder, Array array) {
  const absl::Span<const int64_t> dims = array->shape().dims();
  const size_t batch = dims.size() - 2;
  return {builder, builder.hlo().Reshape(array, {Product(dims.first(batch)),
                                                 dims[batch], dims.back()})};
}

Matrices Matrices::Number(double value) const {
  return Wrap(builder_->Fill(Shape(type(), {1, 1, 1}), value));
}

Matrices Matrices::Zeros(int64_t rows, int64_t columns) const {
  return Wrap(builder_->Fill(Shape(type(), {count(), rows, columns}), 0));
}

Matrices Matrices::RowNumbers() const {
  return Wrap(hlo().Iota(kIndex, {1, rows(), 1}, 1));
}

Matrices Matrices::ColumnNumbers() const {
  return Wrap(hlo().Iota(kIndex, {1, 1, columns()}, 2));
}

std::vector<Array> Matrices::Spread(absl::Span<const Matrices> operands) {
  Dims whole(3, 1);
  for (const Matrices& operand : operands) {
    for (int64_t i = 0; i < 3; ++i)
      whole[i] = std::max(whole[i], operand.array_->shape().dim(i));
  }
  std::vector<Array> arrays;
  arrays.reserve(operands.size());
  for (const Matrices& operand : operands) {
    Dims kept;
    for (int64_t i = 0; i < 3; ++i) {
      if (operand.array_->shape().dim(i) == whole[i]) kept.push_back(i);
    }
    HloBuilder& hlo = operand.hlo();
    arrays.push_back(hlo.Broadcast(
        hlo.Reshape(operand.array_, Pick(whole, kept)), whole, kept));
  }
  return arrays;
}

Matrices Matrices::To(ElementType type) const {
  return Wrap(hlo().Convert(array_, type));
}

Matrices Matrices::Apply(HloOpcode opcode) const {
  const ElementType result =
      opcode == HloOpcode::kAbs ? ComponentType(type()) : type();
  return Wrap(hlo().Add({opcode, array_->shape().WithType(result), {array_}}));
}

Matrices Matrices::Apply(HloOpcode opcode, const Matrices& other) const {
  const std::vector<Array> both = Spread({*this, other});
  return Wrap(hlo().Binary(opcode, both[0], both[1]));
}

Matrices Matrices::Is(CompareDirection direction, const Matrices& other) const {
  const std::vector<Array> both = Spread({*this, other});
  return Wrap(hlo().Compare(direction, both[0], both[1]));
}

Matrices Select(const Matrices& condition, const Matrices& on_true,
                const Matrices& on_false) {
  const std::vector<Array> all =
      Matrices::Spread({condition, on_true, on_false});
  return condition.Wrap(condition.hlo().Select(all[0], all[1], all[2]));
}

Matrices Matrices::Real() const { return Wrap(builder_->Real(array_)); }
Matrices Matrices::Imag() const { return Wrap(builder_->Imag(array_)); }
Matrices Matrices::Conjugate() const {
  return Wrap(builder_->Conjugate(array_));
}

Matrices Matrices::WithImag(const Matrices& imaginary) const {
  return Wrap(builder_->Complex(array_, imaginary.array_));
}

Matrices Matrices::ReduceRows(HloOpcode opcode, double identity) const {
  HloComputation* combiner = ModuleOf(array_).AddComputation("combine");
  const Shape scalar = Shape::Scalar(type());
  Array lhs = combiner->Add(ParameterSpec(0, scalar));
  Array rhs = combiner->Add(ParameterSpec(1, scalar));
  combiner->set_root(combiner->Add({opcode, scalar, {lhs, rhs}}));
  return Wrap(hlo().Add({HloOpcode::kReduce,
                         Shape(type(), {count(), columns()}),
                         {array_, builder_->Fill(scalar, identity)},
                         DimensionAttrs{{1}},
                         {combiner}}))
      .Reshaped(count(), 1, columns());
}

Matrices Matrices::Times(const Matrices& right) const {
  return Wrap(hlo().Add({HloOpcode::kDot,
                         Shape(type(), {count(), rows(), right.columns()}),
                         {array_, right.array_},
                         DotAttrs{.lhs_batch_dims = {0},
                                  .lhs_contracting_dims = {2},
                                  .rhs_batch_dims = {0},
                                  .rhs_contracting_dims = {1}}}));
}

Matrices Matrices::Reshaped(int64_t count, int64_t rows,
                            int64_t columns) const {
  return Wrap(hlo().Reshape(array_, {count, rows, columns}));
}

Matrices Matrices::Transposed() const {
  return Wrap(hlo().Transpose(array_, {0, 2, 1}));
}

Matrices Matrices::WithRowsReversed() const {
  return Wrap(hlo().Add(
      {HloOpcode::kReverse, array_->shape(), {array_}, DimensionAttrs{{1}}}));
}

Matrices Matrices::Rows(int64_t start, int64_t limit) const {
  return Wrap(
      hlo().Slice(array_, {{0, count()}, {start, limit}, {0, columns()}}));
}

Matrices Matrices::Columns(int64_t start, int64_t limit) const {
  return Wrap(hlo().Slice(array_, {{0, count()}, {0, rows()}, {start, limit}}));
}

Matrices Matrices::Concatenate(const Matrices& other, int64_t dimension) const {
  Dims dims = DimsOf(array_);
  dims[dimension] += other.array_->shape().dim(dimension);
  return Wrap(hlo().Add({HloOpcode::kConcatenate,
                         Shape(type(), dims),
                         {array_, other.array_},
                         DimensionAttrs{{dimension}}}));
}

std::vector<Array> Matrices::Corner(const Matrices& position,
                                    int64_t dimension) const {
  std::vector<Array> corner(3, builder_->Fill(Shape::Scalar(kIndex), 0));
  corner[dimension] = hlo().Reshape(position.array_, {});
  return corner;
}

Matrices Matrices::Line(const Matrices& position, int64_t dimension) const {
  Dims dims = DimsOf(array_);
  dims[dimension] = 1;
  std::vector<Array> operands = Corner(position, dimension);
  operands.insert(operands.begin(), array_);
  return Wrap(hlo().Add(
      {HloOpcode::kDynamicSlice, Shape(type(), dims), std::move(operands)}));
}

Matrices Matrices::WithLine(const Matrices& position, const Matrices& line,
                            int64_t dimension) const {
  std::vector<Array> operands = Corner(position, dimension);
  operands.insert(operands.begin(), {array_, line.array_});
  return Wrap(hlo().Add(
      {HloOpcode::kDynamicUpdateSlice, array_->shape(), std::move(operands)}));
}

Matrices Matrices::RowOfEach(const Matrices& numbers) const {
  return Wrap(hlo().Add({HloOpcode::kGather,
                         Shape(type(), {count(), 1, columns()}),
                         {array_, hlo().Reshape(numbers.array_, {count(), 1})},
                         GatherAttrs{.offset_dims = {1, 2},
                                     .start_index_map = {1},
                                     .operand_batching_dims = {0},
                                     .start_indices_batching_dims = {0},
                                     .index_vector_dim = 1,
                                     .slice_sizes = {1, 1, columns()}}}));
}

std::vector<Matrices> Matrices::Loop(int64_t trips,
                                     absl::Span<const Matrices> inputs,
                                     Body body) {
  const Matrices& outer = inputs.front();
  const Shape counter = Shape::Scalar(kIndex);
  std::vector<Array> state = {outer.builder_->Fill(counter, 0)};
  for (const Matrices& input : inputs) state.push_back(input.array_);
  Array initial = outer.hlo().Add(TupleSpec(state));

  // The root is what `build` makes of the parts of the state.
  auto make = [&](const char* name, auto build) {
    HloComputation* computation = ModuleOf(initial).AddComputation(name);
    InstructionSpec spec = ParameterSpec(0, initial->shape());
    spec.name = initial->name();
    spec.metadata = initial->metadata();
    Array parameter = computation->Add(std::move(spec));
    HloBuilder hlo(*parameter);
    for (int64_t i = 0; i < std::ssize(state); ++i)
      state[i] = hlo.Add(GetTupleElementSpec(parameter, i));
    computation->set_root(build(ArrayBuilder(hlo)));
    return computation;
  };
  HloComputation* condition =
      make("steps_remain", [&](const ArrayBuilder& inner) {
        return inner.Compare(CompareDirection::kLt, state[0],
                             inner.Fill(counter, static_cast<double>(trips)));
      });
  int64_t changing = 0;
  HloComputation* step = make("step", [&](const ArrayBuilder& inner) {
    std::vector<Matrices> now;
    now.reserve(inputs.size());
    for (Array array : absl::MakeSpan(state).subspan(1))
      now.emplace_back(inner, array);
    for (const Matrices& next :
         body(Matrices(inner, state[0]).Reshaped(1, 1, 1), now))
      state[++changing] = next.array_;
    state[0] =
        inner.hlo().Binary(HloOpcode::kAdd, state[0], inner.Fill(counter, 1));
    return inner.hlo().Add(TupleSpec(state));
  });
  Array loop = outer.hlo().Add({HloOpcode::kWhile,
                                initial->shape(),
                                {initial},
                                WhileAttrs{trips},
                                {condition, step}});
  std::vector<Matrices> results;
  for (int64_t i = 1; i <= changing; ++i)
    results.push_back(
        outer.Wrap(outer.hlo().Add(GetTupleElementSpec(loop, i))));
  return results;
}

}  // namespace kiln
