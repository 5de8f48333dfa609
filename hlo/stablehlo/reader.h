#ifndef KILN_HLO_STABLEHLO_READER_H_
#define KILN_HLO_STABLEHLO_READER_H_

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "hlo/module.h"

namespace kiln {

// The version of StableHLO that a writer must target.
inline constexpr std::array<int64_t, 3> kStablehloVersion = {1, 13, 7};

// Whether `bytes` start as MLIR's bytecode does.
bool LooksLikeStablehlo(std::string_view bytes);

// Reads and verifies a portable StableHLO artifact. The entry is its
// function `main`, whose results become a tuple.
//
// MLIR's reader trusts its input in places, and damaged bytes can crash it.
absl::StatusOr<std::unique_ptr<HloModule>> ParseStablehlo(
    std::string_view bytes);

}  // namespace kiln

#endif  // KILN_HLO_STABLEHLO_READER_H_
