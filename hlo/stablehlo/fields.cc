#include "hlo/stablehlo/fields.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "base/arithmetic.h"
#include "base/status.h"
#include "mlir/IR/BuiltinTypes.h"

namespace kiln::stablehlo {
namespace {

// Types are shared, so a few bytes can describe a huge tuple.
constexpr int64_t kMaxTupleParts = int64_t{1} << 20;
// Of a tensor that lists dimensions or devices.
constexpr int64_t kMaxListLength = int64_t{1} << 20;

absl::StatusOr<Shape> ArrayShapeOf(mlir::Type type) {
  llvm::ArrayRef<int64_t> dims;
  if (auto tensor = mlir::dyn_cast<mlir::RankedTensorType>(type)) {
    dims = tensor.getShape();
    type = tensor.getElementType();
  }
  auto name = mlir::dyn_cast<mlir::OpaqueType>(type);
  if (!name) return InvalidArgument("a value is no tensor, tuple or token");
  const std::optional<ElementType> element =
      ElementTypeFromName(name.getTypeData());
  if (!element) {
    return Unimplemented("%s types are not supported",
                         absl::CHexEscape(name.getTypeData()));
  }
  Dims extents(dims.begin(), dims.end());
  std::ranges::replace(extents, mlir::ShapedType::kDynamic, 0);
  Shape shape(*element, extents);
  for (int i = 0; i < std::min(shape.rank(), kMaxRank); ++i) {
    if (mlir::ShapedType::isDynamic(dims[i])) shape = shape.WithDynamic(i);
  }
  return shape;
}

absl::StatusOr<Shape> NestedShapeOf(mlir::Type type, int depth,
                                    int64_t& parts) {
  auto tuple = mlir::dyn_cast<mlir::TupleType>(type);
  if (!tuple) return ArrayShapeOf(type);
  parts += static_cast<int64_t>(tuple.size());
  if (depth > kMaxTupleDepth || parts > kMaxTupleParts) {
    return ResourceExhausted(
        "a tuple nests more than %d deep or has more than %d parts",
        kMaxTupleDepth, kMaxTupleParts);
  }
  std::vector<Shape> elements(tuple.size());
  for (size_t i = 0; i < elements.size(); ++i) {
    KILN_ASSIGN_OR_RETURN(elements[i],
                          NestedShapeOf(tuple.getType(i), depth + 1, parts));
  }
  return Shape::Tuple(std::move(elements));
}

// Preds take a bit each, low bit first. Some writers give each a byte.
std::optional<Literal> UnpackPreds(const Shape& shape, llvm::StringRef bytes) {
  const int64_t count = shape.element_count();
  if (bytes.size() == 1 && (count > 8 || bytes[0] == 0 || bytes[0] == '\xff')) {
    return Literal::Scalar(ElementType::kPred, bytes[0] != 0 ? 1 : 0);
  }
  const bool is_packed = bytes.size() == CeilDiv(count, 8);
  if (!is_packed && bytes.size() != count) return std::nullopt;
  Literal literal(shape);
  for (int64_t i = 0; i < count; ++i) {
    literal.SetBits(i, (is_packed ? bytes[i / 8] >> (i % 8) : bytes[i]) & 1);
  }
  return literal;
}

std::optional<Literal> Unpack(const Shape& shape, llvm::StringRef bytes) {
  if (shape.element_count() == 0) return Literal(shape);
  if (shape.type() == ElementType::kPred) return UnpackPreds(shape, bytes);
  const bool is_splat = bytes.size() == ByteWidth(shape.type());
  if (!is_splat && bytes.size() != shape.size_bytes()) return std::nullopt;
  Literal literal(is_splat ? Shape::Scalar(shape.type()) : shape);
  std::memcpy(literal.mutable_bytes().data(), bytes.data(), bytes.size());
  // The unused bits of a narrow type's byte must be clear.
  if (const int bits = BitWidth(shape.type()); bits < 8) {
    for (std::byte& byte : literal.mutable_bytes())
      byte &= static_cast<std::byte>((1 << bits) - 1);
  }
  return literal;
}

// Of an attribute that LiteralOf accepts.
mlir::ShapedType TypeOf(mlir::Attribute tensor) {
  return mlir::cast<mlir::ShapedType>(
      mlir::cast<mlir::OpaqueAttr>(tensor).getType());
}

}  // namespace

absl::StatusOr<Shape> ShapeOf(mlir::Type type) {
  int64_t parts = 0;
  KILN_ASSIGN_OR_RETURN(Shape shape, NestedShapeOf(type, 1, parts));
  KILN_RETURN_IF_ERROR(shape.Validate());
  return shape;
}

absl::StatusOr<Literal> LiteralOf(mlir::Attribute tensor) {
  auto stored = mlir::dyn_cast_or_null<mlir::OpaqueAttr>(tensor);
  if (!stored || !mlir::isa<mlir::RankedTensorType>(stored.getType())) {
    return InvalidArgument("a constant is no tensor");
  }
  KILN_ASSIGN_OR_RETURN(const Shape shape, ShapeOf(stored.getType()));
  std::optional<Literal> literal = Unpack(shape, stored.getAttrData());
  if (!literal) {
    return InvalidArgument("a constant of %v has %d bytes", shape,
                           stored.getAttrData().size());
  }
  return *std::move(literal);
}

OpMetadata MetadataOf(mlir::Location location) {
  OpMetadata metadata;
  // Beneath a call site, names are those of Python functions.
  bool in_stack = false;
  while (true) {
    if (auto named = mlir::dyn_cast<mlir::NameLoc>(location)) {
      // A name that ends in a colon is only that of JAX's primitive.
      const llvm::StringRef name = named.getName();
      if (!in_stack && metadata.op_name.empty() && !name.ends_with(":"))
        metadata.op_name = name;
      location = named.getChildLoc();
    } else if (auto site = mlir::dyn_cast<mlir::CallSiteLoc>(location)) {
      in_stack = true;
      location = site.getCallee();
    } else if (auto fused = mlir::dyn_cast<mlir::FusedLoc>(location);
               fused && !fused.getLocations().empty()) {
      location = fused.getLocations().front();
    } else {
      break;
    }
  }
  if (auto line = mlir::dyn_cast<mlir::FileLineColRange>(location)) {
    metadata.source_file = line.getFilename().str();
    metadata.source_line = line.getStartLine();
  }
  return metadata;
}

void Fields::Fail(std::string_view name, std::string_view expected) {
  status_.Update(InvalidArgument("its %s is not %s", name, expected));
}

template <typename Attr>
Attr Fields::Get(std::string_view name, std::string_view expected) {
  auto value = mlir::dyn_cast_or_null<Attr>(Find(name));
  if (!value) Fail(name, expected);
  return value;
}

int64_t Fields::Int(std::string_view name) {
  auto value = Get<mlir::IntegerAttr>(name, "an integer");
  return value ? value.getValue().trySExtValue().value_or(0) : 0;
}

double Fields::Float(std::string_view name) {
  auto value = Get<mlir::FloatAttr>(name, "a float");
  return value ? value.getValueAsDouble() : 0;
}

std::string Fields::String(std::string_view name) {
  auto value = Get<mlir::StringAttr>(name, "a string");
  return value ? value.str() : "";
}

llvm::ArrayRef<mlir::Attribute> Fields::List(std::string_view name) {
  auto value = Get<mlir::ArrayAttr>(name, "a list");
  return value ? value.getValue() : llvm::ArrayRef<mlir::Attribute>();
}

Dims Fields::IntsOf(mlir::Attribute tensor, std::string_view name) {
  const absl::StatusOr<Literal> literal = LiteralOf(tensor);
  if (literal.ok() &&
      (IsInteger(literal->type()) || literal->type() == ElementType::kPred)) {
    const int64_t count = TypeOf(tensor).getNumElements();
    if (count <= kMaxListLength) {
      Dims values(count);
      for (int64_t i = 0; i < count; ++i) {
        values[i] = literal->GetInt(literal->shape().is_scalar() ? 0 : i);
      }
      return values;
    }
  }
  Fail(name, "a constant list of integers");
  return {};
}

Dims Fields::Ints(std::string_view name, size_t count) {
  Dims values = Ints(name);
  if (values.size() != count) Fail(name, absl::StrCat("a list of ", count));
  values.resize(count);
  return values;
}

std::vector<Shape> Fields::LaidOut(std::string_view name,
                                   std::vector<Shape> shapes) {
  const llvm::ArrayRef<mlir::Attribute> layouts = List(name);
  bool fits = layouts.empty() || layouts.size() == shapes.size();
  for (size_t i = 0; fits && i < layouts.size(); ++i) {
    const Shape shape(shapes[i].type(), shapes[i].dims(),
                      IntsOf(layouts[i], name));
    fits = shapes[i].is_array() && shape.Validate().ok();
    if (fits) shapes[i] = shape;
  }
  if (!fits) Fail(name, "a list with a layout for each array");
  return shapes;
}

std::vector<Dims> Fields::Rows(std::string_view name) {
  const Dims values = Ints(name);
  std::vector<Dims> rows;
  if (values.empty()) return rows;
  const llvm::ArrayRef<int64_t> dims = TypeOf(Find(name)).getShape();
  for (size_t i = 0; i < values.size(); ++i) {
    if (dims.empty() || i % dims.back() == 0) rows.emplace_back();
    if (values[i] != -1) rows.back().push_back(values[i]);
  }
  return rows;
}

}  // namespace kiln::stablehlo
