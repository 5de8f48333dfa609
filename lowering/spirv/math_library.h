#ifndef KILN_LOWERING_SPIRV_MATH_LIBRARY_H_
#define KILN_LOWERING_SPIRV_MATH_LIBRARY_H_

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"
#include "lowering/spirv/number.h"

// Kiln's math for f32 and f64, with C's special cases. Of the device it asks
// only what Vulkan promises: exact sums and products, and a division and a
// reciprocal root that are good to about 22 bits for operands of a moderate
// size. It does not assume that an fma rounds once.

namespace kiln::shader {

// Correctly rounded, subnormals included.
Number Divide(Number x, Number y);
Number Sqrt(Number x);
Number Remainder(Number x, Number y);
Number Maximum(Number x, Number y);
Number Minimum(Number x, Number y);
Number RoundAway(Number x);
Number RoundEven(Number x);

// Within a few units in the last place.
Number Rsqrt(Number x);
Number Cbrt(Number x);
Number Exp(Number x);
Number Expm1(Number x);
Number Log(Number x);
Number Log1p(Number x);
Number Pow(Number x, Number y);
Number Sinh(Number x);
Number Cosh(Number x);
Number Tanh(Number x);
Number Asinh(Number x);
Number Acosh(Number x);
Number Atanh(Number x);
Number Erf(Number x);
Number Sin(Number x);
Number Cos(Number x);
Number Tan(Number x);
Number Asin(Number x);
Number Acos(Number x);
Number Atan2(Number y, Number x);

// What those are made of.

// Calls the module's function of this name and type. `body` defines it at its
// first use.
Number Call(llvm::StringRef name, llvm::ArrayRef<Number> arguments,
            llvm::function_ref<Number(const Numbers&)> body);

// The device's own, refined for f64. `y` is of a moderate size.
Number RoughDivide(Operand x, Number y);

// The sum of coefficient(i) x^i, with as many terms as the type of `x` needs.
struct Terms {
  int single, twofold;
};
Number Series(Number x, Terms terms,
              llvm::function_ref<double(int)> coefficient);
double InverseFactorial(int n);

// A number with twice the precision: `low` is within about an ulp of `high`.
struct Pair {
  Number high, low;
};
// A constant, as the sum of two doubles.
Pair PairLike(Number like, double high, double low);
// Exact. `large` is zero, or no less than `small` in magnitude.
Pair OrderedSum(Number large, Number small);
Pair ExactSum(Number x, Number y);
Pair ExactProduct(Number x, Number y);
Pair operator+(const Pair& x, const Pair& y);
Pair operator*(const Pair& x, const Pair& y);

}  // namespace kiln::shader

#endif  // KILN_LOWERING_SPIRV_MATH_LIBRARY_H_
