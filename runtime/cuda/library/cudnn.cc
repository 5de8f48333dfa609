#include "runtime/cuda/library/cudnn.h"

#include <cuda.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "base/element_type.h"
#include "base/shape.h"
#include "base/status.h"
#include "runtime/cuda/library/cublas_lt_api.h"
#include "runtime/cuda/library/cudnn_api.h"
#include "runtime/cuda/library/routine.h"
#include "runtime/cuda/library/tuner.h"
#include "runtime/device.h"
#include "runtime/executable.h"

namespace kiln::cuda {
namespace {

// Batch norm has failed on larger batches, and has no plan that would say so
// while a program can still be compiled without it.
constexpr int64_t kMaxBatchNormBatch = 65535;

// How many engines are planned for a convolution that is to be timed.
constexpr size_t kMaxPlans = 12;

std::vector<int> Ints(absl::Span<const int64_t> values) {
  return {values.begin(), values.end()};
}

// cuDNN lists the features second, wherever they are in memory.
Dims FeaturesSecond(absl::Span<const int64_t> features_last) {
  Dims list(features_last.begin(), features_last.end());
  std::rotate(list.begin() + 1, list.end() - 1, list.end());
  return list;
}

absl::StatusOr<int> DataType(const Shape& shape) {
  constexpr std::pair<ElementType, int> kTypes[] = {
      {ElementType::kF32, dnn::kF32},
      {ElementType::kF64, dnn::kF64},
      {ElementType::kF16, dnn::kF16},
      {ElementType::kBF16, dnn::kBF16}};
  for (const auto& [ours, theirs] : kTypes) {
    if (ours == shape.type() &&
        shape.element_count() <= std::numeric_limits<int>::max()) {
      return theirs;
    }
  }
  return absl::UnavailableError(absl::StrCat("cuDNN does not take ", shape));
}

ScaleFactor Factor(ElementType type, float value) {
  if (type == ElementType::kF64) return {.f64 = value};
  return {.f32 = value};
}

struct Cudnn {
#define KILN_MEMBER(name, ...) Routine<__VA_ARGS__> name##Fn;
  KILN_CUDNN_FUNCTIONS(KILN_MEMBER)
#undef KILN_MEMBER
  // The handle serves one thread at a time.
  std::mutex mutex;
  VendorObject handle = {nullptr, nullptr};

  static absl::StatusOr<std::unique_ptr<Cudnn>> Create(Libraries& libraries) {
    KILN_ASSIGN_OR_RETURN(const SharedLibrary library, OpenCudnn(libraries));
    auto api = std::make_unique<Cudnn>();
#define KILN_RESOLVE(id, ...) \
  KILN_RETURN_IF_ERROR(api->id##Fn.Resolve(library, "cudnn" #id));
    KILN_CUDNN_FUNCTIONS(KILN_RESOLVE)
#undef KILN_RESOLVE
    KILN_ASSIGN_OR_RETURN(api->handle,
                          MakeObject(api->CreateFn, api->DestroyFn));
    return api;
  }

  absl::StatusOr<VendorObject> Tensor(const Shape& shape) const {
    KILN_ASSIGN_OR_RETURN(const int type, DataType(shape));
    KILN_ASSIGN_OR_RETURN(
        VendorObject tensor,
        MakeObject(CreateTensorDescriptorFn, DestroyTensorDescriptorFn));
    KILN_RETURN_IF_ERROR(SetTensorNdDescriptorFn(
        tensor.get(), type, shape.rank(), Ints(shape.dims()).data(),
        Ints(RowMajorStrides(shape.dims())).data()));
    return tensor;
  }
};

// An object of cuDNN's graph API. It keeps its first error for Finalize.
class Descriptor {
 public:
  Descriptor(const Cudnn& api, int kind) : api_(&api) {
    void* object = nullptr;
    status_ = api.BackendCreateDescriptorFn(kind, &object);
    if (status_.ok()) object_ = {object, api.BackendDestroyDescriptorFn.get()};
  }

  void* get() const { return object_.get(); }

  template <typename Element>
  Descriptor& Set(dnn::Attribute<Element> attribute,
                  std::type_identity_t<absl::Span<const Element>> elements) {
    if (!status_.ok()) return *this;
    status_ = api_->BackendSetAttributeFn(
        get(), attribute.name, attribute.type, std::ssize(elements),
        static_cast<const void*>(elements.data()));
    return *this;
  }

  absl::Status Finalize() const {
    return status_.ok() ? api_->BackendFinalizeFn(get()) : status_;
  }

  // Fills in the first of `elements`, and returns how many the attribute has.
  template <typename Element>
  absl::StatusOr<size_t> Get(dnn::Attribute<Element> attribute,
                             absl::Span<Element> elements) const {
    KILN_RETURN_IF_ERROR(status_);
    int64_t count = 0;
    KILN_RETURN_IF_ERROR(api_->BackendGetAttributeFn(
        get(), attribute.name, attribute.type, std::ssize(elements), &count,
        static_cast<void*>(elements.data())));
    return static_cast<size_t>(count);
  }

  absl::StatusOr<std::vector<int>> Notes(dnn::Attribute<int> attribute) const {
    KILN_ASSIGN_OR_RETURN(const size_t count,
                          Get(attribute, absl::Span<int>()));
    std::vector<int> notes(count);
    if (count > 0)
      KILN_RETURN_IF_ERROR(Get(attribute, absl::MakeSpan(notes)).status());
    return notes;
  }

  // The descriptors of `kind` that an attribute holds.
  absl::StatusOr<std::vector<Descriptor>> Parts(dnn::Attribute<void*> attribute,
                                                int kind,
                                                size_t capacity) const {
    std::vector<Descriptor> parts;
    parts.reserve(capacity);
    std::vector<void*> objects(capacity);
    for (void*& object : objects) {
      KILN_RETURN_IF_ERROR(parts.emplace_back(*api_, kind).status_);
      object = parts.back().get();
    }
    if (capacity == 0) return parts;
    KILN_ASSIGN_OR_RETURN(const size_t count,
                          Get(attribute, absl::MakeSpan(objects)));
    while (parts.size() > count) parts.pop_back();
    return parts;
  }

 private:
  const Cudnn* api_;
  absl::Status status_;
  VendorObject object_ = {nullptr, nullptr};
};

class Convolution final : public TunableCall {
 public:
  Convolution(ConvolutionCall call, Cudnn& api)
      : call_(std::move(call)), api_(api) {
    // An array's id is its place among the input, the filter and the output.
    auto* result = ids_.begin() + static_cast<int>(call_.result);
    std::rotate(result, result + 1, ids_.end());
  }

  absl::Status Prepare() {
    const std::lock_guard lock(api_.mutex);
    // The last stream may be gone, or be in a capture.
    KILN_RETURN_IF_ERROR(api_.SetStreamFn(api_.handle.get(), nullptr));
    KILN_ASSIGN_OR_RETURN(void* graph, DescribeGraph());
    for (const int mode : {dnn::kQuickHeuristics, dnn::kFallbackHeuristics}) {
      // One kind of heuristics may have nothing to say.
      absl::Status status = PlanSuggestions(graph, mode);
      if (absl::IsResourceExhausted(status)) return status;
      if (!plans_.empty()) return absl::OkStatus();
      if (mode == dnn::kFallbackHeuristics) KILN_RETURN_IF_ERROR(status);
    }
    return absl::UnavailableError("cuDNN has no algorithm that fits");
  }

  size_t algorithm_count() const override { return plans_.size(); }

  absl::Status Enqueue(CUstream stream,
                       absl::Span<const DeviceSpan> buffers) const override {
    Descriptor pack(api_, dnn::kVariantPack);
    KILN_RETURN_IF_ERROR(
        pack.Set(dnn::kPackIds, ids_)
            .Set(dnn::kPackData, {PointerTo(buffers[0]), PointerTo(buffers[1]),
                                  PointerTo(buffers[2])})
            .Set(dnn::kPackWorkspace,
                 {buffers.size() > 3 ? PointerTo(buffers[3]) : nullptr})
            .Finalize());
    const std::lock_guard lock(api_.mutex);
    KILN_RETURN_IF_ERROR(api_.SetStreamFn(api_.handle.get(), stream));
    return api_.BackendExecuteFn(api_.handle.get(), plans_[choice()].get(),
                                 pack.get());
  }

 private:
  absl::StatusOr<void*> Keep(Descriptor& descriptor) {
    KILN_RETURN_IF_ERROR(descriptor.Finalize());
    return parts_.emplace_back(std::move(descriptor)).get();
  }

  absl::StatusOr<void*> DescribeArray(ConvolutionResult role) {
    const auto id = static_cast<int64_t>(role);
    const Shape shape = call_.Arrays()[id];
    KILN_ASSIGN_OR_RETURN(const int type, DataType(shape));
    return Keep(
        Descriptor(api_, dnn::kTensor)
            .Set(dnn::kDataType, {type})
            .Set(dnn::kDims, FeaturesSecond(shape.dims()))
            .Set(dnn::kStrides, FeaturesSecond(RowMajorStrides(shape.dims())))
            .Set(dnn::kId, {id})
            .Set(dnn::kAlignmentBytes, {kSliceAlignmentBytes}));
  }

  // The groups follow from the arrays' features.
  absl::StatusOr<void*> DescribeGraph() {
    const bool wide = call_.type == ElementType::kF64;
    KILN_ASSIGN_OR_RETURN(
        void* window,
        Keep(Descriptor(api_, dnn::kConvolution)
                 .Set(dnn::kComputeType, {wide ? dnn::kF64 : dnn::kF32})
                 .Set(dnn::kMode, {dnn::kCrossCorrelation})
                 .Set(dnn::kSpatialRank, {std::ssize(call_.input)})
                 .Set(dnn::kLowPadding, call_.padding)
                 .Set(dnn::kHighPadding, call_.padding)
                 .Set(dnn::kDilations, call_.dilations)
                 .Set(dnn::kWindowStrides, call_.strides)));
    // By ConvolutionResult.
    constexpr std::pair<int, int> kKinds[] = {
        {dnn::kBackwardData, dnn::kFirstOfBackwardData},
        {dnn::kBackwardFilter, dnn::kFirstOfBackwardFilter},
        {dnn::kForward, dnn::kFirstOfForward}};
    const auto [kind, first] = kKinds[static_cast<int>(call_.result)];
    Descriptor operation(api_, kind);
    int name = first + 2;
    operation.Set(dnn::Descriptors(name), {window});
    for (const ConvolutionResult role :
         {ConvolutionResult::kFilter, ConvolutionResult::kInput,
          ConvolutionResult::kOutput}) {
      KILN_ASSIGN_OR_RETURN(void* array, DescribeArray(role));
      operation.Set(dnn::Descriptors(++name), {array});
    }
    if (wide) {
      operation.Set(dnn::Doubles(first), {1.0})
          .Set(dnn::Doubles(first + 1), {0.0});
    } else {
      operation.Set(dnn::Floats(first), {1.0F})
          .Set(dnn::Floats(first + 1), {0.0F});
    }
    KILN_ASSIGN_OR_RETURN(void* finished, Keep(operation));
    return Keep(Descriptor(api_, dnn::kGraph)
                    .Set(dnn::kOperations, {finished})
                    .Set(dnn::kGraphHandle, {api_.handle.get()}));
  }

  absl::Status PlanSuggestions(void* graph, int mode) {
    Descriptor heuristics(api_, dnn::kHeuristics);
    KILN_RETURN_IF_ERROR(heuristics.Set(dnn::kHeuristicGraph, {graph})
                             .Set(dnn::kHeuristicMode, {mode})
                             .Finalize());
    KILN_ASSIGN_OR_RETURN(
        const size_t count,
        heuristics.Get(dnn::kSuggestions, absl::Span<void*>()));
    KILN_ASSIGN_OR_RETURN(
        std::vector<Descriptor> configs,
        heuristics.Parts(dnn::kSuggestions, dnn::kEngineConfig, count));
    for (Descriptor& config : configs) {
      // An engine may refuse what its heuristics suggested.
      absl::Status status = TryToPlan(std::move(config));
      if (absl::IsResourceExhausted(status)) return status;
      if (plans_.size() == (call_.autotune ? kMaxPlans : 1)) break;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<bool> IsAcceptable(const Descriptor& engine) const {
    KILN_ASSIGN_OR_RETURN(const std::vector<int> numerics,
                          engine.Notes(dnn::kNumericalNotes));
    KILN_ASSIGN_OR_RETURN(const std::vector<int> behaviour,
                          engine.Notes(dnn::kBehaviourNotes));
    const bool rounds_to_tf32 = call_.type == ElementType::kF32 &&
                                absl::c_contains(numerics, dnn::kTensorCores);
    // To compile an engine takes too long for one that is not the favourite.
    return (call_.tf32 || !rounds_to_tf32) &&
           !absl::c_contains(numerics, dnn::kNarrowsInputs) &&
           !absl::c_contains(numerics, dnn::kNarrowSums) &&
           !(call_.deterministic &&
             absl::c_contains(numerics, dnn::kNondeterministic)) &&
           (plans_.empty() || !absl::c_contains(behaviour, dnn::kCompiles));
  }

  absl::Status TryToPlan(Descriptor config) {
    KILN_ASSIGN_OR_RETURN(const std::vector<Descriptor> engines,
                          config.Parts(dnn::kConfigEngine, dnn::kEngine, 1));
    if (engines.empty()) return absl::OkStatus();
    KILN_ASSIGN_OR_RETURN(const bool acceptable, IsAcceptable(engines.front()));
    if (!acceptable) return absl::OkStatus();
    Descriptor plan(api_, dnn::kPlan);
    KILN_RETURN_IF_ERROR(plan.Set(dnn::kPlanHandle, {api_.handle.get()})
                             .Set(dnn::kPlanConfig, {config.get()})
                             .Finalize());
    int64_t bytes = 0;
    KILN_RETURN_IF_ERROR(
        plan.Get(dnn::kWorkspaceBytes, absl::MakeSpan(&bytes, 1)).status());
    if (bytes > call_.workspace_bytes) return absl::OkStatus();
    parts_.push_back(std::move(config));
    plans_.push_back(std::move(plan));
    return absl::OkStatus();
  }

  const ConvolutionCall call_;
  Cudnn& api_;
  // In the order of the call's buffers.
  std::array<int64_t, 3> ids_ = {0, 1, 2};
  // What the plans were made from.
  std::vector<Descriptor> parts_;
  std::vector<Descriptor> plans_;
};

class BatchNorm final : public CudaCall {
 public:
  BatchNorm(const BatchNormCall& call, Cudnn& api, VendorObject data,
            VendorObject features)
      : call_(call),
        api_(api),
        data_(std::move(data)),
        features_(std::move(features)) {}

  absl::Status Enqueue(CUstream stream,
                       absl::Span<const DeviceSpan> buffers) const override {
    const ScaleFactor one = Factor(call_.type, 1);
    const ScaleFactor zero = Factor(call_.type, 0);
    auto at = [&](int i) { return PointerTo(buffers[i]); };
    void* handle = api_.handle.get();
    void* data = data_.get();
    const std::lock_guard lock(api_.mutex);
    KILN_RETURN_IF_ERROR(api_.SetStreamFn(handle, stream));
    switch (call_.phase) {
      case BatchNormPhase::kInference:
        return api_.BatchNormalizationForwardInferenceFn(
            handle, dnn::kSpatialBatchNorm, &one, &zero, data, at(0), data,
            at(5), features_.get(), at(1), at(2), at(3), at(4), call_.epsilon);
      case BatchNormPhase::kTraining:
        return api_.BatchNormalizationForwardTrainingFn(
            handle, dnn::kSpatialBatchNorm, &one, &zero, data, at(0), data,
            at(3), features_.get(), at(1), at(2), 1.0, nullptr, nullptr,
            call_.epsilon, at(4), at(5));
      case BatchNormPhase::kGradient:
        return api_.BatchNormalizationBackwardFn(
            handle, dnn::kSpatialBatchNorm, &one, &zero, &one, &zero, data,
            at(0), data, at(4), data, at(5), features_.get(), at(1), at(6),
            at(7), call_.epsilon, at(2), at(3));
    }
  }

 private:
  const BatchNormCall call_;
  Cudnn& api_;
  const VendorObject data_;
  const VendorObject features_;
};

}  // namespace

absl::StatusOr<SharedLibrary> OpenCudnn(const Libraries& libraries) {
  // Some engines open these by name, which does not find a wheel's.
  libraries
      .Open(
          {"NVRTC", "cuda_nvrtc/lib/libnvrtc.so.12", "cu13/lib/libnvrtc.so.13"})
      .IgnoreError();
  libraries.Open(lt::kLibrary).IgnoreError();
  return libraries.Open(dnn::kLibrary);
}

absl::StatusOr<std::unique_ptr<CudaCall>> Load(const ConvolutionCall& call,
                                               Libraries& libraries) {
  KILN_ASSIGN_OR_RETURN(Cudnn * api, libraries.Get<Cudnn>());
  auto convolution = std::make_unique<Convolution>(call, *api);
  KILN_RETURN_IF_ERROR(convolution->Prepare());
  return convolution;
}

absl::StatusOr<std::unique_ptr<CudaCall>> Load(const BatchNormCall& call,
                                               Libraries& libraries) {
  if (call.outer > kMaxBatchNormBatch) {
    return absl::UnavailableError(
        absl::StrCat("cuDNN takes at most ", kMaxBatchNormBatch,
                     " indices before the features, and not ", call.outer));
  }
  KILN_ASSIGN_OR_RETURN(Cudnn * api, libraries.Get<Cudnn>());
  KILN_ASSIGN_OR_RETURN(VendorObject data,
                        api->Tensor(Shape(call.type, {call.outer, call.features,
                                                      call.inner, 1})));
  KILN_ASSIGN_OR_RETURN(
      VendorObject features,
      api->Tensor(Shape(call.feature_type(), {1, call.features, 1, 1})));
  return std::make_unique<BatchNorm>(call, *api, std::move(data),
                                     std::move(features));
}

}  // namespace kiln::cuda
