#ifndef KILN_LOWERING_GENERIC_BUILDER_H_
#define KILN_LOWERING_GENERIC_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "dialects/kernel/kernel_dialect.h"
#include "dialects/lhlo/lhlo_dialect.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SmallVector.h"
#include "lowering/lanes.h"
#include "lowering/thread_geometry.h"

namespace kiln {

// Whether `op` gives all threads one value for free, so that users repeat it.
inline bool IsLaunchConstant(mlir::Operation* op) {
  return mlir::isa<mlir::arith::ConstantOp, kernel::ScalarOp>(op);
}

// What the linalg ops of one kernel share.
struct OpenKernel {
  explicit OpenKernel(lhlo::KernelOp op)
      : op(op),
        plan(op.getPlan()),
        geometry(plan, op.getPoint().getArgument(0).getType()) {}

  int64_t threads_per_line() const {
    return plan.getAlongRows() ? plan.getThreadRows() : plan.getThreadColumns();
  }

  lhlo::KernelOp op;
  kernel::PlanAttr plan;
  ThreadGeometry geometry;
  llvm::DenseSet<mlir::Value> per_element;
  // The tensor that holds a value of the region for the slots of one kind.
  llvm::DenseMap<std::pair<mlir::Value, SlotKind>, mlir::Value> tensors;
  // The shared memory of each transposed read.
  llvm::DenseMap<mlir::Operation*, mlir::Value> tiles;
  // For each scan, the tensors that hand a line's total from chunk to chunk.
  llvm::DenseMap<mlir::Operation*, llvm::SmallVector<mlir::Value>> carries;
  // For each lhlo.accumulate, the tensor that goes from turn to turn.
  llvm::DenseMap<mlir::Operation*, mlir::Value> totals;
};

// Builds one linalg.generic from ops of a kernel's region. Its operands are
// found as its body is built.
class GenericBuilder {
 public:
  using Values = llvm::SmallVector<mlir::Value>;

  GenericBuilder(OpenKernel& kernel, SlotKind kind);

  lanes::Builder& builder() { return b_; }
  const Slot& slot() const { return slot_; }

  // This slot's form of values of the region.
  mlir::Value Get(mlir::Value original);
  Values Get(mlir::ValueRange originals);
  void Set(mlir::Value original, mlir::Value value);

  void Add(mlir::Operation* op);
  // Counts `op` as part of this one, though the caller emits it.
  void Adopt(mlir::Operation* op) { members_.insert(op); }

  // From the operand itself, even if the read is transposed.
  mlir::Value Read(lhlo::ReadOp read);
  // Where the slot's lanes are in the shared tile of a transposed read.
  lanes::BufferAccess TileAccess(lhlo::ReadOp read);

  // Adds an op by which the threads of a line combine values like `like`.
  // `arguments` are the op's result types and operands.
  template <typename TeamOp, typename... Arguments>
  Values AcrossLine(mlir::Region& combiner, const Values& like,
                    const Arguments&... arguments) {
    const kernel::PlanAttr plan = kernel_.plan;
    auto op = b_.create<TeamOp>(
        arguments..., kernel_.threads_per_line(),
        plan.getAlongRows() ? plan.getThreadColumns() : 1,
        plan.getThreadRows() * plan.getThreadColumns(), plan.getSubgroupSize());
    FillCombiner(op.getCombiner(), combiner, like);
    return op->getResults();
  }

  // The slot's element of a tensor that is only read.
  mlir::Value Input(mlir::Value tensor);
  // Makes each chunk replace the thread's elements of `tensors`.
  void Accumulate(const Values& tensors,
                  llvm::function_ref<Values(const Values&)> update);
  // Adds a result that holds `value` for each slot.
  void Output(mlir::Value value);

  // Makes the op, with further results for the values that other ops use, and
  // returns those of Accumulate and Output. If `loops`, its chunks are a loop.
  Values Finish(bool loops = false);

 private:
  void Write(lhlo::WriteOp write);
  void Update(lhlo::UpdateOp update);
  void AddToTotal(lhlo::AccumulateOp op);
  Values Scan(lhlo::ScanOp scan, const Values& carry);
  void FillCombiner(mlir::Region& region, mlir::Region& scalar,
                    const Values& like);

  mlir::Value Coordinate(unsigned argument);
  // Whether the slot is at another point than its thread, where nothing is
  // computed yet.
  bool IsElsewhere() const {
    return kind_ == SlotKind::kTurnedVector || kind_ == SlotKind::kNextVector;
  }
  mlir::Value Empty(mlir::Type element);
  mlir::Value AddDestination(mlir::Value tensor);
  mlir::Operation* Create(bool loops);

  OpenKernel& kernel_;
  SlotKind kind_;
  mlir::Region body_;
  lanes::Builder b_;
  Slot slot_;
  llvm::DenseMap<mlir::Value, mlir::Value> values_;
  llvm::DenseSet<mlir::Operation*> members_;
  Values defined_, inputs_, destinations_, yields_;
  // By the number of their results.
  llvm::SmallDenseMap<size_t, mlir::Operation*> totals_;
  // The results before this are those totals, and the carries of scans.
  size_t first_asked_ = 0;
  bool accumulates_ = false;
};

}  // namespace kiln

#endif  // KILN_LOWERING_GENERIC_BUILDER_H_
