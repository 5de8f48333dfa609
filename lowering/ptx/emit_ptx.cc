#include "lowering/ptx/emit_ptx.h"

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Target/TargetMachine.h"
#include "lowering/llvm_passes.h"
#include "lowering/ptx/libdevice.h"
#include "lowering/ptx/shared_memory.h"

namespace kiln {
namespace {

// libdevice functions are simplified before they are inlined, since a kernel
// calls each many times. Arithmetic is split into registers, as the GPU does
// it: NVPTX would pack floats in pairs and unpack them for each use, and a
// quarter of the PTX would be moves for the assembler to remove.
constexpr std::string_view kFirstPasses =
    "globaldce,nvvm-reflect,"
    "function(nvvm-intr-range,sroa,scalarizer<min-bits=32>,early-cse,"
    "simplifycfg,instcombine<no-verify-fixpoint>),"
    "function(loop-mssa(loop-rotate,licm),"
    "loop(indvars,loop-deletion,loop-unroll-full))";
// With those, this gives the code of O2 in a fraction of its time. Correlated
// propagation uses the ranges of the thread and block ids to drop guards and to
// narrow divisions.
constexpr std::string_view kLastPasses =
    "always-inline,globaldce,"
    "function(sroa,correlated-propagation,simplifycfg,early-cse,"
    "instcombine<no-verify-fixpoint>,infer-alignment),"
    "function-attrs";

std::unique_ptr<llvm::TargetMachine> CreateTargetMachine(
    const DeviceSpec& spec) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  const llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, spec.name,
                                absl::StrCat("+ptx", spec.ptx_version),
                                llvm::TargetOptions(), llvm::Reloc::PIC_));
}

bool IsIdentifier(llvm::StringRef name) {
  return !name.empty() && name != "_" && !llvm::isDigit(name.front()) &&
         llvm::all_of(name,
                      [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

absl::StatusOr<llvm::Function*> FindKernel(llvm::Module& module) {
  llvm::SmallVector<llvm::Function*> kernels;
  for (llvm::Function& function : module) {
    if (function.getCallingConv() == llvm::CallingConv::PTX_Kernel &&
        !function.isDeclaration()) {
      kernels.push_back(&function);
    }
  }
  if (kernels.size() != 1) {
    return Internal("the module defines %d kernels; expected 1",
                    kernels.size());
  }
  if (!IsIdentifier(kernels[0]->getName())) {
    return Internal("the kernel name '%s' is not a PTX identifier",
                    kernels[0]->getName().str());
  }
  return kernels[0];
}

void InternalizeAllBut(llvm::Function& kernel) {
  for (llvm::GlobalValue& value : kernel.getParent()->global_values()) {
    if (&value != &kernel && !value.isDeclaration()) {
      value.setLinkage(llvm::GlobalValue::InternalLinkage);
    }
  }
}

// NVPTX turns a large load that feeds only a store into a loop over single
// bytes. A freeze between the two hides the pair from it, and costs nothing.
void KeepLargeCopiesWide(llvm::Function& kernel) {
  constexpr uint64_t kByteLoopFromBytes = 128;
  for (llvm::Instruction& instruction : llvm::instructions(kernel)) {
    auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
    if (store == nullptr) continue;
    llvm::Value* value = store->getValueOperand();
    if (llvm::isa<llvm::LoadInst>(value) &&
        kernel.getDataLayout().getTypeStoreSize(value->getType()) >=
            kByteLoopFromBytes) {
      store->setOperand(0, llvm::IRBuilder<>(store).CreateFreeze(value));
    }
  }
}

// LLVM 21 merges the narrowing of two floats with their store, and then stores
// their low halves unconverted. The PTX is valid and the simulator, which runs
// the bitcode, sees nothing. One lane at a time is right, and as fast.
void NarrowPairsByLane(llvm::Function& kernel) {
  for (llvm::Instruction& instruction :
       llvm::make_early_inc_range(llvm::instructions(kernel))) {
    auto* type = llvm::dyn_cast<llvm::FixedVectorType>(instruction.getType());
    if (!llvm::isa<llvm::FPTruncInst>(instruction) || type == nullptr ||
        type->getNumElements() != 2) {
      continue;
    }
    llvm::IRBuilder<> builder(&instruction);
    llvm::Value* pair = llvm::PoisonValue::get(type);
    for (uint64_t lane = 0; lane < 2; ++lane) {
      llvm::Value* wide =
          builder.CreateExtractElement(instruction.getOperand(0), lane);
      pair = builder.CreateInsertElement(
          pair, builder.CreateFPTrunc(wide, type->getElementType()), lane);
    }
    instruction.replaceAllUsesWith(pair);
    instruction.eraseFromParent();
  }
}

}  // namespace

absl::StatusOr<PtxKernel> EmitPtx(llvm::Module& module,
                                  const DeviceSpec& spec) {
  std::unique_ptr<llvm::TargetMachine> machine = CreateTargetMachine(spec);
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  std::string problems;
  if (llvm::raw_string_ostream stream(problems);
      llvm::verifyModule(module, &stream)) {
    return Internal("the kernel's LLVM IR is invalid: %s", problems);
  }
  KILN_ASSIGN_OR_RETURN(llvm::Function * kernel, FindKernel(module));
  KILN_RETURN_IF_ERROR(LinkLibdevice(module));
  InternalizeAllBut(*kernel);
  RunLlvmPasses(module, *machine, kFirstPasses);
  LimitInlining(module);
  RunLlvmPasses(module, *machine, kLastPasses);
  KeepLargeCopiesWide(*kernel);
  NarrowPairsByLane(*kernel);

  PtxKernel result;
  const SharedMemory shared = PlaceSharedVariables(module, spec);
  result.static_shared_bytes = shared.static_bytes;
  result.dynamic_shared_bytes = shared.dynamic_bytes;
  llvm::raw_string_ostream bitcode(result.bitcode);
  llvm::WriteBitcodeToFile(module, bitcode);
  result.ptx =
      GenerateCode(module, *machine, llvm::CodeGenFileType::AssemblyFile);
  return result;
}

}  // namespace kiln
