#include "lowering/spirv/pipeline.h"

#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"
#include "dialects/kernel/kernel_dialect.h"
#include "lowering/pipeline.h"
#include "lowering/spirv/passes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/Transforms/Passes.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/SPIRV/Serialization.h"
#include "mlir/Transforms/Passes.h"
#include "target/vulkan.h"

namespace kiln {

#define GEN_PASS_DEF_DROPLAUNCHESPASS
#include "lowering/spirv/passes.h.inc"

namespace {

#define GEN_PASS_REGISTRATION
#include "lowering/spirv/passes.h.inc"

using ::mlir::gpu::GPUModuleOp;

struct DropLaunchesPass : impl::DropLaunchesPassBase<DropLaunchesPass> {
  void runOnOperation() override {
    for (mlir::Operation& op : llvm::make_early_inc_range(getOperation())) {
      if (!mlir::isa<GPUModuleOp>(op)) op.erase();
    }
  }
};

void AddSpirvPasses(mlir::OpPassManager& passes, const DeviceSpec& device) {
  passes.addPass(createDropLaunchesPass());
  mlir::OpPassManager& kernel = passes.nest<GPUModuleOp>();
  kernel.addPass(createBindLaunchPass({device.subgroup_size}));
  kernel.addPass(createLowerMemoryPass({device.has_narrow_storage}));
  kernel.addPass(createScalarizeVectorsPass());
  kernel.addPass(mlir::createForToWhileLoopPass());
  kernel.addPass(createWidenScalarsPass());
  kernel.addPass(createExpandMathPass());
  kernel.addPass(mlir::createCSEPass());
  kernel.addPass(createConvertToSpirvPass({device.subgroup_size}));
  kernel.addPass(createDeclareEntryPass({device.keeps_subnormals}));
}

// Empty if the device has all that `op` needs.
std::string_view Lack(mlir::Operation* op, const DeviceSpec& device) {
  auto has = [&](auto is_it) {
    auto of_elements = [&](mlir::Type type) {
      return is_it(mlir::getElementTypeOrSelf(type));
    };
    return llvm::any_of(op->getResultTypes(), of_elements);
  };
  if (!device.has_float64 && has([](mlir::Type type) { return type.isF64(); }))
    return "f64";
  const bool is_wide = has([](mlir::Type type) { return type.isInteger(64); });
  if (!device.has_int64 && is_wide) return "s64 and u64";
  auto exclusive_or = mlir::dyn_cast<kernel::AtomicXorOp>(op);
  if (!device.has_int64_atomics &&
      (exclusive_or
           ? exclusive_or.getWord().getType().isInteger(64)
           : is_wide &&
                 mlir::isa<mlir::memref::AtomicRMWOp, kernel::CompareAndSwapOp>(
                     op))) {
    return "64-bit atomics";
  }
  return "";
}

absl::Status CheckSupport(GPUModuleOp kernel, const DeviceSpec& device) {
  absl::Status status;
  kernel.walk([&](mlir::Operation* op) {
    const std::string_view lack = Lack(op, device);
    if (lack.empty() || !status.ok()) return;
    const auto name = kernel.getLoc()->findInstanceOf<mlir::NameLoc>();
    status = Unimplemented(
        "%s needs %s, which %s lacks",
        (name ? name.getName().getValue() : kernel.getName()).str(), lack,
        device.name);
  });
  return status;
}

}  // namespace

void RegisterSpirvDialects(mlir::DialectRegistry& registry) {
  registry.insert<mlir::spirv::SPIRVDialect>();
}

void RegisterSpirvPasses() {
  registerKilnSpirvPasses();
  mlir::registerPass([] { return mlir::createForToWhileLoopPass(); });
  mlir::PassPipelineRegistration<>("kiln-lower-kernel-bodies-to-spirv",
                                   "All the steps from gpu.func to SPIR-V",
                                   [](mlir::OpPassManager& passes) {
                                     AddSpirvPasses(passes, VulkanBaseline());
                                   });
}

absl::Status LowerKernelBodiesToSpirv(mlir::ModuleOp module,
                                      const DeviceSpec& device) {
  for (auto kernel : module.getOps<GPUModuleOp>())
    KILN_RETURN_IF_ERROR(CheckSupport(kernel, device));
  return RunMlirPasses(module, [&](mlir::OpPassManager& passes) {
    AddSpirvPasses(passes, device);
  });
}

absl::StatusOr<SpirvKernel> SerializeSpirv(mlir::Operation* kernel) {
  llvm::SmallVector<uint32_t, 0> words;
  if (mlir::failed(mlir::spirv::serialize(*mlir::cast<GPUModuleOp>(kernel)
                                               .getOps<mlir::spirv::ModuleOp>()
                                               .begin(),
                                          words))) {
    return Internal("the kernel has no form in SPIR-V");
  }
  return SpirvKernel{
      .binary = {reinterpret_cast<const char*>(words.data()),
                 words.size_in_bytes()},
      .bindings = kernel->getAttrOfType<mlir::DenseI64ArrayAttr>(kBindingsAttr)
                      .asArrayRef(),
      .shared_bytes =
          kernel->getAttrOfType<mlir::IntegerAttr>(kSharedBytesAttr).getInt()};
}

}  // namespace kiln
