#include "dialects/lhlo/lhlo_dialect.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "absl/strings/str_replace.h"
#include "llvm/ADT/STLExtras.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/CallInterfaces.h"

// Generated definitions.
#include "dialects/lhlo/lhlo_dialect.cc.inc"
#include "dialects/lhlo/lhlo_interfaces.cc.inc"
#define GET_OP_CLASSES
#include "dialects/lhlo/lhlo_ops.cc.inc"

namespace kiln::lhlo {
namespace {

// An input and an output that share memory share a type too, so only the width
// of an access has to match.
mlir::LogicalResult VerifyAccess(mlir::Operation* op, mlir::ValueRange buffers,
                                 uint64_t number, mlir::Type type) {
  if (number >= buffers.size()) {
    return op->emitOpError()
           << "names buffer " << number << " of " << buffers.size();
  }
  const mlir::Type stored = mlir::getElementTypeOrSelf(buffers[number]);
  if (stored.getIntOrFloatBitWidth() != type.getIntOrFloatBitWidth()) {
    return op->emitOpError() << "takes " << type << " for " << stored;
  }
  return mlir::success();
}

std::optional<ElementType> NamedType(mlir::Attribute name) {
  return ElementTypeFromName(mlir::cast<mlir::StringAttr>(name).getValue());
}

}  // namespace

void LhloDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dialects/lhlo/lhlo_ops.cc.inc"
      >();
}

mlir::LogicalResult VerifyKernelOp(mlir::Operation* op) {
  const mlir::TypeRange types = op->getRegion(0).front().getArgumentTypes();
  if (types.size() != 3 || !llvm::all_equal(types) ||
      !(types[0].isInteger(32) || types[0].isInteger(64))) {
    return op->emitOpError()
           << "must take (row, column, lane), all i32 or all i64";
  }
  return mlir::success();
}

absl::StatusOr<LibraryCall> CallOf(mlir::Operation* op) {
  return LibraryCall::Parse(op->getName().stripDialect(),
                            mlir::cast<LibraryOp>(op).getConfig());
}

mlir::LogicalResult VerifyLibraryOp(mlir::Operation* op) {
  llvm::SmallVector<int64_t> sizes_bytes;
  for (mlir::Type type : op->getOperandTypes()) {
    auto buffer = mlir::cast<mlir::MemRefType>(type);
    sizes_bytes.push_back(buffer.getNumElements() *
                          (buffer.getElementTypeBitWidth() / 8));
  }
  const absl::StatusOr<LibraryCall> call = CallOf(op);
  const absl::Status status =
      call.ok() ? call->CheckBuffers(sizes_bytes) : call.status();
  if (status.ok()) return mlir::success();
  return op->emitOpError(llvm::StringRef(status.message()));
}

ElementType ElementTypeOf(mlir::Operation* op, size_t operand) {
  return NamedType(mlir::cast<ExternalOp>(op).getElementTypes()[operand])
      .value_or(ElementType::kToken);
}

mlir::LogicalResult VerifyExternalOp(mlir::Operation* op) {
  auto fits = [](mlir::Attribute name, mlir::Type buffer) {
    const std::optional<ElementType> type = NamedType(name);
    return type &&
           mlir::cast<mlir::MemRefType>(buffer).getElementTypeBitWidth() ==
               8 * ByteWidth(*type);
  };
  if (std::ranges::equal(
          mlir::cast<ExternalOp>(op).getElementTypes().getValue(),
          llvm::to_vector(op->getOperandTypes()), fits)) {
    return mlir::success();
  }
  return op->emitOpError()
         << "must name, for each buffer, an element type of its width";
}

absl::StatusOr<Collective> CollectiveOf(mlir::Operation* op) {
  auto exchange = mlir::cast<CollectiveOp>(op);
  absl::StatusOr<Collective> collective = Collective::Named(
      absl::StrReplaceAll(op->getName().stripDialect(), {{"_", "-"}}),
      exchange.getReduction());
  if (!collective.ok()) return collective;
  for (const auto group :
       exchange.getGroups().getAsRange<mlir::DenseI64ArrayAttr>())
    collective->groups.emplace_back(group.asArrayRef().begin(),
                                    group.asArrayRef().end());
  return collective;
}

mlir::LogicalResult VerifyCollectiveOp(mlir::Operation* op) {
  if (2 * mlir::cast<ExternalOp>(op).getInputs().size() != op->getNumOperands())
    return op->emitOpError() << "must have an output for each input";
  const absl::Status status = CollectiveOf(op).status();
  if (status.ok()) return mlir::success();
  return op->emitOpError(llvm::StringRef(status.message()));
}

mlir::LogicalResult ContractOp::verifyRegions() {
  auto kernel = mlir::dyn_cast<KernelOp>((*this)->getParentOp());
  if (!kernel) return emitOpError() << "must be directly in a kernel op";
  const kernel::PlanAttr plan = kernel.getPlan();
  const int64_t side = plan.getThreadColumns() * plan.getLanes();
  if (!plan.getAlongRows() || plan.getThreadRows() * plan.getChunks() != side ||
      getStep() * side % (plan.getThreadRows() * plan.getThreadColumns()) !=
          0) {
    return emitOpError()
           << "needs square tiles, and steps that all threads share alike";
  }
  for (mlir::Region& region : (*this)->getRegions()) {
    mlir::Block& block = region.front();
    if (block.empty() || !mlir::isa<kernel::YieldOp>(block.back()) ||
        !llvm::equal(block.back().getOperandTypes(),
                     (*this)->getResultTypes()) ||
        !llvm::equal(block.getArgumentTypes(),
                     kernel.getPoint().getArgumentTypes())) {
      return emitOpError() << "needs regions that take a point and yield "
                           << getType();
    }
  }
  return mlir::success();
}

mlir::LogicalResult ReadOp::verify() {
  mlir::Operation* parent = (*this)->getParentOp();
  auto kernel = mlir::dyn_cast<KernelOp>(
      mlir::isa<ContractOp>(parent) ? parent->getParentOp() : parent);
  if (!kernel) return emitOpError() << "must be directly in a kernel op";
  if (getTransposed()) {
    const kernel::PlanAttr plan = kernel.getPlan();
    const bool square = plan.getThreadRows() * plan.getChunks() ==
                        plan.getThreadColumns() * plan.getLanes();
    if (getMask() || !plan.getAlongRows() || !square ||
        plan.getRows() % plan.getLanes() != 0) {
      return emitOpError()
             << "can be transposed only unmasked, in square tiles of vectors";
    }
  }
  return VerifyAccess(*this, kernel.getInputs(), getInput(), getType());
}

mlir::LogicalResult WriteOp::verify() {
  auto kernel = mlir::dyn_cast<KernelOp>((*this)->getParentOp());
  if (!kernel) return emitOpError() << "must be directly in a kernel op";
  return VerifyAccess(*this, kernel.getOutputs(), getOutput(),
                      getValue().getType());
}

mlir::LogicalResult UpdateOp::verifyRegions() {
  auto kernel = mlir::dyn_cast<KernelOp>((*this)->getParentOp());
  if (!kernel) return emitOpError() << "must be directly in a kernel op";
  if (getAtomic() &&
      (getValues().size() != 1 || kernel.getPlan().getLanes() != 1)) {
    return emitOpError() << "can be atomic only with one value and one lane";
  }
  for (auto [i, value] : llvm::enumerate(getValues())) {
    if (mlir::failed(
            VerifyAccess(*this, kernel.getOutputs(), i, value.getType()))) {
      return mlir::failure();
    }
  }
  return kernel::VerifyCombiner(*this, getValues().getTypes(), 0);
}

mlir::LogicalResult ScanOp::verifyRegions() {
  auto kernel = mlir::dyn_cast<KernelOp>((*this)->getParentOp());
  if (!kernel ||
      kernel.getPlan().getColumns() % kernel.getPlan().getLanes() != 0) {
    return emitOpError()
           << "must be directly in a kernel op whose rows have no edge";
  }
  return kernel::VerifyCombiner(*this, getValues().getTypes());
}

mlir::LogicalResult AccumulateOp::verifyRegions() {
  auto kernel = mlir::dyn_cast<KernelOp>((*this)->getParentOp());
  if (!kernel) return emitOpError() << "must be directly in a kernel op";
  const kernel::PlanAttr plan = kernel.getPlan();
  if (plan.getAlongRows() || plan.getColumns() % plan.getLanes() != 0 ||
      plan.getUnroll() != plan.getChunks() ||
      !mlir::matchPattern(getIdentity(), mlir::m_Constant())) {
    return emitOpError()
           << "needs a constant identity, and rows with no edge and no loop";
  }
  const mlir::Type type = getValue().getType();
  if (mlir::failed(
          VerifyAccess(*this, kernel.getOutputs(), getOutput(), type))) {
    return mlir::failure();
  }
  return kernel::VerifyCombiner(*this, type, 0);
}

mlir::LogicalResult LookBackOp::verifyRegions() {
  auto kernel = mlir::dyn_cast<KernelOp>((*this)->getParentOp());
  if (!kernel) return emitOpError() << "must be directly in a kernel op";
  const kernel::PlanAttr plan = kernel.getPlan();
  if (plan.getAlongRows() ||
      plan.getThreadRows() * plan.getClusterBlocks() * plan.getTurns() != 1 ||
      getType().getIntOrFloatBitWidth() > 32) {
    return emitOpError() << "needs a block for each row, and at most 32 bits";
  }
  if (mlir::failed(VerifyAccess(*this, kernel.getOutputs(),
                                kernel.getOutputs().size() - 1,
                                mlir::IntegerType::get(getContext(), 64)))) {
    return mlir::failure();
  }
  return kernel::VerifyCombiner(*this, getType());
}

mlir::LogicalResult SortOp::verifyRegions() {
  const kernel::SortPlanAttr plan = getPlan();
  const int64_t index_bits = plan.getIndexBits();
  if (!llvm::is_sorted(std::array<int64_t, 6>{
          0, plan.getLowBits(), plan.getFirstStage(), plan.getColumnBits(),
          plan.getTileBits(), index_bits - plan.getGapBits() - 2}) ||
      plan.getGapBits() < 0 || (index_bits != 32 && index_bits != 64) ||
      std::min({plan.getFirstStage(), plan.getBlocks(), plan.getThreads(),
                plan.getTilesPerRow()}) < 1) {
    return emitOpError() << "needs a plan with positive counts, whose bits lie "
                            "within its tile and its 32- or 64-bit indices";
  }
  mlir::Block& block = getComparator().front();
  if (getInputs().empty() || getNumOperands() % 2 != 0 ||
      block.getNumArguments() != getNumOperands()) {
    return emitOpError() << "needs an output and two arguments for each input";
  }
  for (mlir::BlockArgument argument : block.getArguments()) {
    const unsigned array = argument.getArgNumber() / 2;
    auto type = mlir::cast<mlir::MemRefType>(getInputs()[array].getType());
    if (argument.getType() != type.getElementType() ||
        getOutputs()[array].getType() != type) {
      return emitOpError() << "has several types for array " << array;
    }
  }
  if (block.empty() || !mlir::isa<kernel::YieldOp>(block.back()) ||
      block.back().getNumOperands() != 1 ||
      !block.back().getOperand(0).getType().isInteger(1)) {
    return emitOpError() << "must yield one i1";
  }
  return mlir::success();
}

mlir::LogicalResult SortByKeyOp::verifyRegions() {
  mlir::Block& block = getKey().front();
  if (block.getNumArguments() != 1 || block.empty() ||
      !mlir::isa<kernel::YieldOp>(block.back()) ||
      block.back().getNumOperands() != 1 ||
      !block.back().getOperand(0).getType().isSignlessInteger()) {
    return emitOpError() << "must take one element and yield one integer";
  }
  const kernel::KeySortPlanAttr plan = getPlan();
  const llvm::StringRef step = plan.getStep();
  const bool has_words = step == "network" || step == "select";
  const bool has_digits =
      step == "radix" || step == "count" || step == "scatter";
  if (!has_words && !has_digits && step != "clear") {
    return emitOpError() << "has the unknown step " << step;
  }
  const int64_t key_bits =
      block.back().getOperand(0).getType().getIntOrFloatBitWidth();
  if (std::min({plan.getRows(), plan.getColumns(), plan.getLimit(),
                plan.getBlocks(), plan.getRowBlocks(), plan.getThreads(),
                plan.getItems(), plan.getSubgroupSize(), plan.getLanes(),
                has_words ? plan.getWordBits() - key_bits : 1,
                has_digits ? plan.getDigitBits() : 1,
                step == "select" ? plan.getKept() : 1}) < 1 ||
      (step == "network" && plan.getItems() >= 2 * plan.getColumns())) {
    return emitOpError() << "needs a plan with positive counts";
  }

  const int64_t counters = step == "scatter" ? 1 : 0;
  const int64_t arrays =
      std::ssize(getInputs()) - counters - (plan.getCandidates() > 0 ? 1 : 0);
  const bool sorts = step != "clear" && step != "count" &&
                     (step != "select" || plan.getRowBlocks() == 1);
  const int64_t outputs = sorts ? arrays - (getKeepsKeys() ? 0 : 1) +
                                      (getGivesPlaces() ? 1 : 0) + counters
                                : 1;
  if (std::ssize(getOutputs()) != outputs || (sorts && arrays < 1) ||
      (step != "clear" && getInputs().empty())) {
    return emitOpError() << "has the wrong number of buffers for its step";
  }
  return mlir::success();
}

mlir::LogicalResult JointOp::verifyRegions() {
  auto is_part = [](mlir::Operation& op) {
    return mlir::isa<KernelOp, mlir::CallOpInterface>(op);
  };
  if (getBody()->empty() || !llvm::all_of(*getBody(), is_part)) {
    return emitOpError() << "must hold kernel ops, or calls of them";
  }
  return mlir::success();
}

mlir::LogicalResult CombineOp::verifyRegions() {
  if (!mlir::isa<KernelOp>((*this)->getParentOp())) {
    return emitOpError() << "must be directly in a kernel op";
  }
  return kernel::VerifyCombiner(*this, getValues().getTypes());
}

}  // namespace kiln::lhlo
