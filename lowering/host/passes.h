#ifndef KILN_LOWERING_HOST_PASSES_H_
#define KILN_LOWERING_HOST_PASSES_H_

#include <memory>
#include <string>

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace kiln {

// The globals that lowered host code leaves to be defined: its aot::Object, and
// the aot::Kernel of a function in a nested module.
inline constexpr llvm::StringLiteral kObjectSymbol = "kiln.object";
inline std::string KernelSymbol(llvm::StringRef module,
                                llvm::StringRef function) {
  return ("kiln.kernel." + module + "." + function).str();
}

#define GEN_PASS_DECL
#include "lowering/host/passes.h.inc"

}  // namespace kiln

#endif  // KILN_LOWERING_HOST_PASSES_H_
