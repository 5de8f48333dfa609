// Exponentials, logarithms and the functions that are made of them. Each series
// is Taylor's, and ends where its next term is below a tenth of an ulp.

#include <array>
#include <cmath>
#include <iterator>
#include <numbers>

#include "lowering/spirv/float_format.h"
#include "lowering/spirv/math_library.h"
#include "lowering/spirv/number.h"

namespace kiln::shader {
namespace {

using std::numbers::ln2;
// What the double `ln2` lacks.
constexpr double kLn2Low = 2.3190468138462996e-17;

// ln 2 in two parts. The first is so short that its product with an exponent is
// exact.
Pair ShortLn2(Number like) {
  const int bits =
      Format::Of(like.type()).precision - (like.type().isF32() ? 9 : 12);
  const double high = std::ldexp(std::floor(std::ldexp(ln2, bits)), -bits);
  return {like.Like(high), like.Like(ln2 - high + kLn2Low)};
}

// Beyond this, e^x overflows and e^-x rounds to zero.
double ExpLimit(Number like) {
  const Format format = Format::Of(like.type());
  return static_cast<double>(format.bias() + format.precision + 2) * ln2;
}

Number Clamp(Number x, double limit) {
  return AtLeast(AtMost(x, limit), -limit);
}

// e^x as 2^n (1 + head + tail). `head` is within ln 2 / 2 of zero.
struct Exponential {
  // From 0.7 to 1.4.
  Number Significand() const {
    const Pair sum = OrderedSum(head.Like(1), head);
    return sum.high + (sum.low + tail);
  }

  Number n, head, tail;
};

// `x` is at most the limit, or is NaN.
Exponential Reduce(const Pair& x) {
  const Number n =
      RoundEven(Select(IsNan(x.high), 0, x.high) * std::numbers::log2e);
  const Pair unit = ShortLn2(n);
  const Number exact = x.high - n * unit.high;
  const Pair r = ExactSum(exact, x.low - n * unit.low);
  const Number curve =
      Series(r.high, {6, 12}, [](int i) { return InverseFactorial(i + 2); });
  return {n.ToInteger(), r.high, r.low + r.high * r.high * curve};
}

Exponential Reduce(Number x) {
  return Reduce(Pair{Clamp(x, ExpLimit(x)), x.Like(0)});
}

// A positive number as 2^exponent (1 + f), with 1 + f from 0.7 to 1.4. The
// logarithm of that is 2 atanh s, for s = f / (2 + f).
struct Logarithm {
  static Logarithm Of(Number x) {
    const Unpacked parts = Unpack(x);
    const Number mantissa = Mantissa(parts),
                 is_high = mantissa > std::numbers::sqrt2;
    return {(parts.exponent + is_high.Unsigned(x.width())).ToFloat(),
            Select(is_high, mantissa * 0.5, mantissa) - 1};
  }

  // The logarithm, plus a small `correction`. The error of s meets only small
  // terms.
  Number Plus(Number correction) const {
    const Number s = RoughDivide(f, 2 + f), z = s * s,
                 half_square = 0.5 * f * f;
    const Number rest =
        z * Series(z, {4, 10}, [](int i) { return 2.0 / (2 * i + 3); });
    const Pair unit = ShortLn2(f);
    const Number small =
        s * (half_square + rest) + (exponent * unit.low + correction);
    return exponent * unit.high + (f - (half_square - small));
  }

  // With the dozen more bits that a power needs.
  Pair Extended() const {
    const Pair divisor = OrderedSum(f.Like(2), f);
    const Number high = RoughDivide(f, divisor.high);
    const Pair back = ExactProduct(high, divisor.high);
    const Pair s = {high,
                    RoughDivide(f - back.high - back.low - high * divisor.low,
                                divisor.high)};
    const Pair z = s * s;
    const Number rest = z.high * Series(z.high, {5, 11}, [](int i) {
                          return 2.0 / (2 * i + 5);
                        });
    constexpr double kTwoThirdsLow = 0x1p-53 / 3;
    const Pair cubic =
        s * z * (PairLike(f, 2.0 / 3, kTwoThirdsLow) + Pair{rest, f.Like(0)});
    const Pair unit = ShortLn2(f);
    const Pair whole = OrderedSum(exponent * unit.high, exponent * unit.low);
    return whole + (Pair{2 * s.high, 2 * s.low} + cubic);
  }

  Number exponent, f;
};

// `result` is the logarithm of `x` if that is positive and finite.
Number WithLogCases(Number x, Number result) {
  return Select(
      IsZero(x), -kInfinity,
      Select(HasSignBit(x) | IsNan(x), kNan, Select(IsInfinite(x), x, result)));
}

// Below this, a series is its first term.
Number IsTiny(Number x) {
  return Abs(x) < std::ldexp(0.5, -Format::Of(x.type()).precision);
}
// Above this, 1 + x is x.
Number IsHuge(Number x) {
  return x > std::ldexp(2.0, Format::Of(x.type()).precision);
}

// e^|x| / 2 + sign e^-|x| / 2
Number HalfSum(Number x, int sign) {
  const Exponential e = Reduce(Abs(x));
  const Number significand = e.Significand();
  return Scale(significand, e.n - 1) +
         Scale(RoughDivide(sign, significand), -1 - e.n);
}

// The coefficient of x^(2i + 1), from tanh' = 1 - tanh^2.
double TanhCoefficient(int i) {
  std::array<double, 32> known = {1};
  for (int n = 1; n <= i; ++n) {
    for (int k = 0; k < n; ++k) known.at(n) -= known[k] * known[n - 1 - k];
    known[n] /= 2 * n + 1;
  }
  return known[i];
}

// Chebyshev interpolants of e^(x^2) erfc x, as polynomials in (x - 2.5) / (x
// + 2.5): from 1 to 4 within 5e-9, and from 1 to 6 within 2e-17. Past those
// ends, erf rounds to 1.
constexpr double kErfcCentre = 2.5;
constexpr double kSingleErfc[] = {
    0.2108063678,  -0.3717367847,   0.2517122165,   -0.1250301813,
    0.03996438661, -0.003986350314, -0.003115849809};
constexpr double kDoubleErfc[] = {
    0.21080636406114356,     -0.3717367339489732,     0.251713193217456,
    -0.12503305237885554,    0.0399225390747838,      -0.0039937011641469865,
    -0.002642365927759658,   0.0008759154019168855,   0.00022837955896605415,
    -0.00012887649615317198, -3.4172229273553035e-05, 1.8609712314617464e-05,
    7.48480117852628e-06,    -2.2842173094341345e-06, -1.5625258507743158e-06,
    8.134380709229634e-08};

}  // namespace

Number Exp(Number x) {
  return Call("exp", x, [](const Numbers& in) {
    const Exponential e = Reduce(in[0]);
    return Scale(e.Significand(), e.n);
  });
}

Number Expm1(Number x) {
  return Call("expm1", x, [](const Numbers& in) {
    const Number& x = in[0];
    const Format format = Format::Of(x.type());
    const Exponential e = Reduce(AtLeast(x, -(format.precision + 2) * ln2));
    // The result is 2^n times this.
    const Number less_one = 1 - PowerOfTwo(-AtMost(e.n, format.precision + 2));
    const Pair sum = ExactSum(less_one, e.head);
    return Select(IsTiny(x), x, Scale(sum.high + (sum.low + e.tail), e.n));
  });
}

Number Log(Number x) {
  return Call("log", x, [](const Numbers& in) {
    return WithLogCases(in[0], Logarithm::Of(in[0]).Plus(in[0].Like(0)));
  });
}

Number Log1p(Number x) {
  return Call("log1p", x, [](const Numbers& in) {
    const Number& x = in[0];
    const Pair sum = ExactSum(x.Like(1), x);
    const Number correction =
        Select(IsHuge(x), 0, RoughDivide(sum.low, sum.high));
    return Select(
        IsTiny(x), x,
        WithLogCases(sum.high, Logarithm::Of(sum.high).Plus(correction)));
  });
}

Number Pow(Number x, Number y) {
  return Call("pow", {x, y}, [](const Numbers& in) {
    const Number &x = in[0], &y = in[1];
    const double limit = ExpLimit(x);
    // The least logarithm of a number other than 1 takes such a power past the
    // limit.
    const Number bounded =
        Clamp(y, std::ldexp(limit, Format::Of(x.type()).precision + 1));
    const Pair power = Logarithm::Of(x).Extended() * Pair{bounded, y.Like(0)};
    const Exponential e =
        Reduce(Pair{Clamp(power.high, limit),
                    Select(Abs(power.high) < limit, power.low, 0)});
    Number size = Scale(e.Significand(), e.n);
    size =
        Select(IsZero(x) | IsInfinite(x),
               Select(IsZero(x) ^ HasSignBit(y), x.Like(0), kInfinity), size);

    const Number is_whole =
        Equal(MagnitudeBits(RoundEven(y)), MagnitudeBits(y));
    const Number is_odd = is_whole & Differ(RoundEven(0.5 * y), 0.5 * y);
    const Number is_complex =
        HasSignBit(x) & ~(is_whole | IsZero(x) | IsInfinite(x));
    const Number result = Select(IsNan(x) | IsNan(y) | is_complex, kNan,
                                 Select(is_odd, CopySign(size, x), size));
    return Select(IsZero(y) | Equal(x, 1), 1, result);
  });
}

Number Sinh(Number x) {
  return Call("sinh", x, [](const Numbers& in) {
    const Number &x = in[0], z = x * x;
    const Number near_zero = x + x * z * Series(z, {4, 8}, [](int i) {
                                   return InverseFactorial(2 * i + 3);
                                 });
    return Select(IsTiny(x), x,
                  Select(z < 1, near_zero, CopySign(HalfSum(x, -1), x)));
  });
}

Number Cosh(Number x) {
  return Call("cosh", x, [](const Numbers& in) { return HalfSum(in[0], 1); });
}

Number Tanh(Number x) {
  return Call("tanh", x, [](const Numbers& in) {
    // From the first on, tanh is above 1/2; from the second on, it rounds to 1.
    constexpr double kSeriesBelow = 0.55, kOneFrom = 20;
    const Number &x = in[0], size = Abs(x), z = x * x;
    const Number near_zero = x + x * z * Series(z, {8, 18}, [](int i) {
                                   return TanhCoefficient(i + 1);
                                 });
    const Number far = 1 - RoughDivide(2, Exp(2 * AtMost(size, kOneFrom)) + 1);
    return Select(IsTiny(x), x,
                  Select(size < kSeriesBelow, near_zero, CopySign(far, x)));
  });
}

Number Asinh(Number x) {
  return Call("asinh", x, [](const Numbers& in) {
    const Number size = Abs(in[0]), z = size * size;
    const Number excess = Select(IsHuge(size), 0, Divide(z, 1 + Sqrt(1 + z)));
    const Number result =
        Log1p(size + excess) + Select(IsHuge(size), size.Like(ln2), 0);
    return Select(IsTiny(size), in[0], CopySign(result, in[0]));
  });
}

Number Acosh(Number x) {
  return Call("acosh", x, [](const Numbers& in) {
    const Number &x = in[0], t = x - 1;
    const Number root = Select(IsHuge(x), 0, Sqrt(t * (t + 2)));
    return Select(x < 1, kNan,
                  Log1p(t + root) + Select(IsHuge(x), x.Like(ln2), 0));
  });
}

Number Atanh(Number x) {
  return Call("atanh", x, [](const Numbers& in) {
    const Number size = Abs(in[0]);
    const Number result = 0.5 * Log1p(Divide(2 * size, 1 - size));
    return Select(IsTiny(size), in[0],
                  Select(size > 1, kNan, CopySign(result, in[0])));
  });
}

Number Erf(Number x) {
  return Call("erf", x, [](const Numbers& in) {
    const Number& x = in[0];
    const bool is_single = x.type().isF32();
    const Number size = AtMost(Abs(x), is_single ? 4 : 6), z = size * size;
    const Number near_zero =
        size + size * Series(z, {11, 19}, [](int i) {
                 const double term = 2 * std::numbers::inv_sqrtpi *
                                     InverseFactorial(i) / (2 * i + 1);
                 return i == 0 ? term - 1 : i % 2 == 0 ? term : -term;
               });
    const Number scaled = Series(
        RoughDivide(size - kErfcCentre, size + kErfcCentre),
        {std::size(kSingleErfc), std::size(kDoubleErfc)},
        [&](int i) { return is_single ? kSingleErfc[i] : kDoubleErfc[i]; });
    return Select(
        IsTiny(x), x * (2 * std::numbers::inv_sqrtpi),
        CopySign(Select(size < 1, near_zero, 1 - Exp(-z) * scaled), x));
  });
}

}  // namespace kiln::shader
