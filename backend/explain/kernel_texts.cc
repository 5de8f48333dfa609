#include "backend/explain/kernel_texts.h"

#include <cstddef>
#include <string>
#include <vector>

#include "base/status.h"
#include "emitter/lhlo_dialect_emitter.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/Support/raw_ostream.h"
#include "lowering/nvvm/pipeline.h"
#include "lowering/pipeline.h"
#include "lowering/spirv/pipeline.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/OperationSupport.h"
#include "mlir/IR/SymbolTable.h"

namespace kiln {
namespace {

class Collector {
 public:
  explicit Collector(const CompileReport& report)
      : texts_(report.kernels.size()) {
    symbols_.reserve(report.kernels.size());
    for (const CompileReport::KernelUsage& kernel : report.kernels)
      symbols_.push_back(kernel.name);
  }

  // Follows each kernel's function to the one that it shares, or to the module
  // that it launches.
  void Follow(mlir::ModuleOp module) {
    const mlir::SymbolTable table(module);
    for (std::string& symbol : symbols_) {
      auto function = table.lookup<mlir::func::FuncOp>(symbol);
      for (auto call : function.getOps<mlir::func::CallOp>())
        symbol = call.getCallee();
      for (auto launch : function.getOps<mlir::gpu::LaunchFuncOp>())
        symbol = launch.getKernelModuleName().str();
    }
  }

  void Print(const std::string& stage, mlir::ModuleOp module) {
    const mlir::SymbolTable table(module);
    llvm::DenseMap<mlir::Operation*, std::string> printed;
    for (size_t i = 0; i < symbols_.size(); ++i) {
      mlir::Operation* op = table.lookup(symbols_[i]);
      if (op == nullptr) continue;
      std::string& text = printed[op];
      if (text.empty()) {
        llvm::raw_string_ostream stream(text);
        op->print(stream,
                  mlir::OpPrintingFlags().useLocalScope().assumeVerified());
      }
      texts_[i].emplace_back(stage, text);
    }
  }

  std::vector<KernelTexts>& texts() { return texts_; }

 private:
  std::vector<std::string> symbols_;
  std::vector<KernelTexts> texts_;
};

}  // namespace

absl::StatusOr<std::vector<KernelTexts>> TextsOfKernels(
    const Decisions& decisions) {
  const DeviceSpec& device = decisions.planner.device();
  KILN_ASSIGN_OR_RETURN(const auto module,
                        HloToLhloModule(decisions.buffers, decisions.planner));
  const mlir::OwningOpRef<mlir::ModuleOp> opened = module.get().clone();
  Collector collector(decisions.compilation.report);
  KILN_RETURN_IF_ERROR(OutlineKernels(*module, device));
  collector.Follow(*module);
  collector.Print("lhlo", *module);
  KILN_RETURN_IF_ERROR(LowerLhloToLinalg(*opened, device));
  collector.Print("linalg", *opened);
  KILN_RETURN_IF_ERROR(LowerOutlinedKernelsToGpu(*module, device));
  collector.Follow(*module);
  collector.Print("gpu", *module);
  if (device.api == DeviceApi::kVulkan) {
    KILN_RETURN_IF_ERROR(LowerKernelBodiesToSpirv(*module, device));
    collector.Print("spirv", *module);
  } else {
    KILN_RETURN_IF_ERROR(LowerKernelBodiesToNvvm(*module, device));
    collector.Print("nvvm", *module);
    for (auto [texts, kernel] : llvm::zip_equal(
             collector.texts(), decisions.compilation.executable.kernels))
      texts.emplace_back("ptx", kernel.ptx);
  }
  return std::move(collector.texts());
}

}  // namespace kiln
