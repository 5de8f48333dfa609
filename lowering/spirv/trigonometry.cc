// Sines, cosines and their inverses. Each series is Taylor's, and ends where
// its next term is below a tenth of an ulp.

#include <cmath>
#include <cstdint>
#include <numbers>

#include "llvm/ADT/APInt.h"
#include "lowering/spirv/float_format.h"
#include "lowering/spirv/math_library.h"
#include "lowering/spirv/number.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace kiln::shader {
namespace {

using ::llvm::APInt;
using std::numbers::pi;
// What the double `pi` lacks.
constexpr double kPiLow = 1.2246467991473532e-16;

// Enough for the largest f64, and three words after it.
constexpr unsigned kFractionBits = 1344;

// 2 / pi, to kFractionBits binary places of which all but the last few are
// right, by Machin's formula.
APInt TwoOverPi() {
  const APInt one = APInt::getOneBitSet(2 * kFractionBits + 64, kFractionBits);
  auto arctangent_of_inverse = [&](uint64_t n) {
    APInt sum(one.getBitWidth(), 0), power = one.udiv(n);
    for (uint64_t i = 1; !power.isZero(); i += 2, power = power.udiv(n * n))
      sum += i % 4 == 1 ? power.udiv(i) : -power.udiv(i);
    return sum;
  };
  return (one << kFractionBits)
      .udiv(arctangent_of_inverse(5) * 8 - arctangent_of_inverse(239) * 2);
}

// Three words of 2 / pi, the first of which starts `offset` bits after one word
// of zeros.
Numbers WindowOfTwoOverPi(Number offset, int64_t most_offset) {
  static const APInt* const kBits = new APInt(TwoOverPi());
  const int width = offset.width();
  auto word = [&](int64_t i) {
    return offset.Like(
        kBits->extractBitsAsZExtValue(width, kFractionBits - i * width));
  };
  Numbers words = {word(0), word(1), word(2), word(3)};
  for (int64_t first = 1; first * width <= most_offset; ++first) {
    const Number is_past = offset >= first * width;
    for (int i = 0; i < 4; ++i)
      words[i] = Select(is_past, word(first + i), words[i]);
  }
  const Number shift = offset & (width - 1);
  for (int i = 0; i < 3; ++i)
    words[i] = (words[i] << shift) | (words[i + 1] >> 1 >> (width - 1 - shift));
  words.pop_back();
  return words;
}

Pair WideProduct(Number x, Number y) {
  Builder& b = x.builder();
  auto product = b.create<mlir::arith::MulUIExtendedOp>(x.value(), y.value());
  return {{b, product.getHigh()}, {b, product.getLow()}};
}

// |x| is `quadrant` right angles, modulo four, and `rest`, which is at most
// half of one.
struct Angle {
  Number quadrant;
  Pair rest;
};

// Payne and Hanek's method: the bits of 2 / pi before the window add only whole
// turns. It is exact for any size, and needs no fma.
Angle Reduce(Number x) {
  const Format format = Format::Of(x.type());
  const int width = format.width, half = width / 2;
  const Number size = Abs(x);
  const Unpacked parts = Unpack(AtLeast(size, 0.5));
  const int64_t lead = width - 2 - format.fraction_bits();
  const Numbers window =
      WindowOfTwoOverPi(parts.exponent + lead, format.bias() + lead);

  // The product has two bits before its point.
  const Pair last = WideProduct(parts.significand, window[2]),
             middle = WideProduct(parts.significand, window[1]);
  const Number second = middle.low + last.high;
  const Number carry =
      Differ(second.Apply<mlir::arith::MaxUIOp>(last.high), second)
          .Unsigned(width);
  const Number first = parts.significand * window[0] + middle.high + carry;
  const Number upper = (first << 2) | (second >> (width - 2));
  const Number lower = (second << 2) | (last.low >> (width - 2));

  // From a half on, it is the next quadrant, less something. Half a word is
  // exact as a float.
  const Number is_back = upper < 0;
  Pair fraction = {x.Like(0), x.Like(0)};
  for (int i = 0; i < 4; ++i) {
    const Number word = i < 2 ? upper : lower;
    const Number digits =
        (Select(is_back, ~word, word) >> (i % 2 == 0 ? half : 0)) &
        ((int64_t{1} << half) - 1);
    const Pair sum = OrderedSum(
        fraction.high, digits.ToFloat() * std::ldexp(1.0, -(i + 1) * half));
    fraction = {sum.high, fraction.low + sum.low};
  }
  const Pair rest = fraction * PairLike(x, pi / 2, kPiLow / 2);
  const Number is_small = size < pi / 4;
  return {Select(is_small, 0, (first >> (width - 2)) + is_back.Unsigned(width)),
          {Select(is_small, size, Select(is_back, -rest.high, rest.high)),
           Select(is_small, 0, Select(is_back, -rest.low, rest.low))}};
}

double Alternating(int i, double size) { return i % 2 == 0 ? size : -size; }

Number SmallSine(const Pair& r) {
  const Number z = r.high * r.high;
  const Number curve = Series(z, {4, 8}, [](int i) {
    return Alternating(i + 1, InverseFactorial(2 * i + 3));
  });
  return r.high + (r.low + r.high * z * curve);
}

Number SmallCosine(const Pair& r) {
  const Number z = r.high * r.high;
  const Number curve = Series(z, {4, 7}, [](int i) {
    return Alternating(i, InverseFactorial(2 * i + 4));
  });
  const Pair start = OrderedSum(z.Like(1), -0.5 * z);
  return start.high + (start.low + (z * z * curve - r.high * r.low));
}

Number NegateIf(Number condition, Number x) { return Select(condition, -x, x); }

// The sine of the angle, turned on by some right angles.
Number Sine(const Angle& angle, int turns) {
  const Number quadrant = angle.quadrant + turns;
  return NegateIf(Differ(quadrant & 2, 0),
                  Select(Equal(quadrant & 1, 0), SmallSine(angle.rest),
                         SmallCosine(angle.rest)));
}

// `result` is an odd function of |x| that starts as |x|.
Number OddInFiniteAngle(Number x, Number result) {
  const Number is_tiny =
      Abs(x) < std::ldexp(0.5, -Format::Of(x.type()).precision);
  return Select(IsInfinite(x) | IsNan(x), kNan,
                Select(is_tiny, x, NegateIf(HasSignBit(x), result)));
}

// Of a number from 0 to 1, as that of 0, 1/2 or 1 and of a small difference.
Pair Arctangent(Number t) {
  constexpr double kAtHalf = 0.4636476090008061,
                   kAtHalfLow = 2.2698777452961687e-17;
  const Number near_zero = t < 7.0 / 16, near_half = t < 11.0 / 16;
  const Number centre = Select(near_half, t.Like(0.5), 1);
  const Number u = Select(near_zero, t,
                          RoughDivide(t - centre, 1 + t * centre)),
               z = u * u;
  const Number curve = Series(
      z, {9, 21}, [](int i) { return Alternating(i + 1, 1.0 / (2 * i + 3)); });
  const Pair at_half = PairLike(t, kAtHalf, kAtHalfLow),
             at_one = PairLike(t, pi / 4, kPiLow / 4);
  const Pair sum = OrderedSum(
      Select(near_zero, 0, Select(near_half, at_half.high, at_one.high)), u);
  const Number low =
      Select(near_zero, 0, Select(near_half, at_half.low, at_one.low));
  return {sum.high, sum.low + (low + u * z * curve)};
}

// `turn` pi - angle, where `condition` holds.
Pair MirrorIf(Number condition, double turn, const Pair& angle) {
  const Pair whole = PairLike(angle.high, turn * pi, turn * kPiLow);
  const Pair rest = OrderedSum(whole.high, -angle.high);
  return {Select(condition, rest.high, angle.high),
          Select(condition, rest.low + (whole.low - angle.low), angle.low)};
}

Number OtherLeg(Number x) { return Sqrt((1 - x) * (1 + x)); }

}  // namespace

Number Sin(Number x) {
  return Call("sin", x, [](const Numbers& in) {
    return OddInFiniteAngle(in[0], Sine(Reduce(in[0]), 0));
  });
}

Number Cos(Number x) {
  return Call("cos", x, [](const Numbers& in) {
    return Select(IsInfinite(in[0]) | IsNan(in[0]), kNan,
                  Sine(Reduce(in[0]), 1));
  });
}

Number Tan(Number x) {
  return Call("tan", x, [](const Numbers& in) {
    const Angle angle = Reduce(in[0]);
    return OddInFiniteAngle(in[0], Divide(Sine(angle, 0), Sine(angle, 1)));
  });
}

Number Atan2(Number y, Number x) {
  return Call("atan2", {y, x}, [](const Numbers& in) {
    const Number &y = in[0], &x = in[1];
    const Number is_steep = MagnitudeBits(y) > MagnitudeBits(x);
    const Number less = Abs(Select(is_steep, x, y)),
                 more = Abs(Select(is_steep, y, x));
    const Number slope = Select(
        IsZero(more), 0, Select(IsInfinite(less), 1, Divide(less, more)));
    const Pair angle =
        MirrorIf(HasSignBit(x), 1, MirrorIf(is_steep, 0.5, Arctangent(slope)));
    return Select(IsNan(x) | IsNan(y), kNan,
                  CopySign(angle.high + angle.low, y));
  });
}

Number Asin(Number x) { return Atan2(x, OtherLeg(x)); }
Number Acos(Number x) { return Atan2(OtherLeg(x), x); }

}  // namespace kiln::shader
