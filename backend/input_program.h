#ifndef KILN_BACKEND_INPUT_PROGRAM_H_
#define KILN_BACKEND_INPUT_PROGRAM_H_

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "hlo/module.h"
#include "runtime/executable.h"

namespace kiln {

// Reads HLO text, an HLO proto or StableHLO bytecode, which it tells apart by
// their first bytes. An error starts with `file_name`, unless that is empty and
// the program is StableHLO, whose errors name their own source lines.
absl::StatusOr<std::unique_ptr<HloModule>> ParseInputProgram(
    std::string_view bytes, std::string_view file_name = "");

// The program that `executable` was compiled from, for its devices and with the
// layouts of its results.
absl::StatusOr<std::unique_ptr<HloModule>> InputProgramOf(
    const Executable& executable);

}  // namespace kiln

#endif  // KILN_BACKEND_INPUT_PROGRAM_H_
