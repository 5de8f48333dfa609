#include "hlo/text/sharding.h"

#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/collective.h"
#include "base/status.h"
#include "hlo/text/scanner.h"
#include "hlo/text/value_syntax.h"

namespace kiln {
namespace {

using Kind = TileAssignment::Kind;
using hlo_text::Scanner;

// By Kind.
constexpr std::string_view kKindNames[] = {"unknown", "replicated", "maximal",
                                           "manual", "devices"};
constexpr std::string_view kOpenKey = "unspecified_dims";

std::string_view NameOf(Kind kind) {
  return kKindNames[static_cast<int>(kind)];
}

// Zero if there are none, or too many.
int64_t DeviceCount(const Dims& dims) {
  const Shape shape(ElementType::kU8, dims);
  return shape.Validate().ok() && shape.element_count() <= kMaxDevices
             ? shape.element_count()
             : 0;
}

absl::Status ParseDevices(Scanner& in, TileAssignment& tiles) {
  KILN_RETURN_IF_ERROR(in.Punctuation("="));
  KILN_ASSIGN_OR_RETURN(tiles.grid, in.Integers("[]"));
  const int64_t count = DeviceCount(tiles.grid);
  bool fits = count > 0;
  if (in.TryPunctuation("<=")) {
    KILN_ASSIGN_OR_RETURN(tiles.iota_dims, in.Integers("[]"));
    tiles.iota_order.resize(tiles.iota_dims.size());
    absl::c_iota(tiles.iota_order, 0);
    if (in.TryKeyword("T")) {
      KILN_ASSIGN_OR_RETURN(tiles.iota_order, in.Integers("()"));
    }
    fits = fits && DeviceCount(tiles.iota_dims) == count &&
           tiles.iota_order.size() == tiles.iota_dims.size() &&
           IsPermutation(tiles.iota_order);
  } else {
    do {
      KILN_ASSIGN_OR_RETURN(tiles.devices.emplace_back(), in.Integer());
    } while (in.TryPunctuation(","));
    fits =
        fits && tiles.devices.size() == count && IsPermutation(tiles.devices);
  }
  if (fits) return absl::OkStatus();
  return InvalidArgument(
      "the devices of a sharding do not fill its grid [%s]; expected each "
      "once, and at most %d",
      absl::StrJoin(tiles.grid, ","), kMaxDevices);
}

absl::Status ParseSubgroups(Scanner& in, TileAssignment& tiles) {
  if (in.TryKeyword("last_tile_dim_replicate")) {
    tiles.subgroups = {Kind::kReplicated};
  } else if (in.TryKeyword("last_tile_dims")) {
    KILN_RETURN_IF_ERROR(in.Punctuation("="));
    KILN_RETURN_IF_ERROR(in.List("{}", [&] {
      for (const Kind kind : {Kind::kReplicated, Kind::kManual}) {
        if (!in.TryKeyword(NameOf(kind))) continue;
        tiles.subgroups.push_back(kind);
        return absl::OkStatus();
      }
      return in.Expected("replicated or manual");
    }));
  }
  return tiles.subgroups.size() <= tiles.grid.size()
             ? absl::OkStatus()
             : InvalidArgument("a sharding has more subgroups than dimensions");
}

// After the opening brace.
absl::Status ParseOne(Scanner& in, TileAssignment& tiles) {
  KILN_ASSIGN_OR_RETURN(const int kind, hlo_text::ParseChoice(in, kKindNames));
  tiles.kind = static_cast<Kind>(kind);
  if (tiles.kind == Kind::kMaximal) {
    if (!in.TryKeyword("device")) return in.Expected("device");
    KILN_RETURN_IF_ERROR(in.Punctuation("="));
    KILN_ASSIGN_OR_RETURN(tiles.devices.emplace_back(), in.Integer());
  } else if (tiles.kind == Kind::kTiled) {
    KILN_RETURN_IF_ERROR(ParseDevices(in, tiles));
    KILN_RETURN_IF_ERROR(ParseSubgroups(in, tiles));
  }
  if (in.TryKeyword("metadata")) {
    KILN_RETURN_IF_ERROR(in.Punctuation("="));
    KILN_RETURN_IF_ERROR(in.SkipValue());
  }
  return in.Punctuation("}");
}

}  // namespace

Dims TileAssignment::Devices() const {
  if (!devices.empty()) return devices;
  return hlo_text::IotaGroups({1, DeviceCount(grid)}, iota_dims, iota_order)
      ->front();
}

std::string TileAssignment::ToString() const {
  std::string text = absl::StrCat("{", NameOf(kind));
  if (kind == Kind::kMaximal) absl::StrAppend(&text, " device=", devices[0]);
  if (kind != Kind::kTiled) return text + "}";
  absl::StrAppend(&text, "=[", absl::StrJoin(grid, ","), "]",
                  absl::StrJoin(devices, ","));
  if (devices.empty())
    absl::StrAppend(&text, "<=[", absl::StrJoin(iota_dims, ","), "]");
  if (!absl::c_is_sorted(iota_order))
    absl::StrAppend(&text, "T(", absl::StrJoin(iota_order, ","), ")");
  if (!subgroups.empty()) {
    auto append = [](std::string* out, Kind kind) {
      out->append(NameOf(kind));
    };
    absl::StrAppend(&text, " last_tile_dims={",
                    absl::StrJoin(subgroups, ", ", append), "}");
  }
  return text + "}";
}

absl::StatusOr<std::vector<TileAssignment>> ParseShardings(
    std::string_view text) {
  Scanner in(text, "<sharding>");
  std::vector<TileAssignment> all;
  Scanner inside = in;
  KILN_RETURN_IF_ERROR(inside.Punctuation("{"));
  if (inside.Peek() != '{' && inside.Peek() != '}') {
    KILN_RETURN_IF_ERROR(ParseOne(inside, all.emplace_back()));
    return all;
  }
  KILN_RETURN_IF_ERROR(in.List("{}", [&]() -> absl::Status {
    KILN_RETURN_IF_ERROR(in.Punctuation("{"));
    return ParseOne(in, all.emplace_back());
  }));
  return all;
}

std::string_view ShardingText(const HloInstruction& instruction) {
  for (const Annotation& annotation : instruction.spec().annotations) {
    if (annotation.name == kShardingAnnotation) return annotation.text;
  }
  return {};
}

std::string_view ShardingTargetOf(const HloInstruction& instruction) {
  if (instruction.opcode() != HloOpcode::kCustomCall ||
      instruction.operand_count() != 1) {
    return {};
  }
  for (const std::string_view target :
       {kShardingTarget, kFullToShardTarget, kShardToFullTarget}) {
    if (instruction.attrs<CustomCallAttrs>().target == target) return target;
  }
  return {};
}

Dims OpenDimensions(const HloInstruction& instruction) {
  if (ShardingTargetOf(instruction).empty()) return {};
  Scanner in(instruction.attrs<CustomCallAttrs>().backend_config, "");
  if (!in.TryKeyword(kOpenKey) || !in.TryPunctuation("=")) return {};
  return in.Integers("[]").value_or(Dims());
}

std::string OpenDimensionsConfig(absl::Span<const int64_t> dimensions) {
  if (dimensions.empty()) return "";
  return absl::StrCat(kOpenKey, "=[", absl::StrJoin(dimensions, ","), "]");
}

}  // namespace kiln
