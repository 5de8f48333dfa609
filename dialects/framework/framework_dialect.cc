#include "dialects/framework/framework_dialect.h"

#include "llvm/ADT/TypeSwitch.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"

// Generated definitions.
#include "dialects/framework/framework_dialect.cc.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/framework/framework_types.cc.inc"
#define GET_OP_CLASSES
#include "dialects/framework/framework_ops.cc.inc"

namespace kiln::framework {

void FrameworkDialect::initialize() {
  addTypes<ArrayType, ContextType>();
  addOperations<
#define GET_OP_LIST
#include "dialects/framework/framework_ops.cc.inc"
      >();
}

mlir::LogicalResult AllocOp::verify() {
  if (getSizes().size() != getType().getNumDynamicDims())
    return emitOpError("needs a size for each dynamic dimension");
  if (getInputs().size() != getCandidates().size())
    return emitOpError("needs an input's number for each candidate");
  if (getOutput() < kTemporary ||
      (getOutput() == kTemporary && !getCandidates().empty())) {
    return emitOpError("must be of an output, or of -1 with no candidates");
  }
  return mlir::success();
}

mlir::LogicalResult ReportErrorOp::verify() {
  if (getMessage().count("{}") == getValues().size()) return mlir::success();
  return emitOpError("needs a value for each {} in its message");
}

}  // namespace kiln::framework
