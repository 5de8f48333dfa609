// Kiln's own math functions, against the host's in extended precision.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <iterator>
#include <limits>
#include <numbers>
#include <ostream>
#include <random>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/substitute.h"
#include "base/element_type.h"
#include "base/literal.h"
#include "base/literal_compare.h"
#include "base/testing.h"
#include "gtest/gtest.h"
#include "hlo/text/parser.h"
#include "runtime/run.h"
#include "tests/cases/case.h"
#include "tests/vulkan/lavapipe.h"

namespace kiln::tests {
namespace {

// NOLINTNEXTLINE(google-runtime-float): it has to judge f64.
using Real = long double;

constexpr int64_t kSamples = 200000;

struct Function {
  std::string_view hlo;
  Real (*exact)(Real, Real);
  // Zero if the result is the correctly rounded one, bit for bit.
  double ulps;
};

void PrintTo(const Function& function, std::ostream* out) {
  *out << function.hlo;
}

template <Real (*kFunction)(Real)>
Real Unary(Real x, Real /*y*/) {
  return kFunction(x);
}

constexpr Function kFunctions[] = {
    {"divide(x, y)", [](Real x, Real y) { return x / y; }, 0},
    {"sqrt(x)", Unary<sqrtl>, 0},
    {"remainder(x, y)", fmodl, 0},
    {"rsqrt(x)", [](Real x, Real) { return 1 / sqrtl(x); }, 2},
    {"cbrt(x)", Unary<cbrtl>, 1},
    {"exponential(x)", Unary<expl>, 1},
    {"exponential-minus-one(x)", Unary<expm1l>, 1.5},
    {"log(x)", Unary<logl>, 1},
    {"log-plus-one(x)", Unary<log1pl>, 1},
    {"power(x, y)", powl, 1.5},
    {"sinh(x)", Unary<sinhl>, 2},
    {"cosh(x)", Unary<coshl>, 1.5},
    {"tanh(x)", Unary<tanhl>, 2},
    {"asinh(x)", Unary<asinhl>, 2},
    {"acosh(x)", Unary<acoshl>, 2.5},
    {"atanh(x)", Unary<atanhl>, 2},
    {"erf(x)", Unary<erfl>, 2},
    {"sine(x)", Unary<sinl>, 1},
    {"cosine(x)", Unary<cosl>, 1},
    {"tan(x)", Unary<tanl>, 2.5},
    {"asin(x)", Unary<asinl>, 2.5},
    {"acos(x)", Unary<acosl>, 2.5},
    {"atan2(x, y)", atan2l, 2}};

// Any bits; sizes around 1, and up to where an exponential overflows; numbers
// near 1 and near multiples of a right angle; and whole ones. The second
// operand takes those kinds in another order.
Literal Samples(ElementType type, uint64_t seed) {
  Literal samples = RandomBits(Shape(type, {kSamples}), seed);
  std::mt19937_64 random(seed);
  auto uniform = [&] {
    return std::uniform_real_distribution<double>(-1, 1)(random);
  };
  for (int64_t i = 0; i < kSamples; ++i) {
    const double kinds[] = {uniform(),
                            uniform() * 8,
                            uniform() * (type == ElementType::kF32 ? 104 : 745),
                            std::exp2(uniform() * 30),
                            1 + uniform() * std::exp2(uniform() * 12 - 12),
                            std::round(uniform() * 1000) * std::numbers::pi / 2,
                            std::round(uniform() * 12)};
    const size_t kind = (seed == 0 ? i : i / 8) % 8;
    if (kind < std::size(kinds)) samples.SetDouble(i, kinds[kind]);
  }
  return samples;
}

template <typename T>
double UlpsBetween(double got, Real exact) {
  const auto rounded = static_cast<T>(exact);
  if (std::isnan(exact) || std::isnan(got))
    return std::isnan(exact) == std::isnan(got) ? 0 : INFINITY;
  if (std::signbit(got) != std::signbit(exact)) return INFINITY;
  if (got == rounded && std::isinf(got)) return 0;
  // The device may flush such a result.
  if (std::abs(exact) <= std::numeric_limits<T>::min() &&
      std::abs(got) <= std::numeric_limits<T>::min())
    return 0;
  const int exponent =
      std::max(std::ilogb(exact), std::numeric_limits<T>::min_exponent - 1);
  return static_cast<double>(
      std::abs(got - exact) /
      std::ldexp(Real{1}, exponent + 1 - std::numeric_limits<T>::digits));
}

class MathTest
    : public LavapipeTest,
      public ::testing::WithParamInterface<std::tuple<ElementType, Function>> {
};

TEST_P(MathTest, IsAccurate) {
  const auto& [type, function] = GetParam();
  const bool is_single = type == ElementType::kF32;
  ASSERT_OK_AND_ASSIGN(const auto module,
                       ParseHlo(absl::Substitute(
                           "HloModule m ENTRY main { x = $0[$1] parameter(0) y "
                           "= $0[$1] parameter(1) ROOT z = $2 }",
                           ElementTypeName(type), kSamples, function.hlo)));
  ASSERT_OK_AND_ASSIGN(const Executable executable, Compile(*module));
  std::vector<Literal> in = {Samples(type, 0), Samples(type, 1)};
  if (function.ulps > 0) in = {FlushSubnormals(in[0]), FlushSubnormals(in[1])};
  ASSERT_OK_AND_ASSIGN(const std::vector<Literal> out,
                       kiln::Run(device(), executable, in));

  Literal rounded(out[0].shape());
  double worst = 0;
  std::string where;
  for (int64_t i = 0; i < kSamples; ++i) {
    const double x = in[0].GetDouble(i), y = in[1].GetDouble(i),
                 got = out[0].GetDouble(i);
    const Real exact = function.exact(x, y);
    // Through extended precision, an f64 would be rounded twice.
    rounded.SetDouble(i, function.hlo == "divide(x, y)" ? x / y
                         : function.hlo == "sqrt(x)"
                             ? std::sqrt(x)
                             : static_cast<double>(exact));
    const double ulps = is_single ? UlpsBetween<float>(got, exact)
                                  : UlpsBetween<double>(got, exact);
    if (ulps <= worst) continue;
    worst = ulps;
    where = absl::StrFormat("x = %.17g and y = %.17g give %.17g", x, y, got);
  }
  if (function.ulps == 0) {
    EXPECT_OK(CompareLiterals(out[0], rounded, Tolerance::Exact()));
  } else {
    std::cout << absl::StreamFormat("%v %s: %.2f ulp\n", type, function.hlo,
                                    worst);
    EXPECT_LE(worst, function.ulps) << where;
  }
}

INSTANTIATE_TEST_SUITE_P(
    All, MathTest,
    ::testing::Combine(::testing::Values(ElementType::kF32, ElementType::kF64),
                       ::testing::ValuesIn(kFunctions)));

}  // namespace
}  // namespace kiln::tests
