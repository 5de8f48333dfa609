#ifndef KILN_EMITTER_AOT_HOST_BUILDER_H_
#define KILN_EMITTER_AOT_HOST_BUILDER_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace kiln {

// Builds the body of a host function. Its numbers are of type `index`.
class HostBuilder : public mlir::ImplicitLocOpBuilder {
 public:
  using Value = mlir::Value;
  using Values = llvm::SmallVector<Value>;

  // The first argument of `entry` is the context.
  HostBuilder(mlir::Location location, mlir::Block* entry)
      : ImplicitLocOpBuilder(location, entry, entry->end()),
        context_(entry->getArgument(0)) {}

  Value context() const { return context_; }

  Value Number(int64_t value) {
    return create<mlir::arith::ConstantIndexOp>(value);
  }
  Value Status(absl::StatusCode code) {
    return create<mlir::arith::ConstantIntOp>(static_cast<int>(code), 32);
  }
  Value Equal(Value a, Value b) {
    return createOrFold<mlir::arith::CmpIOp>(mlir::arith::CmpIPredicate::eq, a,
                                             b);
  }
  Value Equal(Value a, int64_t b) { return Equal(a, Number(b)); }
  // A negative number is above all others.
  Value AtMost(Value a, Value b) {
    return createOrFold<mlir::arith::CmpIOp>(mlir::arith::CmpIPredicate::ule, a,
                                             b);
  }
  Value AtMost(Value a, int64_t b) { return AtMost(a, Number(b)); }
  Value Truth(bool value) {
    return create<mlir::arith::ConstantIntOp>(value ? 1 : 0, 1);
  }
  Value Not(Value a) {
    return createOrFold<mlir::arith::XOrIOp>(a, Truth(true));
  }
  Value And(Value a, Value b) {
    return createOrFold<mlir::arith::AndIOp>(a, b);
  }
  Value Or(Value a, Value b) { return createOrFold<mlir::arith::OrIOp>(a, b); }
  Value Add(Value a, Value b) {
    return createOrFold<mlir::arith::AddIOp>(a, b);
  }
  Value Sub(Value a, Value b) {
    return createOrFold<mlir::arith::SubIOp>(a, b);
  }
  Value Mul(Value a, Value b) {
    return createOrFold<mlir::arith::MulIOp>(a, b);
  }
  Value Select(Value condition, Value a, Value b) {
    return createOrFold<mlir::arith::SelectOp>(condition, a, b);
  }

  Value IfElse(Value condition, llvm::function_ref<Value()> then,
               llvm::function_ref<Value()> otherwise);
  // `trip` takes the number of the trip and the carried values, and changes
  // those.
  Values For(Value trips, const Values& initial,
             llvm::function_ref<void(Value, Values&)> trip);

  // Reports an error unless the condition holds, and gives the status.
  Value Check(Value condition, absl::StatusCode code, std::string_view message,
              mlir::ValueRange values = {});
  // The same, but leaves the function after an error.
  void Require(Value condition, absl::StatusCode code, std::string_view message,
               mlir::ValueRange values = {});
  void ExitOnError(Value status);

  // The product of the sizes in a memref. Leaves the function if one is
  // negative, or if the product of those that are not 0 is past all memory.
  Value CountElements(Value sizes, std::string_view what);

 private:
  Value context_;
};

}  // namespace kiln

#endif  // KILN_EMITTER_AOT_HOST_BUILDER_H_
