#include <optional>

#include "llvm/ADT/TypeSwitch.h"
#include "lowering/spirv/float_format.h"
#include "lowering/spirv/math_library.h"
#include "lowering/spirv/number.h"
#include "lowering/spirv/passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/IR/Matchers.h"

namespace kiln {

#define GEN_PASS_DEF_EXPANDMATHPASS
#include "lowering/spirv/passes.h.inc"

namespace shader {
namespace {

namespace arith = ::mlir::arith;
namespace math = ::mlir::math;

Number PopulationCount(Number x) {
  if (x.width() == 32) return x.Cast<mlir::spirv::BitCountOp>(x.type());
  return (PopulationCount(x.Unsigned(32)) +
          PopulationCount((x >> 32).Unsigned(32)))
      .Unsigned(64);
}

// Vulkan bounds a quotient's error only for a divisor from 2^-126 to 2^126.
// Where a row shares its divisor, all but two multiplications are common to the
// row.
Number QuickDivide(Number x, Number y) {
  const Number size = Abs(y);
  const Number scale =
      Select(size < 0x1p-126, 0x1p24, Select(size < 0x1p126, y.Like(1), 0.25));
  const Number inverse = RoughDivide(1, y * scale);
  return x * scale * inverse;
}

Number Quotient(arith::DivFOp op, Number x, Number y) {
  llvm::APFloat divisor(0.0), inverse(0.0);
  if (mlir::matchPattern(y.value(), mlir::m_ConstantFloat(&divisor)) &&
      divisor.getExactInverse(&inverse))
    return x * inverse.convertToDouble();
  if (x.type().isF32() &&
      arith::bitEnumContainsAll(op.getFastmath(), arith::FastMathFlags::afn))
    return QuickDivide(x, y);
  return Divide(x, y);
}

// Upstream's form is wrong for the least integer.
Number SignedRemainder(Number x, Number y) {
  return x - x.Apply<arith::DivSIOp>(y) * y;
}

// SPIR-V has these two only for OpenCL.
std::optional<Number> CompareOrder(arith::CmpFPredicate predicate, Number x,
                                   Number y) {
  if (predicate == arith::CmpFPredicate::UNO) return IsNan(x) | IsNan(y);
  if (predicate == arith::CmpFPredicate::ORD) return ~(IsNan(x) | IsNan(y));
  return std::nullopt;
}

// Nothing if the device does `op` well enough.
std::optional<Number> Expand(Builder& b, mlir::Operation* op) {
  auto in = [&](unsigned i) { return Number(b, op->getOperand(i)); };
  auto unary = [&](Number (*function)(Number)) {
    return [&in, function](auto) { return function(in(0)); };
  };
  auto binary = [&](Number (*function)(Number, Number)) {
    return [&in, function](auto) { return function(in(0), in(1)); };
  };
  return llvm::TypeSwitch<mlir::Operation*, std::optional<Number>>(op)
      .Case(
          [&](arith::DivFOp divide) { return Quotient(divide, in(0), in(1)); })
      .Case([&](arith::CmpFOp compare) {
        return CompareOrder(compare.getPredicate(), in(0), in(1));
      })
      .Case<arith::MaximumFOp>(binary(Maximum))
      .Case<arith::MinimumFOp>(binary(Minimum))
      .Case<arith::RemFOp>(binary(Remainder))
      .Case<arith::RemSIOp>(binary(SignedRemainder))
      .Case<math::AbsFOp>(unary(Abs))
      .Case<math::AcosOp>(unary(Acos))
      .Case<math::AcoshOp>(unary(Acosh))
      .Case<math::AsinOp>(unary(Asin))
      .Case<math::AsinhOp>(unary(Asinh))
      .Case<math::Atan2Op>(binary(Atan2))
      .Case<math::AtanhOp>(unary(Atanh))
      .Case<math::CbrtOp>(unary(Cbrt))
      .Case<math::CopySignOp>(binary(CopySign))
      .Case<math::CosOp>(unary(Cos))
      .Case<math::CoshOp>(unary(Cosh))
      .Case([&](math::CountLeadingZerosOp) { return in(0).LeadingZeros(); })
      .Case<math::CtPopOp>(unary(PopulationCount))
      .Case<math::ErfOp>(unary(Erf))
      .Case<math::ExpOp>(unary(Exp))
      .Case<math::ExpM1Op>(unary(Expm1))
      .Case<math::LogOp>(unary(Log))
      .Case<math::Log1pOp>(unary(Log1p))
      .Case<math::PowFOp>(binary(Pow))
      .Case<math::RoundOp>(unary(RoundAway))
      .Case<math::RoundEvenOp>(unary(RoundEven))
      .Case<math::RsqrtOp>(unary(Rsqrt))
      .Case<math::SinOp>(unary(Sin))
      .Case<math::SinhOp>(unary(Sinh))
      .Case<math::SqrtOp>(unary(Sqrt))
      .Case<math::TanOp>(unary(Tan))
      .Case<math::TanhOp>(unary(Tanh))
      .Default([](mlir::Operation*) { return std::nullopt; });
}

}  // namespace
}  // namespace shader

namespace {

struct ExpandMathPass : impl::ExpandMathPassBase<ExpandMathPass> {
  void runOnOperation() override {
    for (auto kernel :
         llvm::to_vector(getOperation().getOps<mlir::gpu::GPUFuncOp>())) {
      kernel.walk([](mlir::Operation* op) {
        shader::Builder b(op->getLoc(), op);
        if (const std::optional<shader::Number> result =
                shader::Expand(b, op)) {
          op->getResult(0).replaceAllUsesWith(result->value());
          op->erase();
        }
      });
    }
  }
};

}  // namespace
}  // namespace kiln
