#ifndef KILN_HLO_STABLEHLO_BYTECODE_H_
#define KILN_HLO_STABLEHLO_BYTECODE_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/MLIRContext.h"
#include "mlir/IR/OwningOpRef.h"

namespace kiln::stablehlo {

// Parses a portable artifact into unregistered ops of the dialects `vhlo` and
// `sdy`, which are not verified. `context` must not have been used for this
// before. VHLO's types and attributes become builtin ones:
//
//   an element type, a token   an opaque type that holds HLO's name for it
//   an integer, an enum        i64
//   a float                    f64
//   a tensor                   an opaque attribute that holds the stored bytes
//   an alias                   [output index, operand, operand index]
//
// Shardy's attributes become lists and dictionaries. What Kiln has no use for
// becomes `unit`.
absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>> ParseBytecode(
    std::string_view bytes, mlir::MLIRContext& context);

}  // namespace kiln::stablehlo

#endif  // KILN_HLO_STABLEHLO_BYTECODE_H_
