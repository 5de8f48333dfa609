#include "lowering/host/object_file.h"

#include <cstdint>
#include <iterator>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/xxhash.h"
#include "llvm/Target/TargetMachine.h"
#include "lowering/host/passes.h"
#include "lowering/llvm_passes.h"
#include "lowering/sim/embed.h"
#include "mlir/Target/LLVMIR/Export.h"

namespace kiln {
namespace {

using ::llvm::Constant;
using Constants = std::vector<Constant*>;

std::unique_ptr<llvm::TargetMachine> CreateHostMachine() {
  static std::once_flag registered;
  std::call_once(registered, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  });
  const llvm::Triple triple("x86_64-unknown-linux-gnu");
  std::string error;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, "x86-64", "", llvm::TargetOptions(),
                                llvm::Reloc::PIC_, llvm::CodeModel::Small,
                                llvm::CodeGenOptLevel::Less));
}

// Defines the structures of target/aot_abi.h.
class TableWriter {
 public:
  explicit TableWriter(llvm::Module& module) : module_(module) {}

  absl::Status Write(absl::Span<const ObjectTarget> targets) {
    sim::Embedder embedder(module_);
    Constants target_words;
    for (const auto& [module, target, kernels] : targets) {
      target_words.insert(target_words.end(),
                          {Word(target.compute_capability),
                           Word(target.on_cuda), Word(target.on_sim)});
      for (const ObjectKernel& kernel : kernels) {
        KILN_ASSIGN_OR_RETURN(const Constants words,
                              KernelWords(kernel, target, embedder));
        Define(KernelSymbol(module, kernel.function), words);
      }
    }
    const sim::Embedder::Linkage linkage = std::move(embedder).Finish();
    Constants names;
    names.reserve(linkage.import_names.size());
    for (const std::string& name : linkage.import_names)
      names.push_back(Text(name));
    Define(kObjectSymbol,
           {Word(aot::kObjectVersion), Word(std::ssize(targets)),
            Record(target_words), Word(std::ssize(names)), Record(names),
            linkage.imports, linkage.stack_bytes});
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Constants> KernelWords(const ObjectKernel& kernel,
                                        const aot::Target& target,
                                        sim::Embedder& embedder) {
    Constants arguments;
    for (const auto& [buffer, is_read, is_written] : kernel.arguments)
      arguments.insert(arguments.end(),
                       {Word(buffer), Word(is_read), Word(is_written)});
    const std::string cubin = target.on_cuda ? kernel.cubin : "";
    Constants words = {
        module_.getNamedGlobal(kObjectSymbol),
        Word(static_cast<int64_t>(llvm::xxh3_64bits(kernel.ptx))),
        Text(kernel.name),
        Word(target.compute_capability),
        Word(kernel.block_threads),
        Word(kernel.cluster_blocks),
        Word(kernel.dynamic_shared_bytes),
        Word(std::ssize(kernel.arguments)),
        Record(arguments),
        Word(kernel.scalar_count),
        Word(std::ssize(cubin)),
        Text(cubin),
        Text(target.on_cuda ? kernel.ptx : "")};
    if (target.on_sim) {
      KILN_ASSIGN_OR_RETURN(const sim::Embedder::Kernel code,
                            embedder.Add(kernel.bitcode));
      words.insert(words.end(), {code.entry, Text(code.program)});
    }
    words.resize(sizeof(aot::Kernel) / sizeof(int64_t), Word(0));
    return words;
  }

  Constant* Word(int64_t value) {
    return llvm::ConstantInt::getSigned(
        llvm::Type::getInt64Ty(module_.getContext()), value);
  }

  llvm::GlobalVariable* Store(Constant* value) {
    return new llvm::GlobalVariable(module_, value->getType(),
                                    /*isConstant=*/true,
                                    llvm::GlobalValue::PrivateLinkage, value);
  }

  Constant* Text(llvm::StringRef text) {
    return Store(
        llvm::ConstantDataArray::getString(module_.getContext(), text));
  }

  Constant* Record(const Constants& words) {
    return Store(llvm::ConstantStruct::getAnon(module_.getContext(), words));
  }

  // Optimization may have found that nothing launches a kernel.
  void Define(llvm::StringRef symbol, const Constants& words) {
    llvm::GlobalVariable* declared = module_.getNamedGlobal(symbol);
    if (declared == nullptr) return;
    declared->replaceAllUsesWith(Record(words));
    declared->eraseFromParent();
  }

  llvm::Module& module_;
};

}  // namespace

absl::StatusOr<std::string> EmitObjectFile(
    mlir::ModuleOp host, absl::Span<const ObjectTarget> targets) {
  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> module =
      mlir::translateModuleToLLVMIR(host, context, "kiln");
  if (!module) return Internal("the host code has no form in LLVM IR");
  const std::unique_ptr<llvm::TargetMachine> machine = CreateHostMachine();
  module->setTargetTriple(machine->getTargetTriple());
  module->setDataLayout(machine->createDataLayout());
  RunLlvmPasses(*module, *machine, "default<O1>");

  KILN_RETURN_IF_ERROR(TableWriter(*module).Write(targets));
  std::string problems;
  if (llvm::raw_string_ostream stream(problems);
      llvm::verifyModule(*module, &stream)) {
    return Internal("the object's LLVM IR is invalid: %s", problems);
  }
  return GenerateCode(*module, *machine, llvm::CodeGenFileType::ObjectFile);
}

}  // namespace kiln
