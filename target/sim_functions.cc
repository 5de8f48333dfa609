#include "target/sim_functions.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"

namespace kiln::sim {
namespace {

// Takes a function, or a lambda that captures nothing.
template <typename Function>
uintptr_t Address(Function function) {
  return reinterpret_cast<uintptr_t>(+function);
}

// These pick one overload of a libm function.
template <typename T>
uintptr_t Unary(T (*function)(T)) {
  return Address(function);
}
template <typename T>
uintptr_t Binary(T (*function)(T, T)) {
  return Address(function);
}
template <typename T>
uintptr_t Ternary(T (*function)(T, T, T)) {
  return Address(function);
}

template <typename T>
T Flush(T x) {
  return std::abs(x) < std::numeric_limits<T>::min() ? std::copysign(T{0}, x)
                                                     : x;
}

// The f64 approximations read and write only the upper half of a number.
double UpperHalf(double x) {
  return std::bit_cast<double>(std::bit_cast<uint64_t>(Flush(x)) >> 32 << 32);
}

template <int Rounding, typename T>
T Fma(T a, T b, T c) {
#pragma STDC FENV_ACCESS ON
  std::fesetround(Rounding);
  const T result = std::fma(a, b, c);
  std::fesetround(FE_TONEAREST);
  return result;
}
template <typename T>
T AddTowardZero(T a, T b) {
  return Fma<FE_TOWARDZERO>(a, T{1}, b);
}
float MultiplyTowardZero(float a, float b) {
  return Fma<FE_TOWARDZERO>(a, b, -0.0F);
}

template <typename T>
int32_t NearestInt(T x) {
  if (std::isnan(x)) return 0;
  return static_cast<int32_t>(
      std::clamp<double>(std::rint(x), std::numeric_limits<int32_t>::min(),
                         std::numeric_limits<int32_t>::max()));
}

// Each nibble of `selector` picks one of the eight bytes, or else its sign.
uint32_t PermuteBytes(uint32_t low, uint32_t high, uint32_t selector) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i, selector >>= 4) {
    uint32_t byte = bytes >> 8 * (selector & 7) & 0xff;
    if ((selector & 8) != 0) byte = (byte >> 7) * 0xff;
    result |= byte << 8 * i;
  }
  return result;
}

float DivideFlushing(float a, float b) { return Flush(Flush(a) / Flush(b)); }

// Comes back in the same two registers as LLVM's {i32, i32} or {i64, i64}.
struct Halves {
  uint64_t low;
  uint64_t high;
};
Halves Split(absl::uint128 x) {
  return {absl::Uint128Low64(x), absl::Uint128High64(x)};
}

// A half or a bfloat travels in the low bits of a float's register. With the
// compiler's own types for them, these functions would need libgcc's.
using Narrow = float;
Narrow FromBits(uint32_t bits) { return std::bit_cast<Narrow>(bits); }

constexpr int kBfloatMantissaBits = 7;
constexpr int kHalfMantissaBits = 10;

// Rounds to the nearest number of a 16-bit format, ties to even.
template <int MantissaBits>
Narrow RoundTo(double x) {
  constexpr int kMaxExponent = (1 << (14 - MantissaBits)) - 1;
  constexpr int kMinExponent = 1 - kMaxExponent;
  constexpr uint16_t kGpuNan = 0x7fff;
  if (std::isnan(x)) return FromBits(kGpuNan);
  constexpr double kOverflow =
      std::bit_cast<double>(uint64_t{1023 + kMaxExponent + 1} << 52);
  const double magnitude = std::min(std::abs(x), kOverflow);
  const int exponent = std::max(
      static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023,
      kMinExponent);
  // The significand's leading one, and a carry out of it, add to the exponent.
  const auto significand = static_cast<int>(
      std::rint(std::ldexp(magnitude, MantissaBits - exponent)));
  return FromBits((std::signbit(x) ? 0x8000 : 0) +
                  ((exponent - kMinExponent) << MantissaBits) + significand);
}

// LLVM also moves a bfloat by widening and narrowing it, so that must give back
// the same bits, even those of a NaN.
Narrow TruncateToBfloat(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  if (static_cast<uint16_t>(bits) != 0) return RoundTo<kBfloatMantissaBits>(x);
  return FromBits(bits >> 16);
}

float ExtendHalf(Narrow x) {
  const uint32_t bits = std::bit_cast<uint32_t>(x) & 0xffff;
  const uint32_t exponent = bits >> 10 & 0x1f;
  const uint32_t mantissa = bits & 0x3ff;
  const uint32_t wide_exponent = exponent == 0x1f ? 0xff : exponent + 127 - 15;
  const float magnitude =
      exponent == 0
          ? static_cast<float>(mantissa) * 0x1p-24F
          : std::bit_cast<float>(wide_exponent << 23 | mantissa << 13);
  return bits >> 15 ? -magnitude : magnitude;
}

}  // namespace

const FunctionTable& Emulations() {
  static const auto* const kTable = new FunctionTable{
      {"llvm.nvvm.add.rn.d", Address([](double a, double b) { return a + b; })},
      {"llvm.nvvm.add.rn.f", Address([](float a, float b) { return a + b; })},
      {"llvm.nvvm.add.rz.d", Address(AddTowardZero<double>)},
      {"llvm.nvvm.add.rz.f", Address(AddTowardZero<float>)},
      {"llvm.nvvm.mul.rn.d", Address([](double a, double b) { return a * b; })},
      {"llvm.nvvm.mul.rn.f", Address([](float a, float b) { return a * b; })},
      {"llvm.nvvm.mul.rz.f", Address(MultiplyTowardZero)},
      {"llvm.nvvm.fma.rm.f", Address(Fma<FE_DOWNWARD, float>)},
      {"llvm.nvvm.fma.rz.f", Address(Fma<FE_TOWARDZERO, float>)},
      {"llvm.nvvm.fabs.f32", Unary<float>(fabsf)},
      {"llvm.nvvm.fabs.f64", Unary<double>(fabs)},
      // Unlike C's round, these send ties to even.
      {"llvm.nvvm.round.d", Unary<double>(rint)},
      {"llvm.nvvm.round.f", Unary<float>(rintf)},
      {"llvm.nvvm.saturate.f",
       Address([](float x) { return x > 0 ? std::min(x, 1.0F) : 0.0F; })},

      {"llvm.nvvm.d2i.rn", Address(NearestInt<double>)},
      {"llvm.nvvm.f2i.rn", Address(NearestInt<float>)},
      {"llvm.nvvm.d2i.hi", Address([](double x) {
         return static_cast<uint32_t>(std::bit_cast<uint64_t>(x) >> 32);
       })},
      {"llvm.nvvm.d2i.lo", Address([](double x) {
         return static_cast<uint32_t>(std::bit_cast<uint64_t>(x));
       })},
      {"llvm.nvvm.lohi.i2d", Address([](uint32_t low, uint32_t high) {
         return std::bit_cast<double>(uint64_t{high} << 32 | low);
       })},

      {"llvm.nvvm.div.approx.f",
       Address([](float a, float b) { return a / b; })},
      {"llvm.nvvm.div.full", Address([](float a, float b) { return a / b; })},
      {"llvm.nvvm.div.approx.ftz.f", Address(DivideFlushing)},
      {"llvm.nvvm.div.full.ftz", Address(DivideFlushing)},
      {"llvm.nvvm.ex2.approx.f", Unary<float>(exp2f)},
      {"llvm.nvvm.ex2.approx.ftz.f",
       Address([](float x) { return Flush(std::exp2(x)); })},
      {"llvm.nvvm.lg2.approx.f", Unary<float>(log2f)},
      {"llvm.nvvm.lg2.approx.ftz.f",
       Address([](float x) { return std::log2(Flush(x)); })},
      {"llvm.nvvm.rcp.approx.ftz.d",
       Address([](double x) { return UpperHalf(1 / UpperHalf(x)); })},
      {"llvm.nvvm.rcp.approx.ftz.f",
       Address([](float x) { return Flush(1 / Flush(x)); })},
      {"rcp.approx.ftz.f32",
       Address([](float x) { return Flush(1 / Flush(x)); })},
      {"llvm.nvvm.rsqrt.approx.d",
       Address([](double x) { return 1 / std::sqrt(x); })},
      {"llvm.nvvm.rsqrt.approx.f", Address([](float x) {
         return static_cast<float>(1 / std::sqrt(double{x}));
       })},
      {"llvm.nvvm.rsqrt.approx.ftz.f", Address([](float x) {
         return static_cast<float>(1 / std::sqrt(double{Flush(x)}));
       })},
      {"rsqrt.approx.ftz.f64", Address([](double x) {
         return UpperHalf(1 / std::sqrt(UpperHalf(x)));
       })},
      {"llvm.nvvm.sqrt.approx.f", Unary<float>(sqrtf)},
      {"llvm.nvvm.sqrt.approx.ftz.f",
       Address([](float x) { return std::sqrt(Flush(x)); })},
      {"tanh.approx.f32", Unary<float>(tanhf)},

      {"llvm.nvvm.prmt", Address(PermuteBytes)},

      // Launches never overlap, and neither time nor caches are simulated.
      {"llvm.nvvm.griddepcontrol.launch.dependents", Address([] {})},
      {"llvm.nvvm.griddepcontrol.wait", Address([] {})},
      {"llvm.nvvm.nanosleep", Address([](uint32_t) {})},
      {"llvm.nvvm.prefetch.global.L2", Address([](const void*) {})},

      // The wide integers with which libdevice reduces large angles.
      {"mad.lo.cc.u32 madc.hi.u32",
       Address([](uint32_t a, uint32_t b, uint32_t c) {
         const uint64_t sum = uint64_t{a} * b + c;
         return Halves{static_cast<uint32_t>(sum), sum >> 32};
       })},
      {"add.cc.u32 addc.cc.u32 addc.cc.u32 addc.u32",
       Address([](uint64_t a0, uint64_t a1, uint64_t b0, uint64_t b1) {
         return Split(absl::MakeUint128(a1, a0) + absl::MakeUint128(b1, b0));
       })},
      {"sub.cc.u32 subc.cc.u32 subc.cc.u32 subc.u32",
       Address([](uint64_t a0, uint64_t a1, uint64_t b0, uint64_t b1) {
         return Split(absl::MakeUint128(a1, a0) - absl::MakeUint128(b1, b0));
       })},
      {"mul.lo.u32 mul.hi.u32 mad.lo.cc.u32 madc.hi.u32 mad.lo.cc.u32 "
       "madc.hi.cc.u32 madc.hi.u32 mad.lo.cc.u32 addc.u32",
       Address(
           [](uint64_t a, uint64_t b) { return Split(absl::uint128{a} * b); })},
      {"mad.lo.cc.u32 madc.hi.cc.u32 madc.hi.u32 mad.lo.cc.u32 madc.hi.cc.u32 "
       "madc.hi.u32 mad.lo.cc.u32 madc.lo.cc.u32 addc.u32",
       Address([](uint64_t a, uint64_t b, uint64_t c) {
         return Split(absl::uint128{a} * b + c);
       })},
  };
  return *kTable;
}

const FunctionTable& RuntimeLibrary() {
  static const auto* const kTable = new FunctionTable{
      {"__extendhfsf2", Address(ExtendHalf)},
      {"__truncdfbf2", Address(RoundTo<kBfloatMantissaBits>)},
      {"__truncdfhf2", Address(RoundTo<kHalfMantissaBits>)},
      {"__truncsfbf2", Address(TruncateToBfloat)},
      {"__truncsfhf2",
       Address([](float x) { return RoundTo<kHalfMantissaBits>(x); })},
      {"ceil", Unary<double>(ceil)},
      {"ceilf", Unary<float>(ceilf)},
      {"floor", Unary<double>(floor)},
      {"floorf", Unary<float>(floorf)},
      {"fma", Ternary<double>(fma)},
      {"fmaf", Ternary<float>(fmaf)},
      {"fmax", Binary<double>(fmax)},
      {"fmaxf", Binary<float>(fmaxf)},
      {"fmin", Binary<double>(fmin)},
      {"fminf", Binary<float>(fminf)},
      {"fmod", Binary<double>(fmod)},
      {"fmodf", Binary<float>(fmodf)},
      {"nearbyint", Unary<double>(rint)},
      {"nearbyintf", Unary<float>(rintf)},
      {"rint", Unary<double>(rint)},
      {"rintf", Unary<float>(rintf)},
      {"round", Unary<double>(round)},
      {"roundf", Unary<float>(roundf)},
      {"roundeven", Unary<double>(rint)},
      {"roundevenf", Unary<float>(rintf)},
      {"trunc", Unary<double>(trunc)},
      {"truncf", Unary<float>(truncf)},
  };
  return *kTable;
}

std::string HookName(size_t offset_bytes) {
  return absl::StrCat("hook.", offset_bytes / sizeof(uintptr_t));
}

uintptr_t FindImport(std::string_view name, const Hooks& hooks) {
  for (const FunctionTable* table : {&Emulations(), &RuntimeLibrary()}) {
    if (const auto found = table->find(name); found != table->end())
      return found->second;
  }
  using Addresses = std::array<uintptr_t, sizeof(Hooks) / sizeof(uintptr_t)>;
  const auto addresses = std::bit_cast<Addresses>(hooks);
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (name == HookName(i * sizeof(uintptr_t))) return addresses[i];
  }
  return 0;
}

}  // namespace kiln::sim
