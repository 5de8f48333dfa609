// A stand-in for cuDNN. Kiln never blends a result with what was there, so any
// other factors than 1 and 0 are refused.

#include <cuda.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/arithmetic.h"
#include "base/element_type.h"
#include "base/shape.h"
#include "runtime/cuda/testing/fake_library.h"

namespace kiln::cuda::fake {
namespace {

using enum ElementType;

constexpr int kCrossCorrelation = 1;
constexpr int kSpatial = 1;

ElementType TypeOf(int code) {
  const std::map<int, ElementType> types = {
      {0, kF32}, {1, kF64}, {2, kF16}, {9, kBF16}};
  return types.at(code);
}

// Its dimensions are N, C and the spatial ones; or a filter's K, C and so on.
struct Tensor {
  int64_t size() const { return Product(dims); }
  Dims Index(int64_t position) const {
    Dims index(dims.size());
    for (size_t d = dims.size(); d-- > 0; position /= dims[d]) {
      index[d] = position % dims[d];
    }
    return index;
  }
  int64_t Offset(const Dims& index) const {
    int64_t offset = 0;
    for (size_t d = 0; d < dims.size(); ++d) offset += index[d] * strides[d];
    return offset;
  }
  Matrix Load(const void* data) const {
    return {type, data, Offset(Index(size() - 1)) + 1};
  }
  ElementType factor_type() const { return type == kF64 ? kF64 : kF32; }
  bool Overwrites(const void* alpha, const void* beta) const {
    return HostFactor(factor_type(), alpha) == 1.0 &&
           HostFactor(factor_type(), beta) == 0.0;
  }

  ElementType type = kF32;
  Dims dims;
  Dims strides;
};

struct Window {
  Dims padding;
  Dims strides;
  Dims dilations;
};

struct Operand {
  Tensor tensor;
  const void* data = nullptr;
};
// The input x, the filter w and the output y.
using Operands = std::array<Operand, 3>;

// Each term x w of y also adds y w to the gradient of x, and x y to that of w.
void Convolve(const Window& window, const Operands& operands, int result) {
  const Tensor& x = operands[0].tensor;
  const Tensor& w = operands[1].tensor;
  const Tensor& y = operands[2].tensor;
  const int64_t groups = x.dims[1] / w.dims[1];
  CHECK(x.dims[0] == y.dims[0] && w.dims[0] == y.dims[1] &&
        x.dims[1] == w.dims[1] * groups);
  std::array<Matrix, 3> arrays = {x.Load(operands[0].data),
                                  w.Load(operands[1].data),
                                  y.Load(operands[2].data)};
  for (int64_t i = 0; i < arrays[result].rows(); ++i) arrays[result](i) = 0;
  const int64_t taps = w.size() / w.dims[0];
  for (int64_t term = 0; term < y.size() * taps; ++term) {
    const Dims to = y.Index(term / taps);
    const Dims tap = w.Index(to[1] * taps + term % taps);
    const int64_t group = to[1] / (y.dims[1] / groups);
    Dims from = {to[0], group * w.dims[1] + tap[1]};
    bool inside = true;
    for (size_t d = 0; d < window.strides.size(); ++d) {
      from.push_back(to[d + 2] * window.strides[d] - window.padding[d] +
                     tap[d + 2] * window.dilations[d]);
      inside &= from.back() >= 0 && from.back() < x.dims[d + 2];
    }
    if (!inside) continue;
    const std::array at = {x.Offset(from), w.Offset(tap), y.Offset(to)};
    auto element = [&](int i) -> Number& { return arrays[i % 3](at[i % 3]); };
    element(result) += element(result + 1) * element(result + 2);
  }
  arrays[result].Store();
}

// A descriptor of the graph API. Attributes go by their numbers.
struct Node {
  int64_t Value(int name) const { return values.at(name).at(0); }
  const Node& Part(int name) const { return parts.at(name).at(0); }
  Tensor AsTensor() const {
    return {TypeOf(static_cast<int>(Value(901))), values.at(902),
            values.at(903)};
  }

  int kind = 0;
  bool finalized = false;
  std::map<int, Dims> values = {};
  std::map<int, std::vector<Node>> parts = {};
};

// Kinds of descriptor, and the types of attributes that are not enums.
constexpr int kEngine = 2, kConfig = 3, kHeuristics = 4, kPlan = 5;
constexpr int kHandle = 0, kInt64 = 3, kFloat = 4, kDouble = 5, kPointer = 6,
              kDescriptor = 15;

// What the heuristics suggest, in order.
struct Engine {
  const char* name;
  Dims numerical_notes;
  int64_t work_bytes = 1000;
};
const Engine& EngineOf(const Node& config) {
  static const std::array<Engine, 6> kEngines = {
      {{"narrowing", {0, 1}},
       {"sloppy", {2}},
       {"greedy", {}, int64_t{1} << 30},
       {"tensor cores", {0, 4}},
       {"slow", {}},
       {"quick", {}}}};
  return kEngines.at(config.Part(300).Value(1301));
}

std::vector<Node> Suggestions(const Node& graph) {
  std::vector<Node> configs;
  configs.reserve(6);
  for (int64_t i = 0; i < 6; ++i) {
    const Node engine = {kEngine, true, {{1301, {i}}}, {{1300, {graph}}}};
    Node& config =
        configs.emplace_back(Node{kConfig, true, {}, {{300, {engine}}}});
    config.parts[300][0].values[1303] = EngineOf(config).numerical_notes;
  }
  return configs;
}

// Calls `visit(feature, offset)` for each element.
template <typename Visit>
void ForEach(const Tensor& tensor, Visit visit) {
  for (int64_t position = 0; position < tensor.size(); ++position) {
    const Dims index = tensor.Index(position);
    visit(index[1], tensor.Offset(index));
  }
}

// The mean of `term(feature, offset)` for each feature.
template <typename Term>
Numbers Means(const Tensor& tensor, Term term) {
  Numbers means(tensor.dims[1]);
  const int64_t count = tensor.size() / tensor.dims[1];
  ForEach(tensor, [&](int64_t f, int64_t i) {
    means[f] += term(f, i) / static_cast<double>(count);
  });
  return means;
}

// Whether `features` describes the scales of a batch norm of `x`.
bool Suits(int mode, const Tensor& x, const Tensor& features) {
  return mode == kSpatial && features.type == x.factor_type() &&
         x.dims.size() == 4 && features.dims == Dims{1, x.dims[1], 1, 1};
}

}  // namespace

extern "C" {

const char* cudnnGetErrorString(int) { return "NOT_SUPPORTED"; }
int cudnnCreate(Handle** handle) { return New(handle); }
int cudnnDestroy(Handle* handle) { return Delete(handle); }
int cudnnSetStream(Handle* h, CUstream s) { return SetStream(h, s); }
int cudnnCreateTensorDescriptor(Tensor** tensor) { return New(tensor); }
int cudnnDestroyTensorDescriptor(Tensor* tensor) { return Delete(tensor); }

int cudnnSetTensorNdDescriptor(Tensor* tensor, int type, int rank,
                               const int* dims, const int* strides) {
  *tensor = {TypeOf(type), Dims(dims, dims + rank),
             Dims(strides, strides + rank)};
  return 0;
}

int cudnnBackendCreateDescriptor(int kind, Node** node) {
  return New(node, {kind});
}
int cudnnBackendDestroyDescriptor(Node* node) { return Delete(node); }

int cudnnBackendSetAttribute(Node* node, int name, int type, int64_t count,
                             const void* elements) {
  if (node->finalized) return kRefused;
  for (int64_t i = 0; i < count; ++i) {
    if (type == kDescriptor) {
      const Node* part = static_cast<const Node* const*>(elements)[i];
      if (!part->finalized) return kRefused;
      node->parts[name].push_back(*part);
    } else if (type == kHandle || type == kInt64 || type == kPointer) {
      std::memcpy(&node->values[name].emplace_back(),
                  static_cast<const int64_t*>(elements) + i, 8);
    } else if (type == kFloat || type == kDouble) {
      node->values[name] = {std::llround(
          HostFactor(type == kFloat ? kF32 : kF64, elements).real())};
    } else {
      node->values[name].push_back(static_cast<const int*>(elements)[i]);
    }
  }
  return 0;
}

int cudnnBackendFinalize(Node* node) {
  if (node->kind == kHeuristics)
    node->parts[202] = Suggestions(node->Part(201));
  if (node->kind == kPlan)
    node->values[402] = {EngineOf(node->Part(401)).work_bytes};
  node->finalized = true;
  return 0;
}

int cudnnBackendGetAttribute(Node* node, int name, int type, int64_t capacity,
                             int64_t* count, void* elements) {
  if (!node->finalized) return kRefused;
  *count = type == kDescriptor ? std::ssize(node->parts[name])
                               : std::ssize(node->values[name]);
  for (int64_t i = 0; i < std::min(*count, capacity); ++i) {
    if (type == kDescriptor) {
      Node* part = static_cast<Node**>(elements)[i];
      if (part->kind != node->parts[name][i].kind) return kRefused;
      *part = node->parts[name][i];
    } else if (type == kInt64) {
      static_cast<int64_t*>(elements)[i] = node->values[name][i];
    } else {
      static_cast<int*>(elements)[i] = static_cast<int>(node->values[name][i]);
    }
  }
  return 0;
}

int cudnnBackendExecute(Handle* h, Node* plan, Node* pack) {
  // By the kind of operation: its name, its first attribute and its result.
  const std::map<int, std::tuple<const char*, int, int>> kinds = {
      {10, {"Forward", 700, 2}},
      {11, {"BackwardFilter", 712, 1}},
      {12, {"BackwardData", 706, 0}}};
  const Engine& engine = EngineOf(plan->Part(401));
  const Node& operation = plan->Part(401).Part(300).Part(1300).Part(801);
  const auto [name, first, result] = kinds.at(operation.kind);
  const Node& convolution = operation.Part(first + 2);
  if (!plan->finalized || !pack->finalized || operation.Value(first) != 1 ||
      operation.Value(first + 1) != 0 ||
      convolution.Value(101) != kCrossCorrelation ||
      convolution.values.at(104) != convolution.values.at(105)) {
    return kRefused;
  }
  auto operand = [&](int attribute) {
    const Node& tensor = operation.Part(attribute);
    const Dims& ids = pack->values.at(1000);
    const int64_t address = pack->values.at(1001).at(
        std::ranges::find(ids, tensor.Value(906)) - ids.begin());
    CHECK_EQ(address % tensor.Value(900), 0);
    return Operand{tensor.AsTensor(), std::bit_cast<const void*>(address)};
  };
  const Operands operands = {operand(first + 4), operand(first + 3),
                             operand(first + 5)};
  const Window window = {convolution.values.at(105), convolution.values.at(103),
                         convolution.values.at(102)};
  if (engine.name != std::string_view("quick")) Dawdle(h->stream);
  return Enqueue(h->stream,
                 absl::StrCat(name, " in ",
                              TypeOf(static_cast<int>(convolution.Value(100))),
                              " by ", engine.name),
                 [=, work = std::bit_cast<void*>(pack->Value(1003)),
                  bytes = engine.work_bytes] {
                   Spoil(work, bytes);
                   Convolve(window, operands, result);
                 });
}

int cudnnBatchNormalizationForwardInference(
    Handle* h, int mode, const void* alpha, const void* beta, Tensor* tensor,
    const void* x_data, Tensor* y_tensor, void* y_data, Tensor* features,
    const void* scale_data, const void* offset_data, const void* mean_data,
    const void* variance_data, double epsilon) {
  if (!Suits(mode, *tensor, *features) || !tensor->Overwrites(alpha, beta)) {
    return kRefused;
  }
  return Enqueue(h->stream, "inference", [=] {
    Matrix x = tensor->Load(x_data);
    Matrix y = y_tensor->Load(y_data);
    Matrix scale = features->Load(scale_data);
    Matrix offset = features->Load(offset_data);
    Matrix mean = features->Load(mean_data);
    Matrix variance = features->Load(variance_data);
    ForEach(*tensor, [&](int64_t f, int64_t i) {
      y(i) = offset(f) +
             scale(f) * (x(i) - mean(f)) / std::sqrt(epsilon + variance(f));
    });
    y.Store();
  });
}

int cudnnBatchNormalizationForwardTraining(
    Handle* h, int mode, const void* alpha, const void* beta, Tensor* tensor,
    const void* x_data, Tensor* y_tensor, void* y_data, Tensor* features,
    const void* scale_data, const void* offset_data, double /*momentum*/,
    void* running_mean, void* running_variance, double epsilon, void* mean_data,
    void* inverse_data) {
  if (!Suits(mode, *tensor, *features) || !tensor->Overwrites(alpha, beta) ||
      running_mean || running_variance) {
    return kRefused;
  }
  return Enqueue(h->stream, "training", [=] {
    Matrix x = tensor->Load(x_data);
    Matrix y = y_tensor->Load(y_data);
    Matrix scale = features->Load(scale_data);
    Matrix offset = features->Load(offset_data);
    Matrix mean = features->Load(mean_data);
    Matrix inverse = features->Load(inverse_data);
    const Numbers first =
        Means(*tensor, [&](int64_t, int64_t i) { return x(i); });
    const Numbers second =
        Means(*tensor, [&](int64_t, int64_t i) { return x(i) * x(i); });
    ForEach(*tensor, [&](int64_t f, int64_t i) {
      mean(f) = first[f];
      inverse(f) = 1.0 / std::sqrt(epsilon + second[f] - first[f] * first[f]);
      y(i) = offset(f) + scale(f) * (x(i) - mean(f)) * inverse(f);
    });
    for (const Matrix* result : {&y, &mean, &inverse}) result->Store();
  });
}

int cudnnBatchNormalizationBackward(
    Handle* h, int mode, const void* alpha, const void* beta,
    const void* feature_alpha, const void* feature_beta, Tensor* tensor,
    const void* x_data, Tensor* dy_tensor, const void* dy_data,
    Tensor* dx_tensor, void* dx_data, Tensor* features, const void* scale_data,
    void* d_scale_data, void* d_offset_data, double /*epsilon*/,
    const void* mean_data, const void* inverse_data) {
  if (!Suits(mode, *tensor, *features) || !tensor->Overwrites(alpha, beta) ||
      !tensor->Overwrites(feature_alpha, feature_beta)) {
    return kRefused;
  }
  return Enqueue(h->stream, "gradient", [=] {
    Matrix x = tensor->Load(x_data);
    Matrix dy = dy_tensor->Load(dy_data);
    Matrix dx = dx_tensor->Load(dx_data);
    Matrix scale = features->Load(scale_data);
    Matrix d_scale = features->Load(d_scale_data);
    Matrix d_offset = features->Load(d_offset_data);
    Matrix mean = features->Load(mean_data);
    Matrix inverse = features->Load(inverse_data);
    auto normal = [&](int64_t f, int64_t i) {
      return (x(i) - mean(f)) * inverse(f);
    };
    const Numbers shift =
        Means(*tensor, [&](int64_t, int64_t i) { return dy(i); });
    const Numbers stretch = Means(
        *tensor, [&](int64_t f, int64_t i) { return dy(i) * normal(f, i); });
    const int64_t count = tensor->size() / features->size();
    ForEach(*tensor, [&](int64_t f, int64_t i) {
      d_offset(f) = shift[f] * static_cast<double>(count);
      d_scale(f) = stretch[f] * static_cast<double>(count);
      dx(i) = scale(f) * inverse(f) *
              (dy(i) - shift[f] - normal(f, i) * stretch[f]);
    });
    for (const Matrix* result : {&dx, &d_scale, &d_offset}) result->Store();
  });
}

}  // extern "C"
}  // namespace kiln::cuda::fake
