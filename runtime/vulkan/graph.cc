#include "runtime/vulkan/graph.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "runtime/vulkan/recording.h"

namespace kiln::vulkan {
namespace {

using Wave = std::vector<const GraphNode*>;

// A barrier stops all work, so each node goes in the earliest wave that it can.
// There are then as few barriers as the longest chain of dependencies allows.
std::vector<Wave> WavesOf(absl::Span<const GraphNode> nodes) {
  std::vector<size_t> wave_of(nodes.size());
  std::vector<Wave> waves;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const int64_t earlier : nodes[i].after)
      wave_of[i] = std::max(wave_of[i], wave_of[earlier] + 1);
    if (wave_of[i] == waves.size()) waves.emplace_back();
    waves[wave_of[i]].push_back(&nodes[i]);
  }
  return waves;
}

class VulkanGraph final : public Graph {
 public:
  VulkanGraph(Queue& queue, absl::Span<const GraphNode> nodes,
              absl::Span<const DeviceSpan> allocations)
      : queue_(queue),
        steps_(std::ssize(nodes)),
        waves_(WavesOf(nodes)),
        allocations_(allocations.begin(), allocations.end()) {}

  absl::Status Record() {
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<Recording> recording,
                          queue_.CreateRecording(Recording::Use::kReplayed));
    KILN_RETURN_IF_ERROR(recording->Begin());
    for (const Wave& wave : waves_) {
      if (&wave != waves_.data()) recording->Barrier();
      for (const GraphNode* node : wave)
        KILN_RETURN_IF_ERROR(Add(*node, *recording));
    }
    KILN_RETURN_IF_ERROR(recording->End());
    recording_ = std::move(recording);
    return absl::OkStatus();
  }

  // A descriptor cannot change under a command buffer, so the next launch
  // records anew.
  absl::Status Patch(const GraphNode& node,
                     absl::Span<const DeviceSpan> allocations) override {
    for (const BufferSlice& slice : node.slices)
      allocations_[slice.allocation] = allocations[slice.allocation];
    recording_ = nullptr;
    return absl::OkStatus();
  }

  absl::Status Launch(Stream& /*stream*/) override {
    if (recording_ == nullptr) KILN_RETURN_IF_ERROR(Record());
    return queue_.Add(
        [&](Recording& batch) {
          batch.Replay(recording_);
          return absl::OkStatus();
        },
        steps_);
  }

 private:
  absl::Status Add(const GraphNode& node, Recording& recording) const {
    std::vector<DeviceSpan> spans;
    spans.reserve(node.slices.size());
    for (const BufferSlice& slice : node.slices)
      spans.push_back(Resolve(slice, allocations_));
    if (const auto* launch = std::get_if<LaunchNode>(&node.op))
      return recording.Launch(*launch->kernel, spans);
    if (std::holds_alternative<CopyNode>(node.op))
      return recording.Copy(spans[0], spans[1]);
    return Unimplemented("a command buffer holds only launches and copies");
  }

  Queue& queue_;
  const int64_t steps_;
  const std::vector<Wave> waves_;
  std::vector<DeviceSpan> allocations_;
  // Batches that replay it hold it too.
  std::shared_ptr<const Recording> recording_;
};

class Factory final : public GraphFactory {
 public:
  Factory(Queue& queue, bool is_mandatory)
      : queue_(queue), is_mandatory_(is_mandatory) {}

  bool has_control_flow() const override { return false; }
  bool is_mandatory() const override { return is_mandatory_; }

  absl::StatusOr<std::unique_ptr<Graph>> Create(
      absl::Span<const GraphNode> nodes,
      absl::Span<const DeviceSpan> allocations) override {
    auto graph = std::make_unique<VulkanGraph>(queue_, nodes, allocations);
    KILN_RETURN_IF_ERROR(graph->Record());
    return graph;
  }

 private:
  Queue& queue_;
  const bool is_mandatory_;
};

}  // namespace

std::unique_ptr<GraphFactory> CreateGraphFactory(Queue& queue,
                                                 bool is_mandatory) {
  return std::make_unique<Factory>(queue, is_mandatory);
}

}  // namespace kiln::vulkan
