#include <cstdint>
#include <optional>

#include "dialects/kernel/kernel_dialect.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "lowering/passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace kiln {

#define GEN_PASS_DEF_APPLYTILINGLEVELPASS
#include "lowering/passes.h.inc"

namespace {

namespace scf = ::mlir::scf;
namespace tensor = ::mlir::tensor;
using ::kiln::kernel::LoweringConfigAttr;
using ::kiln::kernel::TilingLevel;
using ::mlir::Operation;
using ::mlir::OpFoldResult;
using ::mlir::Value;
using ::mlir::linalg::LinalgOp;

// A loop that tiling makes.
struct TileLoop {
  int64_t extent;
  int64_t size;
  bool operator==(const TileLoop&) const = default;
};

// For each of an op's own loops: the tile loop that cuts it, or kWhole.
using Cuts = llvm::SmallVector<int, 4>;
constexpr int kWhole = -1;

struct Root {
  llvm::SmallVector<TileLoop> loops;
  Cuts cuts;
};

// Ops that go into one loop nest, last first.
struct Cluster {
  llvm::SmallVector<TileLoop> loops;
  llvm::MapVector<Operation*, Cuts> members;
};

LoweringConfigAttr ConfigOf(Operation* op) {
  return op->getAttrOfType<LoweringConfigAttr>(LoweringConfigAttr::kAttrName);
}

bool IsRoot(Operation* op, TilingLevel level) {
  return ConfigOf(op) && ConfigOf(op).TileSizes(level);
}

bool IsSequential(TilingLevel level) {
  return level == TilingLevel::kTurn || level == TilingLevel::kReduction;
}

bool CanTile(LinalgOp op) {
  return op && op.hasPureTensorSemantics() && !op.hasDynamicShape() &&
         op.hasOnlyProjectedPermutations();
}

mlir::LogicalResult VerifyRoot(Operation* root, TilingLevel level) {
  auto op = mlir::dyn_cast<LinalgOp>(root);
  if (!CanTile(op)) {
    return root->emitOpError(
        "can be tiled only as linalg on static tensors, with permutation maps");
  }
  const llvm::ArrayRef<int64_t> sizes = ConfigOf(op).TileSizes(level);
  if (sizes.size() > op.getNumLoops()) {
    return op.emitOpError() << "has " << op.getNumLoops() << " loops but "
                            << sizes.size() << " tile sizes";
  }
  for (auto [size, extent, iterator] : llvm::zip_first(
           sizes, op.getStaticLoopRanges(), op.getIteratorTypesArray())) {
    if (size == 0) continue;
    if (extent % size != 0) {
      return op.emitOpError()
             << "has a loop of " << extent << ", which tile size " << size
             << " does not divide";
    }
    if (!IsSequential(level) && !mlir::linalg::isParallelIterator(iterator)) {
      return op.emitOpError(
          "cannot have a reduction tiled at a parallel level");
    }
  }
  return mlir::success();
}

Root ReadRoot(LinalgOp op, TilingLevel level) {
  Root root{.cuts = Cuts(op.getNumLoops(), kWhole)};
  for (auto [size, extent, cut] :
       llvm::zip_first(ConfigOf(op).TileSizes(level).asArrayRef(),
                       op.getStaticLoopRanges(), root.cuts)) {
    if (size == 0) continue;
    cut = static_cast<int>(root.loops.size());
    root.loops.push_back({extent, size});
  }
  return root;
}

// How an op's cuts fall on the dimensions of one of its operands.
Cuts OperandCuts(LinalgOp op, const Cuts& cuts, mlir::OpOperand& operand) {
  const mlir::AffineMap map = op.getMatchingIndexingMap(&operand);
  Cuts result;
  for (unsigned i = 0; i < map.getNumResults(); ++i) {
    result.push_back(cuts[map.getDimPosition(i)]);
  }
  return result;
}

Cuts ResultCuts(LinalgOp op, const Cuts& cuts, mlir::OpResult result) {
  return OperandCuts(op, cuts, *op.getDpsInitOperand(result.getResultNumber()));
}

// The cuts under which a producer makes the tile that one of its users in the
// cluster reads. It must be cut by every loop, or it would run more than once.
std::optional<Cuts> ProducerCuts(LinalgOp op, const Cluster& cluster) {
  std::optional<Cuts> found;
  for (mlir::OpOperand& use : op->getUses()) {
    const auto* user = cluster.members.find(use.getOwner());
    if (user == cluster.members.end()) continue;
    auto consumer = mlir::cast<LinalgOp>(user->first);
    if (consumer.isDpsInit(&use)) return std::nullopt;
    const mlir::AffineMap map =
        op.getIndexingMapMatchingResult(mlir::cast<mlir::OpResult>(use.get()));
    found.emplace(op.getNumLoops(), kWhole);
    for (auto [i, cut] :
         llvm::enumerate(OperandCuts(consumer, user->second, use))) {
      (*found)[map.getDimPosition(i)] = cut;
    }
  }
  if (found &&
      found->size() - llvm::count(*found, kWhole) != cluster.loops.size()) {
    return std::nullopt;
  }
  return found;
}

// Whether `op`, cut as `cuts`, can move down to the cluster's loop.
bool Joins(LinalgOp op, const Cuts& cuts, const Cluster& cluster) {
  Operation* last = cluster.members.front().first;
  return llvm::all_of(op->getUses(), [&](mlir::OpOperand& use) {
    const auto* user = cluster.members.find(use.getOwner());
    if (user == cluster.members.end()) {
      return last->isBeforeInBlock(
          last->getBlock()->findAncestorOpInBlock(*use.getOwner()));
    }
    return OperandCuts(mlir::cast<LinalgOp>(user->first), user->second, use) ==
           ResultCuts(op, cuts, mlir::cast<mlir::OpResult>(use.get()));
  });
}

// Whether `op` must keep its place among the cluster's side effects.
bool IsFence(Operation* op) {
  const std::optional<llvm::SmallVector<mlir::MemoryEffects::EffectInstance>>
      effects = mlir::getEffectsRecursively(op);
  return !effects || !effects->empty();
}

Cluster FindCluster(LinalgOp last, TilingLevel level) {
  const Root root = ReadRoot(last, level);
  Cluster cluster{.loops = root.loops};
  cluster.members[last] = root.cuts;
  for (Operation* op = last->getPrevNode(); op; op = op->getPrevNode()) {
    auto candidate = mlir::dyn_cast<LinalgOp>(op);
    std::optional<Cuts> cuts;
    if (!IsRoot(op, level)) {
      if (CanTile(candidate)) cuts = ProducerCuts(candidate, cluster);
    } else if (level != TilingLevel::kReduction) {
      const Root sibling = ReadRoot(candidate, level);
      if (sibling.loops == cluster.loops) cuts = sibling.cuts;
    }
    if (cuts && Joins(candidate, *cuts, cluster)) {
      cluster.members[op] = *cuts;
    } else if (IsFence(op)) {
      break;
    }
  }
  return cluster;
}

mlir::ArrayAttr LinearMapping(TilingLevel level, size_t count,
                              mlir::Builder& b) {
  namespace gpu = ::mlir::gpu;
  llvm::SmallVector<mlir::Attribute> mapping;
  for (size_t i = count; i-- > 0;) {
    const auto id = static_cast<gpu::MappingId>(
        static_cast<uint64_t>(gpu::MappingId::LinearDim0) + i);
    if (level == TilingLevel::kBlock) {
      mapping.push_back(gpu::GPUBlockMappingAttr::get(b.getContext(), id));
    } else if (level == TilingLevel::kSubgroup) {
      mapping.push_back(gpu::GPUWarpMappingAttr::get(b.getContext(), id));
    } else {
      mapping.push_back(gpu::GPUThreadMappingAttr::get(b.getContext(), id));
    }
  }
  return b.getArrayAttr(mapping);
}

// Moves a cluster's ops into a new loop nest. They are cut down in place, so
// nothing is cloned however many users a producer has.
class ClusterTiler {
 public:
  ClusterTiler(const Cluster& cluster, TilingLevel level)
      : cluster_(cluster),
        level_(level),
        b_(cluster.members.front().first->getLoc(),
           cluster.members.front().first->getContext()) {
    b_.setInsertionPointAfter(cluster.members.front().first);
  }

  void Tile() {
    for (const auto& [op, cuts] : llvm::reverse(cluster_.members)) {
      for (mlir::OpResult result : op->getResults())
        AddYieldIfUsed(result, cuts);
    }
    const mlir::ValueRange results =
        IsSequential(level_) ? MakeForLoops() : MakeForall();
    for (auto [yield, result] : llvm::zip_equal(yields_, results)) {
      for (mlir::OpOperand* use : yield.uses) use->set(result);
    }
  }

 private:
  // A result that is used after the loops.
  struct Yield {
    mlir::OpResult result;
    Cuts cuts;
    llvm::SmallVector<mlir::OpOperand*> uses;
  };
  struct Window {
    llvm::SmallVector<OpFoldResult> offsets, sizes, strides;
  };

  bool IsInside(Value value) const {
    return cluster_.members.contains(value.getDefiningOp());
  }

  void AddYieldIfUsed(mlir::OpResult result, const Cuts& cuts) {
    auto op = mlir::cast<LinalgOp>(result.getOwner());
    Yield yield{result, ResultCuts(op, cuts, result), {}};
    for (mlir::OpOperand& use : result.getUses()) {
      if (!cluster_.members.contains(use.getOwner()))
        yield.uses.push_back(&use);
    }
    // An accumulator goes from trip to trip, even if nothing wants its last
    // value.
    const bool accumulates =
        IsSequential(level_) &&
        llvm::all_of(yield.cuts, [](int cut) { return cut == kWhole; });
    if (yield.uses.empty() && !accumulates) return;
    Value init = op.getDpsInits()[result.getResultNumber()];
    if (IsInside(init)) {
      init = b_.create<tensor::EmptyOp>(result.getType(), mlir::ValueRange());
    }
    inits_.push_back(init);
    yields_.push_back(std::move(yield));
  }

  mlir::ValueRange MakeForall() {
    llvm::SmallVector<OpFoldResult> counts;
    for (const TileLoop& loop : cluster_.loops) {
      counts.push_back(b_.getIndexAttr(loop.extent / loop.size));
    }
    auto forall = b_.create<scf::ForallOp>(
        counts, inits_, LinearMapping(level_, counts.size(), b_));
    b_.setInsertionPointToStart(forall.getBody());
    for (auto [loop, number] :
         llvm::zip_equal(cluster_.loops, forall.getInductionVars())) {
      offsets_.push_back(mlir::affine::makeComposedFoldedAffineApply(
          b_, b_.getLoc(), b_.getAffineDimExpr(0) * loop.size, {number}));
    }
    MoveMembers(forall.getRegionIterArgs());
    b_.setInsertionPointToStart(forall.getTerminator().getBody());
    for (auto [yield, whole] :
         llvm::zip_equal(yields_, forall.getRegionIterArgs())) {
      const Window window = WindowOf(whole, yield.cuts);
      b_.create<tensor::ParallelInsertSliceOp>(
          yield.result, whole, window.offsets, window.sizes, window.strides);
    }
    return forall.getResults();
  }

  mlir::ValueRange MakeForLoops() {
    llvm::SmallVector<Value> starts, ends, steps;
    for (const TileLoop& loop : cluster_.loops) {
      starts.push_back(b_.create<mlir::arith::ConstantIndexOp>(0));
      ends.push_back(b_.create<mlir::arith::ConstantIndexOp>(loop.extent));
      steps.push_back(b_.create<mlir::arith::ConstantIndexOp>(loop.size));
    }
    if (auto end =
            cluster_.members.front().first->getAttrOfType<mlir::IntegerAttr>(
                kernel::kLoopEndAttr);
        end && level_ == TilingLevel::kReduction) {
      ends.back() = b_.create<kernel::ScalarOp>(b_.getIndexType(), end);
    }
    scf::LoopNest nest = scf::buildLoopNest(
        b_, b_.getLoc(), starts, ends, steps, inits_,
        [&](mlir::OpBuilder& /*same as b_*/, mlir::Location,
            mlir::ValueRange offsets, mlir::ValueRange carried) {
          offsets_ = mlir::getAsOpFoldResult(offsets);
          MoveMembers(carried);
          scf::ValueVector next;
          for (auto [yield, whole] : llvm::zip_equal(yields_, carried)) {
            const Window window = WindowOf(whole, yield.cuts);
            next.push_back(b_.createOrFold<tensor::InsertSliceOp>(
                yield.result, whole, window.offsets, window.sizes,
                window.strides));
          }
          return next;
        });
    return nest.loops.front().getResults();
  }

  void MoveMembers(mlir::ValueRange carried) {
    for (auto [yield, whole] : llvm::zip_equal(yields_, carried)) {
      mlir::OpOperand* init =
          mlir::cast<LinalgOp>(yield.result.getOwner())
              .getDpsInitOperand(yield.result.getResultNumber());
      if (!IsInside(init->get())) init->set(whole);
    }
    for (const auto& [member, cuts] : llvm::reverse(cluster_.members)) {
      auto op = mlir::cast<LinalgOp>(member);
      for (mlir::OpOperand& operand : op->getOpOperands()) {
        if (!IsInside(operand.get()) && !op.isScalar(&operand)) {
          Slice(operand, OperandCuts(op, cuts, operand));
        }
      }
      for (auto [result, init] :
           llvm::zip_equal(op->getResults(), op.getDpsInits())) {
        result.setType(init.getType());
      }
      op->moveBefore(b_.getInsertionBlock(), b_.getInsertionPoint());
      mlir::linalg::offsetIndices(
          b_, op, llvm::map_to_vector(cuts, [&](int cut) {
            return cut == kWhole ? OpFoldResult() : offsets_[cut];
          }));
    }
  }

  void Slice(mlir::OpOperand& operand, const Cuts& cuts) {
    const Value whole = operand.get();
    const Window window = WindowOf(whole, cuts);
    if (auto empty = whole.getDefiningOp<tensor::EmptyOp>()) {
      operand.set(b_.create<tensor::EmptyOp>(window.sizes,
                                             getElementTypeOrSelf(whole)));
      if (empty->use_empty()) empty.erase();
    } else {
      operand.set(b_.createOrFold<tensor::ExtractSliceOp>(
          whole, window.offsets, window.sizes, window.strides));
    }
  }

  Window WindowOf(Value whole, const Cuts& cuts) {
    Window window;
    for (auto [extent, cut] : llvm::zip_equal(
             mlir::cast<mlir::ShapedType>(whole.getType()).getShape(), cuts)) {
      window.offsets.push_back(cut == kWhole ? b_.getIndexAttr(0)
                                             : offsets_[cut]);
      window.sizes.push_back(
          b_.getIndexAttr(cut == kWhole ? extent : cluster_.loops[cut].size));
      window.strides.push_back(b_.getIndexAttr(1));
    }
    return window;
  }

  const Cluster& cluster_;
  TilingLevel level_;
  mlir::ImplicitLocOpBuilder b_;
  llvm::SmallVector<Yield> yields_;
  llvm::SmallVector<Value> inits_;
  // Where the current tile starts, for each tile loop.
  llvm::SmallVector<OpFoldResult> offsets_;
};

struct ApplyTilingLevelPass
    : impl::ApplyTilingLevelPassBase<ApplyTilingLevelPass> {
  using Base::Base;

  void runOnOperation() override {
    const std::optional<TilingLevel> wanted =
        kernel::TilingLevelFromName(level);
    if (!wanted) {
      getOperation().emitError()
          << "unknown tiling level '" << level
          << "'; expected block, subgroup, thread, turn or reduction";
      return signalPassFailure();
    }
    llvm::SmallVector<Operation*> roots;
    getOperation().walk([&](Operation* op) {
      if (IsRoot(op, *wanted)) roots.push_back(op);
    });
    for (Operation* root : roots) {
      if (mlir::failed(VerifyRoot(root, *wanted))) return signalPassFailure();
    }
    for (Operation* root : llvm::reverse(roots)) {
      if (!IsRoot(root, *wanted)) continue;  // It joined a later one.
      const Cluster cluster = FindCluster(mlir::cast<LinalgOp>(root), *wanted);
      if (!cluster.loops.empty()) ClusterTiler(cluster, *wanted).Tile();
      for (Operation* op : llvm::make_first_range(cluster.members)) {
        if (LoweringConfigAttr config = ConfigOf(op)) {
          op->setAttr(LoweringConfigAttr::kAttrName, config.With(*wanted, {}));
        }
      }
    }
  }
};

}  // namespace
}  // namespace kiln
