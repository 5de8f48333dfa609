#include <optional>
#include <utility>

#include "dialects/kernel/kernel_dialect.h"
#include "lowering/nvvm/element_pointers.h"
#include "lowering/nvvm/passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace kiln {

#define GEN_PASS_DEF_LOWERATOMICSPASS
#include "lowering/nvvm/passes.h.inc"

namespace {

namespace LLVM = ::mlir::LLVM;
using ::mlir::Value;

constexpr llvm::StringLiteral kScope = "device";
constexpr llvm::StringLiteral kBlockScope = "block";
constexpr auto kOrder = LLVM::AtomicOrdering::monotonic;

std::optional<LLVM::AtomicBinOp> ToLlvm(mlir::arith::AtomicRMWKind kind) {
  using Kind = mlir::arith::AtomicRMWKind;
  constexpr std::pair<Kind, LLVM::AtomicBinOp> kKinds[] = {
      {Kind::addf, LLVM::AtomicBinOp::fadd},
      {Kind::addi, LLVM::AtomicBinOp::add},
      {Kind::andi, LLVM::AtomicBinOp::_and},
      {Kind::ori, LLVM::AtomicBinOp::_or},
      {Kind::maxs, LLVM::AtomicBinOp::max},
      {Kind::maxu, LLVM::AtomicBinOp::umax},
      {Kind::mins, LLVM::AtomicBinOp::min},
      {Kind::minu, LLVM::AtomicBinOp::umin}};
  for (const auto& [from, to] : kKinds) {
    if (from == kind) return to;
  }
  return std::nullopt;
}

template <typename Access>
void MakeAtomic(Access access, mlir::Type word) {
  access.setOrdering(kOrder);
  access.setSyncscope(kScope);
  access.setAlignment(word.getIntOrFloatBitWidth() / 8);
}

struct LowerAtomicsPass : impl::LowerAtomicsPassBase<LowerAtomicsPass> {
  void runOnOperation() override {
    const ElementPointers pointers(&getContext());
    getOperation().walk([&](mlir::memref::AtomicRMWOp op) {
      const std::optional<LLVM::AtomicBinOp> kind = ToLlvm(op.getKind());
      if (!kind || op.getIndices().size() != 1) return;
      mlir::ImplicitLocOpBuilder b(op.getLoc(), op);
      op.replaceAllUsesWith(
          b.create<LLVM::AtomicRMWOp>(
               *kind, pointers.At(b, op.getMemref(), op.getIndices()[0]),
               op.getValue(), kOrder,
               op.getMemRefType().getMemorySpace() ? kBlockScope : kScope)
              .getResult());
      op.erase();
    });
    getOperation().walk([&](kernel::AtomicXorOp op) {
      mlir::ImplicitLocOpBuilder b(op.getLoc(), op);
      b.create<LLVM::AtomicRMWOp>(LLVM::AtomicBinOp::_xor,
                                  pointers.At(b, op.getBuffer(), op.getIndex()),
                                  op.getWord(), kOrder, kScope);
      op.erase();
    });
    getOperation().walk([&](kernel::PublishOp op) {
      mlir::ImplicitLocOpBuilder b(op.getLoc(), op);
      MakeAtomic(
          b.create<LLVM::StoreOp>(
              op.getWord(), pointers.At(b, op.getBuffer(), op.getIndex())),
          op.getWord().getType());
      op.erase();
    });
    getOperation().walk([&](kernel::PeekOp op) {
      mlir::ImplicitLocOpBuilder b(op.getLoc(), op);
      auto load = b.create<LLVM::LoadOp>(
          op.getType(), pointers.At(b, op.getBuffer(), op.getIndex()));
      MakeAtomic(load, op.getType());
      op.replaceAllUsesWith(load.getResult());
      op.erase();
    });
    getOperation().walk([&](kernel::CompareAndSwapOp op) {
      mlir::ImplicitLocOpBuilder b(op.getLoc(), op);
      const Value pair = b.create<LLVM::AtomicCmpXchgOp>(
          pointers.At(b, op.getBuffer(), op.getIndex()), op.getExpected(),
          op.getDesired(), kOrder, kOrder, kScope);
      op.replaceAllUsesWith(
          b.create<LLVM::ExtractValueOp>(pair, 0).getResult());
      op.erase();
    });
  }
};

}  // namespace
}  // namespace kiln
