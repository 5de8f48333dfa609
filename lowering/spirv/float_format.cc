#include "lowering/spirv/float_format.h"

#include <cmath>
#include <cstdint>

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace kiln::shader {
namespace {

constexpr Format kSingle = {32, 24};
constexpr Format kDouble = {64, 53};

// Of the float that is as wide as an integer.
const Format& FormatFor(const Number& x) {
  return x.width() == kDouble.width ? kDouble : kSingle;
}

// Adds just under a half, and the last kept bit for ties to even.
Number ShiftAndRound(Number bits, Operand shift) {
  const Number count = bits.Like(shift);
  return (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count;
}

}  // namespace

Format Format::Of(mlir::Type type) {
  auto floats = mlir::cast<mlir::FloatType>(type);
  return {static_cast<int>(floats.getWidth()),
          static_cast<int>(floats.getFPMantissaWidth())};
}

Number MagnitudeBits(Number x) { return x.Bits() & FormatFor(x).magnitude(); }
Number Abs(Number x) { return MagnitudeBits(x).AsFloat(); }

Number CopySign(Number magnitude, Number sign) {
  return (MagnitudeBits(magnitude) |
          (sign.Bits() & ~FormatFor(sign).magnitude()))
      .AsFloat();
}

Number HasSignBit(Number x) { return x.Bits() < 0; }
Number IsNan(Number x) { return MagnitudeBits(x) > FormatFor(x).infinity(); }
Number IsInfinite(Number x) {
  return Equal(MagnitudeBits(x), FormatFor(x).infinity());
}
Number IsZero(Number x) { return Equal(MagnitudeBits(x), 0); }

Unpacked Unpack(Number x) {
  const Format& format = FormatFor(x);
  const Number bits = AtLeast(MagnitudeBits(x), 1);
  // A subnormal moves up until it reads as a number of the least exponent.
  const Number shift =
      AtLeast(bits.LeadingZeros() - (format.width - format.precision), 0);
  const Number normal = bits << shift;
  return {(normal & (format.unit() - 1)) | format.unit(),
          (normal >> format.fraction_bits()) - shift - format.bias()};
}

Number Mantissa(const Unpacked& x) {
  const Format& format = FormatFor(x.significand);
  return (x.significand + ((format.bias() - 1) << format.fraction_bits()))
      .AsFloat();
}

Number Pack(const Format& format, const Unpacked& x, int extra_bits) {
  // One less than the exponent's field, since the leading bit adds to that.
  const Number field =
      AtMost(x.exponent, format.bias() + 1) + (format.bias() - 1);
  const Number lost = AtMost(AtLeast(-field, 0), format.precision + 1);
  const Number rounded = ShiftAndRound(x.significand, lost + extra_bits);
  return ((AtLeast(field, 0) << format.fraction_bits()) + rounded)
      .Apply<mlir::arith::MinUIOp>(field.Like(format.infinity()));
}

Number PowerOfTwo(Number n) {
  const Format& format = FormatFor(n);
  return ((n + format.bias()) << format.fraction_bits()).AsFloat();
}

Number Scale(Number x, Number n) {
  const Number half = n.Apply<mlir::arith::ShRSIOp>(n.Like(1));
  const Number halfway = x * PowerOfTwo(half);
  return halfway * PowerOfTwo(n - half);
}

Number ToNarrow(const Format& narrow, Number x) {
  const Format& wide = FormatFor(x);
  const int extra_bits = wide.precision - narrow.precision;
  const Number bits = x.Bits(), magnitude = MagnitudeBits(x);
  if (narrow.bias() == wide.bias())
    return Select(IsNan(x), (bits >> extra_bits) | (narrow.unit() / 2),
                  ShiftAndRound(bits, extra_bits));
  // A wide subnormal is far below the least narrow one, with or without a
  // leading bit.
  const Number fraction = bits & (wide.unit() - 1);
  const Number rounded =
      Pack(narrow,
           {fraction | wide.unit(),
            (magnitude >> wide.fraction_bits()) - wide.bias()},
           extra_bits);
  const Number nan =
      (fraction >> extra_bits) | (narrow.infinity() | narrow.unit() / 2);
  const Number sign = (bits >> (wide.width - 1)) << (narrow.width - 1);
  return (sign | Select(IsNan(x), nan, rounded)).Unsigned(kSingle.width);
}

Number FromNarrow(const Format& narrow, Number bits) {
  const int extra_bits = kSingle.precision - narrow.precision;
  if (narrow.bias() == kSingle.bias()) return (bits << extra_bits).AsFloat();
  const Number magnitude = bits & narrow.magnitude(),
               moved = magnitude << extra_bits;
  const Number normal = Select(
      magnitude >= narrow.infinity(), moved | kSingle.infinity(),
      moved + ((kSingle.bias() - narrow.bias()) << kSingle.fraction_bits()));
  const double least = std::ldexp(
      1.0, static_cast<int>(1 - narrow.bias() - narrow.fraction_bits()));
  const Number sign = (bits >> (narrow.width - 1)) << (kSingle.width - 1);
  return (sign | Select(magnitude < narrow.unit(),
                        (magnitude.ToFloat() * least).Bits(), normal))
      .AsFloat();
}

}  // namespace kiln::shader
