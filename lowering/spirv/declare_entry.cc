#include <cstdint>
#include <set>

#include "llvm/ADT/SmallVector.h"
#include "lowering/spirv/passes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/SPIRV/IR/TargetAndABI.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace kiln {

#define GEN_PASS_DEF_DECLAREENTRYPASS
#include "lowering/spirv/passes.h.inc"

namespace {

namespace spirv = ::mlir::spirv;
using spirv::Capability;
using spirv::Extension;

struct Needs {
  void Add(Capability capability, Extension extension) {
    capabilities.insert(capability);
    extensions.insert(extension);
  }

  void NoteType(mlir::Type type) {
    if (type.isInteger(8))
      Add(Capability::StorageBuffer8BitAccess, Extension::SPV_KHR_8bit_storage);
    if (type.isInteger(16))
      capabilities.insert(Capability::StorageBuffer16BitAccess);
    if (type.isInteger(64)) capabilities.insert(Capability::Int64);
    if (type.isF64()) capabilities.insert(Capability::Float64);
    if (type.isFloat())
      float_widths.insert(static_cast<int32_t>(type.getIntOrFloatBitWidth()));
  }

  void NoteOp(mlir::Operation* op) {
    for (const mlir::Type type : op->getResultTypes()) NoteType(type);
    if (mlir::isa<spirv::EXTAtomicFAddOp>(op)) {
      Add(op->getResult(0).getType().isF64() ? Capability::AtomicFloat64AddEXT
                                             : Capability::AtomicFloat32AddEXT,
          Extension::SPV_EXT_shader_atomic_float_add);
    } else if (op->getName().stripDialect().starts_with("Atomic") &&
               op->getResult(0).getType().isInteger(64)) {
      capabilities.insert(Capability::Int64Atomics);
    } else if (mlir::isa<spirv::GroupNonUniformBallotOp>(op)) {
      capabilities.insert(Capability::GroupNonUniformBallot);
    } else if (mlir::isa<spirv::GroupNonUniformShuffleOp,
                         spirv::GroupNonUniformShuffleXorOp>(op)) {
      capabilities.insert(Capability::GroupNonUniformShuffle);
    } else if (mlir::isa<spirv::GroupNonUniformShuffleUpOp,
                         spirv::GroupNonUniformShuffleDownOp>(op)) {
      capabilities.insert(Capability::GroupNonUniformShuffleRelative);
    } else if (auto variable = mlir::dyn_cast<spirv::GlobalVariableOp>(op)) {
      if (variable.storageClass() == spirv::StorageClass::Input)
        inputs.push_back(mlir::FlatSymbolRefAttr::get(variable));
      if (mlir::isa<spirv::ArrayType>(
              mlir::cast<spirv::PointerType>(variable.getType())
                  .getPointeeType()) &&
          variable.storageClass() == spirv::StorageClass::StorageBuffer) {
        capabilities.insert(Capability::StorageBufferArrayDynamicIndexing);
      }
    }
  }

  std::set<Capability> capabilities = {Capability::Shader,
                                       Capability::GroupNonUniform};
  std::set<Extension> extensions;
  std::set<int32_t> float_widths;
  llvm::SmallVector<mlir::Attribute> inputs;
};

void Declare(spirv::ModuleOp shader, spirv::FuncOp kernel,
             bool keep_subnormals) {
  auto b =
      mlir::ImplicitLocOpBuilder::atBlockEnd(kernel.getLoc(), shader.getBody());
  Needs needs;
  shader.walk([&](mlir::Operation* op) {
    needs.NoteOp(op);
    if (mlir::isa<spirv::FAddOp, spirv::FSubOp, spirv::FMulOp, spirv::FDivOp,
                  spirv::GLFmaOp>(op))
      op->setAttr("no_contraction", b.getUnitAttr());
  });

  using Mode = spirv::ExecutionMode;
  b.create<spirv::EntryPointOp>(spirv::ExecutionModel::GLCompute, kernel,
                                needs.inputs);
  b.create<spirv::ExecutionModeOp>(
      kernel, Mode::LocalSize,
      spirv::lookupLocalWorkGroupSize(kernel).asArrayRef());
  kernel->removeAttr(spirv::getEntryPointABIAttrName());
  for (const int32_t width : needs.float_widths) {
    auto control = [&](Mode mode, Capability capability) {
      b.create<spirv::ExecutionModeOp>(kernel, mode, width);
      needs.Add(capability, Extension::SPV_KHR_float_controls);
    };
    control(Mode::SignedZeroInfNanPreserve,
            Capability::SignedZeroInfNanPreserve);
    control(Mode::RoundingModeRTE, Capability::RoundingModeRTE);
    if (keep_subnormals)
      control(Mode::DenormPreserve, Capability::DenormPreserve);
  }
  shader.setVceTripleAttr(spirv::VerCapExtAttr::get(
      spirv::Version::V_1_3, llvm::to_vector(needs.capabilities),
      llvm::to_vector(needs.extensions), b.getContext()));
}

struct DeclareEntryPass : impl::DeclareEntryPassBase<DeclareEntryPass> {
  using Base::Base;

  void runOnOperation() override {
    for (auto shader : getOperation().getOps<spirv::ModuleOp>()) {
      for (auto function : shader.getOps<spirv::FuncOp>()) {
        if (spirv::lookupEntryPointABI(function))
          Declare(shader, function, keepSubnormals);
      }
    }
  }
};

}  // namespace
}  // namespace kiln
