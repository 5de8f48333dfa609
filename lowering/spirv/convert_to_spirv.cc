#include <utility>

#include "lowering/spirv/passes.h"
#include "mlir/Conversion/ArithToSPIRV/ArithToSPIRV.h"
#include "mlir/Conversion/FuncToSPIRV/FuncToSPIRV.h"
#include "mlir/Conversion/GPUToSPIRV/GPUToSPIRV.h"
#include "mlir/Conversion/MathToSPIRV/MathToSPIRV.h"
#include "mlir/Conversion/SCFToSPIRV/SCFToSPIRV.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/SPIRV/IR/TargetAndABI.h"
#include "mlir/Dialect/SPIRV/Transforms/SPIRVConversion.h"
#include "mlir/Transforms/DialectConversion.h"

namespace kiln {

#define GEN_PASS_DEF_CONVERTTOSPIRVPASS
#include "lowering/spirv/passes.h.inc"

namespace {

namespace spirv = ::mlir::spirv;

// It has every type that is left, so that upstream emulates none.
spirv::TargetEnvAttr Environment(mlir::MLIRContext* context,
                                 int subgroup_size) {
  using enum spirv::Capability;
  const spirv::ResourceLimitsAttr least =
      spirv::getDefaultResourceLimits(context);
  return spirv::TargetEnvAttr::get(
      spirv::VerCapExtAttr::get(spirv::Version::V_1_3, {Shader, Int64, Float64},
                                llvm::ArrayRef<spirv::Extension>(), context),
      spirv::ResourceLimitsAttr::get(
          context, least.getMaxComputeSharedMemorySize(),
          least.getMaxComputeWorkgroupInvocations(),
          least.getMaxComputeWorkgroupSize(), subgroup_size, subgroup_size,
          subgroup_size, {}, {}));
}

// The serializer splits a header that holds other control flow, and then names
// the wrong block in the phis of a loop in there.
void EmptyHeader(spirv::LoopOp loop) {
  mlir::Block* header = loop.getHeaderBlock();
  if (llvm::none_of(*header, llvm::IsaPred<spirv::LoopOp, spirv::SelectionOp>))
    return;
  mlir::Block* rest = header->splitBlock(header->begin());
  mlir::OpBuilder::atBlockEnd(header).create<spirv::BranchOp>(loop.getLoc(),
                                                              rest);
}

struct ConvertToSpirvPass : impl::ConvertToSpirvPassBase<ConvertToSpirvPass> {
  using Base::Base;

  void runOnOperation() override {
    mlir::MLIRContext* context = &getContext();
    mlir::Block& body = *getOperation().getBody();
    auto shader = mlir::OpBuilder::atBlockEnd(&body).create<spirv::ModuleOp>(
        getOperation().getLoc(), spirv::AddressingModel::Logical,
        spirv::MemoryModel::GLSL450);
    shader.getBody()->getOperations().splice(shader.getBody()->begin(),
                                             body.getOperations(), body.begin(),
                                             shader->getIterator());

    const spirv::TargetEnvAttr environment = Environment(context, subgroupSize);
    shader->setAttr(spirv::getTargetEnvAttrName(), environment);
    const mlir::SPIRVTypeConverter types(environment);
    mlir::ScfToSPIRVContext loops;
    mlir::RewritePatternSet patterns(context);
    mlir::arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    mlir::arith::populateArithToSPIRVPatterns(types, patterns);
    mlir::populateBuiltinFuncToSPIRVPatterns(types, patterns);
    mlir::populateFuncToSPIRVPatterns(types, patterns);
    mlir::populateGPUToSPIRVPatterns(types, patterns);
    mlir::populateMathToSPIRVPatterns(types, patterns);
    mlir::populateSCFToSPIRVPatterns(types, loops, patterns);
    mlir::ConversionTarget target(*context);
    target.addLegalDialect<spirv::SPIRVDialect>();
    // Upstream has a pattern for OpenCL's instruction beside each for Vulkan's.
    target.addIllegalOp<spirv::CLCeilOp, spirv::CLFloorOp, spirv::CLFmaOp,
                        spirv::CLRintOp, spirv::CLRsqrtOp, spirv::CLSAbsOp,
                        spirv::CLSMaxOp, spirv::CLSMinOp, spirv::CLUMaxOp,
                        spirv::CLUMinOp>();
    if (mlir::failed(
            mlir::applyFullConversion(shader, target, std::move(patterns))))
      return signalPassFailure();
    shader.walk(EmptyHeader);
    shader->removeAttr(spirv::getTargetEnvAttrName());
  }
};

}  // namespace
}  // namespace kiln
