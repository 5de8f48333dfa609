#ifndef KILN_BASE_LIBRARY_CONVOLUTION_H_
#define KILN_BASE_LIBRARY_CONVOLUTION_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/element_type.h"
#include "base/library/fields.h"
#include "base/shape.h"

namespace kiln {

// The array that a call computes. Its inputs are the other two, in this order.
enum class ConvolutionResult : uint8_t { kInput, kFilter, kOutput };

// The cross-correlation of an input with a filter, or one of its gradients:
//
//   output[n, o, k] = sum over r and c of
//       input[n, o * stride - padding + r * dilation, c] * filter[k, r, c]
//
// where o and r are spatial indices, and c stays within the group of k.
struct ConvolutionCall {
  static constexpr std::string_view kKind = "convolution";

  ConvolutionResult result = ConvolutionResult::kOutput;
  ElementType type = ElementType::kF32;
  int64_t batch = 0;
  int64_t input_features = 0;
  int64_t output_features = 0;
  int64_t groups = 1;
  // One entry for each spatial dimension. Both ends get the padding.
  Dims input;
  Dims filter;
  Dims strides;
  Dims padding;
  Dims dilations;
  // Whether f32 operands may be rounded to 10 bits of mantissa.
  bool tf32 = false;
  int64_t workspace_bytes = 0;
  // Whether a device may time several algorithms, and take the fastest.
  bool autotune = false;
  // Whether every run must give the same bits.
  bool deterministic = false;

  std::vector<Field> Fields();
  absl::StatusOr<CallSignature> Signature() const;

  // Of a valid call: the input, the filter and the output, features last.
  std::vector<Shape> Arrays() const;
};

}  // namespace kiln

#endif  // KILN_BASE_LIBRARY_CONVOLUTION_H_
