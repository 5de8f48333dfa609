#ifndef KILN_LOWERING_SPIRV_FLOAT_FORMAT_H_
#define KILN_LOWERING_SPIRV_FLOAT_FORMAT_H_

#include <cstdint>
#include <limits>

#include "lowering/spirv/number.h"

// Floats as their bits. Integer arithmetic gives the same result on every
// device, and flushes no subnormal.

namespace kiln::shader {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct Format {
  static Format Of(mlir::Type type);

  int fraction_bits() const { return precision - 1; }
  int64_t bias() const { return (int64_t{1} << (width - precision - 1)) - 1; }
  // The bits of the least normal number, of infinity, and of all but the sign.
  int64_t unit() const { return int64_t{1} << fraction_bits(); }
  int64_t infinity() const { return (2 * bias() + 1) << fraction_bits(); }
  int64_t magnitude() const { return infinity() | (unit() - 1); }

  int width;
  // Counts the leading bit.
  int precision;
};

// All but the sign, as an integer.
Number MagnitudeBits(Number x);
Number Abs(Number x);
Number CopySign(Number magnitude, Number sign);
Number HasSignBit(Number x);
Number IsNan(Number x);
Number IsInfinite(Number x);
Number IsZero(Number x);

// A magnitude as an integer of `precision` bits, and the exponent of its
// leading bit.
struct Unpacked {
  Number significand;
  Number exponent;
};
// Means nothing for a zero, an infinity or a NaN, but the significand is never
// zero.
Unpacked Unpack(Number x);
// The significand as a float from 1 up to 2.
Number Mantissa(const Unpacked& x);

// The bits of the nearest value of `format`, with ties to even. The significand
// has `extra_bits` more than that, at least two, and the last is set if any bit
// after it would be.
Number Pack(const Format& format, const Unpacked& x, int extra_bits);

// 2^n for a normal result, and x 2^n for twice that range of n.
Number PowerOfTwo(Number n);
Number Scale(Number x, Number n);

// Between f32 or f64, and the bits of an f16 or a bf16 in an i32.
Number ToNarrow(const Format& narrow, Number x);
Number FromNarrow(const Format& narrow, Number bits);

}  // namespace kiln::shader

#endif  // KILN_LOWERING_SPIRV_FLOAT_FORMAT_H_
