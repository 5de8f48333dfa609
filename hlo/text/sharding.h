#ifndef KILN_HLO_TEXT_SHARDING_H_
#define KILN_HLO_TEXT_SHARDING_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/shape.h"
#include "hlo/instruction.h"

// Shardings as XLA writes them, in the annotation `sharding`.

namespace kiln {

inline constexpr std::string_view kShardingAnnotation = "sharding";

// The targets of custom calls that return their operand. The first constrains
// its sharding. The others lead into and out of code that is written for one
// device, whose arrays are tiles of those outside.
inline constexpr std::string_view kShardingTarget = "Sharding";
inline constexpr std::string_view kFullToShardTarget = "SPMDFullToShardShape";
inline constexpr std::string_view kShardToFullTarget = "SPMDShardToFullShape";

// Which partition holds which part of an array.
struct TileAssignment {
  enum class Kind : uint8_t {
    // The compiler chooses.
    kUnknown,
    kReplicated,
    // All of it is on the one device that is listed.
    kMaximal,
    // Each device has an array of its own.
    kManual,
    kTiled,
  };

  // Row-major, for a tiled one.
  Dims Devices() const;
  // "{devices=[2,1,2]<=[2,2]T(1,0) last_tile_dims={replicated}}"
  std::string ToString() const;

  Kind kind = Kind::kUnknown;
  // A grid of devices. It has the number of tiles along each of the array's
  // dimensions, and then a dimension for each of `subgroups`.
  Dims grid = {};
  // kReplicated or kManual.
  std::vector<Kind> subgroups = {};
  // The devices are listed, or else they are an iota of `iota_dims` that is
  // transposed by `iota_order`.
  Dims devices = {};
  Dims iota_dims = {};
  Dims iota_order = {};
};

// One for an array, or one for each array of a tuple.
absl::StatusOr<std::vector<TileAssignment>> ParseShardings(
    std::string_view text);

// The text of the instruction's sharding; empty if it has none.
std::string_view ShardingText(const HloInstruction& instruction);

// One of the three above, if the instruction calls it; or else empty.
std::string_view ShardingTargetOf(const HloInstruction& instruction);

// The dimensions that such a call lets the compiler split further, and the
// backend_config that says so.
Dims OpenDimensions(const HloInstruction& instruction);
std::string OpenDimensionsConfig(absl::Span<const int64_t> dimensions);

}  // namespace kiln

#endif  // KILN_HLO_TEXT_SHARDING_H_
