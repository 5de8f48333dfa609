#ifndef KILN_HLO_STABLEHLO_FIELDS_H_
#define KILN_HLO_STABLEHLO_FIELDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/literal.h"
#include "base/shape.h"
#include "hlo/attributes.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Location.h"
#include "mlir/IR/Types.h"

// Kiln's values for what ParseBytecode leaves in MLIR's.

namespace kiln::stablehlo {

// The result is valid. Its dynamic dimensions have no bounds.
absl::StatusOr<Shape> ShapeOf(mlir::Type type);

// A tensor's elements, or only a scalar if it is stored as a splat.
absl::StatusOr<Literal> LiteralOf(mlir::Attribute tensor);

// JAX's name for an op, and the innermost line of the user's that made it.
OpMetadata MetadataOf(mlir::Location location);

// Reads the entries of a dictionary. One that is missing, or of another kind,
// gives a default value and leaves an error in status().
class Fields {
 public:
  explicit Fields(mlir::DictionaryAttr entries) : entries_(entries) {}

  const absl::Status& status() const { return status_; }
  void Fail(std::string_view name, std::string_view expected);

  // Null if there is none, which is no error.
  mlir::Attribute Find(std::string_view name) const {
    return entries_ ? entries_.get(name) : nullptr;
  }

  // Those of an entry that is a dictionary, or else none.
  Fields Nested(std::string_view name) const {
    return Fields(mlir::dyn_cast_or_null<mlir::DictionaryAttr>(Find(name)));
  }

  int64_t Int(std::string_view name);
  bool Bool(std::string_view name) { return Int(name) != 0; }
  double Float(std::string_view name);
  std::string String(std::string_view name);
  llvm::ArrayRef<mlir::Attribute> List(std::string_view name);
  // The integers of a tensor, in row-major order.
  Dims Ints(std::string_view name) { return IntsOf(Find(name), name); }
  // The same, where there must be `count`.
  Dims Ints(std::string_view name, size_t count);
  // The shapes, in the layouts of a list that is empty or has one for each.
  std::vector<Shape> LaidOut(std::string_view name, std::vector<Shape> shapes);
  // The rows of a matrix, without the -1 that pads the short ones.
  std::vector<Dims> Rows(std::string_view name);

  // The element of `values` that an enum's number picks.
  template <typename T, size_t kCount>
  T Pick(std::string_view name, const T (&values)[kCount]) {
    const auto number = static_cast<uint64_t>(Int(name));
    if (number < kCount) return values[number];
    Fail(name, "a known case");
    return values[0];
  }

 private:
  template <typename Attr>
  Attr Get(std::string_view name, std::string_view expected);
  Dims IntsOf(mlir::Attribute tensor, std::string_view name);

  mlir::DictionaryAttr entries_;
  absl::Status status_;
};

}  // namespace kiln::stablehlo

#endif  // KILN_HLO_STABLEHLO_FIELDS_H_
