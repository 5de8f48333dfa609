#include "runtime/cuda/library/attention_plan.h"

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "third_party/cudnn/frontend.h"

namespace kiln::cuda {
namespace {

namespace fe = ::cudnn_frontend;
using Tensor = std::shared_ptr<fe::graph::Tensor_attributes>;

// Attention is wrong in the two releases before this one.
constexpr size_t kMinVersion = 91002;
// Before this, a gradient over a partial tile of keys takes a copy from the
// host, which a CUDA graph cannot hold.
constexpr size_t kMinVersionForPartialTiles = 91501;
constexpr int64_t kTileKeys = 128;

// Runs code of the frontend. Any failure is Unavailable.
absl::Status Guarded(const frontend::Host& host,
                     absl::FunctionRef<fe::error_t()> code) {
  const frontend::Scope scope(host);
  auto failure = [](std::string_view reason) {
    // It goes on for several lines about each engine that was tried.
    const std::vector<std::string_view> lines = absl::StrSplit(reason, '\n');
    return absl::UnavailableError(absl::StrCat(
        "cuDNN: ", absl::StrJoin(absl::MakeSpan(lines).subspan(0, 3), " ")));
  };
  try {
    fe::error_t error = code();
    return error.is_good() ? absl::OkStatus() : failure(error.get_message());
  } catch (const std::exception& exception) {
    return failure(exception.what());
  }
}

// Describes a call in a graph. Tensors are declared in the order of the call's
// buffers, and each has the number of its buffer, from 1, as its id.
class GraphWriter {
 public:
  GraphWriter(const AttentionCall& call, fe::graph::Graph& graph)
      : call_(call), graph_(graph) {}

  // Returns where each tensor starts in its buffer.
  std::vector<int64_t> Write() {
    graph_
        .set_io_data_type(call_.type == ElementType::kF16
                              ? fe::DataType_t::HALF
                              : fe::DataType_t::BFLOAT16)
        .set_intermediate_data_type(fe::DataType_t::FLOAT)
        .set_compute_data_type(fe::DataType_t::FLOAT);
    const Tensor q = Place(Input(), call_.q, call_.QueryDims());
    const Tensor k = Place(Input(), call_.k, call_.KeyDims());
    const Tensor v = Place(Input(), call_.v, call_.ValueDims());
    if (call_.phase == AttentionPhase::kGradient) {
      WriteGradient(q, k, v);
    } else {
      WriteForward(q, k, v);
    }
    return offsets_bytes_;
  }

 private:
  void WriteForward(const Tensor& q, const Tensor& k, const Tensor& v) {
    const bool training = call_.phase == AttentionPhase::kTraining;
    auto options = Options<fe::graph::SDPA_attributes>();
    options.set_generate_stats(training);
    if (!call_.bias.empty()) {
      options.set_bias(
          Dense(Input(), fe::DataType_t::FLOAT,
                {call_.bias[0], call_.bias[1], call_.queries, call_.keys}));
    }
    if (call_.lengths) {
      const Dims dims = {call_.batch, 1, 1, 1};
      options.set_padding_mask(true);
      options.set_seq_len_q(Dense(Input(), fe::DataType_t::INT32, dims));
      options.set_seq_len_kv(Dense(Input(), fe::DataType_t::INT32, dims));
    }
    const auto [o, statistics] = graph_.sdpa(q, k, v, options);
    Place(o, call_.o, call_.OutputDims())->set_output(true);
    if (training) Statistics(statistics)->set_output(true);
  }

  void WriteGradient(const Tensor& q, const Tensor& k, const Tensor& v) {
    const Tensor d_o = Place(Input(), call_.d_o, call_.OutputDims());
    const Tensor o = Place(Input(), call_.o, call_.OutputDims());
    const auto [d_q, d_k, d_v] = graph_.sdpa_backward(
        q, k, v, o, d_o, Statistics(Input()),
        Options<fe::graph::SDPA_backward_attributes>()
            .set_deterministic_algorithm(call_.deterministic));
    Place(d_q, call_.d_q, call_.QueryDims())->set_output(true);
    Place(d_k, call_.d_k, call_.KeyDims())->set_output(true);
    Place(d_v, call_.d_v, call_.ValueDims())->set_output(true);
  }

  template <typename Attributes>
  Attributes Options() const {
    Attributes options;
    options.set_attn_scale(static_cast<float>(call_.scale));
    if (!call_.causal) return options;
    options.set_diagonal_alignment(call_.diagonal == 0
                                       ? fe::DiagonalAlignment_t::TOP_LEFT
                                       : fe::DiagonalAlignment_t::BOTTOM_RIGHT);
    options.set_diagonal_band_right_bound(0);
    if (call_.window > 0) {
      options.set_diagonal_band_left_bound(static_cast<int>(call_.window));
    }
    return options;
  }

  Tensor Input() { return graph_.tensor(fe::graph::Tensor_attributes()); }

  Tensor Place(Tensor tensor, const AttentionArray& array, const Dims& dims) {
    offsets_bytes_.push_back(array.offset * ByteWidth(call_.type));
    tensor->set_uid(std::ssize(offsets_bytes_))
        .set_dim({dims.begin(), dims.end()})
        .set_stride({array.strides[0], array.strides[1], array.strides[2], 1});
    return tensor;
  }

  Tensor Dense(const Tensor& tensor, fe::DataType_t type, const Dims& dims) {
    tensor->set_data_type(type);
    return Place(tensor, {RowMajorStrides(dims)}, dims);
  }

  Tensor Statistics(const Tensor& tensor) {
    return Dense(tensor, fe::DataType_t::FLOAT,
                 {call_.batch, call_.heads, call_.queries, 1});
  }

  const AttentionCall& call_;
  fe::graph::Graph& graph_;
  std::vector<int64_t> offsets_bytes_;
};

// Refuses what a graph cannot say, or cuDNN would take and get wrong.
absl::Status CheckCall(const AttentionCall& call, size_t version) {
  if (call.type != ElementType::kF16 && call.type != ElementType::kBF16) {
    return absl::UnavailableError(
        absl::StrCat("cuDNN has no attention in ", call.type));
  }
  if (call.diagonal != 0 &&
      (call.lengths || call.diagonal != call.keys - call.queries)) {
    return absl::UnavailableError(
        "cuDNN takes only a diagonal that ends in a corner");
  }
  const bool partial_tile =
      call.phase == AttentionPhase::kGradient && call.keys % kTileKeys != 0;
  if (version < (partial_tile ? kMinVersionForPartialTiles : kMinVersion)) {
    return absl::UnavailableError(absl::StrCat(
        "cuDNN ", version, " is too old for this call; install a newer one"));
  }
  return absl::OkStatus();
}

class FrontendPlan final : public AttentionPlan {
 public:
  FrontendPlan(const frontend::Host& host, void* handle)
      : host_(host), handle_(static_cast<cudnnHandle_t>(handle)) {}

  ~FrontendPlan() override {
    const frontend::Scope scope(host_);
    graph_.reset();
  }

  absl::Status Build(const AttentionCall& call, std::string_view description) {
    int64_t needed_bytes = 0;
    KILN_RETURN_IF_ERROR(Guarded(host_, [&] {
      graph_ = std::make_unique<fe::graph::Graph>();
      offsets_bytes_ = GraphWriter(call, *graph_).Write();
      if (handle_ == nullptr) {
        auto device = std::make_shared<fe::DeviceProperties>();
        fe::error_t error =
            device->deserialize({description.begin(), description.end()});
        if (error.is_bad()) return error;
        graph_->set_device_properties(device);
      }
      fe::error_t error = graph_->build(handle_, {fe::HeurMode_t::A});
      return error.is_bad() ? error : graph_->get_workspace_size(needed_bytes);
    }));
    if (needed_bytes <= call.workspace_bytes) return absl::OkStatus();
    return absl::UnavailableError(absl::StrCat("cuDNN needs a workspace of ",
                                               needed_bytes, " bytes, and has ",
                                               call.workspace_bytes));
  }

  absl::Status Enqueue(absl::Span<const DeviceSpan> buffers) const override {
    std::unordered_map<int64_t, void*> tensors;
    const int64_t count = std::ssize(offsets_bytes_);
    for (int64_t i = 0; i < count; ++i) {
      tensors[i + 1] =
          static_cast<std::byte*>(PointerTo(buffers[i])) + offsets_bytes_[i];
    }
    void* workspace =
        std::ssize(buffers) > count ? PointerTo(buffers.back()) : nullptr;
    return Guarded(
        host_, [&] { return graph_->execute(handle_, tensors, workspace); });
  }

 private:
  const frontend::Host host_;
  cudnnHandle_t handle_;
  std::unique_ptr<fe::graph::Graph> graph_;
  std::vector<int64_t> offsets_bytes_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<AttentionPlan>> AttentionPlan::Create(
    const AttentionCall& call, const SharedLibrary& cudnn,
    const PlanTarget& target) {
  frontend::Host host = {.compute_capability = target.compute_capability};
#define KILN_RESOLVE(id) KILN_RETURN_IF_ERROR(cudnn.Resolve(#id, host.id));
  KILN_FRONTEND_CUDNN_FUNCTIONS(KILN_RESOLVE)
#undef KILN_RESOLVE
  KILN_RETURN_IF_ERROR(CheckCall(call, host.cudnnGetVersion()));
  auto plan = std::make_unique<FrontendPlan>(host, target.handle);
  KILN_RETURN_IF_ERROR(plan->Build(call, target.description));
  return plan;
}

}  // namespace kiln::cuda
