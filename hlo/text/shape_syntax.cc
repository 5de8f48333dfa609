#include "hlo/text/shape_syntax.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/element_type.h"
#include "base/status.h"

namespace kiln::hlo_text {
namespace {

constexpr std::string_view kUnsupportedTypes[] = {"f6e2m3fn", "f6e3m2fn",
                                                  "opaque", "s1", "u1"};

absl::StatusOr<ElementType> ParseElementType(Scanner& in) {
  const Scanner start = in;
  const std::string_view word = in.TryWord();
  if (std::optional<ElementType> type = ElementTypeFromName(word)) return *type;
  if (word.empty()) return start.Expected("a shape");
  const std::string known = absl::StrJoin(kAllElementTypes, ", ");
  return in.At(
      start.offset(),
      IsTypeName(word)
          ? Unimplemented("type %s is not supported; Kiln has %s", word, known)
          : InvalidArgument("unknown type '%s'; expected one of %s", word,
                            known));
}

// Adds the numbers of the dimensions written `?` or `<=bound` to `dynamic`.
absl::StatusOr<Dims> ParseExtents(Scanner& in, Dims& dynamic) {
  Dims dims;
  KILN_RETURN_IF_ERROR(in.List("[]", [&]() -> absl::Status {
    if (dims.size() == kMaxRank) {
      return in.At(in.offset(),
                   InvalidArgument("rank exceeds the limit of %d", kMaxRank));
    }
    const int64_t dim = std::ssize(dims);
    int64_t& extent = dims.emplace_back();
    if (in.TryPunctuation("?")) {
      dynamic.push_back(dim);
      return absl::OkStatus();
    }
    const bool is_bound = in.TryPunctuation("<=");
    KILN_ASSIGN_OR_RETURN(extent, in.Integer());
    if (is_bound && extent != 0) dynamic.push_back(dim);
    return absl::OkStatus();
  }));
  return dims;
}

// Reads one of the properties after a layout's colon, such as `T(8,128)`.
absl::Status ParseLayoutProperty(Scanner& in, ElementType type,
                                 bool* saw_tiles) {
  const size_t start = in.offset();
  auto refuse = [&](std::string_view what) {
    return in.At(start,
                 Unimplemented("a layout with %s is not supported", what));
  };
  auto argument = [&]() -> absl::StatusOr<int64_t> {
    KILN_RETURN_IF_ERROR(in.Punctuation("("));
    KILN_ASSIGN_OR_RETURN(const int64_t value, in.Integer());
    KILN_RETURN_IF_ERROR(in.Punctuation(")"));
    return value;
  };
  if (in.TryKeyword("T")) {
    if (saw_tiles != nullptr) *saw_tiles = true;
    while (in.Peek() == '(') KILN_RETURN_IF_ERROR(in.SkipValue());
    return absl::OkStatus();
  }
  // Where an array lives does not change its value.
  if (in.TryKeyword("S")) return argument().status();
  if (in.TryKeyword("E")) {
    KILN_ASSIGN_OR_RETURN(const int64_t bits, argument());
    return bits == 0 || bits == BitWidth(type)
               ? absl::OkStatus()
               : refuse("an element size, E(n), other than its type's");
  }
  if (in.TryKeyword("L")) return refuse("tail padding, L(n),");
  if (in.TryKeyword("D")) return refuse("sparse dimensions, D(...),");
  if (in.TryKeyword("P")) return refuse("a physical shape, P(...),");
  if (in.TryKeyword("M")) return refuse("a metadata prefix, M(n),");
  if (in.TryKeyword("SC")) return refuse("a split, SC(...),");
  return in.Expected("'}' or a layout property, such as T(8,128)");
}

// A brace after a shape may also open the body of a computation.
bool AtLayout(Scanner in) {
  return in.TryPunctuation("{") &&
         (absl::ascii_isdigit(in.Peek()) || in.Peek() == '-' ||
          in.Peek() == ':' || in.Peek() == '}');
}

bool AtBufferShape(Scanner in) {
  return in.TryKeyword("b") && in.Peek() == '(';
}

absl::StatusOr<Shape> ParseArrayShape(Scanner& in, bool* saw_tiles) {
  if (AtBufferShape(in)) {
    return in.At(in.offset(),
                 Unimplemented("buffer types, b(...), are not supported"));
  }
  KILN_ASSIGN_OR_RETURN(const ElementType type, ParseElementType(in));
  Dims dynamic;
  KILN_ASSIGN_OR_RETURN(const Dims dims, ParseExtents(in, dynamic));
  auto with_dynamic = [&](Shape shape) {
    for (int64_t dim : dynamic) shape = shape.WithDynamic(dim);
    return shape;
  };
  if (!AtLayout(in)) return with_dynamic(Shape(type, dims));

  in.TryPunctuation("{");
  Dims minor_to_major;
  if (in.Peek() != ':' && in.Peek() != '}') {
    do {
      KILN_ASSIGN_OR_RETURN(minor_to_major.emplace_back(), in.Integer());
    } while (in.TryPunctuation(","));
  }
  if (in.TryPunctuation(":")) {
    while (in.Peek() != '}') {
      KILN_RETURN_IF_ERROR(ParseLayoutProperty(in, type, saw_tiles));
    }
  }
  KILN_RETURN_IF_ERROR(in.Punctuation("}"));
  return with_dynamic(Shape(type, dims, minor_to_major));
}

absl::StatusOr<Shape> ParseShapeAtDepth(Scanner& in, bool* saw_tiles,
                                        int depth) {
  const size_t start = in.offset();
  if (in.Peek() != '(') {
    KILN_ASSIGN_OR_RETURN(Shape array, ParseArrayShape(in, saw_tiles));
    KILN_RETURN_IF_ERROR(in.At(start, array.Validate()));
    return array;
  }
  if (depth == kMaxTupleDepth) {
    return in.At(start,
                 InvalidArgument("tuples nest deeper than the limit of %d",
                                 kMaxTupleDepth));
  }
  std::vector<Shape> elements;
  KILN_RETURN_IF_ERROR(in.List("()", [&]() -> absl::Status {
    KILN_ASSIGN_OR_RETURN(elements.emplace_back(),
                          ParseShapeAtDepth(in, saw_tiles, depth + 1));
    return absl::OkStatus();
  }));
  return Shape::Tuple(std::move(elements));
}

}  // namespace

bool AtShape(Scanner in) {
  return in.Peek() == '(' || AtBufferShape(in) ||
         (!in.TryWord().empty() && in.Peek() == '[');
}

absl::StatusOr<Shape> ParseShape(Scanner& in, bool* saw_tiles) {
  return ParseShapeAtDepth(in, saw_tiles, 0);
}

absl::StatusOr<ShapeIndex> ParseShapeIndex(Scanner& in) {
  KILN_ASSIGN_OR_RETURN(const Dims index, in.Integers());
  return ShapeIndex(index.begin(), index.end());
}

bool IsTypeName(std::string_view word) {
  return ElementTypeFromName(word).has_value() ||
         absl::c_linear_search(kUnsupportedTypes, word);
}

}  // namespace kiln::hlo_text
