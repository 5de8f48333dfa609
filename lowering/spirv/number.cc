#include "lowering/spirv/number.h"

#include <cstdint>

#include "llvm/ADT/SmallVectorExtras.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace kiln::shader {
namespace {

namespace arith = ::mlir::arith;

template <typename IntegerOp, typename FloatOp = IntegerOp>
Number Binary(const Operand& x, const Operand& y) {
  const Number left = x.Beside(y), right = y.Beside(x);
  return left.is_float() ? left.Apply<FloatOp>(right)
                         : left.Apply<IntegerOp>(right);
}

Number Compare(const Operand& x, const Operand& y,
               arith::CmpIPredicate integers, arith::CmpFPredicate floats) {
  const Number left = x.Beside(y), right = y.Beside(x);
  Builder& b = left.builder();
  if (left.is_float())
    return {b,
            b.createOrFold<arith::CmpFOp>(floats, left.value(), right.value())};
  return {b,
          b.createOrFold<arith::CmpIOp>(integers, left.value(), right.value())};
}

template <typename Extend>
Number Resize(const Number& x, int width) {
  if (width == x.width()) return x;
  const mlir::Type type = x.builder().getIntegerType(width);
  return width < x.width() ? x.Cast<arith::TruncIOp>(type)
                           : x.Cast<Extend>(type);
}

mlir::Type FloatOfWidth(Builder& b, int width) {
  return width == 64 ? b.getF64Type() : b.getF32Type();
}

}  // namespace

Number Operand::Beside(const Operand& other) const {
  if (value_) return {*b_, value_};
  Builder& b = *other.b_;
  const mlir::Type type = other.value_.getType();
  if (mlir::isa<mlir::FloatType>(type))
    return {b, b.create<arith::ConstantOp>(b.getFloatAttr(type, real_))};
  const llvm::APInt bits(type.getIntOrFloatBitWidth(), whole_,
                         /*isSigned=*/true, /*implicitTrunc=*/true);
  return {b, b.create<arith::ConstantOp>(b.getIntegerAttr(type, bits))};
}

Number Number::Word(Builder& b, int64_t value) {
  return {b, b.create<arith::ConstantOp>(
                 b.getI32IntegerAttr(static_cast<int32_t>(value)))};
}

Number Number::Like(Operand constant) const { return constant.Beside(*this); }

Number Number::Bits() const {
  return Cast<arith::BitcastOp>(b_->getIntegerType(width()));
}
Number Number::AsFloat() const {
  return Cast<arith::BitcastOp>(FloatOfWidth(*b_, width()));
}
Number Number::Unsigned(int to_width) const {
  return Resize<arith::ExtUIOp>(*this, to_width);
}
Number Number::Signed(int to_width) const {
  return Resize<arith::ExtSIOp>(*this, to_width);
}
Number Number::ToFloat() const {
  return Cast<arith::SIToFPOp>(FloatOfWidth(*b_, width()));
}
Number Number::ToInteger() const {
  return Cast<arith::FPToSIOp>(b_->getIntegerType(width()));
}

Number Number::LeadingZeros() const {
  if (width() == 32) return Apply<mlir::math::CountLeadingZerosOp>();
  // Vulkan counts the bits of words only.
  const Number high = (*this >> 32).Unsigned(32);
  return Select(Equal(high, 0), Unsigned(32).LeadingZeros() + 32,
                high.LeadingZeros())
      .Unsigned(64);
}

Number operator+(Operand x, Operand y) {
  return Binary<arith::AddIOp, arith::AddFOp>(x, y);
}
Number operator-(Operand x, Operand y) {
  return Binary<arith::SubIOp, arith::SubFOp>(x, y);
}
Number operator*(Operand x, Operand y) {
  return Binary<arith::MulIOp, arith::MulFOp>(x, y);
}
Number operator&(Operand x, Operand y) { return Binary<arith::AndIOp>(x, y); }
Number operator|(Operand x, Operand y) { return Binary<arith::OrIOp>(x, y); }
Number operator^(Operand x, Operand y) { return Binary<arith::XOrIOp>(x, y); }
Number operator<<(Operand x, Operand y) { return Binary<arith::ShLIOp>(x, y); }
Number operator>>(Operand x, Operand y) { return Binary<arith::ShRUIOp>(x, y); }
Number operator<(Operand x, Operand y) {
  return Compare(x, y, arith::CmpIPredicate::slt, arith::CmpFPredicate::OLT);
}
Number operator<=(Operand x, Operand y) {
  return Compare(x, y, arith::CmpIPredicate::sle, arith::CmpFPredicate::OLE);
}
Number Equal(Operand x, Operand y) {
  return Compare(x, y, arith::CmpIPredicate::eq, arith::CmpFPredicate::OEQ);
}
Number Differ(Operand x, Operand y) {
  return Compare(x, y, arith::CmpIPredicate::ne, arith::CmpFPredicate::UNE);
}
Number operator-(Number x) {
  return x.is_float() ? x.Apply<arith::NegFOp>() : 0 - x;
}
Number operator~(Number x) { return x ^ -1; }

Number Select(Number condition, Operand on_true, Operand on_false) {
  const Number first = on_true.Beside(on_false);
  return condition.Apply<arith::SelectOp>(first, on_false.Beside(on_true));
}

Numbers While(llvm::ArrayRef<Number> state,
              llvm::function_ref<Number(const Numbers&)> goes_on,
              llvm::function_ref<Numbers(const Numbers&)> step) {
  Builder& b = state.front().builder();
  auto wrap = [&](mlir::ValueRange values) -> Numbers {
    return llvm::map_to_vector(
        values, [&](mlir::Value value) { return Number(b, value); });
  };
  auto unwrap = [](llvm::ArrayRef<Number> numbers) {
    return llvm::map_to_vector(
        numbers, [](const Number& number) { return number.value(); });
  };
  const auto initial = unwrap(state);
  // The op is in place before its regions are filled, so that they can find the
  // module.
  auto loop = b.create<mlir::scf::WhileOp>(mlir::ValueRange(initial).getTypes(),
                                           initial, nullptr, nullptr);
  const mlir::OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBeforeBody());
  b.create<mlir::scf::ConditionOp>(
      goes_on(wrap(loop.getBeforeArguments())).value(),
      loop.getBeforeArguments());
  b.setInsertionPointToStart(loop.getAfterBody());
  b.create<mlir::scf::YieldOp>(unwrap(step(wrap(loop.getAfterArguments()))));
  return wrap(loop.getResults());
}

}  // namespace kiln::shader
