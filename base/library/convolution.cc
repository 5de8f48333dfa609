#include "base/library/convolution.h"

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/status.h"

namespace kiln {
namespace {

constexpr std::string_view kResultNames[] = {"input", "filter", "output"};

// How far the window can move along a dimension.
int64_t Slack(const ConvolutionCall& call, size_t i) {
  return call.input[i] + 2 * call.padding[i] -
         ((call.filter[i] - 1) * call.dilations[i] + 1);
}

}  // namespace

std::vector<Field> ConvolutionCall::Fields() {
  return {{"result", result, kResultNames},
          {"type", type},
          {"batch", batch},
          {"input_features", input_features},
          {"output_features", output_features},
          {"groups", groups},
          {"input", input},
          {"filter", filter},
          {"strides", strides},
          {"padding", padding},
          {"dilations", dilations},
          {"tf32", tf32},
          {"workspace", workspace_bytes},
          {"autotune", autotune},
          {"deterministic", deterministic}};
}

absl::StatusOr<CallSignature> ConvolutionCall::Signature() const {
  if (!IsFloat(type)) {
    return InvalidArgument("its type is %v; expected a float", type);
  }
  auto fits = [](const Dims& values, size_t count, int64_t least) {
    return values.size() == count && absl::c_all_of(values, [&](int64_t value) {
             return value >= least &&
                    value <= std::numeric_limits<int32_t>::max();
           });
  };
  const size_t rank = input.size();
  if (!fits({batch, input_features, output_features, groups}, 4, 1) ||
      input_features % groups != 0 || output_features % groups != 0) {
    return InvalidArgument(
        "expected a positive 32-bit batch and features, in whole groups");
  }
  if (!fits(input, rank, 1) || !fits(filter, rank, 1) ||
      !fits(strides, rank, 1) || !fits(dilations, rank, 1) ||
      !fits(padding, rank, 0)) {
    return InvalidArgument(
        "expected %d positive 32-bit numbers in each list; padding may be 0",
        rank);
  }
  for (size_t i = 0; i < rank; ++i) {
    if (Slack(*this, i) >= 0) continue;
    return InvalidArgument("the filter is wider than the input in dimension %d",
                           i);
  }
  CallSignature signature = {.inputs = Arrays(),
                             .workspace_bytes = workspace_bytes};
  const auto computed = signature.inputs.begin() + static_cast<int>(result);
  signature.outputs = {*computed};
  signature.inputs.erase(computed);
  return signature;
}

std::vector<Shape> ConvolutionCall::Arrays() const {
  Dims output(input.size());
  for (size_t i = 0; i < output.size(); ++i) {
    output[i] = Slack(*this, i) / strides[i] + 1;
  }
  auto shape = [&](int64_t first, Dims dims, int64_t last) {
    dims.insert(dims.begin(), first);
    dims.push_back(last);
    return Shape(type, dims);
  };
  return {shape(batch, input, input_features),
          shape(output_features, filter, input_features / groups),
          shape(batch, output, output_features)};
}

}  // namespace kiln
