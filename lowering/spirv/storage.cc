#include "lowering/spirv/storage.h"

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/IR/TypeUtilities.h"

namespace kiln::shader {
namespace {

namespace spirv = ::mlir::spirv;
using ::mlir::Type;
using ::mlir::Value;
using Semantics = spirv::MemorySemantics;

constexpr int kWordBytes = 4, kWordBits = 32;
constexpr int64_t kWidestBytes = 16;

int64_t LaneCount(Type type) {
  auto vector = mlir::dyn_cast<mlir::VectorType>(type);
  return vector ? vector.getNumElements() : 1;
}

// Where in its word the byte at `offset` starts.
Number BitOf(Number offset) { return (offset & (kWordBytes - 1)) << 3; }

Number MaskAt(Number offset, int64_t size_bytes) {
  return ((int64_t{1} << (8 * size_bytes)) - 1) << BitOf(offset);
}

}  // namespace

int64_t SizeInBytes(Type type) {
  return LaneCount(type) *
         CeilDiv(mlir::getElementTypeOrSelf(type).getIntOrFloatBitWidth(), 8);
}

Numbers ToWords(Builder& b, Value value) {
  const int64_t lane_bytes = SizeInBytes(mlir::getElementTypeOrSelf(value));
  Numbers words;
  for (int64_t lane = 0; lane < LaneCount(value.getType()); ++lane) {
    const Number bits =
        Number(b, mlir::isa<mlir::VectorType>(value.getType())
                      ? b.createOrFold<mlir::vector::ExtractOp>(value, lane)
                      : value)
            .Bits();
    if (const int64_t byte = lane * lane_bytes % kWordBytes; byte > 0) {
      words.back() = words.back() | (bits.Unsigned(kWordBits) << (8 * byte));
      continue;
    }
    for (int shift = 0; shift < bits.width(); shift += kWordBits)
      words.push_back((bits >> shift).Unsigned(kWordBits));
  }
  return words;
}

Value FromWords(const Numbers& words, Type type) {
  Builder& b = words.front().builder();
  const Type element = mlir::getElementTypeOrSelf(type);
  const int width = static_cast<int>(element.getIntOrFloatBitWidth());
  llvm::SmallVector<Value> lanes;
  for (int64_t byte = 0; byte < SizeInBytes(type);
       byte += SizeInBytes(element)) {
    const int64_t first = byte / kWordBytes;
    Number bits = (words[first] >> (byte % kWordBytes * 8)).Unsigned(width);
    for (int i = 1; i * kWordBits < width; ++i)
      bits = bits | (words[first + i].Unsigned(width) << (i * kWordBits));
    lanes.push_back(bits.Cast<mlir::arith::BitcastOp>(element).value());
  }
  return type == element ? lanes[0]
                         : b.create<mlir::vector::FromElementsOp>(type, lanes);
}

spirv::Scope Storage::scope() const {
  return binding_ ? spirv::Scope::Device : spirv::Scope::Workgroup;
}

Semantics Storage::Order(Semantics order) const {
  return order |
         (binding_ ? Semantics::UniformMemory : Semantics::WorkgroupMemory);
}

Type Storage::UnitFor(int64_t size_bytes) const {
  if (size_bytes < kWordBytes && has_narrow_access_)
    return b_.getIntegerType(8 * size_bytes);
  if (size_bytes <= kWordBytes || !binding_) return b_.getI32Type();
  return mlir::VectorType::get(
      {std::min(size_bytes, kWidestBytes) / kWordBytes}, b_.getI32Type());
}

spirv::GlobalVariableOp Storage::View(Type unit) const {
  spirv::GlobalVariableOp& view = binding_->views[unit];
  if (view) return view;
  Type type = spirv::StructType::get(
      spirv::RuntimeArrayType::get(unit, SizeInBytes(unit)), /*offsetInfo=*/0);
  if (binding_->buffers > 1)
    type = spirv::ArrayType::get(type, binding_->buffers);
  mlir::Operation* module =
      mlir::SymbolTable::getNearestSymbolTable(b_.getBlock()->getParentOp());
  view =
      Builder::atBlockBegin(module->getLoc(), &module->getRegion(0).front())
          .create<spirv::GlobalVariableOp>(
              spirv::PointerType::get(type, spirv::StorageClass::StorageBuffer),
              llvm::formatv("buffer{0}_view{1}", binding_->number,
                            binding_->views.size() - 1)
                  .str(),
              /*descriptorSet=*/0, binding_->number);
  // Unless it is told, a driver takes the views for different memory.
  view->setAttr(binding_->is_written ? "aliased" : "non_writable",
                b_.getUnitAttr());
  return view;
}

Value Storage::Pointer(Number offset, Type unit) const {
  const Value index = (offset >> llvm::Log2_64(SizeInBytes(unit))).value();
  if (!binding_)
    return b_.create<spirv::AccessChainOp>(
        b_.create<spirv::AddressOfOp>(shared_), index);
  Value buffer = b_.create<spirv::AddressOfOp>(View(unit));
  // In a step of its own, since the serializer marks a block only when it meets
  // a pointer to one.
  if (binding_->buffers > 1)
    buffer = b_.create<spirv::AccessChainOp>(buffer, element_);
  return b_.create<spirv::AccessChainOp>(
      buffer,
      mlir::ValueRange{
          spirv::ConstantOp::getZero(b_.getI32Type(), b_.getLoc(), b_), index});
}

Numbers Storage::Load(Number offset, int64_t size_bytes) const {
  const Type unit = UnitFor(size_bytes);
  Numbers words;
  for (int64_t byte = 0; byte < size_bytes; byte += SizeInBytes(unit)) {
    const Value loaded = b_.create<spirv::LoadOp>(Pointer(offset + byte, unit));
    if (LaneCount(unit) > 1) {
      for (int32_t i = 0; i < LaneCount(unit); ++i)
        words.emplace_back(b_, b_.create<spirv::CompositeExtractOp>(loaded, i));
    } else if (SizeInBytes(unit) < kWordBytes) {
      words.emplace_back(b_,
                         b_.create<spirv::UConvertOp>(b_.getI32Type(), loaded));
    } else {
      words.emplace_back(b_, loaded);
    }
  }
  if (size_bytes < SizeInBytes(unit)) words[0] = words[0] >> BitOf(offset);
  return words;
}

void Storage::Store(Number offset, int64_t size_bytes,
                    const Numbers& words) const {
  const Type unit = UnitFor(size_bytes);
  if (size_bytes < SizeInBytes(unit)) {
    // Other threads may be storing the rest of the word.
    const Number mask = MaskAt(offset, size_bytes),
                 bits = words[0] << BitOf(offset);
    const Value pointer = Pointer(offset, unit);
    if (!binding_) {
      b_.create<spirv::AtomicAndOp>(pointer, scope(), Semantics::None,
                                    (~mask).value());
      b_.create<spirv::AtomicOrOp>(pointer, scope(), Semantics::None,
                                   bits.value());
      return;
    }
    // A scatter's threads may store the same bytes too, and must leave those of
    // one.
    const Number guess(b_, b_.create<spirv::LoadOp>(pointer));
    While(
        {guess, ~guess},
        [](const Numbers& state) { return Differ(state[0], state[1]); },
        [&](const Numbers& state) -> Numbers {
          return {CompareAndSwap(offset, state[0], (state[0] & ~mask) | bits),
                  state[0]};
        });
    return;
  }
  llvm::ArrayRef<Number> rest = words;
  for (int64_t byte = 0; byte < size_bytes; byte += SizeInBytes(unit)) {
    llvm::SmallVector<Value> parts;
    for (int64_t i = 0; i < LaneCount(unit); ++i)
      parts.push_back(rest.consume_front().value());
    Value value = parts[0];
    if (parts.size() > 1)
      value = b_.create<spirv::CompositeConstructOp>(unit, parts);
    if (value.getType() != unit)
      value = b_.create<spirv::UConvertOp>(unit, value);
    b_.create<spirv::StoreOp>(Pointer(offset + byte, unit), value);
  }
}

Number Storage::CompareAndSwap(Number offset, Number expected,
                               Number desired) const {
  if (expected.width() >= kWordBits) {
    return {b_, b_.create<spirv::AtomicCompareExchangeOp>(
                    Pointer(offset, expected.type()), scope(),
                    Order(Semantics::AcquireRelease), Order(Semantics::Acquire),
                    desired.value(), expected.value())};
  }
  // Tries again for as long as only the rest of the word differs from the
  // guess.
  const Number shift = BitOf(offset),
               mask = MaskAt(offset, SizeInBytes(expected.type()));
  const Number old_bits = expected.Unsigned(kWordBits) << shift,
               new_bits = desired.Unsigned(kWordBits) << shift;
  const Number found = While(
      {old_bits, ~old_bits},
      [&](const Numbers& state) {
        return Differ(state[0], state[1]) & Equal(state[0] & mask, old_bits);
      },
      [&](const Numbers& state) -> Numbers {
        return {CompareAndSwap(offset, state[0], (state[0] & ~mask) | new_bits),
                state[0]};
      })[0];
  return (found >> shift).Unsigned(expected.width());
}

}  // namespace kiln::shader
