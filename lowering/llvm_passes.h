#ifndef KILN_LOWERING_LLVM_PASSES_H_
#define KILN_LOWERING_LLVM_PASSES_H_

#include <string>
#include <string_view>

#include "llvm/IR/Module.h"
#include "llvm/Support/CodeGen.h"
#include "llvm/Target/TargetMachine.h"

namespace kiln {

// `pipeline` is as `opt -passes` takes it.
void RunLlvmPasses(llvm::Module& module, llvm::TargetMachine& machine,
                   std::string_view pipeline);

std::string GenerateCode(llvm::Module& module, llvm::TargetMachine& machine,
                         llvm::CodeGenFileType type);

}  // namespace kiln

#endif  // KILN_LOWERING_LLVM_PASSES_H_
