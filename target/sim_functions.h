#ifndef KILN_TARGET_SIM_FUNCTIONS_H_
#define KILN_TARGET_SIM_FUNCTIONS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "target/sim_abi.h"

namespace kiln::sim {

// The addresses of functions, by name.
using FunctionTable = absl::flat_hash_map<std::string_view, uintptr_t>;

// Stand-ins for the GPU's arithmetic, each with the signature of what it
// replaces. An NVVM intrinsic is listed by its name, and inline assembly by its
// mnemonics (without moves), separated by spaces. An approximate instruction
// is as exact as the host's libm, so its last bits can differ from a GPU's.
const FunctionTable& Emulations();

// What LLVM calls for the operations that baseline x86-64 lacks.
const FunctionTable& RuntimeLibrary();

// The name under which code imports one of the Hooks, by its offset in them.
std::string HookName(size_t offset_bytes);

// The address of a hook, or of an entry of those tables; or else 0.
uintptr_t FindImport(std::string_view name, const Hooks& hooks);

}  // namespace kiln::sim

#endif  // KILN_TARGET_SIM_FUNCTIONS_H_
