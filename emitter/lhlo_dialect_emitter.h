#ifndef KILN_EMITTER_LHLO_DIALECT_EMITTER_H_
#define KILN_EMITTER_LHLO_DIALECT_EMITTER_H_

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/shape.h"
#include "buffer_assignment/buffer_assignment.h"
#include "hlo/instruction.h"
#include "hlo/visitor.h"
#include "kernel_plan/kernel_planner.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace kiln {

// Turns a scheduled, buffer-assigned entry computation into an LHLO function
// named `main`, with one memref<Nxi8> argument for each allocation.
class LhloDialectEmitter : public ConstDfsVisitor {
 public:
  // Adds the function, still without ops, and a global for each constant.
  // `module` is in the planner's context.
  LhloDialectEmitter(const BufferAssignment& assignment, KernelPlanner& planner,
                     mlir::ModuleOp module);

  // Appends one instruction's op. The result is null for an instruction that
  // only names memory, such as a parameter or a tuple.
  absl::StatusOr<mlir::Operation*> EmitOp(const HloInstruction& instruction);

  // A view of the array's physical shape at its slice, made on first use.
  mlir::Value GetOrCreateView(const HloInstruction& instruction,
                              const ShapeIndex& index = {});

 protected:
  absl::Status DefaultAction(const HloInstruction& instruction) override {
    return EmitOp(instruction).status();
  }

 private:
  mlir::DictionaryAttr DeclareAllocation(const BufferAllocation& allocation);
  mlir::MemRefType BufferType(const Shape& shape);
  // The views of the arrays of an instruction's operands and of its result,
  // and the element type of each. Tokens have none.
  struct Buffers {
    std::vector<mlir::Value> inputs;
    std::vector<mlir::Value> outputs;
    std::vector<llvm::StringRef> element_types;
  };
  Buffers BuffersOf(const HloInstruction& instruction);
  absl::StatusOr<mlir::Operation*> EmitKernel(
      const HloInstruction& instruction);
  absl::StatusOr<mlir::Operation*> EmitJoint(const HloInstruction& joint);
  absl::StatusOr<mlir::Operation*> EmitControlFlow(
      const HloInstruction& instruction);
  absl::StatusOr<mlir::Operation*> EmitLibraryCall(
      const HloInstruction& instruction);
  mlir::Operation* EmitExternalCall(const HloInstruction& call);
  absl::StatusOr<mlir::Operation*> EmitCollective(
      const HloInstruction& instruction);

  const BufferAssignment& assignment_;
  KernelPlanner& planner_;
  mlir::OpBuilder builder_;
  mlir::func::FuncOp function_;
  int64_t parameter_count_ = 0;
  absl::flat_hash_map<ShapeIndex, int64_t> output_numbers_;
  absl::flat_hash_map<std::pair<const HloInstruction*, ShapeIndex>, mlir::Value>
      views_;
};

// The whole of the assignment's module as LHLO, in the planner's context.
absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>> HloToLhloModule(
    const BufferAssignment& assignment, KernelPlanner& planner);

}  // namespace kiln

#endif  // KILN_EMITTER_LHLO_DIALECT_EMITTER_H_
