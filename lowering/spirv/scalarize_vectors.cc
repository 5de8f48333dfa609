#include <cstdint>
#include <utility>

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLExtras.h"
#include "lowering/spirv/passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace kiln {

#define GEN_PASS_DEF_SCALARIZEVECTORSPASS
#include "lowering/spirv/passes.h.inc"

namespace {

namespace vector = ::mlir::vector;
using ::mlir::Operation;
using ::mlir::Value;
using Values = llvm::SmallVector<Value>;

bool IsVector(mlir::Type type) { return mlir::isa<mlir::VectorType>(type); }

int64_t LaneCount(mlir::Type type) {
  return IsVector(type) ? mlir::cast<mlir::VectorType>(type).getNumElements()
                        : 1;
}

llvm::SmallVector<mlir::Type> Flatten(mlir::TypeRange types) {
  llvm::SmallVector<mlir::Type> flat;
  for (const mlir::Type type : types)
    flat.append(LaneCount(type), mlir::getElementTypeOrSelf(type));
  return flat;
}

// Visits ops in order. Those that it replaces stay until the end, as the keys
// to their lanes.
class Scalarizer {
 public:
  mlir::LogicalResult Run(mlir::Block& body) {
    if (mlir::failed(Visit(body))) return mlir::failure();
    for (Operation* op : replaced_) op->dropAllReferences();
    for (Operation* op : replaced_) op->erase();
    for (const auto [block, count] : old_arguments_)
      block->eraseArguments(0, count);
    return mlir::success();
  }

 private:
  mlir::LogicalResult Visit(mlir::Block& block) {
    for (Operation& op : llvm::make_early_inc_range(block)) {
      Operation* current = &op;
      if (!mlir::isa<mlir::spirv::SPIRVDialect>(op.getDialect()) &&
          (llvm::any_of(op.getOperandTypes(), IsVector) ||
           llvm::any_of(op.getResultTypes(), IsVector))) {
        replaced_.push_back(&op);
        if (mlir::isa<mlir::scf::SCFDialect>(op.getDialect())) {
          current = Restructure(op);
        } else if (mlir::failed(Split(op))) {
          return op.emitOpError("has no form without vectors");
        }
      }
      for (mlir::Region& region : current->getRegions()) {
        for (mlir::Block& inner : region) {
          if (mlir::failed(Visit(inner))) return mlir::failure();
        }
      }
    }
    return mlir::success();
  }

  // A scalar is the same in each lane.
  Value Lane(Value value, int64_t lane) const {
    return IsVector(value.getType()) ? lanes_.at(value)[lane] : value;
  }

  // `scalars` has all the lanes of each value in turn.
  void Replace(mlir::ValueRange values, mlir::ValueRange scalars) {
    for (Value value : values) {
      const int64_t count = LaneCount(value.getType());
      if (IsVector(value.getType())) {
        lanes_[value] = Values(scalars.take_front(count));
      } else {
        value.replaceAllUsesWith(scalars.front());
      }
      scalars = scalars.drop_front(count);
    }
  }

  Values AllLanes(mlir::ValueRange values) const {
    Values scalars;
    for (const Value value : values) {
      for (int64_t i = 0; i < LaneCount(value.getType()); ++i)
        scalars.push_back(Lane(value, i));
    }
    return scalars;
  }

  // A loop, a branch or their terminator only hands values on, by their
  // positions.
  Operation* Restructure(Operation& op) {
    mlir::OperationState state(op.getLoc(), op.getName(),
                               AllLanes(op.getOperands()),
                               Flatten(op.getResultTypes()), op.getAttrs());
    for (mlir::Region& region : op.getRegions()) {
      for (mlir::Block& block : region) {
        const Values old(block.getArguments());
        for (const mlir::Type type : Flatten(block.getArgumentTypes()))
          block.addArgument(type, op.getLoc());
        Replace(old, block.getArguments().drop_front(old.size()));
        old_arguments_.emplace_back(&block, old.size());
      }
      state.addRegion()->takeBody(region);
    }
    Operation* flat = mlir::OpBuilder(&op).create(state);
    Replace(op.getResults(), flat->getResults());
    return flat;
  }

  mlir::LogicalResult Split(Operation& op) {
    if (op.getNumResults() == 0) return mlir::failure();
    mlir::OpBuilder b(&op);
    const int64_t count = LaneCount(op.getResult(0).getType());
    Values scalars;
    if (auto constant = mlir::dyn_cast<mlir::arith::ConstantOp>(op)) {
      for (auto element :
           mlir::cast<mlir::DenseElementsAttr>(constant.getValue())
               .getValues<mlir::TypedAttr>())
        scalars.push_back(
            b.create<mlir::arith::ConstantOp>(op.getLoc(), element));
    } else if (auto extract = mlir::dyn_cast<vector::ExtractOp>(op);
               extract && !extract.hasDynamicPosition()) {
      scalars = {Lane(op.getOperand(0), extract.getStaticPosition()[0])};
    } else if (mlir::isa<vector::FromElementsOp>(op)) {
      scalars = op.getOperands();
    } else if (mlir::isa<vector::BroadcastOp, vector::SplatOp>(op)) {
      scalars.assign(count, Lane(op.getOperand(0), 0));
    } else if (op.hasTrait<mlir::OpTrait::Elementwise>()) {
      scalars.resize(count * op.getNumResults());
      for (int64_t lane = 0; lane < count; ++lane) {
        Operation* clone = b.clone(op);
        for (mlir::OpOperand& operand : clone->getOpOperands())
          operand.set(Lane(operand.get(), lane));
        for (mlir::OpResult result : clone->getResults()) {
          result.setType(mlir::getElementTypeOrSelf(result));
          scalars[result.getResultNumber() * count + lane] = result;
        }
      }
    } else {
      return mlir::failure();
    }
    Replace(op.getResults(), scalars);
    return mlir::success();
  }

  llvm::DenseMap<Value, Values> lanes_;
  llvm::SmallVector<Operation*> replaced_;
  llvm::SmallVector<std::pair<mlir::Block*, unsigned>> old_arguments_;
};

struct ScalarizeVectorsPass
    : impl::ScalarizeVectorsPassBase<ScalarizeVectorsPass> {
  void runOnOperation() override {
    if (mlir::failed(Scalarizer().Run(*getOperation().getBody())))
      signalPassFailure();
  }
};

}  // namespace
}  // namespace kiln
