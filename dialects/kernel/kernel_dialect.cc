#include "dialects/kernel/kernel_dialect.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/MathExtras.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"

// Generated definitions.
#include "dialects/kernel/kernel_dialect.cc.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/kernel/kernel_attrs.cc.inc"
#define GET_OP_CLASSES
#include "dialects/kernel/kernel_ops.cc.inc"

namespace kiln::kernel {

using ErrorEmitter = llvm::function_ref<mlir::InFlightDiagnostic()>;

void KernelDialect::initialize() {
  addAttributes<KeySortPlanAttr, PlanAttr, SortPlanAttr, LoweringConfigAttr>();
  addOperations<
#define GET_OP_LIST
#include "dialects/kernel/kernel_ops.cc.inc"
      >();
}

llvm::StringRef TilingLevelName(TilingLevel level) {
  switch (level) {
    case TilingLevel::kBlock:
      return "block";
    case TilingLevel::kSubgroup:
      return "subgroup";
    case TilingLevel::kThread:
      return "thread";
    case TilingLevel::kTurn:
      return "turn";
    case TilingLevel::kReduction:
      return "reduction";
  }
}

std::optional<TilingLevel> TilingLevelFromName(llvm::StringRef name) {
  for (TilingLevel level : kTilingLevels) {
    if (TilingLevelName(level) == name) return level;
  }
  return std::nullopt;
}

mlir::LogicalResult PlanAttr::verify(
    ErrorEmitter error, int64_t rows, int64_t columns, bool along_rows,
    int64_t thread_rows, int64_t thread_columns, int64_t lanes, int64_t chunks,
    int64_t unroll, int64_t row_alignment, int64_t subgroup_size,
    int64_t /*bytes_read*/, int64_t /*bytes_written*/, int64_t groups,
    int64_t cluster_blocks, int64_t turns, bool /*prefetch*/,
    int64_t rows_scalar, int64_t columns_scalar, int64_t chunks_scalar) {
  for (int64_t size :
       {rows, columns, thread_rows, thread_columns, lanes, chunks, unroll,
        row_alignment, subgroup_size, groups, cluster_blocks, turns}) {
    if (size < 1)
      return error() << "sizes must be positive, but one is " << size;
  }
  if (chunks % unroll != 0) {
    return error() << "unroll " << unroll << " must divide chunks " << chunks;
  }
  if (columns % lanes != 0 && (along_rows || columns < lanes + row_alignment)) {
    return error() << lanes << " lanes do not fit " << columns << " columns";
  }
  if (along_rows && (cluster_blocks > 1 || turns > 1)) {
    return error() << "only lines along the columns take clusters or turns";
  }
  if (cluster_blocks > 1 &&
      (thread_rows > 1 || thread_columns % subgroup_size != 0 ||
       llvm::divideCeilSigned(columns / lanes, thread_columns * chunks) !=
           cluster_blocks)) {
    return error()
           << "a cluster must be the blocks of one row, in whole subgroups";
  }
  if (std::max({rows_scalar, columns_scalar, chunks_scalar}) != kNoScalar &&
      groups * turns > 1) {
    return error() << "groups and turns need constant extents";
  }
  if (chunks_scalar != kNoScalar && chunks == unroll) {
    return error() << "only a loop takes its chunks from a scalar";
  }
  return mlir::success();
}

PlanAttr PlanAttr::WithExtents(Extent rows, Extent columns,
                               Extent chunks) const {
  return get(getContext(), rows.bound, columns.bound, getAlongRows(),
             getThreadRows(), getThreadColumns(), getLanes(), chunks.bound,
             getUnroll(), getRowAlignment(), getSubgroupSize(),
             /*bytes_read=*/0,
             /*bytes_written=*/0, getGroups(), getClusterBlocks(), getTurns(),
             getPrefetch(), rows.scalar, columns.scalar, chunks.scalar);
}

mlir::LogicalResult LoweringConfigAttr::verify(ErrorEmitter error,
                                               mlir::DictionaryAttr levels) {
  for (mlir::NamedAttribute level : levels) {
    if (!TilingLevelFromName(level.getName())) {
      return error() << "unknown tiling level " << level.getName()
                     << "; expected block, subgroup, thread, turn or reduction";
    }
    auto sizes = mlir::dyn_cast<mlir::DenseI64ArrayAttr>(level.getValue());
    if (!sizes || llvm::any_of(sizes.asArrayRef(),
                               [](int64_t size) { return size < 0; })) {
      return error() << "level " << level.getName()
                     << " must be an array<i64> of sizes that are not negative";
    }
  }
  return mlir::success();
}

mlir::DenseI64ArrayAttr LoweringConfigAttr::TileSizes(TilingLevel level) const {
  return getLevels().getAs<mlir::DenseI64ArrayAttr>(TilingLevelName(level));
}

LoweringConfigAttr LoweringConfigAttr::With(
    TilingLevel level, llvm::ArrayRef<int64_t> sizes) const {
  mlir::NamedAttrList levels(getLevels());
  if (sizes.empty()) {
    levels.erase(TilingLevelName(level));
  } else {
    levels.set(TilingLevelName(level),
               mlir::DenseI64ArrayAttr::get(getContext(), sizes));
  }
  return get(getContext(), levels.getDictionary(getContext()));
}

mlir::LogicalResult VerifyCombiner(mlir::Operation* op, mlir::TypeRange types,
                                   int result_copies) {
  mlir::Block& block = op->getRegion(0).front();
  llvm::SmallVector<mlir::Type> twice(types);
  llvm::append_range(twice, types);
  auto yield = block.empty() ? nullptr : mlir::dyn_cast<YieldOp>(block.back());
  if (!yield || !llvm::equal(block.getArgumentTypes(), twice) ||
      !llvm::equal(yield.getOperandTypes(), types) ||
      !llvm::equal(op->getResultTypes(), llvm::ArrayRef(twice).take_front(
                                             result_copies * types.size()))) {
    return op->emitOpError() << "must combine (" << twice << ") into (" << types
                             << ") with a kernel.yield, and return that";
  }
  return mlir::success();
}

namespace {

template <typename TeamOp>
mlir::LogicalResult VerifyTeams(TeamOp op, int result_copies) {
  const uint64_t span = op.getWidth() * op.getStride();
  if (op.getBlockThreads() % span != 0 ||
      op.getBlockThreads() % op.getSubgroupSize() != 0) {
    return op.emitOpError()
           << "needs a block of whole teams and whole subgroups";
  }
  if (!llvm::isPowerOf2_64(op.getStride()) ||
      (span % op.getSubgroupSize() != 0 && op.getSubgroupSize() % span != 0)) {
    return op.emitOpError() << "needs teams that line up with subgroups";
  }
  return VerifyCombiner(op, op.getValues().getTypes(), result_copies);
}

}  // namespace

mlir::LogicalResult AllReduceOp::verifyRegions() {
  return VerifyTeams(*this, 1);
}
mlir::LogicalResult ScanOp::verifyRegions() { return VerifyTeams(*this, 2); }

}  // namespace kiln::kernel
