#include "optimizer/types/tiny_types.h"

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "absl/algorithm/container.h"
#include "base/literal.h"

namespace kiln::types {
namespace {

using enum ElementType;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// The layout of a float type, read off the bits of a few of its values.
struct Format {
  explicit Format(ElementType type)
      : mantissa_bits(
            std::countr_zero(FloatToBits(type, 2) - FloatToBits(type, 1))),
        bias(static_cast<int>(FloatToBits(type, 1) >> mantissa_bits)),
        sign(uint64_t{1} << (BitWidth(type) - 1)),
        overflow(FloatToBits(type, kInfinity)),
        nan(FloatToBits(type, kNan)),
        has_sign(FloatFromBits(type, FloatToBits(type, -1)) < 0),
        has_negative_zero(FloatToBits(type, -0.0) == sign),
        has_infinity(std::isinf(FloatFromBits(type, overflow))),
        has_nan(std::isnan(FloatFromBits(type, nan))) {}

  int mantissa_bits;
  int bias;
  uint64_t sign;
  // What a number that is too great becomes, and what a NaN does.
  uint64_t overflow;
  uint64_t nan;
  bool has_sign;
  bool has_negative_zero;
  bool has_infinity;
  bool has_nan;
};

Expr DecodeFloat(const Expr& bytes, ElementType type) {
  const Format format(type), wide(kF32);
  const Expr bits = bytes.Convert(kU32);
  const int shift = wide.mantissa_bits - format.mantissa_bits;
  if (!format.has_sign) {
    // The least power of two is subnormal in f32.
    const Expr least = bits.LikeBits(FloatToBits(kF32, FloatFromBits(type, 0)));
    return Select(bits == bits.LikeBits(format.nan), kNan,
                  Max(bits << shift, least).Reinterpret(kF32));
  }
  // With the mantissas lined up, a sum corrects the bias. A subnormal has then
  // gained a leading one, and is the less for losing it. No step is subnormal
  // in f32, which some devices flush.
  const Expr magnitude = bits & bits.LikeBits(format.sign - 1);
  const Expr normal = ((magnitude << shift) +
                       std::ldexp(wide.bias - format.bias, wide.mantissa_bits))
                          .Reinterpret(kF32);
  Expr value = Min(normal, normal * 2 - std::ldexp(1.0, 1 - format.bias));
  const Expr overflow = bits.LikeBits(format.overflow);
  if (format.has_infinity) {
    value = Select(magnitude > overflow, kNan,
                   Select(magnitude == overflow, kInfinity, value));
  } else if (format.has_nan && format.has_negative_zero) {
    value = Select(magnitude == overflow, kNan, value);
  }
  const Expr sign = (bits ^ magnitude) << (BitWidth(kF32) - BitWidth(type));
  value = (value.Reinterpret(kU32) | sign).Reinterpret(kF32);
  return format.has_negative_zero ? value
                                  : Select(bits == overflow, kNan, value);
}

// Rounds an f32 or f64 that is not negative, to nearest and to even.
Expr EncodeMagnitude(const Expr& magnitude, const Format& format) {
  const Format wide(magnitude.type());
  const int shift = wide.mantissa_bits - format.mantissa_bits;
  const Expr bits = magnitude.Reinterpret(BitsType(magnitude.type()));
  // With no mantissa, the last digit is the leading one, which is odd.
  const Expr odd =
      format.mantissa_bits == 0 ? bits.Like(1) : (bits >> shift) & 1;
  const Expr rounded = (bits + odd + (std::ldexp(1.0, shift - 1) - 1)) >> shift;
  const Expr normal =
      rounded - std::ldexp(wide.bias - format.bias, format.mantissa_bits);
  // A subnormal's bits count the least one.
  const Expr subnormal =
      (magnitude * std::ldexp(1.0, format.bias - 1 + format.mantissa_bits))
          .Apply(HloOpcode::kRoundNearestEven)
          .Convert(bits.type());
  return Min(
      Select(magnitude < std::ldexp(1.0, 1 - format.bias), subnormal, normal),
      bits.LikeBits(format.overflow));
}

Expr EncodeFloat(const Expr& value, ElementType type) {
  const Format format(type);
  Expr magnitude = EncodeMagnitude(Abs(value), format);
  if (!format.has_sign) {
    return Select(value > 0, magnitude, magnitude.LikeBits(format.nan))
        .Convert(kU8);
  }
  if (format.nan != format.overflow) {
    magnitude = Select(IsNan(value), magnitude.LikeBits(format.nan), magnitude);
  }
  const Expr sign = (value.Reinterpret(magnitude.type()) >>
                     (BitWidth(value.type()) - BitWidth(type))) &
                    magnitude.LikeBits(format.sign);
  // Where there is no NaN, one becomes the zero of the other sign.
  Expr bits = format.has_nan ? magnitude | sign : magnitude ^ sign;
  if (!format.has_negative_zero) bits = Select(magnitude == 0, magnitude, bits);
  return bits.Convert(kU8);
}

}  // namespace

ElementType WideType(ElementType type) {
  if (!IsTiny(type)) return type;
  if (IsFloat(type)) return kF32;
  return IsSigned(type) ? kS8 : kU8;
}

Expr LowBits(const Expr& bytes, ElementType type) {
  return BitWidth(type) < 8 ? bytes & ((1 << BitWidth(type)) - 1) : bytes;
}

Expr SignExtend(const Expr& bytes, ElementType type) {
  const int sign = 1 << (BitWidth(type) - 1);
  return ((bytes ^ sign) - sign).Convert(kS8);
}

Expr Decode(const Expr& held, ElementType type) {
  if (!IsTiny(type) || IsUnsigned(type)) return held;
  return IsFloat(type) ? DecodeFloat(held, type) : SignExtend(held, type);
}

Expr Encode(const Expr& value, ElementType type) {
  if (!IsTiny(type)) return value.Convert(type);
  if (IsFloat(type)) {
    return EncodeFloat(value.type() == kF64 ? value : value.Convert(kF32),
                       type);
  }
  if (!IsFloat(value.type())) return LowBits(value.Convert(kU8), type);
  const int count = 1 << BitWidth(type);
  const int least = IsSigned(type) ? -count / 2 : 0;
  const Expr whole = value.Convert(kS8);
  return Encode(
      Min(Max(whole, whole.Like(least)), whole.Like(least + count - 1)), type);
}

Expr RoundToPrecisionOf(ElementType type, const Expr& value,
                        absl::FunctionRef<Expr(const Expr&)> to_whole) {
  if (BitWidth(type) >= BitWidth(value.type())) return value;
  const Format format(type);
  const Expr binade = Binade(value, 1 - format.bias);
  const double steps = std::ldexp(1.0, format.mantissa_bits);
  const Expr whole = to_whole(value * TwoOver(binade) * (steps / 2));
  return Select(IsFinite(value), whole * (1 / steps) * binade, value);
}

Expr Repack(const Expr& held, ElementType from, const Shape& to) {
  const int from_bits = BitWidth(from), to_bits = BitWidth(to.type());
  if (from_bits == to_bits) return held;
  if (from_bits < to_bits) {
    const ElementType word = BitsType(to.type());
    Expr packed = held.Column(0).Convert(word);
    for (int i = 1; i < to_bits / from_bits; ++i) {
      packed = packed | (held.Column(i).Convert(word) << (i * from_bits));
    }
    return IsTiny(to.type()) ? packed : packed.Reinterpret(to.type());
  }
  const Site& site = held.site();
  const Shape shape(BitsType(from), to.dims());
  Dims outer(held.dims().size());
  absl::c_iota(outer, 0);
  const Expr words(site,
                   site.Add({HloOpcode::kBroadcast,
                             shape,
                             {held.Reinterpret(shape.type()).instruction()},
                             DimensionAttrs{outer}}));
  const Expr position(
      site,
      site.Add({HloOpcode::kIota, shape, {}, DimensionAttrs{{to.rank() - 1}}}));
  return LowBits((words >> (position * to_bits)).Convert(kU8), to.type());
}

}  // namespace kiln::types
