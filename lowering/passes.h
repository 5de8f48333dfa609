#ifndef KILN_LOWERING_PASSES_H_
#define KILN_LOWERING_PASSES_H_

#include <memory>
#include <string>

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace kiln {

// The tags on the arguments of an outlined kernel.
inline constexpr llvm::StringLiteral kReadsAttr = "lhlo.reads";
inline constexpr llvm::StringLiteral kWritesAttr = "lhlo.writes";

// On the call of a shared kernel: the values of its scalars, and how many of
// its blocks run.
inline constexpr llvm::StringLiteral kScalarsAttr = "kernel.scalars";
inline constexpr llvm::StringLiteral kBlocksAttr = "kernel.blocks";

#define GEN_PASS_DECL
#include "lowering/passes.h.inc"

}  // namespace kiln

#endif  // KILN_LOWERING_PASSES_H_
