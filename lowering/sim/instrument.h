#ifndef KILN_LOWERING_SIM_INSTRUMENT_H_
#define KILN_LOWERING_SIM_INSTRUMENT_H_

#include <cstdint>
#include <functional>
#include <string_view>

#include "absl/status/statusor.h"
#include "target/sim_abi.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace kiln::sim {

inline constexpr std::string_view kEntryName = "kiln.thread";

// Rewrites an NVPTX module with one kernel so that nothing in it needs a GPU.
// The kernel becomes `void kEntryName()`, which imports hooks to call before
// each access to memory and in place of what involves other threads. No
// division traps, and long shifts act as in PTX. Anything that cannot be
// simulated is an error that names it.
//
// The result lacks only what code generation gives: entry, code and stack size.
absl::StatusOr<Program> Instrument(llvm::Module& module);

// Has code generation call `note` with the size of each function's frame.
void WatchFrames(
    llvm::Module& module,
    std::function<void(const llvm::Function&, int64_t bytes)> note);

}  // namespace kiln::sim

#endif  // KILN_LOWERING_SIM_INSTRUMENT_H_
