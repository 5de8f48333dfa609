#include "optimizer/linear_algebra/generated_solvers.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "base/arithmetic.h"
#include "base/element_type.h"
#include "hlo/opcode.h"

// The part of a matrix that a step leaves out is masked by a select, and never
// by a product: it may hold NaN.

namespace kiln {
namespace {

using Inputs = absl::Span<const Matrices>;
using Outputs = std::vector<Matrices>;

// A loop reads its whole matrix in each trip. So a large problem is halved,
// which leaves most of the work to dots, but only three times, which bounds the
// size of the program.
int64_t LeafOrder(int64_t order) {
  return std::max<int64_t>(128, CeilDiv(order, 8));
}

Matrices Keep(const Matrices& condition, const Matrices& value) {
  return Select(condition, value, value.Number(0));
}

// The least row of each column where `condition` holds, or else the number of
// rows.
Matrices FirstRow(const Matrices& condition) {
  const Matrices numbers = condition.RowNumbers();
  const auto none = static_cast<double>(condition.rows());
  return Select(condition, numbers, numbers.Number(none))
      .ReduceRows(HloOpcode::kMinimum, none);
}

// X with L X = B.
Matrices SolveLower(const Matrices& l, const Matrices& b, bool unit_diagonal,
                    int64_t leaf) {
  const int64_t n = l.rows(), half = n / 2;
  if (n > leaf) {
    const Matrices left = l.Columns(0, half);
    const Matrices top =
        SolveLower(left.Rows(0, half), b.Rows(0, half), unit_diagonal, leaf);
    const Matrices rest = b.Rows(half, n) - left.Rows(half, n).Times(top);
    return top.Above(SolveLower(l.Rows(half, n).Columns(half, n), rest,
                                unit_diagonal, leaf));
  }
  auto substitute = [&](const Matrices& j, Inputs in) {
    const Matrices &x = in[0], row = in[1].Row(j);
    const Matrices rest =
        in[2].Row(j) - Keep(row.ColumnNumbers() < j, row).Times(x);
    return Outputs{x.WithRow(j, unit_diagonal ? rest : rest / row.Column(j))};
  };
  return Matrices::Loop(n, {b.Zeros(n, b.columns()), l, b}, substitute)[0];
}

// L with L L^H = A, from A's lower triangle.
Matrices FactorLower(const Matrices& a, int64_t leaf) {
  const int64_t n = a.rows(), half = n / 2;
  if (n > leaf) {
    const Matrices left = a.Columns(0, half);
    const Matrices top = FactorLower(left.Rows(0, half), leaf);
    const Matrices turned = SolveLower(top, left.Rows(half, n).Adjoint(),
                                       /*unit_diagonal=*/false, leaf);
    const Matrices below = turned.Adjoint();
    const Matrices corner = FactorLower(
        a.Rows(half, n).Columns(half, n) - below.Times(turned), leaf);
    return top.Beside(a.Zeros(half, n - half)).Above(below.Beside(corner));
  }
  auto add_column = [](const Matrices& j, Inputs in) {
    const Matrices &l = in[0], i = l.RowNumbers();
    const Matrices column = in[1].Column(j) - l.Times(l.Row(j).Adjoint());
    const Matrices root =
        column.Row(j).Real().Apply(HloOpcode::kSqrt).To(l.type());
    return Outputs{
        l.WithColumn(j, Select(i > j, column / root, Keep(Equal(i, j), root)))};
  };
  return Matrices::Loop(n, {a.Zeros(n, n), a}, add_column)[0];
}

// The vector of reflector j, from the column that stores it below the diagonal.
Matrices Reflector(const Matrices& column, const Matrices& j) {
  const Matrices i = column.RowNumbers();
  return Select(i > j, column, Keep(Equal(i, j), column.Number(1)));
}

// (I - tau v v^H) A
Matrices Reflect(const Matrices& a, const Matrices& v, const Matrices& tau) {
  return a - v * (tau * v.Adjoint().Times(a));
}

// The length of each column, with no overflow on the way.
Matrices Norm(const Matrices& columns) {
  const Matrices sizes = columns.Apply(HloOpcode::kAbs);
  const Matrices largest = sizes.ReduceRows(HloOpcode::kMaximum, 0);
  const Matrices shares = Keep(largest > largest.Number(0), sizes / largest);
  return largest * (shares * shares)
                       .ReduceRows(HloOpcode::kAdd, 0)
                       .Apply(HloOpcode::kSqrt);
}

}  // namespace

std::pair<Matrices, Matrices> GenerateCholesky(const Matrices& a, bool lower) {
  // If A^T is L L^H, then A is U^H U for U = L^T.
  const Matrices l =
      FactorLower(lower ? a : a.Transposed(), LeafOrder(a.rows()));
  const Matrices diagonal =
      Keep(Equal(l.RowNumbers(), l.ColumnNumbers()), l.Real())
          .ReduceRows(HloOpcode::kAdd, 0)
          .Transposed();
  const Matrices first =
      FirstRow((diagonal > diagonal.Number(0)).Apply(HloOpcode::kNot));
  return {lower ? l : l.Transposed(),
          Keep(first < first.Number(static_cast<double>(a.rows())),
               first + first.Number(1))};
}

Matrices GenerateTriangularSolve(Matrices a, Matrices b,
                                 const TriangularSolveAttrs& options) {
  // X op(A) = B is op(A)^T X^T = B^T.
  const bool turns_a =
      (options.transpose_a == MatrixTranspose::kNone) != options.left_side;
  if (options.transpose_a == MatrixTranspose::kAdjoint) a = a.Conjugate();
  if (turns_a) a = a.Transposed();
  if (!options.left_side) b = b.Transposed();
  // An upper triangle is a lower one, with the unknowns and the equations in
  // reverse.
  const bool reverses = options.lower == turns_a;
  if (reverses) {
    a = a.WithRowsReversed().Transposed().WithRowsReversed().Transposed();
    b = b.WithRowsReversed();
  }
  Matrices x = SolveLower(a, b, options.unit_diagonal, LeafOrder(a.rows()));
  if (reverses) x = x.WithRowsReversed();
  return options.left_side ? x : x.Transposed();
}

std::pair<Matrices, Matrices> GenerateLu(const Matrices& a) {
  auto eliminate = [](const Matrices& j, Inputs in) {
    const Matrices &m = in[0], i = m.RowNumbers(), k = m.ColumnNumbers();
    const Matrices column = m.Column(j);
    Matrices sizes = column.Real().Apply(HloOpcode::kAbs);
    if (IsComplex(m.type()))
      sizes = sizes + column.Imag().Apply(HloOpcode::kAbs);
    const Matrices largest =
        Keep(i >= j, sizes).ReduceRows(HloOpcode::kMaximum, 0);
    const Matrices found = FirstRow((i >= j) & Equal(sizes, largest));
    // No size equals a NaN.
    const Matrices p =
        Select(found < found.Number(static_cast<double>(m.rows())), found, j);

    const Matrices pivot_row = m.RowOfEach(p), old_row = m.Row(j),
                   pivot = pivot_row.Column(j);
    const Matrices swapped =
        Select(Equal(i, j), pivot_row, Select(Equal(i, p), old_row, m));
    const Matrices factors =
        Select(Equal(i, p), old_row.Column(j), column) /
        Select(Equal(pivot, pivot.Number(0)), pivot.Number(1), pivot);
    const Matrices reduced =
        Select(k > j, swapped - factors * pivot_row, factors);
    return Outputs{Select((i > j) & (k >= j), reduced, swapped),
                   in[1].WithColumn(j, p)};
  };
  const int64_t steps = std::min(a.rows(), a.columns());
  const Outputs out = Matrices::Loop(
      steps, {a, a.Zeros(1, steps).Real().To(ElementType::kS32)}, eliminate);
  return {out[0], out[1]};
}

std::pair<Matrices, Matrices> GenerateQr(const Matrices& a) {
  auto reflect = [](const Matrices& j, Inputs in) {
    const Matrices &m = in[0], i = m.RowNumbers(), k = m.ColumnNumbers();
    const Matrices column = m.Column(j), alpha = column.Row(j);
    const Matrices length = Norm(Keep(i >= j, column)), zero = length.Number(0);
    const Matrices below = Keep(i > j, column)
                               .Apply(HloOpcode::kAbs)
                               .ReduceRows(HloOpcode::kMaximum, 0);
    // A column that is already real and triangular is left as it is.
    const Matrices is_done = Equal(below, zero) & Equal(alpha.Imag(), zero);
    const Matrices beta =
        Select(is_done, alpha,
               Select(alpha.Real() < zero, length, zero - length).To(m.type()));
    const Matrices tau = Select(is_done, beta.Number(0), (beta - alpha) / beta);
    const Matrices v =
        Reflector(Select(is_done, column, column / (alpha - beta)), j);
    const Matrices stored = Select(i > j, v, Select(Equal(i, j), beta, column));
    return Outputs{Select(k > j, Reflect(m, v, tau.Conjugate()),
                          Select(Equal(k, j), stored, m)),
                   in[1].WithColumn(j, tau)};
  };
  const int64_t steps = std::min(a.rows(), a.columns());
  const Outputs out = Matrices::Loop(steps, {a, a.Zeros(1, steps)}, reflect);
  return {out[0], out[1]};
}

Matrices GenerateHouseholderProduct(const Matrices& reflectors,
                                    const Matrices& tau) {
  const Matrices identity =
      Select(Equal(reflectors.RowNumbers(), reflectors.ColumnNumbers()),
             reflectors.Number(1),
             reflectors.Zeros(reflectors.rows(), reflectors.columns()));
  const int64_t steps = tau.columns();
  if (steps == 0) return identity;
  auto apply = [&](const Matrices& trip, Inputs in) {
    const Matrices j = trip.Number(static_cast<double>(steps - 1)) - trip;
    return Outputs{
        Reflect(in[0], Reflector(in[1].Column(j), j), in[2].Column(j))};
  };
  return Matrices::Loop(steps, {identity, reflectors, tau}, apply)[0];
}

}  // namespace kiln
