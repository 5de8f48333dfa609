#include "lowering/spirv/math_library.h"

#include <cstdint>
#include <string>

#include "llvm/ADT/SmallVectorExtras.h"
#include "lowering/spirv/float_format.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/SymbolTable.h"

namespace kiln::shader {
namespace {

// The upper half of the significand, so that a product of two such is exact.
Number UpperHalf(Number x) {
  const int dropped = (Format::Of(x.type()).precision + 1) / 2;
  return (x.Bits() & -(int64_t{1} << dropped)).AsFloat();
}

}  // namespace

Number Call(llvm::StringRef name, llvm::ArrayRef<Number> arguments,
            llvm::function_ref<Number(const Numbers&)> body) {
  const Number& first = arguments.front();
  Builder& b = first.builder();
  const auto values =
      llvm::map_to_vector(arguments, [](const Number& x) { return x.value(); });
  const std::string symbol = name.str() + "_f" + std::to_string(first.width());
  mlir::Operation* module =
      mlir::SymbolTable::getNearestSymbolTable(b.getBlock()->getParentOp());
  auto function = mlir::cast_if_present<mlir::func::FuncOp>(
      mlir::SymbolTable::lookupSymbolIn(module, symbol));
  if (!function) {
    auto inside =
        Builder::atBlockBegin(module->getLoc(), &module->getRegion(0).front());
    function = inside.create<mlir::func::FuncOp>(
        symbol,
        b.getFunctionType(mlir::ValueRange(values).getTypes(), first.type()));
    inside.setInsertionPointToStart(function.addEntryBlock());
    Numbers parameters;
    for (const mlir::Value parameter : function.getArguments())
      parameters.emplace_back(inside, parameter);
    inside.create<mlir::func::ReturnOp>(body(parameters).value());
  }
  return {b, b.create<mlir::func::CallOp>(function, values).getResult(0)};
}

Number RoughDivide(Operand x, Number y) {
  const Number dividend = y.Like(x);
  if (y.type().isF32()) return dividend.Apply<mlir::arith::DivFOp>(y);
  // Each of Newton's steps doubles the good bits.
  Number inverse = y.Like(1).Apply<mlir::arith::DivFOp>(y);
  inverse = inverse + inverse * (1 - y * inverse);
  const Number quotient = dividend * inverse;
  return quotient + inverse * (dividend - y * quotient);
}

Number Series(Number x, Terms terms,
              llvm::function_ref<double(int)> coefficient) {
  int i = (x.type().isF32() ? terms.single : terms.twofold) - 1;
  Number sum = x.Like(coefficient(i));
  while (i-- > 0) sum = sum.Apply<mlir::math::FmaOp>(x, x.Like(coefficient(i)));
  return sum;
}

double InverseFactorial(int n) {
  double product = 1;
  for (int i = 2; i <= n; ++i) product *= i;
  return 1 / product;
}

Pair PairLike(Number like, double high, double low) {
  const double rounded = like.type().isF32() ? static_cast<float>(high) : high;
  return {like.Like(rounded), like.Like(high - rounded + low)};
}

Pair OrderedSum(Number large, Number small) {
  const Number sum = large + small;
  return {sum, (large - sum) + small};
}

Pair ExactSum(Number x, Number y) {
  const Number sum = x + y, of_y = sum - x;
  const Number lost_of_x = x - (sum - of_y);
  return {sum, lost_of_x + (y - of_y)};
}

Pair ExactProduct(Number x, Number y) {
  const Number product = x * y;
  const Number x1 = UpperHalf(x), x0 = x - x1, y1 = UpperHalf(y), y0 = y - y1;
  Number error = x1 * y1 - product;
  for (const Number& part : {x1 * y0, x0 * y1, x0 * y0}) error = error + part;
  return {product, error};
}

Pair operator+(const Pair& x, const Pair& y) {
  const Pair sum = ExactSum(x.high, y.high);
  return OrderedSum(sum.high, sum.low + (x.low + y.low));
}

Pair operator*(const Pair& x, const Pair& y) {
  const Pair product = ExactProduct(x.high, y.high);
  return OrderedSum(product.high,
                    product.low + (x.high * y.low + x.low * y.high));
}

}  // namespace kiln::shader
