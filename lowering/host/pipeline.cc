#include "lowering/host/pipeline.h"

#include "dialects/framework/framework_dialect.h"
#include "lowering/host/passes.h"
#include "lowering/pipeline.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

namespace kiln {
namespace {

#define GEN_PASS_REGISTRATION
#include "lowering/host/passes.h.inc"

void AddHostPasses(mlir::OpPassManager& passes) {
  mlir::OpPassManager& function = passes.nest<mlir::func::FuncOp>();
  function.addPass(createPlaceDeallocsPass());
  function.addPass(createExpandNullsPass());
  function.addPass(mlir::createSCFToControlFlowPass());
  passes.addPass(createConvertHostToLlvmPass());
  passes.addPass(mlir::createReconcileUnrealizedCastsPass());
}

}  // namespace

void RegisterHostDialects(mlir::DialectRegistry& registry) {
  registry.insert<framework::FrameworkDialect, mlir::cf::ControlFlowDialect,
                  mlir::LLVM::LLVMDialect>();
  mlir::registerBuiltinDialectTranslation(registry);
  mlir::registerLLVMDialectTranslation(registry);
}

void RegisterHostPasses() {
  registerKilnHostPasses();
  mlir::PassPipelineRegistration<>(
      "kiln-lower-host-to-llvm",
      "All the steps from the framework dialect to LLVM", AddHostPasses);
}

absl::Status LowerHostToLlvm(mlir::ModuleOp module) {
  return RunMlirPasses(module, AddHostPasses);
}

}  // namespace kiln
