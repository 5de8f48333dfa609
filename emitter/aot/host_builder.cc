#include "emitter/aot/host_builder.h"

#include <cstdint>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/element_type.h"
#include "base/shape.h"
#include "dialects/framework/framework_dialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace kiln {

namespace arith = ::mlir::arith;
namespace scf = ::mlir::scf;
using ::mlir::Value;

Value HostBuilder::IfElse(Value condition, llvm::function_ref<Value()> then,
                          llvm::function_ref<Value()> otherwise) {
  auto yield = [this](llvm::function_ref<Value()> branch) {
    return [this, branch](mlir::OpBuilder& /*this*/, mlir::Location) {
      create<scf::YieldOp>(branch());
    };
  };
  return create<scf::IfOp>(condition, yield(then), yield(otherwise))
      .getResult(0);
}

HostBuilder::Values HostBuilder::For(
    Value trips, const Values& initial,
    llvm::function_ref<void(Value, Values&)> trip) {
  const Value zero = Number(0), one = Number(1);
  return create<scf::ForOp>(zero, trips, one, initial,
                            [&](mlir::OpBuilder& /*this*/, mlir::Location,
                                Value number, mlir::ValueRange before) {
                              Values carried = before;
                              trip(number, carried);
                              create<scf::YieldOp>(carried);
                            })
      .getResults();
}

Value HostBuilder::Check(Value condition, absl::StatusCode code,
                         std::string_view message, mlir::ValueRange values) {
  return IfElse(
      condition, [&] { return Status(absl::StatusCode::kOk); },
      [&] {
        create<framework::ReportErrorOp>(context_, static_cast<uint32_t>(code),
                                         llvm::StringRef(message), values);
        return Status(code);
      });
}

void HostBuilder::Require(Value condition, absl::StatusCode code,
                          std::string_view message, mlir::ValueRange values) {
  ExitOnError(Check(condition, code, message, values));
}

void HostBuilder::ExitOnError(Value status) {
  create<framework::ExitOnErrorOp>(status);
}

Value HostBuilder::CountElements(Value sizes, std::string_view what) {
  auto real = [&](int64_t value) -> Value {
    return create<arith::ConstantOp>(
        getF64FloatAttr(static_cast<double>(value)));
  };
  // The second product cannot wrap.
  const Values products = For(
      create<mlir::memref::DimOp>(sizes, 0), {Number(1), real(1)},
      [&](Value dim, Values& carried) {
        const Value size = create<mlir::memref::LoadOp>(sizes, dim);
        const Value word = create<arith::IndexCastUIOp>(
            getI64Type(), create<arith::MaxUIOp>(size, Number(1)));
        carried = {Mul(carried[0], size),
                   create<arith::MulFOp>(carried[1], create<arith::UIToFPOp>(
                                                         getF64Type(), word))};
      });
  Require(create<arith::CmpFOp>(
              arith::CmpFPredicate::OLE, products[1],
              real(kMaxArrayBytes / ByteWidth(ElementType::kC128))),
          absl::StatusCode::kInvalidArgument,
          absl::StrCat(what, " has a negative size, or too many elements"));
  return products[0];
}

}  // namespace kiln
