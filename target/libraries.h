#ifndef KILN_TARGET_LIBRARIES_H_
#define KILN_TARGET_LIBRARIES_H_

#include <cstdint>
#include <vector>

#include "base/element_type.h"
#include "target/device_spec.h"

namespace kiln {

// One combination of types that the matrix library multiplies.
struct GemmTypes {
  ElementType a;
  ElementType b;
  ElementType d;
  // Whether it takes alpha, beta, a bias and an activation.
  bool epilogue = false;
  // Whether k must be the contiguous dimension of both operands.
  bool contiguous_k = false;
  // What m and k must be multiples of.
  int64_t multiple = 1;
};

// What an architecture's libraries accept, and where they are worth a call.
struct LibrarySpec {
  std::vector<GemmTypes> gemm_types;
  // A generated kernel is the better choice if m, n or k is less than the one,
  // or their product is less than the other.
  int64_t min_gemm_side = 8;
  int64_t min_gemm_volume = 8192;
  int64_t max_gemm_side = (int64_t{1} << 31) - 1;
  int64_t max_gemm_workspace_bytes = 0;

  // The input, the filter and the output have one type.
  std::vector<ElementType> convolution_types;
  int min_spatial_rank = 2;
  int max_spatial_rank = 3;
  // For each array, and each number in a window.
  int64_t max_tensor_elements = (int64_t{1} << 31) - 1;
  int64_t max_convolution_workspace_bytes = int64_t{128} << 20;

  // Even a small call gets this much.
  int64_t min_workspace_bytes = int64_t{1} << 20;
  // Tensor cores run at full speed only on rows that are multiples of this.
  int64_t row_alignment_bytes = 16;
  // A call with fewer multiplies, and fewer bytes of arrays, takes little
  // longer than a launch. It is neither padded nor timed.
  int64_t large_call_multiplies = int64_t{1} << 27;
  int64_t large_call_bytes = int64_t{1} << 20;

  // Queries, keys, values and results have one type.
  std::vector<ElementType> attention_types = {ElementType::kF16,
                                              ElementType::kBF16};
  // Of the features of a head, and of each stride and offset.
  int64_t attention_multiple = 8;
  int64_t max_attention_depth = 128;
  // Of the batch, and of the heads.
  int64_t max_attention_count = 65535;
  // Fewer scores in a row are not worth the seconds that cuDNN takes to plan.
  int64_t min_attention_keys = 16;
};

inline bool HasLibraries(const DeviceSpec& device) {
  return device.api == DeviceApi::kCuda;
}
// Of a device that has them.
LibrarySpec LibrariesOf(const DeviceSpec& device);

}  // namespace kiln

#endif  // KILN_TARGET_LIBRARIES_H_
