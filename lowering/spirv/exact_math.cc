// Division, roots and the like. An estimate in floats is settled by its
// remainder in integers. That remainder is small, so it is right even though
// its terms overflow.

#include <cmath>
#include <cstdint>

#include "lowering/spirv/float_format.h"
#include "lowering/spirv/math_library.h"
#include "lowering/spirv/number.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace kiln::shader {
namespace {

// `nearest` is within 1 of the result, which has one bit more than the format,
// and the remainder has the sign of their difference.
Number Settle(const Format& format, Number nearest, Number remainder,
              Number exponent) {
  const Number floor = nearest - (remainder < 0).Unsigned(format.width);
  return Pack(format,
              {(floor << 1) | Differ(remainder, 0).Unsigned(format.width),
               exponent},
              /*extra_bits=*/2)
      .AsFloat();
}

// A positive number as 4^half_exponent times `value`, which is from 1 up to 4.
struct Radicand {
  explicit Radicand(const Unpacked& x)
      : half_exponent(
            x.exponent.Apply<mlir::arith::ShRSIOp>(x.exponent.Like(1))),
        significand(x.significand << (x.exponent & 1)),
        value(Mantissa(x) * PowerOfTwo(x.exponent & 1)),
        inverse_root(value.Apply<mlir::math::RsqrtOp>()) {
    if (value.type().isF32()) return;
    for (int step = 0; step < 2; ++step)
      inverse_root =
          inverse_root +
          0.5 * inverse_root * (1 - value * inverse_root * inverse_root);
  }

  Number half_exponent, significand, value, inverse_root;
};

Number HasNoRoot(Number x) { return IsNan(x) | (HasSignBit(x) & ~IsZero(x)); }

// An integer that orders as `x` does, with -0 below +0.
Number OrderKey(Number x) {
  return Select(HasSignBit(x), ~MagnitudeBits(x), x.Bits());
}

Number Pick(Number x, Number y, Number x_wins) {
  return Select(IsNan(x) | (x_wins & ~IsNan(y)), x, y);
}

}  // namespace

Number Divide(Number x, Number y) {
  return Call("divide", {x, y}, [](const Numbers& in) {
    const Number &x = in[0], &y = in[1];
    const Format format = Format::Of(x.type());
    const Unpacked top = Unpack(x), bottom = Unpack(y);
    const Number doubles =
        (top.significand < bottom.significand).Unsigned(format.width);
    const Number dividend = top.significand << doubles,
                 divisor = bottom.significand;
    auto remainder = [&](Number quotient) {
      return (dividend << format.precision) - quotient * divisor;
    };

    const Number inverse = RoughDivide(1, divisor.ToFloat());
    Number quotient =
        (dividend.ToFloat() * inverse * std::ldexp(1.0, format.precision))
            .ToInteger();
    quotient = quotient +
               RoundEven(remainder(quotient).ToFloat() * inverse).ToInteger();
    Number result = Settle(format, quotient, remainder(quotient),
                           top.exponent - bottom.exponent - doubles);

    const Number is_huge = IsInfinite(x) | IsZero(y),
                 is_nothing = IsZero(x) | IsInfinite(y);
    result = Select(is_huge, kInfinity, Select(is_nothing, 0, result));
    return Select(IsNan(x) | IsNan(y) | (is_huge & is_nothing), kNan,
                  CopySign(result, (x.Bits() ^ y.Bits()).AsFloat()));
  });
}

Number Sqrt(Number x) {
  return Call("sqrt", x, [](const Numbers& in) {
    const Number& x = in[0];
    const Format format = Format::Of(x.type());
    const Radicand r(Unpack(x));
    auto remainder = [&](Number root) {
      return (r.significand << (format.precision + 1)) - root * root;
    };

    Number root = (r.value * r.inverse_root * std::ldexp(1.0, format.precision))
                      .ToInteger();
    const Number slope = r.inverse_root * std::ldexp(0.5, -format.precision);
    root = root + RoundEven(remainder(root).ToFloat() * slope).ToInteger();
    const Number result =
        Settle(format, root, remainder(root), r.half_exponent);
    return Select(HasNoRoot(x), kNan,
                  Select(IsZero(x) | IsInfinite(x), x, result));
  });
}

Number Rsqrt(Number x) {
  return Call("rsqrt", x, [](const Numbers& in) {
    const Number& x = in[0];
    const Radicand r(Unpack(x));
    const Number result =
        Select(IsInfinite(x), 0, r.inverse_root * PowerOfTwo(-r.half_exponent));
    return Select(HasNoRoot(x), kNan,
                  Select(IsZero(x), CopySign(x.Like(kInfinity), x), result));
  });
}

Number Cbrt(Number x) {
  return Call("cbrt", x, [](const Numbers& in) {
    const Number& x = in[0];
    const Unpacked parts = Unpack(x);
    // This makes any exponent positive, so that the quotient rounds down.
    constexpr int64_t kLift = 1024;
    const Number third =
        (parts.exponent + 3 * kLift)
            .Apply<mlir::arith::DivUIOp>(parts.exponent.Like(3)) -
        kLift;
    const Number cube =
        Mantissa(parts) * PowerOfTwo(parts.exponent - 3 * third);
    const Number guess = Exp(Log(cube) * (1.0 / 3)), square = guess * guess;
    const Number root = guess - RoughDivide(square * guess - cube, 3 * square);
    return Select(IsZero(x) | IsInfinite(x) | IsNan(x), x,
                  CopySign(root * PowerOfTwo(third), x));
  });
}

Number Remainder(Number x, Number y) {
  return Call("remainder", {x, y}, [](const Numbers& in) {
    const Number &x = in[0], &y = in[1];
    const Format format = Format::Of(x.type());
    const Unpacked top = Unpack(x), bottom = Unpack(y);
    // Long division, by as many bits at a time as a word has to spare.
    const int spare = format.width - format.precision;
    auto reduce = [&](Number value) {
      return value.Apply<mlir::arith::RemUIOp>(bottom.significand);
    };
    const Number rest = While(
        {reduce(top.significand), top.exponent - bottom.exponent},
        [](const Numbers& state) { return state[1] > 0; },
        [&](const Numbers& state) -> Numbers {
          const Number bits = AtMost(state[1], spare);
          return {reduce(state[0] << bits), state[1] - bits};
        })[0];
    const Number shift = (rest | 1).LeadingZeros() - spare;
    const Number bits =
        Pack(format, {rest << (shift + 2), bottom.exponent - shift},
             /*extra_bits=*/2);
    const Number result =
        Select(MagnitudeBits(x) < MagnitudeBits(y), x,
               CopySign(Select(Equal(rest, 0), 0, bits).AsFloat(), x));
    return Select(IsNan(x) | IsNan(y) | IsInfinite(x) | IsZero(y), kNan,
                  result);
  });
}

Number Maximum(Number x, Number y) {
  return Call("maximum", {x, y}, [](const Numbers& in) {
    return Pick(in[0], in[1], OrderKey(in[0]) > OrderKey(in[1]));
  });
}

Number Minimum(Number x, Number y) {
  return Call("minimum", {x, y}, [](const Numbers& in) {
    return Pick(in[0], in[1], OrderKey(in[0]) < OrderKey(in[1]));
  });
}

Number RoundEven(Number x) {
  if (x.type().isF32()) return x.Apply<mlir::math::RoundEvenOp>();
  // From here on there are only whole numbers. Lavapipe's own rounds a half
  // toward zero.
  constexpr double kWhole = 0x1p52;
  const Number size = Abs(x);
  return CopySign(Select(size < kWhole, size + kWhole - kWhole, size), x);
}

Number RoundAway(Number x) {
  const Number size = Abs(x), floor = size.Apply<mlir::math::FloorOp>();
  return CopySign(Select(size - floor >= 0.5, floor + 1, floor), x);
}

}  // namespace kiln::shader
