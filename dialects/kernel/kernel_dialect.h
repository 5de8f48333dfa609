#ifndef KILN_DIALECTS_KERNEL_KERNEL_DIALECT_H_
#define KILN_DIALECTS_KERNEL_KERNEL_DIALECT_H_

#include <cstdint>
#include <optional>

#include "llvm/ADT/StringRef.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace kiln::kernel {

// In the order in which they are applied.
enum class TilingLevel : uint8_t {
  kBlock,
  kSubgroup,
  kThread,
  kTurn,
  kReduction
};

inline constexpr TilingLevel kTilingLevels[] = {
    TilingLevel::kBlock, TilingLevel::kSubgroup, TilingLevel::kThread,
    TilingLevel::kTurn, TilingLevel::kReduction};

// On a function that launches clusters: how many blocks each has.
inline constexpr llvm::StringLiteral kClusterBlocksAttr =
    "kernel.cluster_blocks";

// On a linalg op: the number of the scalar at which its reduction loop ends.
inline constexpr llvm::StringLiteral kLoopEndAttr = "kernel.loop_end_scalar";

// On the function of a kernel: the numbers of the buffers of which a launch may
// pass two as one array.
inline constexpr llvm::StringLiteral kMayCoincideAttr = "kernel.may_coincide";

inline constexpr int64_t kNoScalar = -1;

// One of a plan's extents. It is `bound`, unless a scalar gives it.
struct Extent {
  int64_t bound;
  int64_t scalar = kNoScalar;
};

llvm::StringRef TilingLevelName(TilingLevel level);
std::optional<TilingLevel> TilingLevelFromName(llvm::StringRef name);

// Checks that the one region of `op` takes each of `types` twice and yields
// each once, and that `op` returns them all `result_copies` times.
mlir::LogicalResult VerifyCombiner(mlir::Operation* op, mlir::TypeRange types,
                                   int result_copies = 1);

}  // namespace kiln::kernel

#include "dialects/kernel/kernel_dialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/kernel/kernel_attrs.h.inc"
#define GET_OP_CLASSES
#include "dialects/kernel/kernel_ops.h.inc"

#endif  // KILN_DIALECTS_KERNEL_KERNEL_DIALECT_H_
