#ifndef KILN_DIALECTS_FRAMEWORK_FRAMEWORK_DIALECT_H_
#define KILN_DIALECTS_FRAMEWORK_FRAMEWORK_DIALECT_H_

#include <cstdint>

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace kiln::framework {

// What an alloc names in place of an output.
inline constexpr int32_t kTemporary = -1;

}  // namespace kiln::framework

#include "dialects/framework/framework_dialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/framework/framework_types.h.inc"
#define GET_OP_CLASSES
#include "dialects/framework/framework_ops.h.inc"

#endif  // KILN_DIALECTS_FRAMEWORK_FRAMEWORK_DIALECT_H_
