#ifndef KILN_EMITTER_AOT_KERNEL_EMITTER_H_
#define KILN_EMITTER_AOT_KERNEL_EMITTER_H_

#include <string_view>

#include "absl/types/span.h"
#include "kernel_plan/aot/program.h"
#include "kernel_plan/aot/variant.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace kiln {

// Makes a module with an outlined LHLO kernel for each variant, in order. Each
// takes a flat buffer for each operand of the fusion, and then for each output.
mlir::OwningOpRef<mlir::ModuleOp> EmitVariants(
    const AotProgram& program, absl::Span<const KernelVariant> variants,
    std::string_view name, mlir::MLIRContext* context);

}  // namespace kiln

#endif  // KILN_EMITTER_AOT_KERNEL_EMITTER_H_
