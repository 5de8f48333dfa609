#include <cstdint>
#include <vector>

#include "llvm/ADT/STLExtras.h"
#include "lowering/spirv/float_format.h"
#include "lowering/spirv/number.h"
#include "lowering/spirv/passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"

namespace kiln {

#define GEN_PASS_DEF_WIDENSCALARSPASS
#include "lowering/spirv/passes.h.inc"

namespace shader {
namespace {

namespace arith = ::mlir::arith;
namespace math = ::mlir::math;
using ::mlir::Operation;
using ::mlir::Type;

constexpr int kWordBits = 32;

bool IsNarrow(Type type) {
  return type.isIntOrFloat() && type.getIntOrFloatBitWidth() < kWordBits;
}

// SPIR-V has these for its booleans, which are no numbers.
bool IsLogic(Operation* op) {
  if (mlir::isa<arith::CmpIOp, arith::CmpFOp>(op)) {
    const Type type = op->getOperand(0).getType();
    return !IsNarrow(type) && !type.isIndex();
  }
  return mlir::isa<arith::ConstantOp, arith::AndIOp, arith::OrIOp,
                   arith::XOrIOp>(op) &&
         op->getResult(0).getType().isInteger(1);
}

bool ReadsSigned(Operation* op) {
  if (auto compare = mlir::dyn_cast<arith::CmpIOp>(op)) {
    using enum arith::CmpIPredicate;
    return llvm::is_contained({slt, sle, sgt, sge}, compare.getPredicate());
  }
  return mlir::isa<arith::CeilDivSIOp, arith::DivSIOp, arith::ExtSIOp,
                   arith::FloorDivSIOp, arith::IndexCastOp, arith::MaxSIOp,
                   arith::MinSIOp, arith::MulSIExtendedOp, arith::RemSIOp,
                   arith::ShRSIOp, arith::SIToFPOp, math::AbsIOp>(op);
}

// An op, and the types that its operands had before any was widened.
struct Original {
  Operation* op;
  llvm::SmallVector<Type, 3> operand_types;
};

class Widener {
 public:
  explicit Widener(mlir::gpu::GPUFuncOp kernel)
      : kernel_(kernel), b_(kernel.getLoc(), kernel) {}

  void Run() {
    std::vector<Original> arithmetic;
    std::vector<mlir::Value> handed_on;
    auto changes = [](Type type) { return type.isIndex() || IsNarrow(type); };
    kernel_.walk<mlir::WalkOrder::PreOrder>([&](Operation* op) {
      if (mlir::isa<mlir::spirv::SPIRVDialect>(op->getDialect())) return;
      if (mlir::isa<arith::IndexCastOp, arith::IndexCastUIOp>(op) &&
          op->getResult(0).getType().isInteger(64))
        index_bits_ = 64;
      if (mlir::isa<arith::SelectOp>(op) ||
          !mlir::isa<arith::ArithDialect, math::MathDialect>(
              op->getDialect())) {
        llvm::append_range(handed_on, op->getResults());
        for (mlir::Region& region : op->getRegions())
          llvm::append_range(handed_on, region.getArguments());
      } else if (!IsLogic(op) &&
                 (llvm::any_of(op->getOperandTypes(), changes) ||
                  llvm::any_of(op->getResultTypes(), changes))) {
        arithmetic.push_back({op, llvm::to_vector<3>(op->getOperandTypes())});
      }
    });
    for (mlir::Value value : handed_on)
      value.setType(HolderOf(value.getType()));
    for (const auto& [op, operand_types] : arithmetic) {
      b_.setInsertionPoint(op);
      b_.setLoc(op->getLoc());
      const Numbers results = Rewrite(op, operand_types);
      for (auto [old, result] : llvm::zip_equal(op->getResults(), results))
        old.replaceAllUsesWith(result.value());
      op->erase();
    }
  }

 private:
  // The type of a value between ops, and while an op computes on it.
  Type HolderOf(Type type) {
    if (type.isIndex()) return b_.getIntegerType(index_bits_);
    return IsNarrow(type) && !type.isInteger(1) ? b_.getI32Type() : type;
  }
  Type WorkingTypeOf(Type type) {
    if (!IsNarrow(type)) return HolderOf(type);
    return type.isInteger() ? Type(b_.getI32Type()) : b_.getF32Type();
  }

  static Number Open(Number held, Type type, bool is_signed) {
    if (!IsNarrow(type)) return held;
    if (!type.isInteger()) return FromNarrow(Format::Of(type), held);
    const Number word = held.Unsigned(kWordBits);
    if (!is_signed) return word;
    const Number spare = word.Like(kWordBits - type.getIntOrFloatBitWidth());
    return (word << spare).Apply<arith::ShRSIOp>(spare);
  }

  static Number Close(Number result, Type type) {
    if (!IsNarrow(type) || result.width() == 1) return result;
    if (!type.isInteger()) return ToNarrow(Format::Of(type), result);
    const Number bits =
        result & ((int64_t{1} << type.getIntOrFloatBitWidth()) - 1);
    return type.isInteger(1) ? Differ(bits, 0) : bits;
  }

  Numbers Rewrite(Operation* op, llvm::ArrayRef<Type> operand_types) {
    const Type type = op->getResult(0).getType();
    if (auto constant = mlir::dyn_cast<arith::ConstantOp>(op)) {
      auto real = mlir::dyn_cast<mlir::FloatAttr>(constant.getValue());
      const llvm::APInt bits =
          real ? real.getValue().bitcastToAPInt()
               : mlir::cast<mlir::IntegerAttr>(constant.getValue()).getValue();
      const Type holder = HolderOf(type);
      return {
          {b_, b_.create<arith::ConstantOp>(b_.getIntegerAttr(
                   holder, bits.zextOrTrunc(holder.getIntOrFloatBitWidth())))}};
    }
    if (mlir::isa<arith::BitcastOp>(op)) return {{b_, op->getOperand(0)}};

    Numbers in;
    for (auto [operand, was] :
         llvm::zip_equal(op->getOperands(), operand_types))
      in.push_back(Open({b_, operand}, was, ReadsSigned(op)));
    Numbers results = Compute(op, in);
    for (Number& result : results) result = Close(result, type);
    return results;
  }

  Numbers Compute(Operation* op, const Numbers& in) {
    const Type type = op->getResult(0).getType(), working = WorkingTypeOf(type);
    const int width = static_cast<int>(working.getIntOrFloatBitWidth());
    if (mlir::isa<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp,
                  arith::IndexCastOp, arith::IndexCastUIOp>(op))
      return {ReadsSigned(op) ? in[0].Signed(width) : in[0].Unsigned(width)};
    // Through f32, an f64 would be rounded twice.
    if (mlir::isa<arith::TruncFOp>(op) ||
        (mlir::isa<arith::ExtFOp>(op) && type.isF32()))
      return {in[0]};
    if (IsNarrow(type) &&
        mlir::isa<arith::MulSIExtendedOp, arith::MulUIExtendedOp>(op)) {
      const Number product = in[0] * in[1];
      return {product, product >> type.getIntOrFloatBitWidth()};
    }
    if (IsNarrow(type) && mlir::isa<math::CountLeadingZerosOp>(op))
      return {in[0].LeadingZeros() -
              (kWordBits - type.getIntOrFloatBitWidth())};

    Operation* wide = b_.clone(*op);
    for (auto [operand, number] : llvm::zip_equal(wide->getOpOperands(), in))
      operand.set(number.value());
    Numbers results;
    for (mlir::Value result : wide->getResults()) {
      if (!mlir::isa<arith::CmpIOp, arith::CmpFOp>(op)) result.setType(working);
      results.emplace_back(b_, result);
    }
    return results;
  }

  mlir::gpu::GPUFuncOp kernel_;
  Builder b_;
  unsigned index_bits_ = kWordBits;
};

}  // namespace
}  // namespace shader

namespace {

struct WidenScalarsPass : impl::WidenScalarsPassBase<WidenScalarsPass> {
  void runOnOperation() override {
    for (auto kernel : getOperation().getOps<mlir::gpu::GPUFuncOp>())
      shader::Widener(kernel).Run();
  }
};

}  // namespace
}  // namespace kiln
