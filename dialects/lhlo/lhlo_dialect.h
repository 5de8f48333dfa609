#ifndef KILN_DIALECTS_LHLO_LHLO_DIALECT_H_
#define KILN_DIALECTS_LHLO_LHLO_DIALECT_H_

#include "absl/status/statusor.h"
#include "base/collective.h"
#include "base/element_type.h"
#include "base/library/library_call.h"
#include "dialects/kernel/kernel_dialect.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace kiln::lhlo {

// The arguments of a kernel op's region.
inline constexpr unsigned kRowArgument = 0;
inline constexpr unsigned kColumnArgument = 1;
inline constexpr unsigned kLaneArgument = 2;

mlir::LogicalResult VerifyKernelOp(mlir::Operation* op);
mlir::LogicalResult VerifyLibraryOp(mlir::Operation* op);
mlir::LogicalResult VerifyExternalOp(mlir::Operation* op);
mlir::LogicalResult VerifyCollectiveOp(mlir::Operation* op);

// The call that a LibraryOp makes, which is valid if the op is.
absl::StatusOr<LibraryCall> CallOf(mlir::Operation* op);

// What a CollectiveOp exchanges.
absl::StatusOr<Collective> CollectiveOf(mlir::Operation* op);

// The HLO type of an operand of a valid ExternalOp.
ElementType ElementTypeOf(mlir::Operation* op, size_t operand);

}  // namespace kiln::lhlo

#include "dialects/lhlo/lhlo_dialect.h.inc"
#include "dialects/lhlo/lhlo_interfaces.h.inc"
#define GET_OP_CLASSES
#include "dialects/lhlo/lhlo_ops.h.inc"

#endif  // KILN_DIALECTS_LHLO_LHLO_DIALECT_H_
