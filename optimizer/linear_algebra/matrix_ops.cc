#include "optimizer/linear_algebra/matrix_ops.h"

#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "base/arithmetic.h"
#include "base/element_type.h"
#include "base/library/solver.h"
#include "base/shape.h"
#include "base/status.h"
#include "hlo/attributes.h"
#include "hlo/opcode.h"
#include "optimizer/builder.h"
#include "optimizer/linear_algebra/generated_solvers.h"
#include "optimizer/linear_algebra/matrices.h"
#include "optimizer/linear_algebra/permutation.h"

// The libraries are column-major, so each sees the transpose of its operand.
// Where the transposed problem has the same answer, nothing is moved.

namespace kiln {
namespace {

using Array = ArrayBuilder::Array;
using Arrays = std::vector<Array>;

absl::Span<const int64_t> BatchDims(const Shape& matrices) {
  return matrices.dims().first(matrices.rank() - 2);
}

// What a library sees in the memory of `matrices`.
MatrixBatch ColumnMajor(Array matrices) {
  const Shape& shape = matrices->shape();
  return {.type = shape.type(),
          .count = Product(BatchDims(shape)),
          .rows = shape.dim(shape.rank() - 1),
          .columns = shape.dim(shape.rank() - 2)};
}

Shape InfoOf(Array matrices) {
  return {ElementType::kS32, BatchDims(matrices->shape())};
}

Shape Widened(const Shape& shape) {
  return IsNarrowFloat(shape.type()) ? shape.WithType(ElementType::kF32)
                                     : shape;
}

TriangularSolveCall::Op ToOp(MatrixTranspose transpose) {
  switch (transpose) {
    case MatrixTranspose::kNone:
      return TriangularSolveCall::Op::kNone;
    case MatrixTranspose::kTranspose:
      return TriangularSolveCall::Op::kTranspose;
    case MatrixTranspose::kAdjoint:
      return TriangularSolveCall::Op::kAdjoint;
  }
}

class Expander {
 public:
  Expander(const HloInstruction& instruction, const MatrixOp& op,
           const ArrayBuilder& builder)
      : op_(op), builder_(builder), hlo_(builder.hlo()) {
    const Shape& shape = instruction.shape();
    shapes_ =
        shape.is_array() ? absl::MakeConstSpan(&shape, 1) : shape.elements();
    operands_.reserve(instruction.operand_count());
    for (Array operand : instruction.operands()) {
      operands_.push_back(
          hlo_.Convert(operand, Widened(operand->shape()).type()));
    }
  }

  // The arrays of the result.
  absl::StatusOr<Arrays> Expand() const {
    KILN_ASSIGN_OR_RETURN(Arrays arrays, Compute());
    arrays.resize(shapes_.size());
    for (size_t i = 0; i < arrays.size(); ++i) {
      arrays[i] = arrays[i] == nullptr
                      ? builder_.Fill(shapes_[i], 0)
                      : hlo_.Convert(arrays[i], shapes_[i].type());
    }
    return arrays;
  }

 private:
  // An array that is null or left out is all zeros.
  absl::StatusOr<Arrays> Compute() const {
    if (shapes_[0].element_count() == 0) {
      if (op_.kind != MatrixOp::Kind::kLu) return Arrays();
      return Arrays{nullptr, nullptr,
                    hlo_.Iota(ElementType::kS32, shapes_[2].dims(),
                              shapes_[2].rank() - 1)};
    }
    if (!builder_.has_libraries()) return Generate();
    switch (op_.kind) {
      case MatrixOp::Kind::kCholesky:
        return Cholesky(operands_[0]);
      case MatrixOp::Kind::kTriangularSolve:
        return TriangularSolve(operands_[0], operands_[1]);
      case MatrixOp::Kind::kLu:
        return Lu(Transpose(operands_[0]));
      case MatrixOp::Kind::kQr:
        return Qr(Transpose(operands_[0]));
      case MatrixOp::Kind::kHouseholderProduct:
        return HouseholderProduct(Transpose(operands_[0]), operands_[1]);
      case MatrixOp::Kind::kEigh:
        return Eigh(operands_[0]);
    }
  }

  absl::StatusOr<Arrays> Generate() const {
    auto operand = [&](size_t i) {
      return Matrices::Of(builder_, operands_[i]);
    };
    auto result = [&](size_t i, const Matrices& value) {
      return hlo_.Reshape(value.array(), shapes_[i].dims());
    };
    switch (op_.kind) {
      case MatrixOp::Kind::kCholesky: {
        const auto [factor, failure] =
            GenerateCholesky(operand(0), op_.options.lower);
        Array info = hlo_.Reshape(failure.array(), BatchDims(shapes_[0]));
        return Arrays{NanUnlessOk(result(0, factor), info), nullptr, info};
      }
      case MatrixOp::Kind::kTriangularSolve:
        return Arrays{result(
            0, GenerateTriangularSolve(operand(0), operand(1), op_.options))};
      case MatrixOp::Kind::kLu: {
        const auto [factors, rows] = GenerateLu(operand(0));
        Array pivots = result(1, rows);
        return Arrays{
            result(0, factors), pivots,
            PermutationOfPivots(pivots, shapes_[2].dims().back(), builder_)};
      }
      case MatrixOp::Kind::kQr: {
        const auto [factors, tau] = GenerateQr(operand(0));
        return Arrays{result(0, factors), result(1, tau)};
      }
      case MatrixOp::Kind::kHouseholderProduct: {
        const Matrices reflectors = operand(0);
        const Matrices tau(
            builder_,
            hlo_.Reshape(operands_[1], {reflectors.count(), 1,
                                        operands_[1]->shape().dims().back()}));
        return Arrays{result(0, GenerateHouseholderProduct(reflectors, tau))};
      }
      case MatrixOp::Kind::kEigh:
        return Unimplemented(
            "Eigh needs a vendor's library, and the device has none");
    }
  }

  // If A is L L^H, then A^T is U^H U for U = L^T. The library is given its
  // lower triangle in either case, since it is much slower on the upper.
  absl::StatusOr<Arrays> Cholesky(Array a) const {
    auto turned = [&](Array x) { return op_.options.lower ? Transpose(x) : x; };
    KILN_ASSIGN_OR_RETURN(
        const Arrays out,
        builder_.Call({CholeskyCall{ColumnMajor(a), /*lower=*/true}},
                      {turned(a)}, {a->shape(), InfoOf(a)}));
    Array factor =
        builder_.Select(CompareRowToColumn(CompareDirection::kLe, a->shape()),
                        out[0], builder_.Fill(a->shape(), 0));
    return Arrays{turned(NanUnlessOk(factor, out[1])), nullptr, out[1]};
  }

  // op(A) X = B is X^T op(A^T) = B^T.
  absl::StatusOr<Arrays> TriangularSolve(Array a, Array b) const {
    TriangularSolveCall call = {.b = ColumnMajor(b),
                                .left = !op_.options.left_side,
                                .lower = !op_.options.lower,
                                .unit_diagonal = op_.options.unit_diagonal,
                                .op = ToOp(op_.options.transpose_a)};
    // A row in memory is a column too, for which the library has a quicker way.
    using Op = TriangularSolveCall::Op;
    if (!call.left && call.b.rows == 1 && call.op != Op::kAdjoint) {
      std::swap(call.b.rows, call.b.columns);
      call.left = true;
      call.op = call.op == Op::kNone ? Op::kTranspose : Op::kNone;
    }
    return builder_.Call({call}, {a, b}, {b->shape()});
  }

  // A singular matrix keeps its factors, so `info` is of no use.
  absl::StatusOr<Arrays> Lu(Array columns) const {
    KILN_ASSIGN_OR_RETURN(
        const Arrays out,
        builder_.Call({LuCall{ColumnMajor(columns)}}, {columns},
                      {columns->shape(), shapes_[1], InfoOf(columns)}));
    Array pivots =
        hlo_.Binary(HloOpcode::kSubtract, out[1], builder_.Fill(shapes_[1], 1));
    return Arrays{
        Transpose(out[0]), pivots,
        PermutationOfPivots(pivots, shapes_[2].dims().back(), builder_)};
  }

  absl::StatusOr<Arrays> Qr(Array columns) const {
    KILN_ASSIGN_OR_RETURN(
        const Arrays out,
        builder_.Call({QrCall{ColumnMajor(columns)}}, {columns},
                      {columns->shape(), Widened(shapes_[1])}));
    return Arrays{Transpose(out[0]), out[1]};
  }

  absl::StatusOr<Arrays> HouseholderProduct(Array columns, Array tau) const {
    const int64_t reflectors = tau->shape().dims().back();
    if (reflectors == 0) {
      return Arrays{CompareRowToColumn(CompareDirection::kEq, shapes_[0])};
    }
    KILN_ASSIGN_OR_RETURN(const Arrays out,
                          builder_.Call({HouseholderProductCall{
                                            ColumnMajor(columns), reflectors}},
                                        {columns, tau}, {columns->shape()}));
    return Arrays{Transpose(out[0])};
  }

  // A^T has the values of A, and the conjugates of its vectors.
  absl::StatusOr<Arrays> Eigh(Array a) const {
    KILN_ASSIGN_OR_RETURN(
        const Arrays out,
        builder_.Call({EighCall{ColumnMajor(a), !op_.options.lower}}, {a},
                      {a->shape(), Widened(shapes_[1]), InfoOf(a)}));
    return Arrays{NanUnlessOk(builder_.Conjugate(Transpose(out[0])), out[2]),
                  NanUnlessOk(out[1], out[2])};
  }

  Array Transpose(Array matrices) const {
    Dims order = FirstDims(matrices->shape().rank());
    std::swap(order[order.size() - 2], order.back());
    return hlo_.Transpose(matrices, order);
  }

  Array CompareRowToColumn(CompareDirection direction,
                           const Shape& shape) const {
    Array row = hlo_.Iota(ElementType::kS32, shape.dims(), shape.rank() - 2);
    return builder_.Compare(
        direction, row,
        hlo_.Iota(ElementType::kS32, shape.dims(), shape.rank() - 1));
  }

  Array NanUnlessOk(Array value, Array info) const {
    Array ok = builder_.Compare(CompareDirection::kEq, info,
                                builder_.Fill(info->shape(), 0));
    ok = hlo_.Broadcast(ok, value->shape().dims(),
                        FirstDims(info->shape().rank()));
    return builder_.Select(
        ok, value,
        builder_.Fill(value->shape(),
                      std::numeric_limits<double>::quiet_NaN()));
  }

  const MatrixOp& op_;
  const ArrayBuilder& builder_;
  HloBuilder& hlo_;
  // Of the arrays of the result.
  absl::Span<const Shape> shapes_;
  // Narrow floats are widened.
  Arrays operands_;
};

}  // namespace

absl::StatusOr<HloInstruction*> ExpandMatrixOp(
    const HloInstruction& instruction, const MatrixOp& op,
    const ArrayBuilder& builder) {
  KILN_ASSIGN_OR_RETURN(Arrays arrays,
                        Expander(instruction, op, builder).Expand());
  if (instruction.shape().is_array()) return arrays[0];
  return builder.hlo().Add(TupleSpec(std::move(arrays)));
}

}  // namespace kiln
