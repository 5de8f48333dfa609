#include "emitter/aot/kernel_emitter.h"

#include <cstdint>
#include <iterator>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "dialects/lhlo/lhlo_dialect.h"
#include "emitter/point_emitter.h"
#include "emitter/scalar_emitter.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace kiln {

mlir::OwningOpRef<mlir::ModuleOp> EmitVariants(
    const AotProgram& program, absl::Span<const KernelVariant> variants,
    std::string_view name, mlir::MLIRContext* context) {
  context->loadDialect<lhlo::LhloDialect, mlir::arith::ArithDialect,
                       mlir::func::FuncDialect, mlir::math::MathDialect,
                       mlir::memref::MemRefDialect>();
  mlir::ImplicitLocOpBuilder b(LocationOf(*program.outputs[0].source, context),
                               context);
  mlir::OwningOpRef<mlir::ModuleOp> module =
      mlir::ModuleOp::create(b.getLoc(), llvm::StringRef(name));
  llvm::SmallVector<mlir::Type> types;
  auto add_buffer = [&](const Shape& shape) {
    types.push_back(mlir::MemRefType::get({mlir::ShapedType::kDynamic},
                                          StorageType(shape.type(), b)));
  };
  for (const HloInstruction* operand : program.fusion.operands)
    add_buffer(operand->shape());
  for (const ArrayValue& output : program.fusion.outputs)
    add_buffer(output.shape());
  const int64_t operands = std::ssize(program.fusion.operands);

  for (auto [number, variant] : llvm::enumerate(variants)) {
    b.setInsertionPointToEnd(module->getBody());
    auto function = b.create<mlir::func::FuncOp>(
        absl::StrCat("variant", number), b.getFunctionType(types, {}));
    function.setPrivate();
    b.setInsertionPointToStart(function.addEntryBlock());
    llvm::SmallVector<mlir::Value> inputs(
        function.getArguments().take_front(operands));
    const mlir::ValueRange outputs =
        function.getArguments().drop_front(operands);
    llvm::SetVector<int64_t> coinciding;
    for (const auto [operand, output, required] : variant.plan.overwrites) {
      if (required) {
        inputs[operand] = outputs[output];
      } else {
        coinciding.insert(operand);
        coinciding.insert(operands + output);
      }
    }
    if (!coinciding.empty()) {
      function->setAttr(kernel::kMayCoincideAttr,
                        b.getDenseI64ArrayAttr(coinciding.getArrayRef()));
    }
    EmitPoint(variant.plan,
              b.create<lhlo::FusionOp>(inputs, outputs,
                                       ToPlanAttr(variant.plan, context))
                  .getPoint());
    b.create<mlir::func::ReturnOp>();
  }
  return module;
}

}  // namespace kiln
