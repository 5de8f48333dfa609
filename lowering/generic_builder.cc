#include "lowering/generic_builder.h"

#include <cstddef>
#include <cstdint>

#include "llvm/ADT/STLExtras.h"
#include "lowering/look_back.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

namespace kiln {
namespace {

namespace arith = ::mlir::arith;
using ::kiln::kernel::TilingLevel;
using ::mlir::Operation;
using ::mlir::Value;
using Values = GenericBuilder::Values;

// Shifting each row of a tile by a bank spreads its columns over the banks.
constexpr int64_t kBankBits = 32;

}  // namespace

GenericBuilder::GenericBuilder(OpenKernel& kernel, SlotKind kind)
    : kernel_(kernel),
      kind_(kind),
      b_(kernel.op.getLoc(), kernel.op.getContext()) {
  b_.createBlock(&body_);
  slot_ = kernel.geometry.Locate(b_, kind);
}

Value GenericBuilder::Get(Value original) {
  if (Value known = values_.lookup(original)) return known;
  Operation* producer = original.getDefiningOp();
  Value value;
  if (!producer) {
    value =
        Coordinate(mlir::cast<mlir::BlockArgument>(original).getArgNumber());
  } else if (IsLaunchConstant(producer) || IsElsewhere()) {
    Add(producer);
    value = values_.at(original);
  } else {
    const bool varies = kernel_.per_element.contains(original);
    value =
        Input(kernel_.tensors.at({original, varies ? kind_ : SlotKind::kLine}));
  }
  return values_[original] = value;
}

Values GenericBuilder::Get(mlir::ValueRange originals) {
  return llvm::map_to_vector(originals,
                             [&](Value value) { return Get(value); });
}

void GenericBuilder::Set(Value original, Value value) {
  values_[original] = value;
  defined_.push_back(original);
}

void GenericBuilder::Add(Operation* op) {
  b_.setLoc(op->getLoc());
  if (auto read = mlir::dyn_cast<lhlo::ReadOp>(op)) {
    Set(read, read.getTransposed()
                  ? lanes::Load(b_, TileAccess(read), read.getType())
                  : Read(read));
  } else if (auto write = mlir::dyn_cast<lhlo::WriteOp>(op)) {
    Write(write);
  } else if (auto update = mlir::dyn_cast<lhlo::UpdateOp>(op)) {
    Update(update);
  } else if (auto accumulate = mlir::dyn_cast<lhlo::AccumulateOp>(op)) {
    AddToTotal(accumulate);
  } else if (auto look_back = mlir::dyn_cast<lhlo::LookBackOp>(op)) {
    Set(look_back, LookBack(kernel_, *this, look_back));
  } else if (auto scan = mlir::dyn_cast<lhlo::ScanOp>(op)) {
    Accumulate(kernel_.carries.at(scan),
               [&](const Values& carry) { return Scan(scan, carry); });
    first_asked_ = yields_.size();
  } else {
    Operation* clone = lanes::Clone(b_, op, Get(op->getOperands()));
    for (mlir::OpResult result : op->getResults()) {
      Set(result, clone->getResult(result.getResultNumber()));
    }
  }
  members_.insert(op);
}

Value GenericBuilder::Read(lhlo::ReadOp read) {
  const Value buffer = kernel_.op.getInputs()[read.getInput()];
  // Of a line's threads, only the one that will overwrite a value needs it.
  const Value valid = llvm::is_contained(kernel_.op.getOutputs(), buffer)
                          ? Both(b_, slot_.valid, slot_.leads_line)
                          : slot_.valid;
  return lanes::Load(b_,
                     {buffer, Get(read.getPosition()),
                      read.getContiguous() || read.getTransposed(), slot_.lanes,
                      valid, read.getMask() ? Get(read.getMask()) : nullptr},
                     read.getType());
}

lanes::BufferAccess GenericBuilder::TileAccess(lhlo::ReadOp read) {
  const int64_t side = kernel_.plan.getThreadColumns() * slot_.lanes;
  const int64_t pitch =
      side +
      llvm::divideCeilSigned(kBankBits, read.getType().getIntOrFloatBitWidth());
  Value& tile = kernel_.tiles[read];
  if (!tile) {
    tile = lanes::AllocateShared(*kernel_.op->getBlock(), read.getLoc(),
                                 side * pitch, read.getType());
  }
  auto spread = [&](Value value) {
    return lanes::Spread(b_, value, slot_.lanes);
  };
  Value row = spread(slot_.tile_row), column = spread(slot_.tile_column);
  Value& along_lanes = kind_ == SlotKind::kTurnedVector ? row : column;
  along_lanes =
      b_.create<arith::AddIOp>(along_lanes, Coordinate(lhlo::kLaneArgument));
  const Value row_start = b_.create<arith::MulIOp>(
      row, spread(b_.create<arith::ConstantOp>(
               b_.getIntegerAttr(slot_.row.getType(), pitch))));
  return {.buffer = tile,
          .position = b_.create<arith::AddIOp>(row_start, column),
          .lanes = slot_.lanes};
}

void GenericBuilder::Write(lhlo::WriteOp write) {
  const Value value = Get(write.getValue());
  lanes::Store(b_,
               {kernel_.op.getOutputs()[write.getOutput()],
                Get(write.getPosition()), write.getContiguous(), slot_.lanes,
                Both(b_, slot_.valid, slot_.leads_line),
                write.getMask() ? Get(write.getMask()) : nullptr},
               value);
}

void GenericBuilder::Update(lhlo::UpdateOp update) {
  const Values values = Get(update.getValues());
  auto access = [&](size_t output) {
    return lanes::BufferAccess{kernel_.op.getOutputs()[output],
                               Get(update.getPosition()),
                               update.getContiguous(),
                               slot_.lanes,
                               slot_.valid,
                               Get(update.getMask())};
  };
  if (update.getAtomic()) {
    return lanes::UpdateAtomically(b_, access(0), values[0],
                                   update.getCombiner());
  }
  Values old;
  for (auto [i, value] : llvm::enumerate(update.getValues())) {
    old.push_back(lanes::Spread(b_, lanes::Load(b_, access(i), value.getType()),
                                slot_.lanes));
  }
  for (auto [i, value] :
       llvm::enumerate(lanes::Combine(b_, update.getCombiner(), old, values))) {
    lanes::Store(b_, access(i), value);
  }
}

void GenericBuilder::AddToTotal(lhlo::AccumulateOp op) {
  const Value value = Get(op.getValue());
  const Value before = AddDestination(kernel_.totals.at(op));
  Value after = lanes::Combine(b_, op.getCombiner(), before, value)[0];
  if (slot_.valid)
    after = b_.create<arith::SelectOp>(slot_.valid, after, before);
  totals_[yields_.size()] = op;
  yields_.push_back(after);
  first_asked_ = yields_.size();
}

// Scans one chunk, and returns the carry for the next. Slots outside the space
// need no mask, since they come after all that are inside.
Values GenericBuilder::Scan(lhlo::ScanOp scan, const Values& carry) {
  auto combine = [&](const Values& left, const Values& right) {
    return lanes::Combine(b_, scan.getCombiner(), left, right);
  };
  auto each = [](Values values, auto function) {
    for (Value& value : values) value = function(value);
    return values;
  };
  // Along the rows each lane is a line; along the columns they follow in one.
  const int64_t lines = kernel_.plan.getAlongRows() ? slot_.lanes : 1;
  auto spread = [&](Value value) { return lanes::Spread(b_, value, lines); };
  const Values values = Get(scan.getValues());
  llvm::SmallVector<Values> steps;
  for (int64_t i = 0; i < slot_.lanes / lines; ++i) {
    const Values step = each(values, [&](Value value) {
      return lines > 1 ? spread(value) : lanes::Extract(b_, value, i);
    });
    steps.push_back(i == 0 ? step : combine(steps.back(), step));
  }

  Values before = carry, total = steps.back();
  if (kernel_.threads_per_line() > 1) {
    const llvm::SmallVector<mlir::Type> types(
        mlir::ValueRange(total).getTypes());
    const Values results = AcrossLine<kernel::ScanOp>(
        scan.getCombiner(), total, types, types, total,
        each(Get(scan.getIdentities()), spread));
    before = combine(carry,
                     Values(llvm::ArrayRef(results).take_front(types.size())));
    total = Values(llvm::ArrayRef(results).take_back(types.size()));
  }
  for (Values& step : steps) step = combine(before, step);
  for (mlir::OpResult result : scan.getCombined()) {
    Set(result,
        lanes::Gather(b_, llvm::map_to_vector(steps, [&](const Values& step) {
                        return step[result.getResultNumber()];
                      })));
  }
  return combine(carry, total);
}

void GenericBuilder::FillCombiner(mlir::Region& region, mlir::Region& scalar,
                                  const Values& like) {
  const mlir::OpBuilder::InsertionGuard guard(b_);
  mlir::Block* block = b_.createBlock(&region);
  for (Value value : llvm::concat<const Value>(like, like)) {
    block->addArgument(value.getType(), b_.getLoc());
  }
  b_.create<kernel::YieldOp>(
      lanes::Combine(b_, scalar, block->getArguments().take_front(like.size()),
                     block->getArguments().take_back(like.size())));
}

Value GenericBuilder::Input(Value tensor) {
  inputs_.push_back(tensor);
  return body_.insertArgument(inputs_.size() - 1, getElementTypeOrSelf(tensor),
                              b_.getLoc());
}

void GenericBuilder::Accumulate(
    const Values& tensors, llvm::function_ref<Values(const Values&)> update) {
  Values before;
  for (Value tensor : tensors) before.push_back(AddDestination(tensor));
  yields_.append(update(before));
  accumulates_ = true;
}

void GenericBuilder::Output(Value value) {
  AddDestination(Empty(value.getType()));
  yields_.push_back(value);
}

Values GenericBuilder::Finish(bool loops) {
  const size_t asked = yields_.size();
  Values exported;
  for (Value original : defined_) {
    if (IsElsewhere() || IsLaunchConstant(original.getDefiningOp()) ||
        llvm::all_of(original.getUsers(), [&](Operation* user) {
          return members_.contains(user);
        })) {
      continue;
    }
    exported.push_back(original);
    Output(values_.at(original));
  }
  b_.create<mlir::linalg::YieldOp>(yields_);
  const mlir::ResultRange results = Create(loops)->getResults();
  for (auto [original, tensor] :
       llvm::zip_equal(exported, results.drop_front(asked))) {
    kernel_.tensors[{original, kind_}] = tensor;
  }
  for (auto [number, op] : totals_) kernel_.totals[op] = results[number];
  return Values(results.take_front(asked).drop_front(first_asked_));
}

Value GenericBuilder::Coordinate(unsigned argument) {
  if (argument == lhlo::kRowArgument) return slot_.row;
  if (argument == lhlo::kColumnArgument) return slot_.column;
  Values numbers;
  for (int64_t lane = 0; lane < slot_.lanes; ++lane) {
    numbers.push_back(b_.create<arith::ConstantOp>(
        b_.getIntegerAttr(slot_.row.getType(), lane)));
  }
  return lanes::Gather(b_, numbers);
}

Value GenericBuilder::Empty(mlir::Type element) {
  return mlir::OpBuilder(kernel_.op)
      .create<mlir::tensor::EmptyOp>(
          b_.getLoc(), kernel_.geometry.LoopExtents(kind_), element);
}

Value GenericBuilder::AddDestination(Value tensor) {
  destinations_.push_back(tensor);
  return body_.addArgument(getElementTypeOrSelf(tensor), b_.getLoc());
}

Operation* GenericBuilder::Create(bool loops) {
  const size_t rank = kernel_.geometry.LoopExtents(kind_).size();
  auto rank_of = [](Value tensor) {
    return mlir::cast<mlir::ShapedType>(tensor.getType()).getRank();
  };
  // Linalg takes the extent of each loop from an operand.
  if (llvm::none_of(llvm::concat<Value>(inputs_, destinations_),
                    [&](Value tensor) { return rank_of(tensor) == rank; })) {
    Input(Empty(b_.getI1Type()));
  }
  llvm::SmallVector<mlir::AffineMap> maps;
  for (Value tensor : llvm::concat<Value>(inputs_, destinations_)) {
    maps.push_back(
        b_.getMultiDimIdentityMap(rank).getMajorSubMap(rank_of(tensor)));
  }
  llvm::SmallVector<mlir::utils::IteratorType> iterators(
      rank, mlir::utils::IteratorType::parallel);
  if (accumulates_) iterators.back() = mlir::utils::IteratorType::reduction;
  const bool takes_turns = kernel_.geometry.TakesTurns(kind_);
  if (takes_turns) {
    for (const size_t number : llvm::make_first_range(totals_)) {
      maps[inputs_.size() + number] =
          b_.getMultiDimIdentityMap(rank).dropResult(ThreadGeometry::kTurnLoop);
      iterators[ThreadGeometry::kTurnLoop] =
          mlir::utils::IteratorType::reduction;
    }
  }

  auto config =
      kernel::LoweringConfigAttr::get(b_.getContext(), b_.getDictionaryAttr({}))
          .With(TilingLevel::kBlock, {1})
          .With(TilingLevel::kSubgroup, {0, 1})
          .With(TilingLevel::kThread, {0, 0, 1});
  if (takes_turns) config = config.With(TilingLevel::kTurn, {0, 0, 0, 1});
  if (loops) {
    config = config.With(
        TilingLevel::kReduction,
        {0, 0, 0,
         kind_ == SlotKind::kDepthStep ? 1 : kernel_.plan.getUnroll()});
  }
  auto generic =
      mlir::OpBuilder(kernel_.op)
          .create<mlir::linalg::GenericOp>(
              kernel_.op.getLoc(), mlir::ValueRange(destinations_).getTypes(),
              inputs_, destinations_, maps, iterators);
  generic->setAttr(kernel::LoweringConfigAttr::kAttrName, config);
  if (const int64_t end = kernel_.plan.getChunksScalar();
      loops && end != kernel::kNoScalar) {
    generic->setAttr(kernel::kLoopEndAttr, b_.getI64IntegerAttr(end));
  }
  generic.getRegion().takeBody(body_);
  return generic;
}

}  // namespace kiln
