#ifndef KILN_OPTIMIZER_LINEAR_ALGEBRA_MATRICES_H_
#define KILN_OPTIMIZER_LINEAR_ALGEBRA_MATRICES_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "base/element_type.h"
#include "hlo/attributes.h"
#include "hlo/instruction.h"
#include "hlo/opcode.h"
#include "optimizer/linear_algebra/array_builder.h"

namespace kiln {

// An array of [count, rows, columns], with the arithmetic that an algorithm on
// matrices is written in. Operands broadcast along their dimensions of 1. A
// position is an s32 of [1, 1, 1].
class Matrices {
 public:
  Matrices(const ArrayBuilder& builder, HloInstruction* array)
      : builder_(&builder), array_(array) {}
  // Makes one dimension of all but the last two.
  static Matrices Of(const ArrayBuilder& builder, HloInstruction* array);

  HloInstruction* array() const { return array_; }
  ElementType type() const { return array_->shape().type(); }
  int64_t count() const { return array_->shape().dim(0); }
  int64_t rows() const { return array_->shape().dim(1); }
  int64_t columns() const { return array_->shape().dim(2); }

  // Of this type, and of one element.
  Matrices Number(double value) const;
  // Of this type and count.
  Matrices Zeros(int64_t rows, int64_t columns) const;
  // A column of the numbers of the rows, and a row of those of the columns.
  Matrices RowNumbers() const;
  Matrices ColumnNumbers() const;

  Matrices To(ElementType type) const;
  Matrices Apply(HloOpcode opcode) const;
  Matrices Apply(HloOpcode opcode, const Matrices& other) const;
  Matrices Is(CompareDirection direction, const Matrices& other) const;
  Matrices Real() const;
  Matrices Imag() const;
  Matrices Conjugate() const;
  // The complex numbers with these real parts.
  Matrices WithImag(const Matrices& imaginary) const;
  // `opcode` is an add, a maximum or a minimum, down each column.
  Matrices ReduceRows(HloOpcode opcode, double identity) const;
  // The product of matrices.
  Matrices Times(const Matrices& right) const;

  Matrices Reshaped(int64_t count, int64_t rows, int64_t columns) const;
  Matrices Transposed() const;
  Matrices Adjoint() const { return Transposed().Conjugate(); }
  Matrices WithRowsReversed() const;
  Matrices Rows(int64_t start, int64_t limit) const;
  Matrices Columns(int64_t start, int64_t limit) const;
  Matrices Above(const Matrices& lower) const { return Concatenate(lower, 1); }
  Matrices Beside(const Matrices& right) const { return Concatenate(right, 2); }

  Matrices Row(const Matrices& position) const { return Line(position, 1); }
  Matrices Column(const Matrices& position) const { return Line(position, 2); }
  Matrices WithRow(const Matrices& position, const Matrices& row) const {
    return WithLine(position, row, 1);
  }
  Matrices WithColumn(const Matrices& position, const Matrices& column) const {
    return WithLine(position, column, 2);
  }
  // From each matrix the row of its own number. Those are of [count, 1, 1].
  Matrices RowOfEach(const Matrices& numbers) const;

  friend Matrices Select(const Matrices& condition, const Matrices& on_true,
                         const Matrices& on_false);

  // Runs `body` for each position below `trips`. It is given `inputs`, and
  // makes the next values of the first few. The last of those are the result.
  using Body = absl::FunctionRef<std::vector<Matrices>(
      const Matrices& position, absl::Span<const Matrices> inputs)>;
  static std::vector<Matrices> Loop(int64_t trips,
                                    absl::Span<const Matrices> inputs,
                                    Body body);

 private:
  HloBuilder& hlo() const { return builder_->hlo(); }
  Matrices Wrap(HloInstruction* array) const { return {*builder_, array}; }
  static std::vector<HloInstruction*> Spread(
      absl::Span<const Matrices> operands);
  Matrices Concatenate(const Matrices& other, int64_t dimension) const;
  // The start indices of a row or a column.
  std::vector<HloInstruction*> Corner(const Matrices& position,
                                      int64_t dimension) const;
  Matrices Line(const Matrices& position, int64_t dimension) const;
  Matrices WithLine(const Matrices& position, const Matrices& line,
                    int64_t dimension) const;

  const ArrayBuilder* builder_;
  HloInstruction* array_;
};

inline Matrices operator+(const Matrices& a, const Matrices& b) {
  return a.Apply(HloOpcode::kAdd, b);
}
inline Matrices operator-(const Matrices& a, const Matrices& b) {
  return a.Apply(HloOpcode::kSubtract, b);
}
inline Matrices operator*(const Matrices& a, const Matrices& b) {
  return a.Apply(HloOpcode::kMultiply, b);
}
inline Matrices operator/(const Matrices& a, const Matrices& b) {
  return a.Apply(HloOpcode::kDivide, b);
}
inline Matrices operator&(const Matrices& a, const Matrices& b) {
  return a.Apply(HloOpcode::kAnd, b);
}
inline Matrices operator<(const Matrices& a, const Matrices& b) {
  return a.Is(CompareDirection::kLt, b);
}
inline Matrices operator>(const Matrices& a, const Matrices& b) {
  return b < a;
}
inline Matrices operator>=(const Matrices& a, const Matrices& b) {
  return a.Is(CompareDirection::kGe, b);
}
inline Matrices Equal(const Matrices& a, const Matrices& b) {
  return a.Is(CompareDirection::kEq, b);
}

}  // namespace kiln

#endif  // KILN_OPTIMIZER_LINEAR_ALGEBRA_MATRICES_H_
