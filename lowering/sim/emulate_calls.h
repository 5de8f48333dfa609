#ifndef KILN_LOWERING_SIM_EMULATE_CALLS_H_
#define KILN_LOWERING_SIM_EMULATE_CALLS_H_

#include <cstdint>
#include <type_traits>
#include <vector>

#include "absl/status/status.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "target/sim_abi.h"
#include "target/sim_functions.h"

namespace kiln::sim {

// Code declares each function of the simulator's as this, and then the name
// that FindImport knows it by.
inline constexpr llvm::StringLiteral kImportPrefix = "kiln.import.";

// Builds calls to those functions.
class HookBuilder : public llvm::IRBuilder<> {
 public:
  using IRBuilder::IRBuilder;

  llvm::Value* CallImport(llvm::StringRef name, llvm::FunctionType* type,
                          llvm::ArrayRef<llvm::Value*> arguments) {
    return CreateCall(GetInsertBlock()->getModule()->getOrInsertFunction(
                          (kImportPrefix + name).str(), type),
                      arguments);
  }

  template <typename T>
  llvm::Value* Int32(T value) {
    return getInt32(static_cast<uint32_t>(value));
  }

  // Hooks take and return only integers.
  template <typename Result, typename... Parameters>
  llvm::Value* CallHook(Result (*Hooks::*hook)(Parameters...),
                        llvm::ArrayRef<llvm::Value*> arguments) {
    llvm::Type* result = getVoidTy();
    if constexpr (!std::is_void_v<Result>) {
      result = getIntNTy(8 * sizeof(Result));
    }
    const std::vector<llvm::Type*> parameters = {
        getIntNTy(8 * sizeof(Parameters))...};
    const Hooks all = {};
    return CallImport(
        HookName(reinterpret_cast<const char*>(&(all.*hook)) -
                 reinterpret_cast<const char*>(&all)),
        llvm::FunctionType::get(result, parameters, /*isVarArg=*/false),
        arguments);
  }
};

// The scope of an atomic access or a fence.
Scope ScopeOf(const llvm::Instruction& atomic);

// Replaces each fence, NVVM intrinsic and piece of inline assembly by calls to
// imports, and notes in `program` how threads may wait for
// each other. One that has no stand-in is an error that names it.
absl::Status EmulateCalls(llvm::Module& module, Program& program);

}  // namespace kiln::sim

#endif  // KILN_LOWERING_SIM_EMULATE_CALLS_H_
