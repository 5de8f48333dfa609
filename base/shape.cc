#include "base/shape.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/arithmetic.h"
#include "base/status.h"

namespace kiln {
namespace {

std::string Describe(const Shape& shape, bool with_layout) {
  if (shape.is_tuple()) {
    auto append = [&](std::string* out, const Shape& element) {
      out->append(Describe(element, with_layout));
    };
    return absl::StrCat("(", absl::StrJoin(shape.elements(), ", ", append),
                        ")");
  }
  std::string text = absl::StrCat(shape.type(), "[");
  for (int i = 0; i < shape.rank(); ++i) {
    const bool is_dynamic = i < kMaxRank && shape.is_dynamic(i);
    if (i > 0) text += ',';
    if (is_dynamic && shape.dim(i) == 0) {
      text += '?';
    } else {
      absl::StrAppend(&text, is_dynamic ? "<=" : "", shape.dim(i));
    }
  }
  text += "]";
  if (with_layout && !shape.minor_to_major().empty()) {
    absl::StrAppend(&text, "{", absl::StrJoin(shape.minor_to_major(), ","),
                    "}");
  }
  return text;
}

absl::Status ValidateArray(const Shape& shape) {
  if (shape.rank() > kMaxRank) {
    return InvalidArgument("rank %d exceeds the limit of %d", shape.rank(),
                           kMaxRank);
  }
  // Empty dimensions count as 1, so that no partial product overflows either.
  int64_t size_bytes = ByteWidth(shape.type());
  for (int64_t extent : shape.dims()) {
    if (extent < 0) return InvalidArgument("%v has a negative size", shape);
    if (extent > kMaxArrayBytes / size_bytes) {
      return InvalidArgument("%v exceeds the limit of %d bytes for an array",
                             shape, kMaxArrayBytes);
    }
    size_bytes *= std::max<int64_t>(extent, 1);
  }
  if (shape.minor_to_major().size() != shape.rank() ||
      !IsPermutation(shape.minor_to_major())) {
    return InvalidArgument(
        "layout {%s} of %v must list each of its %d dimensions once",
        absl::StrJoin(shape.minor_to_major(), ","), shape, shape.rank());
  }
  return absl::OkStatus();
}

absl::Status ValidateAtDepth(const Shape& shape, int depth) {
  if (shape.is_array()) return ValidateArray(shape);
  if (depth >= kMaxTupleDepth) {
    return InvalidArgument("tuples nest deeper than the limit of %d",
                           kMaxTupleDepth);
  }
  for (const Shape& element : shape.elements()) {
    KILN_RETURN_IF_ERROR(ValidateAtDepth(element, depth + 1));
  }
  return absl::OkStatus();
}

void CollectLeaves(const Shape& shape, ShapeIndex& index,
                   std::vector<ShapeIndex>& leaves) {
  if (shape.is_array()) return leaves.push_back(index);
  for (int64_t i = 0; i < shape.elements().size(); ++i) {
    index.push_back(i);
    CollectLeaves(shape.elements()[i], index, leaves);
    index.pop_back();
  }
}

}  // namespace

Shape::Shape(ElementType type, absl::Span<const int64_t> dims)
    : is_tuple_(false),
      type_(type),
      dims_(dims.begin(), dims.end()),
      minor_to_major_(dims.size()) {
  std::iota(minor_to_major_.rbegin(), minor_to_major_.rend(), 0);
}

Shape::Shape(ElementType type, absl::Span<const int64_t> dims,
             absl::Span<const int64_t> minor_to_major)
    : is_tuple_(false),
      type_(type),
      dims_(dims.begin(), dims.end()),
      minor_to_major_(minor_to_major.begin(), minor_to_major.end()) {}

Shape Shape::Tuple(std::vector<Shape> elements) {
  Shape tuple;
  tuple.elements_ = std::move(elements);
  return tuple;
}

int64_t Shape::element_count() const { return Product(dims_); }

Dims Shape::PhysicalDims() const {
  Dims physical;
  for (int i = rank() - 1; i >= 0; --i) {
    physical.push_back(dims_[minor_to_major_[i]]);
  }
  return physical;
}

Shape Shape::WithType(ElementType type) const {
  Shape shape = *this;
  shape.type_ = type;
  return shape;
}

Shape Shape::WithDynamic(int64_t i, bool dynamic) const {
  Shape shape = *this;
  shape.dynamic_dims_ ^= static_cast<uint64_t>(dynamic != is_dynamic(i)) << i;
  return shape;
}

bool Shape::IsStatic() const {
  return dynamic_dims_ == 0 &&
         absl::c_all_of(elements_, std::mem_fn(&Shape::IsStatic));
}

int64_t Shape::size_bytes() const {
  if (is_array()) return element_count() * ByteWidth(type_);
  int64_t total = 0;
  for (const Shape& element : elements_) total += element.size_bytes();
  return total;
}

bool Shape::IsRowMajor() const {
  return absl::c_is_sorted(minor_to_major_, std::greater<>()) &&
         absl::c_all_of(elements_, std::mem_fn(&Shape::IsRowMajor));
}

Shape Shape::WithRowMajorLayout() const {
  Shape shape = *this;
  shape.minor_to_major_.resize(dims_.size());
  std::iota(shape.minor_to_major_.rbegin(), shape.minor_to_major_.rend(), 0);
  for (Shape& element : shape.elements_) element = element.WithRowMajorLayout();
  return shape;
}

bool Shape::HasSubshape(const ShapeIndex& index) const {
  const Shape* part = this;
  for (int64_t i : index) {
    if (i < 0 || i >= part->elements_.size()) return false;
    part = &part->elements_[i];
  }
  return true;
}

const Shape& Shape::Subshape(const ShapeIndex& index) const {
  const Shape* part = this;
  for (int64_t i : index) part = &part->elements_[i];
  return *part;
}

std::vector<ShapeIndex> Shape::LeafIndices() const {
  std::vector<ShapeIndex> leaves;
  ShapeIndex index;
  CollectLeaves(*this, index, leaves);
  return leaves;
}

absl::Status Shape::Validate() const { return ValidateAtDepth(*this, 0); }

std::string Shape::ToString() const { return Describe(*this, false); }
std::string Shape::ToStringWithLayout() const { return Describe(*this, true); }

bool Shape::IsCompatible(const Shape& other) const {
  return is_tuple_ == other.is_tuple_ && type_ == other.type_ &&
         dims_ == other.dims_ &&
         absl::c_equal(elements_, other.elements_,
                       std::mem_fn(&Shape::IsCompatible));
}

std::string ShapeIndexToString(const ShapeIndex& index) {
  return absl::StrCat("{", absl::StrJoin(index, ","), "}");
}

bool IsPermutation(absl::Span<const int64_t> values) {
  std::vector<bool> seen(values.size());
  for (int64_t value : values) {
    if (value < 0 || value >= values.size() || seen[value]) return false;
    seen[value] = true;
  }
  return true;
}

Dims RowMajorStrides(absl::Span<const int64_t> dims) {
  Dims strides(dims.size(), 1);
  for (size_t i = dims.size(); i > 1; --i) {
    strides[i - 2] = strides[i - 1] * dims[i - 1];
  }
  return strides;
}

}  // namespace kiln
