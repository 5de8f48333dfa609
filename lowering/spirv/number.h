#ifndef KILN_LOWERING_SPIRV_NUMBER_H_
#define KILN_LOWERING_SPIRV_NUMBER_H_

#include <concepts>
#include <cstdint>

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace kiln::shader {

using Builder = mlir::ImplicitLocOpBuilder;

class Operand;

// A scalar whose operators emit `arith` ops. Integers compare as signed, and
// shift right as unsigned. Floats compare as ordered, and each op rounds once.
class Number {
 public:
  Number(Builder& b, mlir::Value value) : b_(&b), value_(value) {}
  static Number Word(Builder& b, int64_t value);

  Builder& builder() const { return *b_; }
  mlir::Value value() const { return value_; }
  mlir::Type type() const { return value_.getType(); }
  int width() const { return static_cast<int>(type().getIntOrFloatBitWidth()); }
  bool is_float() const { return mlir::isa<mlir::FloatType>(type()); }

  // A constant of this type.
  Number Like(Operand constant) const;

  template <typename Op, typename... Others>
  Number Apply(const Others&... others) const {
    return {*b_, b_->createOrFold<Op>(value_, others.value_...)};
  }
  template <typename Op>
  Number Cast(mlir::Type type) const {
    return {*b_, b_->createOrFold<Op>(type, value_)};
  }

  // The same bits as an integer, and as a float.
  Number Bits() const;
  Number AsFloat() const;
  // An integer, cut or extended.
  Number Unsigned(int to_width) const;
  Number Signed(int to_width) const;
  // The same value, between a signed integer and a float of one width.
  Number ToFloat() const;
  Number ToInteger() const;
  // Of an integer of 32 or 64 bits.
  Number LeadingZeros() const;

 private:
  Builder* b_;
  mlir::Value value_;
};

// A Number, or a constant that takes the type of the Number that it meets.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor): formulas mix the three freely.
  Operand(const Number& number)
      : value_(number.value()), b_(&number.builder()) {}
  Operand(std::integral auto whole)
      : whole_(whole), real_(static_cast<double>(whole)) {}
  Operand(double real) : real_(real) {}
  // NOLINTEND(google-explicit-constructor)

  // One of the two is a Number.
  Number Beside(const Operand& other) const;

 private:
  mlir::Value value_;
  Builder* b_ = nullptr;
  int64_t whole_ = 0;
  double real_ = 0;
};

Number operator+(Operand x, Operand y);
Number operator-(Operand x, Operand y);
Number operator*(Operand x, Operand y);
Number operator&(Operand x, Operand y);
Number operator|(Operand x, Operand y);
Number operator^(Operand x, Operand y);
Number operator<<(Operand x, Operand y);
Number operator>>(Operand x, Operand y);
Number operator<(Operand x, Operand y);
Number operator<=(Operand x, Operand y);
inline Number operator>(Operand x, Operand y) { return y < x; }
inline Number operator>=(Operand x, Operand y) { return y <= x; }
Number operator-(Number x);
Number operator~(Number x);

Number Equal(Operand x, Operand y);
// A NaN differs from everything.
Number Differ(Operand x, Operand y);
// One of the two choices is a Number.
Number Select(Number condition, Operand on_true, Operand on_false);
// With a NaN, each gives `x`.
inline Number AtMost(Number x, Operand limit) {
  return Select(limit < x, limit, x);
}
inline Number AtLeast(Number x, Operand limit) {
  return Select(x < limit, limit, x);
}

// Runs `step` on `state` for as long as `goes_on`, and gives the last state.
using Numbers = llvm::SmallVector<Number>;
Numbers While(llvm::ArrayRef<Number> state,
              llvm::function_ref<Number(const Numbers&)> goes_on,
              llvm::function_ref<Numbers(const Numbers&)> step);

}  // namespace kiln::shader

#endif  // KILN_LOWERING_SPIRV_NUMBER_H_
