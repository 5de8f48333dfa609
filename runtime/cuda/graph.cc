#include "runtime/cuda/graph.h"

#include <cuda.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/arithmetic.h"
#include "base/status.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/graph_kernels.h"
#include "runtime/cuda/kernel.h"
#include "runtime/cuda/library/libraries.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "runtime/graph.h"

namespace kiln::cuda {
namespace {

using OwnedGraph = Owned<CUgraph, &Driver::GraphDestroy>;
using Allocations = absl::Span<const DeviceSpan>;
using Handles = std::vector<CUgraphNode>;

// Each round of a loop node costs a kernel and a launch of its body. So a round
// takes as many trips of a counted loop as come to this many nodes.
constexpr int64_t kRoundNodes = 32;

int64_t TripsPerRound(absl::Span<const GraphNode> body) {
  if (std::ranges::any_of(body, &GraphNode::is_control_flow)) return 1;
  return CeilDiv(kRoundNodes, std::ssize(body));
}

// Records what library calls queue, on a stream of its own.
class Recorder {
 public:
  explicit Recorder(Context& context) : context_(context), stream_(context) {}

  // Makes `graph` do what a LibraryNode does.
  absl::Status Record(const GraphNode& node, Allocations allocations,
                      OwnedGraph& graph) {
    absl::InlinedVector<DeviceSpan, 8> buffers;
    for (const BufferSlice& slice : node.slices)
      buffers.push_back(Resolve(slice, allocations));
    const auto& call =
        static_cast<const CudaCall&>(*std::get<LibraryNode>(node.op).call);

    const std::lock_guard lock(context_.capture_mutex());
    if (!stream_.get()) {
      KILN_RETURN_IF_ERROR(
          stream_.Create(&Driver::StreamCreate, CU_STREAM_NON_BLOCKING));
    }
    // A library that loads its kernels lazily may allocate in here.
    KILN_RETURN_IF_ERROR(context_.Call(&Driver::StreamBeginCapture,
                                       stream_.get(),
                                       CU_STREAM_CAPTURE_MODE_RELAXED));
    const absl::Status queued = call.Enqueue(stream_.get(), buffers);
    CUgraph captured = nullptr;
    const absl::Status ended =
        context_.Call(&Driver::StreamEndCapture, stream_.get(), &captured);
    if (ended.ok()) graph.Adopt(captured);
    KILN_RETURN_IF_ERROR(queued);
    KILN_RETURN_IF_ERROR(ended);

    // Drivers have crashed on a child graph that has no node.
    size_t count = 0;
    KILN_RETURN_IF_ERROR(
        context_.Call(&Driver::GraphGetNodes, captured, nullptr, &count));
    if (count > 0) return absl::OkStatus();
    CUgraphNode filler = nullptr;
    return context_.Call(&Driver::GraphAddEmptyNode, &filler, captured, nullptr,
                         0);
  }

 private:
  Context& context_;
  Owned<CUstream, &Driver::StreamDestroy> stream_;
};

// A launch whose arguments are the addresses of a node's slices, and then
// some numbers.
struct KernelLaunch {
  CUDA_KERNEL_NODE_PARAMS_v2 shape = {};
  std::vector<uint64_t> numbers;

  // Calls `use` with the driver's description, which lasts only that long.
  template <typename Use>
  absl::Status Describe(const GraphNode& node, Allocations allocations,
                        Use use) const {
    KernelValues values;
    for (const BufferSlice& slice : node.slices)
      values.push_back(Resolve(slice, allocations).address);
    values.insert(values.end(), numbers.begin(), numbers.end());
    auto pointers = PointersTo(values);
    CUDA_KERNEL_NODE_PARAMS_v2 description = shape;
    description.kernelParams = pointers.data();
    return use(&description);
  }
};

// A node of the driver's that holds the addresses of one of ours.
struct Site {
  CUgraphNode handle = nullptr;
  // Unless it is a library call's child graph.
  KernelLaunch launch;
};

class CudaGraph final : public Graph {
 public:
  CudaGraph(Context& context, Recorder& recorder)
      : context_(context),
        recorder_(recorder),
        source_(context),
        executable_(context) {}

  absl::Status Build(absl::Span<const GraphNode> nodes, Allocations allocations,
                     GraphKernels& kernels);

  absl::Status Patch(const GraphNode& node, Allocations allocations) override {
    const auto sites = sites_.find(&node);
    // It does nothing, or is in a loop of no trips.
    if (sites == sites_.end()) return absl::OkStatus();
    if (std::holds_alternative<LibraryNode>(node.op)) {
      OwnedGraph child(context_);
      KILN_RETURN_IF_ERROR(recorder_.Record(node, allocations, child));
      for (const Site& site : sites->second) {
        KILN_RETURN_IF_ERROR(
            context_.Call(&Driver::GraphExecChildGraphNodeSetParams,
                          executable_.get(), site.handle, child.get()));
      }
      return absl::OkStatus();
    }
    for (const Site& site : sites->second) {
      KILN_RETURN_IF_ERROR(
          site.launch.Describe(node, allocations, [&](const auto* description) {
            return context_.Call(&Driver::GraphExecKernelNodeSetParams,
                                 executable_.get(), site.handle, description);
          }));
    }
    return absl::OkStatus();
  }

  absl::Status Launch(Stream& stream) override {
    return context_.Call(&Driver::GraphLaunch, executable_.get(),
                         static_cast<CUstream>(stream.native_handle()));
  }

 private:
  class Builder;

  Context& context_;
  Recorder& recorder_;
  // One for each loop that has a trip count.
  std::deque<Owned<CUdeviceptr, &Driver::MemFree>> counters_;
  // Patches name its nodes.
  OwnedGraph source_;
  Owned<CUgraphExec, &Driver::GraphExecDestroy> executable_;
  // The nodes in a loop may have several.
  absl::flat_hash_map<const GraphNode*, absl::InlinedVector<Site, 1>> sites_;
};

// Fills one graph of the driver's: the outermost, or the body of a conditional
// node. What it adds starts when the nodes in `after` have ended.
class CudaGraph::Builder {
 public:
  Builder(CudaGraph& owner, GraphKernels& kernels, Allocations allocations,
          CUgraph graph)
      : owner_(owner),
        context_(owner.context_),
        kernels_(kernels),
        allocations_(allocations),
        graph_(graph) {}

  // Returns the nodes to wait for, to follow both `nodes` and `after`.
  absl::StatusOr<Handles> AddAll(absl::Span<const GraphNode> nodes,
                                 const Handles& after) {
    if (nodes.empty()) return after;
    Handles added(nodes.size());
    std::vector<bool> is_followed(nodes.size());
    for (size_t i = 0; i < nodes.size(); ++i) {
      const GraphNode& node = nodes[i];
      Handles earlier = node.after.empty() ? after : Handles();
      for (const int64_t index : node.after) {
        earlier.push_back(added[index]);
        is_followed[index] = true;
      }
      KILN_ASSIGN_OR_RETURN(
          added[i],
          std::visit([&](const auto& op) { return Add(op, node, earlier); },
                     node.op));
    }
    Handles last;
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (!is_followed[i]) last.push_back(added[i]);
    }
    return last;
  }

 private:
  using Added = absl::StatusOr<CUgraphNode>;

  struct Conditional {
    CUgraphNode node;
    // The driver's, like the graphs in it.
    const CUgraph* bodies;
  };

  Builder Inside(CUgraph body) const {
    return {owner_, kernels_, allocations_, body};
  }

  Added Add(const LaunchNode& op, const GraphNode& node, const Handles& after) {
    const auto& kernel = static_cast<const CudaKernel&>(*op.kernel);
    if (kernel.is_empty()) return AddEmpty(after);
    KILN_ASSIGN_OR_RETURN(
        CUgraphNode added,
        AddKernel({kernel.NodeShape(), kernel.scalars()}, node, after));
    for (const CUlaunchAttribute& attribute : kernel.attributes()) {
      KILN_RETURN_IF_ERROR(context_.Call(&Driver::GraphKernelNodeSetAttribute,
                                         added, attribute.id,
                                         &attribute.value));
    }
    return added;
  }

  Added Add(const CopyNode&, const GraphNode& node, const Handles& after) {
    const int64_t size_bytes = node.slices[0].size_bytes;
    if (size_bytes == 0) return AddEmpty(after);
    KILN_ASSIGN_OR_RETURN(
        KernelLaunch copy,
        Own(GraphKernel::kCopy, {static_cast<uint64_t>(size_bytes)}));
    copy.shape.gridDimX =
        static_cast<unsigned>(CeilDiv(size_bytes, kCopyBlockBytes));
    return AddKernel(copy, node, after);
  }

  Added Add(const LibraryNode&, const GraphNode& node, const Handles& after) {
    OwnedGraph child(context_);
    KILN_RETURN_IF_ERROR(owner_.recorder_.Record(node, allocations_, child));
    KILN_ASSIGN_OR_RETURN(
        CUgraphNode added,
        AddNode(&Driver::GraphAddChildGraphNode, after, child.get()));
    owner_.sites_[&node].push_back({added});
    return added;
  }

  Added Add(const WhileNode& loop, const GraphNode& node,
            const Handles& after) {
    if (loop.trip_count)
      return AddCounted(loop.body, *loop.trip_count, node, after);
    KILN_ASSIGN_OR_RETURN(const uint64_t handle, CreateHandle());
    KILN_ASSIGN_OR_RETURN(const KernelLaunch test,
                          Own(GraphKernel::kTestPredicate, {handle}));
    // The loop is tested before its node, and again at the end of its body.
    KILN_ASSIGN_OR_RETURN(Handles last, AddAll(loop.condition, after));
    KILN_ASSIGN_OR_RETURN(CUgraphNode tested, AddKernel(test, node, last));
    KILN_ASSIGN_OR_RETURN(
        const Conditional added,
        AddConditional(CU_GRAPH_COND_TYPE_WHILE, handle, 1, tested));
    Builder round = Inside(added.bodies[0]);
    KILN_ASSIGN_OR_RETURN(last, round.AddAll(loop.body, {}));
    KILN_ASSIGN_OR_RETURN(last, round.AddAll(loop.condition, last));
    KILN_RETURN_IF_ERROR(round.AddKernel(test, node, last).status());
    return added.node;
  }

  Added Add(const ConditionalNode& choice, const GraphNode& node,
            const Handles& after) {
    const size_t count = choice.branches.size();
    const bool is_pred = node.slices[0].size_bytes == 1;
    KILN_ASSIGN_OR_RETURN(const uint64_t handle, CreateHandle());
    KILN_ASSIGN_OR_RETURN(
        const KernelLaunch select,
        is_pred ? Own(GraphKernel::kTestPredicate, {handle})
                : Own(GraphKernel::kPickBranch, {handle, count - 1}));
    KILN_ASSIGN_OR_RETURN(CUgraphNode selected, AddKernel(select, node, after));
    KILN_ASSIGN_OR_RETURN(const Conditional added,
                          AddConditional(is_pred ? CU_GRAPH_COND_TYPE_IF
                                                 : CU_GRAPH_COND_TYPE_SWITCH,
                                         handle, count, selected));
    for (size_t i = 0; i < count; ++i) {
      KILN_RETURN_IF_ERROR(
          Inside(added.bodies[i]).AddAll(choice.branches[i], {}).status());
    }
    return added.node;
  }

  absl::StatusOr<Handles> AddTrips(absl::Span<const GraphNode> body,
                                   int64_t trips, Handles last) {
    for (int64_t trip = 0; trip < trips; ++trip) {
      KILN_ASSIGN_OR_RETURN(last, AddAll(body, last));
    }
    return last;
  }

  // The trips that fill no round come first.
  Added AddCounted(absl::Span<const GraphNode> body, int64_t trips,
                   const GraphNode& node, const Handles& after) {
    if (body.empty()) return AddEmpty(after);
    const int64_t round_trips = TripsPerRound(body);
    const bool loops = trips >= 2 * round_trips;
    KILN_ASSIGN_OR_RETURN(
        Handles last,
        AddTrips(body, loops ? trips % round_trips : trips, after));
    if (!loops) return AddEmpty(last);

    KILN_ASSIGN_OR_RETURN(const uint64_t handle, CreateHandle());
    auto& counter = owner_.counters_.emplace_back(context_);
    KILN_RETURN_IF_ERROR(counter.Create(&Driver::MemAlloc, sizeof(uint64_t)));
    auto count = [&](Builder& where, uint64_t is_first) -> Added {
      const auto rounds = static_cast<uint64_t>(trips / round_trips);
      KILN_ASSIGN_OR_RETURN(const KernelLaunch launch,
                            Own(GraphKernel::kCountTrip,
                                {counter.get(), handle, rounds, is_first}));
      return where.AddKernel(launch, node, last);
    };
    KILN_ASSIGN_OR_RETURN(CUgraphNode started, count(*this, 1));
    KILN_ASSIGN_OR_RETURN(
        const Conditional added,
        AddConditional(CU_GRAPH_COND_TYPE_WHILE, handle, 1, started));
    Builder round = Inside(added.bodies[0]);
    KILN_ASSIGN_OR_RETURN(last, round.AddTrips(body, round_trips, {}));
    KILN_RETURN_IF_ERROR(count(round, 0).status());
    return added.node;
  }

  absl::StatusOr<KernelLaunch> Own(GraphKernel which,
                                   std::vector<uint64_t> numbers) {
    KILN_ASSIGN_OR_RETURN(const CudaKernel* kernel, kernels_.Get(which));
    return KernelLaunch{kernel->NodeShape(), std::move(numbers)};
  }

  template <typename Function, typename... Args>
  Added AddNode(Function function, const Handles& after, Args... args) {
    CUgraphNode added = nullptr;
    KILN_RETURN_IF_ERROR(context_.Call(function, &added, graph_, after.data(),
                                       after.size(), args...));
    return added;
  }

  Added AddEmpty(const Handles& after) {
    return AddNode(&Driver::GraphAddEmptyNode, after);
  }

  Added AddKernel(const KernelLaunch& launch, const GraphNode& node,
                  const Handles& after) {
    CUgraphNode added = nullptr;
    KILN_RETURN_IF_ERROR(
        launch.Describe(node, allocations_, [&](const auto* description) {
          return context_.Call(&Driver::GraphAddKernelNode, &added, graph_,
                               after.data(), after.size(), description);
        }));
    owner_.sites_[&node].push_back({added, launch});
    return added;
  }

  absl::StatusOr<uint64_t> CreateHandle() {
    CUgraphConditionalHandle handle = 0;
    KILN_RETURN_IF_ERROR(context_.Call(&Driver::GraphConditionalHandleCreate,
                                       &handle, graph_, context_.get(),
                                       /*default_value=*/0U, /*flags=*/0U));
    return handle;
  }

  absl::StatusOr<Conditional> AddConditional(CUgraphConditionalNodeType type,
                                             uint64_t handle, size_t body_count,
                                             CUgraphNode after) {
    CUgraphNodeParams parameters = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL};
    parameters.conditional = {.handle = handle,
                              .type = type,
                              .size = static_cast<unsigned>(body_count),
                              .ctx = context_.get()};
    CUgraphNode added = nullptr;
    KILN_RETURN_IF_ERROR(context_.Call(&Driver::GraphAddNode, &added, graph_,
                                       &after, /*edges=*/nullptr, 1,
                                       &parameters));
    return Conditional{added, parameters.conditional.phGraph_out};
  }

  CudaGraph& owner_;
  Context& context_;
  GraphKernels& kernels_;
  const Allocations allocations_;
  CUgraph graph_;
};

absl::Status CudaGraph::Build(absl::Span<const GraphNode> nodes,
                              Allocations allocations, GraphKernels& kernels) {
  KILN_RETURN_IF_ERROR(source_.Create(&Driver::GraphCreate, /*flags=*/0U));
  KILN_RETURN_IF_ERROR(Builder(*this, kernels, allocations, source_.get())
                           .AddAll(nodes, {})
                           .status());
  return executable_.Create(&Driver::GraphInstantiateWithFlags, source_.get(),
                            /*flags=*/0ULL);
}

class CudaGraphFactory final : public GraphFactory {
 public:
  CudaGraphFactory(Context& context, int driver_version, bool is_mandatory)
      : context_(context),
        driver_version_(driver_version),
        is_mandatory_(is_mandatory),
        recorder_(context),
        kernels_(context) {}

  bool has_control_flow() const override {
    return driver_version_ >= kControlFlowVersion;
  }
  bool is_mandatory() const override { return is_mandatory_; }

  absl::StatusOr<std::unique_ptr<Graph>> Create(
      absl::Span<const GraphNode> nodes, Allocations allocations) override {
    auto graph = std::make_unique<CudaGraph>(context_, recorder_);
    KILN_RETURN_IF_ERROR(graph->Build(nodes, allocations, kernels_));
    return graph;
  }

 private:
  Context& context_;
  const int driver_version_;
  const bool is_mandatory_;
  Recorder recorder_;
  GraphKernels kernels_;
};

}  // namespace

std::unique_ptr<GraphFactory> CreateGraphFactory(Context& context,
                                                 int driver_version,
                                                 bool is_mandatory) {
  return std::make_unique<CudaGraphFactory>(context, driver_version,
                                            is_mandatory);
}

}  // namespace kiln::cuda
