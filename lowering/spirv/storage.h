#ifndef KILN_LOWERING_SPIRV_STORAGE_H_
#define KILN_LOWERING_SPIRV_STORAGE_H_

#include <cstdint>

#include "llvm/ADT/DenseMap.h"
#include "lowering/spirv/number.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"

namespace kiln::shader {

// A binding of the device's memory: one buffer, or an array of them.
struct Binding {
  int64_t number = 0;
  int64_t buffers = 0;
  bool is_read = false, is_written = false;
  // A variable for each type that it is accessed as.
  llvm::DenseMap<mlir::Type, mlir::spirv::GlobalVariableOp> views;
};

// A buffer or an array in shared memory, as bytes. An offset is a multiple of
// the size of its access, or of 16. Values are lists of words; one of less than
// a word is in the low bits.
class Storage {
 public:
  // `element` picks the buffer, if the binding has several.
  Storage(Builder& b, Binding& binding, mlir::Value element,
          bool has_narrow_access)
      : b_(b),
        binding_(&binding),
        element_(element),
        has_narrow_access_(has_narrow_access) {}
  Storage(Builder& b, mlir::spirv::GlobalVariableOp words)
      : b_(b), shared_(words) {}

  // The bits above a narrow value are undefined after a load, and zero for a
  // store.
  Numbers Load(Number offset, int64_t size_bytes) const;
  void Store(Number offset, int64_t size_bytes, const Numbers& words) const;

  // For a value of 32 or 64 bits. Gives the old one.
  template <typename AtomicOp>
  Number Atomic(Number offset, Number value) const {
    return {b_, b_.create<AtomicOp>(
                    Pointer(offset, value.type()), scope(),
                    Order(mlir::spirv::MemorySemantics::AcquireRelease),
                    value.value())};
  }
  // For integers of any width.
  Number CompareAndSwap(Number offset, Number expected, Number desired) const;

 private:
  mlir::spirv::Scope scope() const;
  mlir::spirv::MemorySemantics Order(mlir::spirv::MemorySemantics order) const;
  // What one access of so many bytes moves at a time.
  mlir::Type UnitFor(int64_t size_bytes) const;
  mlir::spirv::GlobalVariableOp View(mlir::Type unit) const;
  // To the `unit` that holds the byte at `offset`.
  mlir::Value Pointer(Number offset, mlir::Type unit) const;

  Builder& b_;
  Binding* binding_ = nullptr;
  mlir::Value element_;
  bool has_narrow_access_ = false;
  mlir::spirv::GlobalVariableOp shared_;
};

// Each lane takes whole bytes.
int64_t SizeInBytes(mlir::Type type);
Numbers ToWords(Builder& b, mlir::Value value);
mlir::Value FromWords(const Numbers& words, mlir::Type type);

}  // namespace kiln::shader

#endif  // KILN_LOWERING_SPIRV_STORAGE_H_
