#ifndef KILN_OPTIMIZER_LINEAR_ALGEBRA_ARRAY_BUILDER_H_
#define KILN_OPTIMIZER_LINEAR_ALGEBRA_ARRAY_BUILDER_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/element_type.h"
#include "base/library/descriptor.h"
#include "base/shape.h"
#include "hlo/attributes.h"
#include "hlo/instruction.h"
#include "optimizer/builder.h"

namespace kiln {

// The arithmetic that surrounds a library call, or stands in for one. Real and
// complex arrays are treated alike.
class ArrayBuilder {
 public:
  using Array = HloInstruction*;

  explicit ArrayBuilder(HloBuilder& hlo, bool has_libraries = true)
      : hlo_(hlo), has_libraries_(has_libraries) {}

  HloBuilder& hlo() const { return hlo_; }
  bool has_libraries() const { return has_libraries_; }

  // An array of `shape` whose elements are all `value`. A complex NaN has NaN
  // in both parts.
  Array Fill(const Shape& shape, double value) const;
  Array Compare(CompareDirection direction, Array lhs, Array rhs) const;
  Array Select(Array condition, Array on_true, Array on_false) const;

  Array Real(Array array) const;
  Array Imag(Array array) const;
  Array Complex(Array real, Array imaginary) const;
  Array Conjugate(Array array) const;
  Array Scale(Array array, double factor) const;

  // Returns the outputs, which are given the shapes `outputs`.
  absl::StatusOr<std::vector<Array>> Call(
      LibraryDescriptor descriptor, std::vector<Array> inputs,
      const std::vector<Shape>& outputs) const;

 private:
  HloBuilder& hlo_;
  bool has_libraries_;
};

// 0, 1, ..., count - 1
Dims FirstDims(int64_t count);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_LINEAR_ALGEBRA_ARRAY_BUILDER_H_
