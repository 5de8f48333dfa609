#include "optimizer/linear_algebra/generated_fft.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numbers>

#include "absl/types/span.h"
#include "base/arithmetic.h"
#include "base/element_type.h"
#include "base/status.h"
#include "hlo/opcode.h"
#include "optimizer/linear_algebra/matrices.h"

namespace kiln {
namespace {

using Transform = FftCall::Transform;

// A step is a dot with a square matrix of this order, which one tile of a
// generated dot holds.
constexpr int64_t kUsualRadix = 32;
// A prime factor is a single step, whose work grows as its square.
constexpr int64_t kMaxRadix = 4096;

// Zero if there is none.
int64_t RadixOf(int64_t length) {
  for (int64_t radix = std::min(length, kUsualRadix); radix > 1; --radix) {
    if (length % radix == 0) return radix;
  }
  for (int64_t radix = kUsualRadix; radix <= kMaxRadix; ++radix) {
    if (length % radix == 0) return radix;
  }
  return 0;
}

// Element (j, k) is the (j k)th power of the first `order`th root of 1, in the
// direction `sign`. It has the rows and columns of `like`.
Matrices Roots(const Matrices& like, int64_t order, int sign) {
  const Matrices products = like.RowNumbers() * like.ColumnNumbers();
  const auto n = static_cast<double>(order);
  const Matrices power =
      products.Apply(HloOpcode::kRemainder, products.Number(n));
  // The smaller an angle is, the less it is rounded.
  const Matrices turns =
      Select(power > power.Number(static_cast<double>(order >> 1)),
             power - power.Number(n), power)
          .To(ComponentType(like.type()));
  const Matrices angle = turns * turns.Number(sign * 2 * std::numbers::pi / n);
  // Fused into the dots, each would be computed again for every tile.
  return angle.Apply(HloOpcode::kCos)
      .WithImag(angle.Apply(HloOpcode::kSin))
      .Apply(HloOpcode::kOptimizationBarrier);
}

// Transforms each row, by Cooley and Tukey's split of its length into two
// factors.
absl::StatusOr<Matrices> TransformRows(const Matrices& x, int sign) {
  const int64_t length = x.columns(), lines = x.count() * x.rows();
  if (length == 1) return x;
  const int64_t radix = RadixOf(length);
  if (radix == 0) {
    return Unimplemented(
        "an fft with no vendor's library takes no prime factor above %d; found "
        "one in %d",
        kMaxRadix, length);
  }
  const int64_t rest = length / radix;
  const Matrices strided = x.Reshaped(lines, radix, rest)
                               .Transposed()
                               .Reshaped(1, lines * rest, radix);
  Matrices y = strided.Times(Roots(strided.Zeros(radix, radix), radix, sign))
                   .Reshaped(lines, rest, radix);
  if (rest > 1) {
    KILN_ASSIGN_OR_RETURN(
        y, TransformRows((y * Roots(y, length, sign)).Transposed(), sign));
    y = y.Transposed();
  }
  return y.Reshaped(x.count(), x.rows(), length);
}

}  // namespace

absl::StatusOr<HloInstruction*> GenerateFft(const ArrayBuilder& builder,
                                            const FftCall& call,
                                            HloInstruction* input,
                                            const Shape& shape) {
  const absl::Span<const int64_t> lengths = call.lengths;
  const int64_t last = lengths.back(), stored = last / 2 + 1;
  Matrices x = Matrices(builder, input).To(call.type);
  if (call.transform == Transform::kToReal) {
    // The frequencies that are not stored mirror those that are.
    x = x.Reshaped(call.batch, stored, 1);
    if (last > stored)
      x = x.Above(x.Rows(1, last - stored + 1).WithRowsReversed().Conjugate());
  }
  const int sign = call.transform == Transform::kForward ||
                           call.transform == Transform::kFromReal
                       ? -1
                       : 1;
  int64_t inner = 1;
  for (size_t i = lengths.size(); i-- > 0;) {
    x = x.Reshaped(call.batch * Product(lengths.first(i)), lengths[i], inner);
    KILN_ASSIGN_OR_RETURN(x, TransformRows(x.Transposed(), sign));
    x = x.Transposed();
    if (call.transform == Transform::kFromReal && i + 1 == lengths.size())
      x = x.Rows(0, stored);
    inner *= x.rows();
  }
  if (call.transform == Transform::kToReal) x = x.Real();
  return builder.hlo().Reshape(x.array(), shape.dims());
}

}  // namespace kiln
