#include <cstdint>
#include <iterator>

#include "dialects/kernel/kernel_dialect.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/STLExtras.h"
#include "lowering/spirv/number.h"
#include "lowering/spirv/passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/SPIRV/IR/TargetAndABI.h"
#include "mlir/Dialect/SPIRV/Transforms/SPIRVConversion.h"
#include "target/vulkan.h"

namespace kiln {

#define GEN_PASS_DEF_BINDLAUNCHPASS
#include "lowering/spirv/passes.h.inc"

namespace {

namespace arith = ::mlir::arith;
namespace gpu = ::mlir::gpu;
namespace spirv = ::mlir::spirv;
using ::mlir::Operation;
using shader::Builder;
using shader::Number;

constexpr int kWordBits = 32;

Number Component(Builder& b, mlir::Value vector, int32_t i) {
  return {b, b.create<spirv::CompositeExtractOp>(vector, i)};
}

// The low word, or both, of a number in two.
Number Join(int width, llvm::function_ref<Number(int)> word) {
  if (width <= kWordBits) return word(0).Unsigned(width);
  const Number low = word(0).Unsigned(width);
  return low | (word(1).Unsigned(width) << kWordBits);
}

void LowerBallot(kernel::BallotOp ballot) {
  Builder b(ballot.getLoc(), ballot);
  const mlir::Value votes = b.create<spirv::GroupNonUniformBallotOp>(
      mlir::VectorType::get({4}, b.getI32Type()), spirv::Scope::Subgroup,
      ballot.getPredicate());
  ballot.replaceAllUsesWith(
      Join(static_cast<int>(ballot.getType().getWidth()), [&](int i) {
        return Component(b, votes, i);
      }).value());
  ballot.erase();
}

class Binder {
 public:
  Binder(gpu::GPUFuncOp kernel, int subgroup_size)
      : kernel_(kernel),
        subgroup_size_(subgroup_size),
        b_(Builder::atBlockBegin(kernel.getLoc(), &kernel.front())),
        buffers_(llvm::count_if(kernel.getArgumentTypes(),
                                llvm::IsaPred<mlir::MemRefType>)),
        scalars_(kernel.getNumArguments() - buffers_) {}

  mlir::LogicalResult Run() {
    const mlir::DenseI32ArrayAttr size = kernel_.getKnownBlockSizeAttr();
    if (!size) return kernel_.emitOpError("must have a known block size");
    bool uses_subgroups = false;
    const mlir::WalkResult walk = kernel_.walk([&](Operation* op)
                                                   -> mlir::WalkResult {
      uses_subgroups |= mlir::isa<gpu::ShuffleOp, kernel::BallotOp>(op);
      if (mlir::isa<kernel::PeekOp, kernel::PublishOp, kernel::ClusterArriveOp>(
              op))
        return op->emitOpError(
            "makes a block wait for another, which Vulkan may never run");
      return mlir::WalkResult::advance();
    });
    if (walk.wasInterrupted()) return mlir::failure();
    if (uses_subgroups && size[0] % subgroup_size_ != 0)
      return kernel_.emitOpError(
          "uses subgroups, so its block must be whole ones");

    const mlir::Value place = Builtin(spirv::BuiltIn::WorkgroupId);
    const Number row = Component(b_, place, 1) *
                       Component(b_, Builtin(spirv::BuiltIn::NumWorkgroups), 0);
    const Number block = row + Component(b_, place, 0);
    const mlir::Value block_id = AsIndex(block),
                      thread_id = AsIndex(Thread(uses_subgroups));
    BindScalars();
    const mlir::Value runs = b_.create<arith::CmpIOp>(
        arith::CmpIPredicate::ult, block.value(), Pushed(0).value());
    auto guard = b_.create<mlir::scf::IfOp>(runs, /*withElseRegion=*/false);
    mlir::Block* guarded = guard.thenBlock();
    guarded->getOperations().splice(
        guarded->begin(), kernel_.front().getOperations(),
        std::next(guard->getIterator()),
        kernel_.front().getTerminator()->getIterator());

    guarded->walk([&](Operation* op) {
      if (auto ballot = mlir::dyn_cast<kernel::BallotOp>(op))
        return LowerBallot(ballot);
      if (auto id = mlir::dyn_cast<gpu::BlockIdOp>(op);
          id && id.getDimension() == gpu::Dimension::x)
        id.replaceAllUsesWith(block_id);
      if (auto id = mlir::dyn_cast<gpu::ThreadIdOp>(op);
          id && id.getDimension() == gpu::Dimension::x)
        id.replaceAllUsesWith(thread_id);
      if (mlir::isa<kernel::PrefetchOp>(op) || mlir::isOpTriviallyDead(op))
        op->erase();
    });
    kernel_->setAttr(
        spirv::getEntryPointABIAttrName(),
        spirv::getEntryPointABIAttr(b_.getContext(), size.asArrayRef()));
    llvm::BitVector unused(kernel_.getNumArguments());
    return kernel_.eraseArguments(unused.set(buffers_, buffers_ + scalars_));
  }

 private:
  mlir::Value Builtin(spirv::BuiltIn which) {
    return spirv::getBuiltinVariableValue(&kernel_.front().back(), which,
                                          b_.getI32Type(), b_);
  }

  Number Pushed(int64_t word) {
    return {b_, spirv::getPushConstantValue(&kernel_.front().back(),
                                            PushConstantWords(scalars_), word,
                                            b_.getI32Type(), b_)};
  }

  mlir::Value AsIndex(Number word) {
    return word.Cast<arith::IndexCastUIOp>(b_.getIndexType()).value();
  }

  Number Thread(bool uses_subgroups) {
    if (!uses_subgroups)
      return Component(b_, Builtin(spirv::BuiltIn::LocalInvocationId), 0);
    const Number start =
        Number(b_, Builtin(spirv::BuiltIn::SubgroupId)) * subgroup_size_;
    return start +
           Number(b_, Builtin(spirv::BuiltIn::SubgroupLocalInvocationId));
  }

  // Most scalars are cut to a word at once, and so need no 64-bit integer.
  void BindScalars() {
    for (unsigned i = 0; i < scalars_; ++i) {
      auto scalar = [&](int width) {
        return Join(width, [&](int half) {
          return Pushed(PushConstantWords(i) + half);
        });
      };
      for (mlir::OpOperand& use : llvm::make_early_inc_range(
               kernel_.getArgument(buffers_ + i).getUses())) {
        Operation* user = use.getOwner();
        if (mlir::isa<arith::TruncIOp>(user)) {
          user->getResult(0).replaceAllUsesWith(
              scalar(Number(b_, user->getResult(0)).width()).value());
        } else if (mlir::isa<arith::IndexCastUIOp>(user)) {
          // Only the end of a loop is an index, and no thread makes 2^32 trips.
          user->getResult(0).replaceAllUsesWith(AsIndex(scalar(kWordBits)));
        } else {
          use.set(scalar(2 * kWordBits).value());
        }
      }
    }
  }

  gpu::GPUFuncOp kernel_;
  int subgroup_size_;
  Builder b_;
  unsigned buffers_, scalars_;
};

struct BindLaunchPass : impl::BindLaunchPassBase<BindLaunchPass> {
  using Base::Base;

  void runOnOperation() override {
    for (auto kernel :
         llvm::to_vector(getOperation().getOps<gpu::GPUFuncOp>())) {
      if (mlir::failed(Binder(kernel, subgroupSize).Run()))
        return signalPassFailure();
    }
  }
};

}  // namespace
}  // namespace kiln
