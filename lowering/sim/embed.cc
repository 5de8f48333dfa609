#include "lowering/sim/embed.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"
#include "lowering/sim/emulate_calls.h"
#include "lowering/sim/instrument.h"
#include "target/sim_functions.h"

namespace kiln::sim {
namespace {

// Defines `symbol`, in this object alone, as a jump to the address in `slot`.
// It hands on whatever arguments it is called with.
llvm::Function* DefineJump(llvm::Module& module, const std::string& symbol,
                           llvm::GlobalVariable* table, uint64_t slot) {
  llvm::IRBuilder<> b(module.getContext());
  auto* type = llvm::FunctionType::get(b.getVoidTy(), /*isVarArg=*/true);
  auto* jump = llvm::Function::Create(type, llvm::GlobalValue::InternalLinkage,
                                      "", module);
  if (llvm::Function* declared = module.getFunction(symbol)) {
    declared->replaceAllUsesWith(jump);
    declared->eraseFromParent();
  }
  jump->setName(symbol);
  jump->setDoesNotThrow();
  jump->addFnAttr("thunk");
  b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", jump));
  b.CreateCall(type, b.CreateLoad(b.getPtrTy(), b.CreateConstGEP1_64(
                                                    b.getPtrTy(), table, slot)))
      ->setTailCallKind(llvm::CallInst::TCK_MustTail);
  b.CreateRetVoid();
  return jump;
}

}  // namespace

absl::StatusOr<Embedder::Kernel> Embedder::Add(std::string_view bitcode) {
  llvm::Expected<std::unique_ptr<llvm::Module>> parsed = llvm::parseBitcodeFile(
      llvm::MemoryBufferRef(bitcode, "bitcode"), module_.getContext());
  if (!parsed) return Internal("%s", llvm::toString(parsed.takeError()));
  llvm::Module& kernel = **parsed;
  llvm::StripDebugInfo(kernel);
  KILN_ASSIGN_OR_RETURN(Program program, Instrument(kernel));
  kernel.setTargetTriple(module_.getTargetTriple());
  kernel.setDataLayout(module_.getDataLayout());

  const std::string name = absl::StrCat(kEntryName, ".", entries_.size());
  kernel.getFunction(kEntryName)->setName(name);
  if (llvm::Linker::linkModules(module_, std::move(*parsed)))
    return Internal("a kernel's host code does not link");
  llvm::Function* entry = module_.getFunction(name);
  entry->setLinkage(llvm::GlobalValue::InternalLinkage);
  entries_.push_back(entry);
  return Kernel{entry, DescribeProgram(std::move(program))};
}

Embedder::Linkage Embedder::Finish() && {
  // Code generation may call any of the runtime library, by its plain name.
  std::vector<std::string> symbols;
  if (!entries_.empty()) {
    for (const auto& [name, address] : RuntimeLibrary())
      symbols.emplace_back(name);
  }
  for (const llvm::Function& function : module_) {
    if (function.getName().starts_with(kImportPrefix))
      symbols.push_back(function.getName().str());
  }
  absl::c_sort(symbols);

  llvm::IRBuilder<> b(module_.getContext());
  auto variable = [&](llvm::Type* type, llvm::StringRef name) {
    return new llvm::GlobalVariable(module_, type, /*isConstant=*/false,
                                    llvm::GlobalValue::InternalLinkage,
                                    llvm::Constant::getNullValue(type), name);
  };
  Linkage linkage = {
      .imports = variable(llvm::ArrayType::get(b.getPtrTy(), symbols.size()),
                          "kiln.imports"),
      .stack_bytes = variable(b.getInt64Ty(), "kiln.stack_bytes")};
  std::vector<llvm::GlobalValue*> jumps;
  jumps.reserve(symbols.size());
  for (const std::string& symbol : symbols) {
    jumps.push_back(DefineJump(module_, symbol, linkage.imports, jumps.size()));
    llvm::StringRef name = symbol;
    name.consume_front(kImportPrefix);
    linkage.import_names.push_back(name.str());
  }
  llvm::appendToCompilerUsed(module_, jumps);

  // Variables are emitted after all functions. A thread runs one entry, and
  // each other function at most once at a time.
  WatchFrames(
      module_, [entries = std::move(entries_), total = linkage.stack_bytes,
                largest = int64_t{0}, others = int64_t{0}](
                   const llvm::Function& function, int64_t bytes) mutable {
        if (llvm::is_contained(entries, &function)) {
          largest = std::max(largest, bytes);
        } else {
          others += bytes;
        }
        total->setInitializer(
            llvm::ConstantInt::get(total->getValueType(), largest + others));
      });
  return linkage;
}

}  // namespace kiln::sim
