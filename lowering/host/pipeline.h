#ifndef KILN_LOWERING_HOST_PIPELINE_H_
#define KILN_LOWERING_HOST_PIPELINE_H_

#include "absl/status/status.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectRegistry.h"

namespace kiln {

void RegisterHostDialects(mlir::DialectRegistry& registry);
void RegisterHostPasses();

// Takes the functions of the `framework` dialect to the LLVM dialect, and drops
// the nested modules.
absl::Status LowerHostToLlvm(mlir::ModuleOp module);

}  // namespace kiln

#endif  // KILN_LOWERING_HOST_PIPELINE_H_
