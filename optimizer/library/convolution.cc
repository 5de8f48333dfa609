#include "optimizer/library/convolution.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/arithmetic.h"
#include "base/library/convolution.h"
#include "base/library/descriptor.h"
#include "base/literal.h"
#include "hlo/opcode.h"
#include "optimizer/builder.h"

namespace kiln {
namespace {

Dims Around(int64_t first, Dims middle, int64_t last) {
  middle.insert(middle.begin(), first);
  middle.push_back(last);
  return middle;
}

// One spatial dimension of an HLO convolution.
struct Axis {
  WindowDim window;
  int64_t input;
  int64_t output;
};

// A call, and the padding around it for each spatial dimension: of the result
// for an input gradient, and else of the first operand.
struct Plan {
  ConvolutionCall call;
  std::vector<PadDim> pads = {};
  // How many of the call's features are zeros that were added.
  int64_t added_input_features = 0;
  int64_t added_output_features = 0;

  void AddAxis(int64_t input, int64_t filter, int64_t stride, int64_t padding,
               int64_t dilation, PadDim pad) {
    call.input.push_back(input);
    call.filter.push_back(filter);
    call.strides.push_back(stride);
    call.padding.push_back(padding);
    call.dilations.push_back(dilation);
    pads.push_back(pad);
  }
};

// Slides a filter of `filter` taps over HLO's input, to `outputs` places.
void AddSlidingAxis(const Axis& axis, int64_t filter, int64_t dilation,
                    int64_t outputs, int64_t stride, Plan& plan) {
  const int64_t low = axis.window.pad_low;
  const int64_t holes = axis.window.base_dilation - 1;
  const int64_t span = (outputs - 1) * stride + (filter - 1) * dilation + 1;
  const int64_t unused = axis.input + 2 * low - span;
  if (holes == 0 && low >= 0 && unused >= 0 && unused < stride) {
    return plan.AddAxis(axis.input, filter, stride, low, dilation, {});
  }
  const int64_t dilated = axis.input + (axis.input - 1) * holes;
  plan.AddAxis(span, filter, stride, 0, dilation,
               {low, span - low - dilated, holes});
}

// HLO's input is the gradient of a forward pass's output, and its holes are
// that pass's stride. The library's padding crops the result at both ends;
// whatever else HLO crops or adds is left to a pad.
void AddSpreadingAxis(const Axis& axis, Plan& plan) {
  const WindowDim& window = axis.window;
  const int64_t stride = window.base_dilation;
  const int64_t reach = (window.size - 1) * window.window_dilation;
  const int64_t whole = (axis.input - 1) * stride + reach + 1;
  const int64_t crop = reach - window.pad_low;
  const int64_t padding = std::max<int64_t>(
      0, std::min(crop, whole + stride - 1 - crop - axis.output));
  const int64_t wanted = axis.output + crop - padding;
  const int64_t least = whole - 2 * padding;
  const int64_t extent = std::clamp(wanted, least, least + stride - 1);
  plan.AddAxis(extent, window.size, stride, padding, window.window_dilation,
               {padding - crop, wanted - extent, 0});
}

ConvolutionResult Classify(const HloInstruction& convolution,
                           const std::vector<Axis>& axes) {
  const auto& attrs = convolution.attrs<ConvolutionAttrs>();
  if (attrs.batch_group_count > 1) return ConvolutionResult::kFilter;
  bool strided = false;
  bool spreads = convolution.operand(1)->opcode() == HloOpcode::kReverse;
  bool wide = attrs.feature_group_count == 1 &&
              attrs.dims.input_batch > attrs.dims.input_feature;
  for (const auto& [window, input, output] : axes) {
    strided |= window.stride > 1;
    spreads |= window.base_dilation > 1 || window.reversed;
    wide &= window.size >= output;
  }
  if (spreads && !strided) return ConvolutionResult::kInput;
  return wide ? ConvolutionResult::kFilter : ConvolutionResult::kOutput;
}

// Rounds up a number of features for the tensor cores. They repay what the
// three colours of an image need, but no more.
int64_t AlignedFeatures(int64_t features, ElementType type,
                        const LibrarySpec& spec) {
  constexpr int64_t kMaxGrowth = 3;
  const int64_t aligned =
      RoundUp(features, spec.row_alignment_bytes / ByteWidth(type));
  return aligned <= kMaxGrowth * features ? aligned : features;
}

Plan PlanCall(const HloInstruction& convolution, const LibraryPolicy& policy) {
  const auto& attrs = convolution.attrs<ConvolutionAttrs>();
  const ConvolutionDims& dims = attrs.dims;
  const Shape& input = convolution.operand(0)->shape();
  const Shape& output = convolution.shape();
  std::vector<Axis> axes(attrs.window.dims.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i] = {attrs.window.dims[i], input.dim(dims.input_spatial[i]),
               output.dim(dims.output_spatial[i])};
  }

  const int64_t bytes = input.size_bytes() + output.size_bytes() +
                        convolution.operand(1)->shape().size_bytes();
  Plan plan = {{
      .result = Classify(convolution, axes),
      .type = output.type(),
      .batch = input.dim(dims.input_batch),
      .input_features = input.dim(dims.input_feature),
      .output_features = output.dim(dims.output_feature),
      .groups = attrs.feature_group_count * attrs.batch_group_count,
      .tf32 = output.type() == ElementType::kF32 &&
              policy.AllowsTf32(attrs.precision),
      .workspace_bytes =
          std::clamp(RoundUp(2 * bytes, 256), policy.spec.min_workspace_bytes,
                     policy.spec.max_convolution_workspace_bytes),
  }};
  ConvolutionCall& call = plan.call;
  for (size_t i = axes.size(); i < policy.spec.min_spatial_rank; ++i) {
    plan.AddAxis(1, 1, 1, 0, 1, {});
  }
  plan.pads.clear();
  switch (call.result) {
    case ConvolutionResult::kOutput:
      for (const Axis& axis : axes) {
        AddSlidingAxis(axis, axis.window.size, axis.window.window_dilation,
                       axis.output, axis.window.stride, plan);
      }
      break;
    case ConvolutionResult::kFilter:
      std::swap(call.batch, call.input_features);
      for (const Axis& axis : axes) {
        AddSlidingAxis(axis, axis.output, axis.window.stride, axis.window.size,
                       axis.window.window_dilation, plan);
      }
      break;
    case ConvolutionResult::kInput:
      std::swap(call.input_features, call.output_features);
      for (const Axis& axis : axes) AddSpreadingAxis(axis, plan);
      break;
  }
  const int64_t depth = convolution.operand(1)->shape().element_count() /
                        output.dim(dims.output_feature);
  const double multiplies =
      static_cast<double>(output.element_count()) * static_cast<double>(depth);
  if (!policy.IsLarge(convolution, multiplies)) return plan;
  call.autotune = policy.autotune;
  call.deterministic = policy.deterministic;
  if (call.groups > 1 || (!call.tf32 && !IsNarrowFloat(call.type))) return plan;
  auto align = [&](int64_t& features) {
    const int64_t given = std::exchange(
        features, AlignedFeatures(features, call.type, policy.spec));
    return features - given;
  };
  plan.added_input_features = align(call.input_features);
  plan.added_output_features = align(call.output_features);
  return plan;
}

// Pads an array that has its spatial dimensions in the middle, and the ends of
// its first and last dimensions.
HloInstruction* PadAround(HloBuilder& builder, HloInstruction* array,
                          int64_t first, std::vector<PadDim> spatial,
                          int64_t last) {
  spatial.resize(array->shape().rank() - 2);
  spatial.insert(spatial.begin(), {.high = first});
  spatial.push_back({.high = last});
  return builder.Pad(array, std::move(spatial));
}

// The kernel with its taps in the order in which the window applies them, or
// in the opposite one.
HloInstruction* OrientKernel(HloBuilder& builder, HloInstruction& convolution,
                             bool opposite) {
  const auto& attrs = convolution.attrs<ConvolutionAttrs>();
  HloInstruction* kernel = convolution.operand(1);
  absl::InlinedVector<bool, 6> flip(kernel->shape().rank());
  for (size_t i = 0; i < attrs.window.dims.size(); ++i) {
    flip[attrs.dims.kernel_spatial[i]] =
        attrs.window.dims[i].reversed != opposite;
  }
  if (kernel->opcode() == HloOpcode::kReverse) {
    for (int64_t i : kernel->dimensions()) flip[i] = !flip[i];
    kernel = kernel->operand(0);
  }
  Dims dimensions;
  for (int i = 0; i < kernel->shape().rank(); ++i) {
    if (flip[i] && kernel->shape().dim(i) > 1) dimensions.push_back(i);
  }
  if (dimensions.empty()) return kernel;
  return builder.Add({HloOpcode::kReverse,
                      kernel->shape().WithRowMajorLayout(),
                      {kernel},
                      DimensionAttrs{dimensions}});
}

// From [features in a group, spatial..., groups * n] to
// [groups, features in a group, spatial..., n].
HloInstruction* GroupsFirst(HloBuilder& builder, HloInstruction* filter,
                            int64_t groups) {
  if (groups == 1) return filter;
  Dims dims(filter->shape().dims().begin(), filter->shape().dims().end());
  dims.back() /= groups;
  dims.insert(dims.end() - 1, groups);
  Dims order(dims.size());
  absl::c_iota(order, 0);
  std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  return builder.Transpose(builder.Reshape(filter, dims), order);
}

HloInstruction* Emit(HloInstruction& convolution, const Plan& plan,
                     const LibraryCall& call) {
  const ConvolutionDims& dims = convolution.attrs<ConvolutionAttrs>().dims;
  const bool spreads = plan.call.result == ConvolutionResult::kInput;
  Dims input = Around(dims.input_batch, dims.input_spatial, dims.input_feature);
  Dims kernel = Around(dims.kernel_input_feature, dims.kernel_spatial,
                       dims.kernel_output_feature);
  Dims output =
      Around(dims.output_batch, dims.output_spatial, dims.output_feature);
  if (plan.call.result == ConvolutionResult::kOutput) {
    std::swap(kernel.front(), kernel.back());
  } else if (plan.call.result == ConvolutionResult::kFilter) {
    std::swap(input.front(), input.back());
    std::swap(output.front(), output.back());
  }
  // Without the dimensions of size 1 that the library needs.
  const Shape whole = plan.call.Arrays()[static_cast<int>(plan.call.result)];
  Dims extents(whole.dims().begin(), whole.dims().end());
  extents.erase(extents.begin() + 1, extents.end() - 1 - std::ssize(plan.pads));
  const Shape shape(whole.type(), extents);

  HloBuilder builder(convolution);
  HloInstruction* x = builder.Transpose(convolution.operand(0), input);
  HloInstruction* w =
      builder.Transpose(OrientKernel(builder, convolution, spreads), kernel);
  const int64_t c = plan.added_input_features, k = plan.added_output_features;
  auto apply = [&](HloInstruction* first, HloInstruction* second) {
    return AddLibraryCall(builder, call, {first, second}, shape);
  };
  HloInstruction* y = nullptr;
  switch (plan.call.result) {
    case ConvolutionResult::kInput:
      w = PadAround(builder, GroupsFirst(builder, w, plan.call.groups), k, {},
                    c);
      y = PadAround(builder, apply(w, PadAround(builder, x, 0, {}, k)), 0,
                    plan.pads, -c);
      break;
    case ConvolutionResult::kFilter:
      x = PadAround(builder, x, 0, plan.pads, c);
      y = PadAround(builder, apply(x, PadAround(builder, w, 0, {}, k)), -k, {},
                    -c);
      break;
    case ConvolutionResult::kOutput:
      x = PadAround(builder, x, 0, plan.pads, c);
      y = PadAround(builder, apply(x, PadAround(builder, w, k, {}, c)), 0, {},
                    -k);
      break;
  }
  return builder.Transpose(y, ArgSort(output));
}

}  // namespace

bool RewriteAsLibraryConvolution(HloInstruction& convolution,
                                 const LibraryPolicy& policy) {
  const LibrarySpec& spec = policy.spec;
  const ElementType type = convolution.shape().type();
  auto suits = [&](const Shape& shape) {
    return shape.type() == type && shape.element_count() > 0 &&
           shape.element_count() <= spec.max_tensor_elements;
  };
  if (!absl::c_linear_search(spec.convolution_types, type) ||
      convolution.shape().rank() - 2 > spec.max_spatial_rank ||
      !suits(convolution.shape()) || !suits(convolution.operand(0)->shape()) ||
      !suits(convolution.operand(1)->shape())) {
    return false;
  }
  const Plan plan = PlanCall(convolution, policy);
  const std::optional<LibraryCall> call = policy.Admit({plan.call});
  if (!call || !absl::c_all_of(plan.call.Arrays(), suits)) return false;
  convolution.ReplaceAllUsesWith(Emit(convolution, plan, *call));
  return true;
}

}  // namespace kiln
