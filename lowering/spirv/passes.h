#ifndef KILN_LOWERING_SPIRV_PASSES_H_
#define KILN_LOWERING_SPIRV_PASSES_H_

#include <memory>

#include "mlir/Pass/Pass.h"

namespace kiln {

// On a `gpu.module`: the binding of each of its kernel's buffers, and the size
// of its shared memory.
inline constexpr llvm::StringLiteral kBindingsAttr = "kernel.bindings";
inline constexpr llvm::StringLiteral kSharedBytesAttr = "kernel.shared_bytes";

#define GEN_PASS_DECL
#include "lowering/spirv/passes.h.inc"

}  // namespace kiln

#endif  // KILN_LOWERING_SPIRV_PASSES_H_
