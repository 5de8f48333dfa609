#include "base/library/attention.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/status.h"

namespace kiln {
namespace {

constexpr std::string_view kPhaseNames[] = {"forward", "training", "gradient"};

// Keeps every sum of products of two numbers from overflowing.
constexpr int64_t kMaxExtent = int64_t{1} << 24;
constexpr int64_t kMaxStride = std::numeric_limits<int32_t>::max();

bool AllWithin(absl::Span<const int64_t> values, int64_t least, int64_t most) {
  return absl::c_all_of(
      values, [&](int64_t value) { return value >= least && value <= most; });
}

// Whether each element of a buffer is just one of the array's.
bool FillsBuffer(const AttentionArray& array, const Dims& dims) {
  std::vector<std::pair<int64_t, int64_t>> steps;
  for (int i = 0; i < 3; ++i) {
    if (dims[i] > 1) steps.emplace_back(array.strides[i], dims[i]);
  }
  absl::c_sort(steps);
  int64_t covered = dims[3];
  for (const auto& [stride, extent] : steps) {
    if (stride != covered) return false;
    covered *= extent;
  }
  return array.offset == 0 && array.buffer_elements == 0;
}

bool LiesInBuffer(const AttentionArray& array, const Dims& dims) {
  int64_t span = dims[3];
  for (int i = 0; i < 3; ++i) span += (dims[i] - 1) * array.strides[i];
  return array.buffer_elements >= span &&
         AllWithin({array.offset}, 0, array.buffer_elements - span);
}

// Collects the shapes of buffers, or else the first thing wrong with one.
struct BufferList {
  void AddPart(std::string_view name, const AttentionArray& array,
               const Dims& dims) {
    if (HasStrides(name, array) && !LiesInBuffer(array, dims)) {
      status.Update(InvalidArgument("%s does not lie in its buffer", name));
    }
    shapes.emplace_back(type, Dims{array.buffer_elements});
  }

  void AddWhole(std::string_view name, const AttentionArray& array,
                const Dims& dims) {
    if (HasStrides(name, array) && !FillsBuffer(array, dims)) {
      status.Update(InvalidArgument("%s does not just fill a buffer", name));
    }
    shapes.emplace_back(type, dims);
  }

  bool HasStrides(std::string_view name, const AttentionArray& array) {
    const bool has =
        array.strides.size() == 3 && AllWithin(array.strides, 1, kMaxStride);
    if (!has) {
      status.Update(
          InvalidArgument("%s needs three positive 32-bit strides", name));
    }
    return has;
  }

  ElementType type;
  std::vector<Shape> shapes = {};
  absl::Status status = {};
};

absl::Status CheckMasks(const AttentionCall& call) {
  if (call.causal ? !AllWithin({call.diagonal, call.window}, 0, call.keys)
                  : !AllWithin({call.diagonal, call.window}, 0, 0)) {
    return InvalidArgument(
        "a diagonal or a window needs causal=true, and lies within the keys");
  }
  if (call.window > 0 && (call.lengths || call.queries + call.diagonal >=
                                              call.keys + call.window)) {
    return InvalidArgument("its window may leave a query with no key");
  }
  const Dims& bias = call.bias;
  if (!bias.empty() &&
      (bias.size() != 2 || (bias[0] != 1 && bias[0] != call.batch) ||
       (bias[1] != 1 && bias[1] != call.heads))) {
    return InvalidArgument("expected a bias of %dx%d, or with 1 for either",
                           call.batch, call.heads);
  }
  if (call.phase != AttentionPhase::kForward &&
      (call.lengths || !bias.empty())) {
    return InvalidArgument("only the forward phase takes a bias or lengths");
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Field> AttentionCall::Fields() {
  return {{"phase", phase, kPhaseNames},
          {"type", type},
          {"batch", batch},
          {"heads", heads},
          {"key_heads", key_heads},
          {"queries", queries},
          {"keys", keys},
          {"depth", depth},
          {"value_depth", value_depth},
          {"scale", scale},
          {"causal", causal},
          {"diagonal", diagonal},
          {"window", window},
          {"bias", bias},
          {"lengths", lengths},
          {"q", q.strides},
          {"q_offset", q.offset},
          {"q_buffer", q.buffer_elements},
          {"k", k.strides},
          {"k_offset", k.offset},
          {"k_buffer", k.buffer_elements},
          {"v", v.strides},
          {"v_offset", v.offset},
          {"v_buffer", v.buffer_elements},
          {"o", o.strides},
          {"d_q", d_q.strides},
          {"d_k", d_k.strides},
          {"d_v", d_v.strides},
          {"d_o", d_o.strides},
          {"d_o_offset", d_o.offset},
          {"d_o_buffer", d_o.buffer_elements},
          {"workspace", workspace_bytes},
          {"deterministic", deterministic}};
}

absl::StatusOr<CallSignature> AttentionCall::Signature() const {
  if (!IsFloat(type) || !std::isfinite(scale)) {
    return InvalidArgument("expected a float type and a finite scale");
  }
  if (!AllWithin({batch, heads, key_heads, queries, keys, depth, value_depth},
                 1, kMaxExtent) ||
      heads % key_heads != 0) {
    return InvalidArgument(
        "expected extents from 1 to %d, and heads in whole groups", kMaxExtent);
  }
  KILN_RETURN_IF_ERROR(CheckMasks(*this));

  const Shape statistics(ElementType::kF32, {batch, heads, queries});
  BufferList inputs = {type};
  BufferList outputs = {type};
  inputs.AddPart("q", q, QueryDims());
  inputs.AddPart("k", k, KeyDims());
  inputs.AddPart("v", v, ValueDims());
  if (!bias.empty()) {
    inputs.shapes.emplace_back(ElementType::kF32,
                               Dims{bias[0], bias[1], queries, keys});
  }
  if (lengths) {
    inputs.shapes.insert(inputs.shapes.end(), 2,
                         Shape(ElementType::kS32, {batch}));
  }
  if (phase == AttentionPhase::kGradient) {
    inputs.AddPart("d_o", d_o, OutputDims());
    inputs.AddWhole("o", o, OutputDims());
    inputs.shapes.push_back(statistics);
    outputs.AddWhole("d_q", d_q, QueryDims());
    outputs.AddWhole("d_k", d_k, KeyDims());
    outputs.AddWhole("d_v", d_v, ValueDims());
  } else {
    outputs.AddWhole("o", o, OutputDims());
  }
  if (phase == AttentionPhase::kTraining) outputs.shapes.push_back(statistics);
  KILN_RETURN_IF_ERROR(inputs.status);
  KILN_RETURN_IF_ERROR(outputs.status);
  return CallSignature{.inputs = std::move(inputs.shapes),
                       .outputs = std::move(outputs.shapes),
                       .workspace_bytes = workspace_bytes};
}

}  // namespace kiln
