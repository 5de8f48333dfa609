#ifndef KILN_BASE_SHAPE_H_
#define KILN_BASE_SHAPE_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/element_type.h"

namespace kiln {

// Limits on shapes, far above those of real programs.
inline constexpr int kMaxRank = 64;
inline constexpr int kMaxTupleDepth = 64;
inline constexpr int64_t kMaxArrayBytes = int64_t{1} << 56;

// A list of extents, of dimension numbers or of indices.
using Dims = absl::InlinedVector<int64_t, 6>;

// The path from a tuple to one of its parts; empty for the whole.
using ShapeIndex = absl::InlinedVector<int64_t, 2>;

// An array's element type, extents and layout, or a tuple of shapes.
class Shape {
 public:
  // The empty tuple.
  Shape() = default;
  // A row-major array.
  Shape(ElementType type, absl::Span<const int64_t> dims);
  // `minor_to_major` lists the dimensions from the fastest to the slowest.
  Shape(ElementType type, absl::Span<const int64_t> dims,
        absl::Span<const int64_t> minor_to_major);

  static Shape Scalar(ElementType type) { return {type, {}}; }
  static Shape Tuple(std::vector<Shape> elements);

  bool is_tuple() const { return is_tuple_; }
  bool is_array() const { return !is_tuple_; }
  bool is_scalar() const { return is_array() && dims_.empty(); }

  // Arrays only.
  ElementType type() const { return type_; }
  int rank() const { return static_cast<int>(dims_.size()); }
  int64_t dim(int64_t i) const { return dims_[i]; }
  absl::Span<const int64_t> dims() const { return dims_; }
  absl::Span<const int64_t> minor_to_major() const { return minor_to_major_; }
  int64_t element_count() const;
  // The extents in the order of memory, slowest first.
  Dims PhysicalDims() const;
  Shape WithType(ElementType type) const;
  // A dynamic dimension's extent is only its bound, or 0 if it has none.
  bool is_dynamic(int64_t i) const { return (dynamic_dims_ >> i & 1) != 0; }
  Shape WithDynamic(int64_t i, bool dynamic = true) const;

  // Tuples only.
  absl::Span<const Shape> elements() const { return elements_; }

  // For a tuple, these cover all the arrays in it.
  int64_t size_bytes() const;
  bool IsStatic() const;
  bool IsRowMajor() const;
  Shape WithRowMajorLayout() const;

  bool HasSubshape(const ShapeIndex& index) const;
  const Shape& Subshape(const ShapeIndex& index) const;
  // The indices of all arrays, depth first. An array has one, the empty index.
  std::vector<ShapeIndex> LeafIndices() const;

  // Checks the extents, the layout and the limits above. Everything else here
  // assumes a valid shape, so call this on any that comes from outside.
  absl::Status Validate() const;

  // "f32[3,5]" and "f32[3,5]{1,0}".
  std::string ToString() const;
  std::string ToStringWithLayout() const;

  // Equality includes layouts and which dimensions are dynamic; compatibility
  // leaves both out.
  bool operator==(const Shape& other) const = default;
  bool IsCompatible(const Shape& other) const;

  template <typename H>
  friend H AbslHashValue(H state, const Shape& shape) {
    return H::combine(std::move(state), shape.is_tuple_, shape.type_,
                      shape.dims_, shape.minor_to_major_, shape.elements_);
  }
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Shape& shape) {
    sink.Append(shape.ToString());
  }

 private:
  bool is_tuple_ = true;
  ElementType type_ = ElementType::kPred;
  Dims dims_;
  Dims minor_to_major_;
  uint64_t dynamic_dims_ = 0;  // A bit for each dimension.
  std::vector<Shape> elements_;
};

// "{1,0}"
std::string ShapeIndexToString(const ShapeIndex& index);

// Whether `values` holds each of 0 .. size - 1 once.
bool IsPermutation(absl::Span<const int64_t> values);

// The elements between neighbours along each dimension of a row-major array.
Dims RowMajorStrides(absl::Span<const int64_t> dims);

}  // namespace kiln

#endif  // KILN_BASE_SHAPE_H_
