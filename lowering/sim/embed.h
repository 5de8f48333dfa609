#ifndef KILN_LOWERING_SIM_EMBED_H_
#define KILN_LOWERING_SIM_EMBED_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "llvm/IR/Module.h"

namespace kiln::sim {

// Puts kernels' host code into a module that is to become an object file. That
// code needs no symbol of the simulator's: it jumps through a table.
class Embedder {
 public:
  struct Kernel {
    llvm::Function* entry;
    // From DescribeProgram.
    std::string program;
  };
  struct Linkage {
    // What the table's entries must be set to.
    std::vector<std::string> import_names;
    llvm::GlobalVariable* imports;
    // An i64, which code generation fills in.
    llvm::GlobalVariable* stack_bytes;
  };

  // `module` has its triple and data layout, and is optimized no further.
  explicit Embedder(llvm::Module& module) : module_(module) {}

  // Takes the bitcode that EmitPtx gives.
  absl::StatusOr<Kernel> Add(std::string_view bitcode);

  Linkage Finish() &&;

 private:
  llvm::Module& module_;
  std::vector<const llvm::Function*> entries_;
};

}  // namespace kiln::sim

#endif  // KILN_LOWERING_SIM_EMBED_H_
