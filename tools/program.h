#ifndef KILN_TOOLS_PROGRAM_H_
#define KILN_TOOLS_PROGRAM_H_

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/options.h"
#include "base/literal.h"
#include "hlo/module.h"
#include "runtime/executable.h"
#include "tools/command_line.h"

// Reading a command's program, and the options to compile it with.

namespace kiln::cli {

using Program = std::variant<std::unique_ptr<HloModule>, Executable>;

// Reads HLO text, an HLO proto or a .kiln file. Errors name the file.
absl::StatusOr<Program> ReadProgram(const std::string& path);
// The same, but refuses a .kiln file.
absl::StatusOr<std::unique_ptr<HloModule>> ReadModule(const std::string& path);

// How messages name the input at `path`.
std::string InputName(const std::string& path);

// `flags`, and then one for each compile option.
std::vector<Flag> WithOptionFlags(std::vector<Flag> flags);
// Those of them that are given. --replicas implies --partition.
OptionValues GivenOptions(const Arguments& arguments);

// --replicas, and what it does to a module.
Flag ReplicasFlag();
absl::Status ApplyReplicas(const Arguments& arguments, HloModule& module);

// Reads a .npy file that must hold `expected`, which is for `purpose`.
absl::StatusOr<Literal> ParseArray(std::string_view bytes,
                                   const std::string& name,
                                   const Shape& expected,
                                   std::string_view purpose);
absl::StatusOr<Literal> ReadArray(const std::string& path,
                                  const Shape& expected,
                                  std::string_view purpose);

}  // namespace kiln::cli

#endif  // KILN_TOOLS_PROGRAM_H_
