#include "emitter/point_emitter.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "dialects/lhlo/lhlo_dialect.h"
#include "emitter/scalar_emitter.h"
#include "emitter/scalar_formulas.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLExtras.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace kiln {
namespace {

namespace arith = ::mlir::arith;
using ::mlir::AffineExpr;
using ::mlir::AffineExprKind;
using ::mlir::Value;

class PointEmitter {
 public:
  // The region of a factor yields what its plan would write.
  PointEmitter(const KernelPlan& plan, mlir::Region& region,
               bool is_factor = false)
      : plan_(plan),
        is_factor_(is_factor),
        b_(region.getLoc(), region.getContext()),
        scalars_(b_),
        ranges_(region.getContext(), plan.domain),
        index_type_(b_.getIntegerType(plan.index_bits)),
        values_(plan.nodes.size()),
        symbols_(plan.domain.symbols.size()) {
    block_ =
        b_.createBlock(&region, {}, {index_type_, index_type_, index_type_},
                       {b_.getLoc(), b_.getLoc(), b_.getLoc()});
  }

  void Emit() {
    for (const Stage& stage : plan_.stages) {
      // Indices are cheaper to compute again than to keep.
      indices_.clear();
      for (int id : stage.nodes) {
        const PlanNode& node = plan_.nodes[id];
        if (node.instruction) {
          b_.setLoc(LocationOf(*node.instruction, b_.getContext()));
        }
        if (node.kind == NodeKind::kScan) {
          EmitLineOp<lhlo::ScanOp>(id);
          continue;
        }
        values_[id] = EmitNode(node);
        if (node.use_count > 1) {
          values_[id] = scalars_.Settle(values_[id], node.type);
        }
      }
      if (!stage.reductions.empty())
        EmitLineOp<lhlo::CombineOp>(stage.reductions);
    }
    EraseUnusedOps(*block_);
  }

 private:
  Value EmitNode(const PlanNode& node) {
    const llvm::SmallVector<Value> inputs =
        llvm::map_to_vector(node.inputs, [&](int id) { return values_[id]; });
    switch (node.kind) {
      case NodeKind::kConstant:
        return scalars_.Constant(node.instruction->literal());
      case NodeKind::kIndex:
        return scalars_.Convert(
            IndexOf(node),
            plan_.index_bits == 32 ? ElementType::kS32 : ElementType::kS64,
            node.type);
      case NodeKind::kOffset:
        return symbols_[node.number] =
                   Clamp(inputs[0], plan_.nodes[node.inputs[0]].type,
                         node.range.high);
      case NodeKind::kInRange: {
        const Value above_low = Plus(IndexOf(node), -node.range.low);
        return b_.create<arith::CmpIOp>(
            arith::CmpIPredicate::ule, above_low,
            Number(node.range.high - node.range.low));
      }
      case NodeKind::kIsInside: {
        const Value start =
            WidenStart(inputs[0], plan_.nodes[node.inputs[0]].type);
        return b_.create<arith::CmpIOp>(
            arith::CmpIPredicate::ule, start,
            formulas::IntLike(b_, start, node.range.high));
      }
      case NodeKind::kAnd:
        return b_.create<arith::AndIOp>(inputs[0], inputs[1]);
      case NodeKind::kChoice:
        return scalars_.Select(inputs[0], inputs[1], inputs[2]);
      case NodeKind::kCompute:
        return scalars_.Emit(*node.instruction, inputs, node.approximate);
      case NodeKind::kRead:
        return EmitRead(node);
      case NodeKind::kWrite:
        if (is_factor_) {
          b_.create<kernel::YieldOp>(inputs);
        } else {
          EmitWrite(node, inputs);
        }
        return nullptr;
      case NodeKind::kContract: {
        auto contraction = b_.create<lhlo::ContractOp>(
            ValueType(node.type, b_), plan_.factors[0].space.columns,
            kDepthStep, plan_.factors[0].space.axis == Axis::kColumns,
            plan_.factors[1].space.axis == Axis::kRows);
        for (auto [factor, region] :
             llvm::zip_equal(plan_.factors, contraction->getRegions())) {
          PointEmitter(factor, region, /*is_factor=*/true).Emit();
        }
        return contraction;
      }
      case NodeKind::kLookBack: {
        auto op = b_.create<lhlo::LookBackOp>(
            StorageType(node.type, b_), ToStored(inputs[0], node.type),
            ToStored(inputs[1], node.type), node.number);
        EmitCombiner(op.getCombiner(), node, node.type);
        return FromStored(op, node.type);
      }
      case NodeKind::kReduceResult:
        return scalars_.Settle(reduced_[node.inputs[0]][node.number],
                               node.type);
      case NodeKind::kReduce:
      case NodeKind::kScan:
        LOG(FATAL) << "a node of several values";
    }
  }

  Value EmitRead(const PlanNode& node) {
    auto read = [&](Value mask, Access access) -> Value {
      return b_.create<lhlo::ReadOp>(
          StorageType(node.type, b_), node.number, IndexOf(node), mask,
          access == Access::kContiguous, access == Access::kTransposed);
    };
    if (!node.launch_step)
      return FromStored(read(MaskOf(node), node.access), node.type);
    auto step_is = [&](int64_t step) -> Value {
      return b_.create<arith::CmpIOp>(arith::CmpIPredicate::eq,
                                      Index(node.launch_step, false),
                                      Number(step));
    };
    const Value spreads = step_is(1);
    const Value vector = read(spreads, Access::kContiguous);
    const Value element = read(step_is(0), Access::kScalar);
    return FromStored(b_.create<arith::SelectOp>(spreads, vector, element),
                      node.type);
  }

  void EmitWrite(const PlanNode& node, llvm::SmallVector<Value> values) {
    const llvm::SmallVector<ElementType> types = llvm::map_to_vector(
        node.inputs, [&](int id) { return plan_.nodes[id].type; });
    for (auto [value, type] : llvm::zip_equal(values, types))
      value = ToStored(value, type);
    if (node.merge == Merge::kOverTurns) {
      auto op =
          b_.create<lhlo::AccumulateOp>(values[0], values[1], node.number);
      return EmitCombiner(op.getCombiner(), node, node.type);
    }
    const bool contiguous = node.access == Access::kContiguous;
    const Value position = IndexOf(node);
    if (node.merge == Merge::kReplace) {
      b_.create<lhlo::WriteOp>(values[0], node.number, position, MaskOf(node),
                               contiguous, !node.per_element);
      return;
    }
    Value mask = MaskOf(node);
    if (!mask) mask = b_.create<arith::ConstantOp>(b_.getBoolAttr(true));
    auto update = b_.create<lhlo::UpdateOp>(position, mask, values, contiguous,
                                            node.merge == Merge::kAtomic);
    EmitCombiner(update.getCombiner(), node, types);
  }

  // The callee of the node's instruction, on values as they are stored.
  void EmitCombiner(mlir::Region& region, const PlanNode& node,
                    llvm::ArrayRef<ElementType> types) {
    const mlir::OpBuilder::InsertionGuard guard(b_);
    mlir::Block* combiner = b_.createBlock(&region);
    llvm::SmallVector<Value> arguments;
    for (ElementType type : llvm::concat<const ElementType>(types, types)) {
      arguments.push_back(FromStored(
          combiner->addArgument(StorageType(type, b_), b_.getLoc()), type));
    }
    llvm::SmallVector<Value> results =
        scalars_.EmitComputation(*node.instruction->callee(), arguments);
    for (auto [result, type] : llvm::zip_equal(results, types))
      result = ToStored(result, type);
    b_.create<kernel::YieldOp>(results);
    EraseUnusedOps(*combiner);
  }

  Value MaskOf(const PlanNode& node) const {
    return node.guard == kNoNode ? nullptr : values_[node.guard];
  }
  Value FromStored(Value stored, ElementType type) {
    return type == ElementType::kPred
               ? scalars_.Convert(stored, ElementType::kU8, type)
               : stored;
  }
  Value ToStored(Value value, ElementType type) {
    return type == ElementType::kPred
               ? scalars_.Convert(value, type, ElementType::kU8)
               : scalars_.Settle(value, type);
  }

  // One op for all of a stage's reductions, so that they share an exchange.
  template <typename LineOp>
  void EmitLineOp(llvm::ArrayRef<int> reductions) {
    llvm::SmallVector<Value> values, identities;
    for (int id : reductions) {
      const llvm::ArrayRef<int> inputs = plan_.nodes[id].inputs;
      for (auto [i, input] : llvm::enumerate(inputs)) {
        (i < inputs.size() / 2 ? values : identities)
            .push_back(scalars_.Widen(
                scalars_.Settle(values_[input], plan_.nodes[input].type)));
      }
    }
    b_.setLoc(
        LocationOf(*plan_.nodes[reductions[0]].instruction, b_.getContext()));
    const llvm::SmallVector<mlir::Type> types(
        mlir::ValueRange(values).getTypes());
    auto combine = b_.create<LineOp>(types, values, identities);

    const mlir::OpBuilder::InsertionGuard guard(b_);
    mlir::Block* combiner = b_.createBlock(&combine.getCombiner());
    for (mlir::Type type : llvm::concat<const mlir::Type>(types, types)) {
      combiner->addArgument(type, b_.getLoc());
    }
    ScalarEmitter accumulators(b_, ScalarEmitter::Mode::kAccumulators);
    llvm::SmallVector<Value> results;
    for (int id : reductions) {
      const PlanNode& node = plan_.nodes[id];
      const size_t first = results.size(), count = node.inputs.size() / 2;
      llvm::SmallVector<Value> arguments(
          combiner->getArguments().slice(first, count));
      llvm::append_range(arguments, combiner->getArguments().slice(
                                        types.size() + first, count));
      for (Value result : accumulators.EmitComputation(
               *node.instruction->callee(), arguments)) {
        results.push_back(accumulators.Widen(result));
      }
      reduced_[id] = combine.getCombined().slice(first, count);
    }
    b_.create<kernel::YieldOp>(results);
    EraseUnusedOps(*combiner);
  }

  // Makes a start index of any integer type at least as wide as an index.
  Value WidenStart(Value start, ElementType type) {
    return formulas::ResizeInt(
        b_, start,
        b_.getIntegerType(std::max(BitWidth(type), plan_.index_bits)),
        IsSigned(type));
  }

  // A start index as an index from 0 to `high`.
  Value Clamp(Value start, ElementType type, int64_t high) {
    start = WidenStart(start, type);
    if (IsSigned(type)) {
      start = b_.create<arith::MaxSIOp>(start, formulas::IntLike(b_, start, 0));
    }
    start =
        b_.create<arith::MinUIOp>(start, formulas::IntLike(b_, start, high));
    return formulas::ResizeInt(b_, start, index_type_, /*is_signed=*/false);
  }

  // The node's index, with as little as possible depending on the lane.
  Value IndexOf(const PlanNode& node) {
    const bool whole_vector = node.access != Access::kScalar;
    if (!whole_vector && !node.lane_step) return Index(node.index, true);
    const Value first = Index(node.index, false);
    if (whole_vector || node.lane_step == 0) return first;
    return b_.createOrFold<arith::AddIOp>(
        first, Times(block_->getArgument(lhlo::kLaneArgument),
                     node.lane_step.value_or(0)));
  }

  // `expr` in each lane, or in the first.
  Value Index(AffineExpr expr, bool each_lane) {
    each_lane = each_lane && expr.isFunctionOfDim(1);
    if (Value known = indices_.lookup({expr, each_lane})) return known;
    const Value value = MakeIndex(expr, each_lane);
    return indices_[{expr, each_lane}] = value;
  }

  Value MakeIndex(AffineExpr expr, bool each_lane) {
    if (auto constant = mlir::dyn_cast<mlir::AffineConstantExpr>(expr)) {
      return Number(constant.getValue());
    }
    if (auto symbol = mlir::dyn_cast<mlir::AffineSymbolExpr>(expr)) {
      return plan_.extent_scalars ? Scalar(symbol.getPosition())
                                  : symbols_[symbol.getPosition()];
    }
    if (auto dim = mlir::dyn_cast<mlir::AffineDimExpr>(expr)) {
      const Value first = block_->getArgument(
          dim.getPosition() == 0 ? lhlo::kRowArgument : lhlo::kColumnArgument);
      if (!each_lane) return first;
      return b_.create<arith::AddIOp>(first,
                                      block_->getArgument(lhlo::kLaneArgument));
    }
    auto binary = mlir::cast<mlir::AffineBinaryOpExpr>(expr);
    const Value lhs = Index(binary.getLHS(), each_lane);
    if (expr.getKind() == AffineExprKind::Add) {
      return b_.create<arith::AddIOp>(lhs, Index(binary.getRHS(), each_lane));
    }
    if (!mlir::isa<mlir::AffineConstantExpr>(binary.getRHS()))
      return WithScalar(binary, lhs, each_lane);
    const int64_t rhs =
        mlir::cast<mlir::AffineConstantExpr>(binary.getRHS()).getValue();
    if (expr.getKind() == AffineExprKind::Mul) return Times(lhs, rhs);

    // Unsigned division is the cheap one. It floors once whole divisors have
    // lifted the dividend above zero.
    const int64_t lowest =
        plan_.extent_scalars ? 0 : ranges_.RangeOf(binary.getLHS()).low;
    const int64_t lift = std::max<int64_t>(0, -FloorDiv(lowest, rhs));
    const Value dividend = Plus(lhs, lift * rhs);
    if (expr.getKind() == AffineExprKind::Mod) {
      return b_.create<arith::RemUIOp>(dividend, Number(rhs));
    }
    return Plus(b_.create<arith::DivUIOp>(dividend, Number(rhs)), -lift);
  }

  // A product, a quotient or a remainder by a number that comes at launch.
  Value WithScalar(mlir::AffineBinaryOpExpr expr, Value lhs, bool each_lane) {
    const AffineExpr rhs = expr.getRHS();
    if (expr.getKind() == AffineExprKind::Mul)
      return b_.create<arith::MulIOp>(lhs, Index(rhs, each_lane));
    if (expr.getKind() == AffineExprKind::Mod) {
      return b_.create<arith::SubIOp>(
          lhs, Index(expr.getLHS().floorDiv(rhs) * rhs, each_lane));
    }
    const int64_t divisor =
        mlir::cast<mlir::AffineSymbolExpr>(rhs).getPosition();
    const Value doubled = Times(lhs, 2);
    const Value high =
        b_.create<arith::MulUIExtendedOp>(doubled, Scalar(divisor + 1))
            .getHigh();
    return b_.create<arith::ShRUIOp>(high, Scalar(divisor + 2));
  }

  Value Scalar(int64_t number) {
    return b_.create<kernel::ScalarOp>(index_type_, number);
  }
  Value Number(int64_t value) {
    return b_.create<arith::ConstantOp>(b_.getIntegerAttr(index_type_, value));
  }
  Value Plus(Value x, int64_t value) {
    return value == 0 ? x : b_.create<arith::AddIOp>(x, Number(value));
  }
  Value Times(Value x, int64_t value) {
    return value == 1 ? x : b_.create<arith::MulIOp>(x, Number(value));
  }

  // Folding and fused multiply-adds leave some behind.
  static void EraseUnusedOps(mlir::Block& block) {
    for (mlir::Operation& op :
         llvm::make_early_inc_range(llvm::reverse(block))) {
      if (mlir::isOpTriviallyDead(&op)) op.erase();
    }
  }

  const KernelPlan& plan_;
  bool is_factor_;
  mlir::ImplicitLocOpBuilder b_;
  ScalarEmitter scalars_;
  IndexSimplifier ranges_;
  mlir::Type index_type_;
  mlir::Block* block_;
  // By node, and by symbol; from the latest stage that computed them.
  std::vector<Value> values_;
  std::vector<Value> symbols_;
  llvm::DenseMap<int, mlir::ValueRange> reduced_;
  llvm::DenseMap<std::pair<AffineExpr, int>, Value> indices_;
};

}  // namespace

kernel::PlanAttr ToPlanAttr(const KernelPlan& plan,
                            mlir::MLIRContext* context) {
  const Tiling& tiling = plan.tiling;
  const auto [rows, columns, chunks] =
      plan.extent_scalars.value_or(ExtentScalars());
  return kernel::PlanAttr::get(
      context, plan.space.rows, plan.space.columns,
      plan.space.axis == Axis::kRows, tiling.thread_rows, tiling.thread_columns,
      tiling.lanes, tiling.chunks, tiling.unroll, tiling.row_alignment,
      plan.subgroup_size, plan.cost.bytes_read, plan.cost.bytes_written,
      plan.space.groups, tiling.cluster_blocks, tiling.turns, tiling.prefetch,
      rows.value_or(kernel::kNoScalar), columns.value_or(kernel::kNoScalar),
      chunks.value_or(kernel::kNoScalar));
}

void EmitPoint(const KernelPlan& plan, mlir::Region& region) {
  PointEmitter(plan, region).Emit();
}

mlir::Location LocationOf(const HloInstruction& instruction,
                          mlir::MLIRContext* context) {
  const OpMetadata& metadata = instruction.metadata();
  const auto name = mlir::StringAttr::get(context, instruction.name());
  if (metadata.source_file.empty()) return mlir::NameLoc::get(name);
  return mlir::NameLoc::get(
      name, mlir::FileLineColLoc::get(context, metadata.source_file,
                                      metadata.source_line, 0));
}

}  // namespace kiln
