#include <cstdint>
#include <utility>
#include <vector>

#include "dialects/kernel/kernel_dialect.h"
#include "dialects/lhlo/lhlo_dialect.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"
#include "lowering/contraction.h"
#include "lowering/generic_builder.h"
#include "lowering/lanes.h"
#include "lowering/passes.h"
#include "lowering/thread_geometry.h"
#include "lowering/turns.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace kiln {

#define GEN_PASS_DEF_OPENFUSIONSPASS
#include "lowering/passes.h.inc"

namespace {

namespace arith = ::mlir::arith;

using ::mlir::Operation;
using ::mlir::Value;
using Ops = llvm::SmallVector<Operation*>;
using Values = GenericBuilder::Values;

// A stage's ops, by the linalg op that they go into.
struct StageOps {
  Ops line;  // Once for a line.
  Ops load;  // Reads, and what they need.
  Ops map;   // If later stages use elements: all other arithmetic.
  Ops sink;  // The rest.
  lhlo::CombineOp combine;
  llvm::SmallVector<lhlo::ScanOp, 1> scans;
};

// Sorts the ops of a kernel's region. Constants go nowhere, since users repeat
// them, and nor do contractions, which come before all stages.
std::vector<StageOps> SplitStages(lhlo::KernelOp kernel,
                                  llvm::DenseSet<Value>& per_element) {
  mlir::Block& point = kernel.getPoint().front();
  for (mlir::BlockArgument argument : point.getArguments()) {
    const bool is_row = argument.getArgNumber() == lhlo::kRowArgument;
    if (is_row == kernel.getPlan().getAlongRows()) per_element.insert(argument);
  }
  std::vector<StageOps> stages(1);
  for (Operation& op : point) {
    if (IsLaunchConstant(&op)) continue;
    if (mlir::isa<lhlo::ContractOp>(op)) {
      per_element.insert(op.getResult(0));
      continue;
    }
    if (auto combine = mlir::dyn_cast<lhlo::CombineOp>(op)) {
      stages.back().combine = combine;
      stages.emplace_back();
      continue;
    }
    if (auto scan = mlir::dyn_cast<lhlo::ScanOp>(op))
      stages.back().scans.push_back(scan);
    auto write = mlir::dyn_cast<lhlo::WriteOp>(op);
    auto read = mlir::dyn_cast<lhlo::ReadOp>(op);
    const bool varies =
        write ? !write.getPerLine()
              : (read && read.getTransposed()) ||
                    mlir::isa<lhlo::AccumulateOp, lhlo::ScanOp, lhlo::UpdateOp>(
                        op) ||
                    llvm::any_of(op.getOperands(), [&](Value operand) {
                      return per_element.contains(operand);
                    });
    (varies ? stages.back().sink : stages.back().line).push_back(&op);
    if (varies) per_element.insert_range(op.getResults());
  }

  for (StageOps& stage : stages) {
    llvm::DenseSet<Operation*> loads;
    bool keeps = false;
    for (Operation* op : llvm::reverse(stage.sink)) {
      if (mlir::isa<lhlo::ReadOp>(op) || loads.contains(op)) {
        loads.insert(op);
        for (Value operand : op->getOperands())
          loads.insert(operand.getDefiningOp());
      } else if (stage.combine) {
        keeps = keeps || llvm::any_of(op->getUsers(), [&](Operation* user) {
                  return stage.combine->isBeforeInBlock(user);
                });
      }
    }
    for (Operation* op : std::exchange(stage.sink, {})) {
      const bool maps = keeps && op->getNumResults() > 0;
      (loads.contains(op) ? stage.load
       : maps             ? stage.map
                          : stage.sink)
          .push_back(op);
    }
  }
  return stages;
}

// Fills the shared tiles of the transposed reads, and waits for the block.
void ExchangeTiles(OpenKernel& kernel) {
  auto reads = llvm::filter_to_vector(
      kernel.op.getPoint().getOps<lhlo::ReadOp>(),
      [](lhlo::ReadOp read) { return read.getTransposed(); });
  if (reads.empty()) return;
  GenericBuilder fill(kernel, SlotKind::kTurnedVector);
  for (lhlo::ReadOp read : reads) {
    const Value value = fill.Read(read);
    lanes::Store(fill.builder(), fill.TileAccess(read), value);
  }
  fill.Finish();
  GenericBuilder wait(kernel, SlotKind::kLine);
  wait.builder().create<mlir::gpu::BarrierOp>();
  wait.Finish();
}

// Combines the threads' accumulators into the results of `combine`.
void FinishCombine(OpenKernel& kernel, GenericBuilder& line,
                   lhlo::CombineOp combine, const Values& accumulators) {
  Values values = llvm::map_to_vector(
      accumulators, [&](Value tensor) { return line.Input(tensor); });
  line.builder().setLoc(combine.getLoc());
  if (kernel.threads_per_line() > 1) {
    values = line.AcrossLine<kernel::AllReduceOp>(
        combine.getCombiner(), values, mlir::ValueRange(values).getTypes(),
        values, kernel.plan.getClusterBlocks());
  }
  for (auto [result, value] : llvm::zip_equal(combine.getCombined(), values)) {
    line.Set(result, value);
  }
}

// Adds a slot's values to a thread's accumulators.
Values AddToAccumulators(OpenKernel& kernel, GenericBuilder& sink,
                         lhlo::CombineOp combine, const Values& before) {
  lanes::Builder& b = sink.builder();
  b.setLoc(combine.getLoc());
  std::vector<Values> parts = {sink.Get(combine.getValues())};
  if (!kernel.plan.getAlongRows()) {
    // The lanes are in one line, and combine as a tree.
    const Values vectors = std::exchange(parts, {}).front();
    for (int64_t lane = 0; lane < sink.slot().lanes; ++lane) {
      parts.push_back(llvm::map_to_vector(vectors, [&](Value vector) {
        return lanes::Extract(b, vector, lane);
      }));
    }
    for (size_t i = 0; i + 1 < parts.size(); i += 2) {
      parts.push_back(
          lanes::Combine(b, combine.getCombiner(), parts[i], parts[i + 1]));
    }
  }
  Values after = lanes::Combine(b, combine.getCombiner(), before, parts.back());
  if (const Value valid = sink.slot().valid) {
    for (auto [value, old] : llvm::zip_equal(after, before)) {
      value = b.create<arith::SelectOp>(valid, value, old);
    }
  }
  return after;
}

void Open(lhlo::KernelOp op) {
  OpenKernel kernel(op);
  std::vector<StageOps> stages = SplitStages(op, kernel.per_element);
  if (const int64_t blocks = kernel.plan.getClusterBlocks(); blocks > 1) {
    op->getParentOp()->setAttr(kernel::kClusterBlocksAttr,
                               mlir::Builder(op).getI64IntegerAttr(blocks));
  }
  StartTotals(kernel);
  ExchangeTiles(kernel);
  for (auto contraction : op.getPoint().getOps<lhlo::ContractOp>())
    OpenContraction(kernel, contraction);
  llvm::SmallVector<SlotKind, 2> kinds = {SlotKind::kVector};
  if (kernel.geometry.has_edge()) kinds.push_back(SlotKind::kEdge);

  lhlo::CombineOp previous;
  Values accumulators;
  for (StageOps& stage : stages) {
    if (previous || stage.combine || !stage.line.empty() ||
        !stage.scans.empty()) {
      GenericBuilder line(kernel, SlotKind::kLine);
      if (previous) FinishCombine(kernel, line, previous, accumulators);
      for (Operation* member : stage.line) line.Add(member);
      auto start = [&](mlir::ValueRange identities) {
        for (Value identity : line.Get(identities)) {
          line.Output(
              lanes::Spread(line.builder(), identity, line.slot().lanes));
        }
      };
      if (stage.combine) start(stage.combine.getIdentities());
      for (lhlo::ScanOp scan : stage.scans) start(scan.getIdentities());
      accumulators = line.Finish();
      for (lhlo::ScanOp scan : llvm::reverse(stage.scans)) {
        Values& carries = kernel.carries[scan];
        carries.assign(accumulators.end() - scan.getNumResults(),
                       accumulators.end());
        accumulators.pop_back_n(carries.size());
      }
    }

    const bool loops = kernel.plan.getUnroll() < kernel.plan.getChunks();
    auto emit = [&](const Ops& ops, SlotKind kind) {
      if (ops.empty()) return;
      GenericBuilder generic(kernel, kind);
      for (Operation* member : ops) generic.Add(member);
      generic.Finish();
    };
    // The edge loads first, so that its trip to memory overlaps the others.
    for (SlotKind kind : llvm::reverse(kinds)) emit(stage.load, kind);
    if (&stage == &stages.front()) PrefetchNextRow(kernel);
    for (SlotKind kind : kinds) {
      emit(stage.map, kind);
      if (stage.sink.empty() && !stage.combine) continue;
      GenericBuilder sink(kernel, kind);
      for (Operation* member : stage.sink) sink.Add(member);
      if (stage.combine) {
        sink.Adopt(stage.combine);
        sink.Accumulate(accumulators, [&](const Values& before) {
          return AddToAccumulators(kernel, sink, stage.combine, before);
        });
      }
      accumulators = sink.Finish(loops && kind == SlotKind::kVector);
    }
    previous = stage.combine;
  }
  StoreTotals(kernel);
  op.erase();
}

struct OpenFusionsPass : impl::OpenFusionsPassBase<OpenFusionsPass> {
  void runOnOperation() override {
    for (lhlo::KernelOp op :
         llvm::make_early_inc_range(getOperation().getOps<lhlo::KernelOp>())) {
      if (!llvm::all_of(op->getOperandTypes(), [](mlir::Type type) {
            return mlir::cast<mlir::MemRefType>(type).getRank() == 1;
          })) {
        op.emitOpError("needs flat buffers; has it been outlined?");
        return signalPassFailure();
      }
      Open(op);
    }
  }
};

}  // namespace
}  // namespace kiln
