#ifndef KILN_LOWERING_HOST_OBJECT_FILE_H_
#define KILN_LOWERING_HOST_OBJECT_FILE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mlir/IR/BuiltinOps.h"
#include "target/aot_abi.h"

namespace kiln {

// What becomes an aot::Kernel.
struct ObjectKernel {
  // Of the function that it was compiled from.
  std::string function;
  // Its symbol in the images.
  std::string name;
  int64_t block_threads = 0;
  int64_t cluster_blocks = 1;
  int64_t dynamic_shared_bytes = 0;
  std::vector<aot::Kernel::Argument> arguments;
  int64_t scalar_count = 0;
  std::string cubin, ptx, bitcode;
};

struct ObjectTarget {
  // Of the nested module that held its kernels.
  std::string module;
  aot::Target target;
  std::vector<ObjectKernel> kernels;
};

// Makes a relocatable ELF file for x86-64 Linux of a module that
// LowerHostToLlvm has lowered. Its functions are the only global symbols.
absl::StatusOr<std::string> EmitObjectFile(
    mlir::ModuleOp host, absl::Span<const ObjectTarget> targets);

}  // namespace kiln

#endif  // KILN_LOWERING_HOST_OBJECT_FILE_H_
