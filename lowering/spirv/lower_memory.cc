#include <cstdint>
#include <deque>
#include <iterator>
#include <optional>
#include <string>

#include "base/arithmetic.h"
#include "dialects/kernel/kernel_dialect.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "lowering/spirv/number.h"
#include "lowering/spirv/passes.h"
#include "lowering/spirv/storage.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "target/vulkan.h"

namespace kiln {

#define GEN_PASS_DEF_LOWERMEMORYPASS
#include "lowering/spirv/passes.h.inc"

namespace shader {
namespace {

namespace gpu = ::mlir::gpu;
namespace memref = ::mlir::memref;
namespace spirv = ::mlir::spirv;
using ::mlir::MemRefType;
using ::mlir::Operation;
using ::mlir::Value;
using Kind = ::mlir::arith::AtomicRMWKind;

// What `buffer` is a cast or a view of.
Value Origin(Value buffer) {
  while (mlir::isa_and_present<memref::CastOp, memref::ViewOp>(
      buffer.getDefiningOp()))
    buffer = buffer.getDefiningOp()->getOperand(0);
  return buffer;
}

int64_t ElementBytes(Value buffer) {
  return SizeInBytes(mlir::cast<MemRefType>(buffer.getType()).getElementType());
}

std::optional<Number> Update(const Storage& storage, Kind kind, Number offset,
                             Number value) {
  if (kind == Kind::addf)
    return storage.Atomic<spirv::EXTAtomicFAddOp>(offset, value);
  if (kind == Kind::addi)
    return storage.Atomic<spirv::AtomicIAddOp>(offset, value);
  if (kind == Kind::andi)
    return storage.Atomic<spirv::AtomicAndOp>(offset, value);
  if (kind == Kind::ori)
    return storage.Atomic<spirv::AtomicOrOp>(offset, value);
  if (kind == Kind::maxs)
    return storage.Atomic<spirv::AtomicSMaxOp>(offset, value);
  if (kind == Kind::maxu)
    return storage.Atomic<spirv::AtomicUMaxOp>(offset, value);
  if (kind == Kind::mins)
    return storage.Atomic<spirv::AtomicSMinOp>(offset, value);
  if (kind == Kind::minu)
    return storage.Atomic<spirv::AtomicUMinOp>(offset, value);
  return std::nullopt;
}

class MemoryLowering {
 public:
  MemoryLowering(gpu::GPUFuncOp kernel, bool has_narrow_access)
      : kernel_(kernel),
        b_(kernel.getLoc(), kernel),
        has_narrow_access_(has_narrow_access) {}

  mlir::LogicalResult Run() {
    AssignBindings();
    DeclareSharedMemory();
    const bool is_in_place =
        llvm::any_of(bindings_, [](const Binding& binding) {
          return binding.is_read && binding.is_written;
        });
    llvm::SmallVector<Operation*> ops;
    kernel_.walk([&](Operation* op) { ops.push_back(op); });
    llvm::SmallVector<Operation*> unused;
    for (Operation* op : ops) {
      b_.setInsertionPoint(op);
      b_.setLoc(op->getLoc());
      // A barrier alone orders only shared memory.
      if (mlir::isa<gpu::BarrierOp>(op) && is_in_place) {
        b_.create<spirv::MemoryBarrierOp>(
            spirv::Scope::Workgroup, spirv::MemorySemantics::AcquireRelease |
                                         spirv::MemorySemantics::UniformMemory);
      }
      if (mlir::isa<mlir::UnrealizedConversionCastOp>(op)) continue;
      if (mlir::isa<memref::AllocaOp, memref::CastOp, memref::ViewOp>(op)) {
        unused.push_back(op);
      } else if (mlir::isa<mlir::scf::YieldOp>(op)) {
        for (mlir::OpOperand& operand : op->getOpOperands()) {
          if (mlir::isa<MemRefType>(operand.get().getType()))
            operand.set(ElementOf(Origin(operand.get())));
        }
      } else if (llvm::any_of(op->getOperandTypes(),
                              llvm::IsaPred<MemRefType>)) {
        if (mlir::failed(LowerAccess(op)))
          return op->emitOpError("has no form in SPIR-V");
        op->erase();
      }
    }
    for (Operation* op : llvm::reverse(unused)) op->erase();
    for (auto [choice, element] : elements_) {
      if (auto cast =
              element.getDefiningOp<mlir::UnrealizedConversionCastOp>()) {
        choice.setType(element.getType());
        mlir::IRRewriter(cast).replaceOp(cast, choice);
      }
    }
    kernel_.front().eraseArguments(0, kernel_.front().getNumArguments());
    kernel_.setType(b_.getFunctionType({}, {}));
    kernel_->removeAttr(gpu::GPUFuncOp::getNumWorkgroupAttributionsAttrName());
    return mlir::success();
  }

 private:
  // Buffers share a binding if a branch chooses between them.
  void AssignBindings() {
    llvm::EquivalenceClasses<Value> classes;
    llvm::SmallVector<Value> choices;
    kernel_.walk([&](mlir::scf::YieldOp yield) {
      for (auto [operand, result] :
           llvm::zip(yield.getOperands(), yield->getParentOp()->getResults())) {
        if (!mlir::isa<MemRefType>(result.getType())) continue;
        classes.unionSets(result, Origin(operand));
        choices.push_back(result);
      }
    });
    llvm::DenseMap<Value, Binding*> by_leader;
    llvm::SmallVector<int64_t> numbers;
    b_.setInsertionPointToStart(&kernel_.front());
    for (const Value buffer :
         kernel_.getArguments().take_front(kernel_.getNumArguments())) {
      Binding*& binding = by_leader[classes.getOrInsertLeaderValue(buffer)];
      if (binding == nullptr)
        binding = &bindings_.emplace_back(std::ssize(bindings_));
      binding_of_[buffer] = binding;
      elements_[buffer] = Number::Word(b_, binding->buffers++).value();
      numbers.push_back(binding->number);
    }
    kernel_->getParentOp()->setAttr(kBindingsAttr,
                                    b_.getDenseI64ArrayAttr(numbers));
    // A branch will yield the element's number. Until then, a cast stands for
    // that.
    for (Value choice : choices) {
      if (!binding_of_
               .try_emplace(choice,
                            by_leader.at(classes.getLeaderValue(choice)))
               .second)
        continue;
      b_.setInsertionPointAfterValue(choice);
      elements_[choice] =
          b_.create<mlir::UnrealizedConversionCastOp>(b_.getI32Type(), choice)
              .getResult(0);
    }

    kernel_.walk([&](Operation* op) {
      if (mlir::isMemoryEffectFree(op)) return;
      for (const Value operand : op->getOperands()) {
        if (Binding* binding = binding_of_.lookup(Origin(operand))) {
          const bool only_reads =
              mlir::isa<memref::LoadOp, mlir::vector::LoadOp>(op);
          (only_reads ? binding->is_read : binding->is_written) = true;
        }
      }
    });
  }

  void DeclareSharedMemory() {
    b_.setInsertionPoint(kernel_);
    int64_t size_bytes = 0;
    for (const Value array : kernel_.getWorkgroupAttributions()) {
      const int64_t count =
          mlir::cast<MemRefType>(array.getType()).getNumElements();
      const int64_t words =
          CeilDiv(count * ElementBytes(array), kVulkanWordBytes);
      const std::string name = "shared" + std::to_string(shared_.size());
      shared_[array] = b_.create<spirv::GlobalVariableOp>(
          spirv::PointerType::get(spirv::ArrayType::get(b_.getI32Type(), words),
                                  spirv::StorageClass::Workgroup),
          name, /*initializer=*/mlir::FlatSymbolRefAttr());
      size_bytes += words * kVulkanWordBytes;
    }
    kernel_->getParentOp()->setAttr(kSharedBytesAttr,
                                    b_.getI64IntegerAttr(size_bytes));
  }

  Value ElementOf(Value origin) const { return elements_.at(origin); }

  Storage StorageOf(Value buffer) {
    const Value origin = Origin(buffer);
    if (Binding* binding = binding_of_.lookup(origin))
      return {b_, *binding, ElementOf(origin), has_narrow_access_};
    return {b_, shared_.at(origin)};
  }

  // In bytes, from the start of the origin.
  Number Offset(Value buffer, mlir::ValueRange indices) {
    auto word = [&](Value index) {
      return Number(b_, b_.createOrFold<mlir::arith::IndexCastUIOp>(
                            b_.getI32Type(), index));
    };
    Number offset = Number::Word(b_, 0);
    const auto shape = mlir::cast<MemRefType>(buffer.getType()).getShape();
    for (auto [i, index] : llvm::enumerate(indices))
      offset = i == 0 ? word(index) : offset * shape[i] + word(index);
    offset = offset * ElementBytes(buffer);
    for (; buffer != Origin(buffer);
         buffer = buffer.getDefiningOp()->getOperand(0)) {
      if (auto view = buffer.getDefiningOp<memref::ViewOp>())
        offset = offset + word(view.getByteShift());
    }
    return offset;
  }

  // A variable for each word of an array on the stack. Null for other memory.
  const llvm::SmallVector<Value>* VariablesOf(Value buffer) {
    if (!buffer.getDefiningOp<memref::AllocaOp>()) return nullptr;
    llvm::SmallVector<Value>& variables = variables_[buffer];
    auto start = Builder::atBlockBegin(buffer.getLoc(), &kernel_.front());
    while (std::ssize(variables) * kVulkanWordBytes < ElementBytes(buffer)) {
      variables.push_back(start.create<spirv::VariableOp>(
          spirv::PointerType::get(b_.getI32Type(),
                                  spirv::StorageClass::Function),
          spirv::StorageClass::Function, /*initializer=*/nullptr));
    }
    return &variables;
  }

  Value Load(Value buffer, mlir::ValueRange indices, mlir::Type type) {
    const llvm::SmallVector<Value>* variables = VariablesOf(buffer);
    if (!variables)
      return FromWords(
          StorageOf(buffer).Load(Offset(buffer, indices), SizeInBytes(type)),
          type);
    Numbers words;
    for (const Value variable : *variables)
      words.emplace_back(b_, b_.create<spirv::LoadOp>(variable));
    return FromWords(words, type);
  }

  void Store(Value buffer, mlir::ValueRange indices, Value value) {
    const Numbers words = ToWords(b_, value);
    const llvm::SmallVector<Value>* variables = VariablesOf(buffer);
    if (!variables)
      return StorageOf(buffer).Store(Offset(buffer, indices),
                                     SizeInBytes(value.getType()), words);
    for (auto [variable, word] : llvm::zip_equal(*variables, words))
      b_.create<spirv::StoreOp>(variable, word.value());
  }

  mlir::LogicalResult LowerAccess(Operation* any) {
    for (const Value operand : any->getOperands()) {
      auto array = operand.getDefiningOp<memref::AllocaOp>();
      if (array && array.getType().getNumElements() != 1)
        return mlir::failure();
    }
    auto gives = [&](Value result) {
      any->getResult(0).replaceAllUsesWith(result);
      return mlir::success();
    };
    return llvm::TypeSwitch<Operation*, mlir::LogicalResult>(any)
        .Case<memref::LoadOp, mlir::vector::LoadOp>([&](auto op) {
          return gives(Load(op->getOperand(0), op.getIndices(), op.getType()));
        })
        .Case<memref::StoreOp, mlir::vector::StoreOp>([&](auto op) {
          Store(op->getOperand(1), op.getIndices(), op->getOperand(0));
          return mlir::success();
        })
        .Case([&](memref::AtomicRMWOp op) {
          const std::optional<Number> old = Update(
              StorageOf(op.getMemref()), op.getKind(),
              Offset(op.getMemref(), op.getIndices()), {b_, op.getValue()});
          return old ? gives(old->value()) : mlir::failure();
        })
        .Case([&](kernel::AtomicXorOp op) {
          StorageOf(op.getBuffer())
              .Atomic<spirv::AtomicXorOp>(Offset(op.getBuffer(), op.getIndex()),
                                          {b_, op.getWord()});
          return mlir::success();
        })
        .Case([&](kernel::CompareAndSwapOp op) {
          return gives(
              StorageOf(op.getBuffer())
                  .CompareAndSwap(Offset(op.getBuffer(), op.getIndex()),
                                  {b_, op.getExpected()}, {b_, op.getDesired()})
                  .value());
        })
        .Default([](Operation*) { return mlir::failure(); });
  }

  gpu::GPUFuncOp kernel_;
  Builder b_;
  bool has_narrow_access_;
  std::deque<Binding> bindings_;
  // By origin.
  llvm::DenseMap<Value, Binding*> binding_of_;
  llvm::DenseMap<Value, Value> elements_;
  llvm::DenseMap<Value, spirv::GlobalVariableOp> shared_;
  llvm::DenseMap<Value, llvm::SmallVector<Value>> variables_;
};

}  // namespace
}  // namespace shader

namespace {

struct LowerMemoryPass : impl::LowerMemoryPassBase<LowerMemoryPass> {
  using Base::Base;

  void runOnOperation() override {
    for (auto kernel :
         llvm::to_vector(getOperation().getOps<mlir::gpu::GPUFuncOp>())) {
      if (mlir::failed(shader::MemoryLowering(kernel, narrowStorage).Run()))
        return signalPassFailure();
    }
  }
};

}  // namespace
}  // namespace kiln
