#include "lowering/sim/compile.h"

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/TargetSelect.h"
#include "lowering/sim/emulate_calls.h"
#include "lowering/sim/instrument.h"
#include "target/sim_functions.h"

namespace kiln::sim {
namespace {

template <typename T>
absl::StatusOr<T> ToStatus(llvm::Expected<T> result) {
  if (!result) return Internal("%s", llvm::toString(result.takeError()));
  return std::move(*result);
}

// A JIT of its own for each kernel makes the code go when the kernel does.
struct Jit {
  // What was reported while generating code.
  int64_t frame_bytes = 0;
  std::string errors;
  std::unique_ptr<llvm::orc::LLJIT> engine;
};

// A call to an address needs no relocation, and no stub.
void BindImports(llvm::Module& module, const Hooks& hooks) {
  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    llvm::StringRef name = function.getName();
    if (!name.consume_front(kImportPrefix)) continue;
    function.replaceAllUsesWith(llvm::Constant::getIntegerValue(
        function.getType(), llvm::APInt(64, FindImport(name, hooks))));
    function.eraseFromParent();
  }
}

// The default compiler would keep its target machine, which is many times the
// size of a kernel's code, for as long as the code.
llvm::Expected<std::unique_ptr<llvm::orc::IRCompileLayer::IRCompiler>>
CreateCompiler(llvm::orc::JITTargetMachineBuilder machine) {
  return std::make_unique<llvm::orc::ConcurrentIRCompiler>(std::move(machine));
}

absl::StatusOr<std::shared_ptr<Jit>> CreateJit(bool optimize) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  });
  llvm::orc::JITTargetMachineBuilder machine(
      llvm::Triple("x86_64-unknown-linux-gnu"));
  machine.setCPU("x86-64").setCodeGenOptLevel(
      optimize ? llvm::CodeGenOptLevel::Less : llvm::CodeGenOptLevel::None);
  auto jit = std::make_shared<Jit>();
  KILN_ASSIGN_OR_RETURN(
      jit->engine,
      ToStatus(llvm::orc::LLJITBuilder()
                   .setJITTargetMachineBuilder(std::move(machine))
                   .setCompileFunctionCreator(CreateCompiler)
                   .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
                   .setLinkProcessSymbolsByDefault(false)
                   .create()));
  jit->engine->getExecutionSession().setErrorReporter(
      [&errors = jit->errors](llvm::Error error) {
        errors += llvm::toString(std::move(error));
      });
  llvm::orc::SymbolMap symbols;
  for (const auto& [name, address] : RuntimeLibrary()) {
    symbols[jit->engine->mangleAndIntern(name)] = {
        llvm::orc::ExecutorAddr(address), llvm::JITSymbolFlags::Exported};
  }
  llvm::cantFail(jit->engine->getMainJITDylib().define(
      llvm::orc::absoluteSymbols(std::move(symbols))));
  return jit;
}

}  // namespace

absl::StatusOr<Program> CompileForHost(std::string_view bitcode,
                                       const Hooks& hooks, bool optimize) {
  KILN_ASSIGN_OR_RETURN(std::shared_ptr<Jit> jit, CreateJit(optimize));
  auto context = std::make_unique<llvm::LLVMContext>();
  KILN_ASSIGN_OR_RETURN(
      std::unique_ptr<llvm::Module> module,
      ToStatus(llvm::parseBitcodeFile(llvm::MemoryBufferRef(bitcode, "bitcode"),
                                      *context)));
  llvm::StripDebugInfo(*module);
  KILN_ASSIGN_OR_RETURN(Program program, Instrument(*module));
  BindImports(*module, hooks);
  module->setTargetTriple(jit->engine->getTargetTriple());
  module->setDataLayout(jit->engine->getDataLayout());
  if (llvm::raw_string_ostream stream(jit->errors);
      llvm::verifyModule(*module, &stream)) {
    return Internal("the instrumented kernel is invalid: %s", jit->errors);
  }

  WatchFrames(*module,
              [&total = jit->frame_bytes](const llvm::Function&,
                                          int64_t bytes) { total += bytes; });
  llvm::cantFail(
      jit->engine->addIRModule({std::move(module), std::move(context)}));
  absl::StatusOr<llvm::orc::ExecutorAddr> entry =
      ToStatus(jit->engine->lookup(kEntryName));
  if (!entry.ok()) return WithContext(entry.status(), jit->errors);
  program.entry = entry->toPtr<void()>();
  program.stack_bytes = jit->frame_bytes;
  program.code = std::move(jit);
  return program;
}

}  // namespace kiln::sim
