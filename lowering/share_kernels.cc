#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

#include "dialects/kernel/kernel_dialect.h"
#include "dialects/lhlo/lhlo_dialect.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "lowering/function_set.h"
#include "lowering/passes.h"
#include "lowering/thread_geometry.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/SymbolTable.h"

namespace kiln {

#define GEN_PASS_DEF_SHAREKERNELSPASS
#include "lowering/passes.h.inc"

namespace {

namespace arith = ::mlir::arith;
using ::kiln::kernel::PlanAttr;
using ::mlir::Operation;
using ::mlir::func::FuncOp;

// Together they stay within the 512 arguments that every driver takes.
constexpr size_t kMaxBuffers = 256;

lhlo::KernelOp KernelIn(FuncOp function) {
  return mlir::dyn_cast<lhlo::KernelOp>(function.front().front());
}

bool IsLoop(PlanAttr plan) { return plan.getUnroll() < plan.getChunks(); }

// Whether a thread finds its points without dividing by an extent, and nothing
// but masks and loops depends on one.
bool CanShare(FuncOp function) {
  lhlo::KernelOp op = KernelIn(function);
  if (!op || function.getNumArguments() > kMaxBuffers) return false;
  const PlanAttr plan = op.getPlan();
  mlir::Block& point = op.getPoint().front();
  auto is_special = [](Operation& member) {
    return mlir::isa<lhlo::AccumulateOp, lhlo::ContractOp, lhlo::LookBackOp,
                     lhlo::ScanOp, lhlo::UpdateOp>(member);
  };
  if (plan.getGroups() * plan.getClusterBlocks() * plan.getTurns() > 1 ||
      llvm::any_of(point, is_special)) {
    return false;
  }
  return !point.getOps<lhlo::CombineOp>().empty() ||
         (!plan.getAlongRows() && plan.getRows() == 1 && !IsLoop(plan));
}

// What the later steps do with a constant power of two, they cannot do with a
// scalar.
void ReduceStrength(Operation* op) {
  mlir::IRRewriter b(op);
  auto replace = [&]<typename Op>(Op /*tag*/, mlir::TypedAttr operand) {
    b.replaceOpWithNewOp<Op>(
        op, op->getOperand(0),
        b.create<arith::ConstantOp>(op->getLoc(), operand));
  };
  llvm::APInt whole;
  llvm::APFloat real(0.0), inverse(0.0);
  if (mlir::isa<arith::DivUIOp, arith::RemUIOp>(op) &&
      mlir::matchPattern(op->getOperand(1), mlir::m_ConstantInt(&whole)) &&
      whole.isPowerOf2()) {
    const mlir::Type type = op->getResult(0).getType();
    if (mlir::isa<arith::RemUIOp>(op)) {
      return replace(arith::AndIOp(), b.getIntegerAttr(type, whole - 1));
    }
    return replace(arith::ShRUIOp(), b.getIntegerAttr(type, whole.logBase2()));
  }
  if (mlir::isa<arith::DivFOp>(op) &&
      mlir::matchPattern(op->getOperand(1), mlir::m_ConstantFloat(&real)) &&
      real.getExactInverse(&inverse)) {
    replace(arith::MulFOp(),
            b.getFloatAttr(op->getResult(0).getType(), inverse));
  }
}

// Whether it costs about the same with a scalar as with a constant.
bool TakesScalars(Operation* op) {
  return mlir::isa<arith::AddFOp, arith::AddIOp, arith::AndIOp, arith::CmpIOp,
                   arith::DivFOp, arith::MulFOp, arith::MulIOp, arith::ShRUIOp,
                   arith::SubFOp, arith::SubIOp, mlir::math::FmaOp>(op);
}

// A kernel, as the numbers that its pattern leaves out.
struct Member {
  FuncOp function;
  PlanAttr plan;
  std::vector<mlir::TypedAttr> constants;
};

// A copy of the member's function that is equal for all that can share. Its
// scalar N stands for the member's constant N.
mlir::OwningOpRef<FuncOp> TakePattern(Member& member) {
  FuncOp pattern = member.function.clone();
  for (mlir::Value buffer : pattern.getArguments()) {
    buffer.setType(mlir::cast<mlir::MemRefType>(buffer.getType())
                       .clone({mlir::ShapedType::kDynamic}));
  }
  mlir::OpBuilder b(pattern.getContext());
  pattern.setType(b.getFunctionType(pattern.front().getArgumentTypes(), {}));

  lhlo::KernelOp kernel = KernelIn(pattern);
  const PlanAttr plan = member.plan;
  const int64_t edge = plan.getColumns() % plan.getLanes() == 0 ? 0 : 1;
  kernel.setPlanAttr(plan.WithExtents(
      {1}, {2 * plan.getLanes() * plan.getRowAlignment() + edge},
      {IsLoop(plan) ? 2 * plan.getUnroll() : plan.getChunks()}));

  mlir::Block& point = kernel.getPoint().front();
  for (Operation& op : llvm::make_early_inc_range(point)) ReduceStrength(&op);
  // Each use gets an op of its own, since equal constants may be a coincidence.
  for (Operation& op : point) {
    b.setInsertionPoint(&op);
    for (mlir::OpOperand& operand : op.getOpOperands()) {
      auto constant = operand.get().getDefiningOp<arith::ConstantOp>();
      if (!constant) continue;
      if (TakesScalars(&op)) {
        operand.set(b.create<kernel::ScalarOp>(op.getLoc(), constant.getType(),
                                               member.constants.size()));
        member.constants.push_back(constant.getValue());
      } else {
        operand.set(b.clone(*constant)->getResult(0));
      }
    }
  }
  for (auto constant :
       llvm::make_early_inc_range(point.getOps<arith::ConstantOp>())) {
    if (constant.use_empty()) constant.erase();
  }
  return pattern;
}

int64_t BitsOf(mlir::TypedAttr constant) {
  auto real = mlir::dyn_cast<mlir::FloatAttr>(constant);
  const llvm::APInt bits =
      real ? real.getValue().bitcastToAPInt()
           : mlir::cast<mlir::IntegerAttr>(constant).getValue();
  return static_cast<int64_t>(bits.getZExtValue());
}

// The kernels of one pattern, and the scalars in which they differ.
class Family {
 public:
  explicit Family(llvm::ArrayRef<Member> members) : members_(members) {}

  // Puts back into `pattern` all that the members agree on. Fails if they
  // disagree on too much.
  mlir::LogicalResult Specialize(FuncOp pattern, int64_t max_scalars) {
    lhlo::KernelOp kernel = KernelIn(pattern);
    kernel.setPlanAttr(members_[0].plan.WithExtents(
        ExtentOf(&PlanAttr::getRows, Any(&ThreadGeometry::masks_rows)),
        ExtentOf(&PlanAttr::getColumns, Any(&ThreadGeometry::masks_columns)),
        ExtentOf(&PlanAttr::getChunks, /*is_read=*/true)));
    for (auto scalar : llvm::make_early_inc_range(
             kernel.getPoint().getOps<kernel::ScalarOp>())) {
      const uint64_t slot = scalar.getNumber();
      const int64_t number = ScalarFor(
          [&](const Member& member) { return BitsOf(member.constants[slot]); });
      if (number != kernel::kNoScalar) {
        scalar.setNumber(number);
      } else {
        mlir::IRRewriter(scalar).replaceOpWithNewOp<arith::ConstantOp>(
            scalar, members_[0].constants[slot]);
      }
    }
    return mlir::success(std::ssize(scalars_) <= max_scalars);
  }

  // Replaces each member's kernel by a call.
  void Call(FuncOp shared) const {
    for (size_t i = 0; i < members_.size(); ++i) {
      FuncOp function = members_[i].function;
      mlir::IRRewriter b(KernelIn(function));
      const mlir::Location location = function.getLoc();
      llvm::SmallVector<mlir::Value> buffers;
      for (auto [buffer, type] : llvm::zip_equal(function.getArguments(),
                                                 shared.getArgumentTypes())) {
        buffers.push_back(
            b.create<mlir::memref::CastOp>(location, type, buffer));
      }
      auto call = b.replaceOpWithNewOp<mlir::func::CallOp>(
          &*b.getInsertionPoint(), shared, buffers);
      call->setAttr(
          kScalarsAttr,
          b.getDenseI64ArrayAttr(llvm::map_to_vector(
              scalars_, [&](const Values& values) { return values[i]; })));
      call->setAttr(kBlocksAttr,
                    b.getI64IntegerAttr(GeometryOf(members_[i]).block_count()));
    }
  }

 private:
  // One for each member.
  using Values = llvm::SmallVector<int64_t>;

  static ThreadGeometry GeometryOf(const Member& member) {
    return {member.plan, /*index_type=*/nullptr};
  }

  bool Any(bool (ThreadGeometry::*holds)() const) const {
    return llvm::any_of(members_, [&](const Member& member) {
      return (GeometryOf(member).*holds)();
    });
  }

  // An extent that no member reads differs only in the number of blocks.
  kernel::Extent ExtentOf(int64_t (PlanAttr::*get)() const, bool is_read) {
    auto of = [&](const Member& member) { return (member.plan.*get)(); };
    return {std::ranges::max(llvm::map_to_vector(members_, of)),
            is_read ? ScalarFor(of) : kernel::kNoScalar};
  }

  // kNoScalar if all the members have one value.
  int64_t ScalarFor(llvm::function_ref<int64_t(const Member&)> value_of) {
    Values values = llvm::map_to_vector(members_, value_of);
    if (llvm::all_equal(values)) return kernel::kNoScalar;
    const int64_t number = llvm::find(scalars_, values) - scalars_.begin();
    if (number == std::ssize(scalars_)) scalars_.push_back(std::move(values));
    return number;
  }

  llvm::ArrayRef<Member> members_;
  std::vector<Values> scalars_;
};

struct ShareKernelsPass : impl::ShareKernelsPassBase<ShareKernelsPass> {
  using Base::Base;

  void runOnOperation() override {
    FunctionSet distinct;
    std::vector<mlir::OwningOpRef<FuncOp>> patterns;
    llvm::MapVector<Operation*, std::vector<Member>> families;
    for (FuncOp function : getOperation().getOps<FuncOp>()) {
      if (!function.isPrivate() || !CanShare(function)) continue;
      Member member{function, KernelIn(function).getPlan(), {}};
      mlir::OwningOpRef<FuncOp> pattern = TakePattern(member);
      const FuncOp first = distinct.Intern(*pattern);
      if (first == *pattern) patterns.push_back(std::move(pattern));
      families[first].push_back(std::move(member));
    }

    mlir::SymbolTable symbols(getOperation());
    for (mlir::OwningOpRef<FuncOp>& pattern : patterns) {
      const std::vector<Member>& members = families[*pattern];
      Family family(members);
      if (members.size() == 1 ||
          mlir::failed(family.Specialize(*pattern, maxScalars)))
        continue;
      FuncOp shared = pattern.release();
      shared.setName((shared.getName() + "_shared").str());
      symbols.insert(shared);
      family.Call(shared);
    }
  }
};

}  // namespace
}  // namespace kiln
