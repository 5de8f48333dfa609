#include "runtime/graph_plan.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/functional/overload.h"
#include "absl/log/log.h"
#include "absl/types/span.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "runtime/graph.h"
#include "runtime/loaded_code.h"
#include "runtime/scheduler.h"

namespace kiln {
namespace {

// Fewer launches than this are as quick one by one.
constexpr size_t kMinGraphThunks = 3;

bool IsControlFlow(const Thunk& thunk) { return !thunk.Sequences().empty(); }

// The least of the fits of a thunk and of all that is inside it.
GraphFit FitOf(const Thunk& thunk, const LoadedCode& code) {
  using enum GraphFit;
  GraphFit fit = std::visit(
      absl::Overload{
          [](const LaunchThunk&) { return kAnywhere; },
          [](const CopyThunk&) { return kAnywhere; },
          [&](const LibraryThunk& call) { return code.Of(call).graph_fit(); },
          [](const WhileThunk& loop) {
            // A graph has the condition twice, so nesting there would double
            // its size with each level.
            return absl::c_any_of(loop.condition, IsControlFlow) ? kNever
                                                                 : kAnywhere;
          },
          [](const ConditionalThunk&) { return kAnywhere; },
          [](const TransferThunk&) { return kNever; },
          [](const CustomCallThunk&) { return kNever; },
          [](const CollectiveThunk&) { return kNever; },
          [](const DeviceIdThunk&) { return kNever; },
      },
      thunk.op);
  for (const std::vector<Thunk>* sequence : thunk.Sequences()) {
    for (const Thunk& inner : *sequence)
      fit = std::min(fit, FitOf(inner, code));
  }
  return fit;
}

GraphNode NodeOf(const Thunk& thunk, const LoadedCode& code) {
  auto host_only = [&]() -> GraphNode {
    LOG(FATAL) << thunk.name << " cannot be in a graph";
  };
  return std::visit(
      absl::Overload{
          [&](const LaunchThunk& launch) {
            GraphNode node = {LaunchNode{&code.Of(launch)}};
            node.slices.reserve(launch.arguments.size());
            for (const SliceUse& use : launch.arguments)
              node.slices.push_back(use.slice);
            return node;
          },
          [](const CopyThunk& copy) {
            return GraphNode{CopyNode{}, {copy.source, copy.destination}};
          },
          [&](const LibraryThunk& library) {
            return GraphNode{LibraryNode{&code.Of(library)}, library.buffers};
          },
          [&](const WhileThunk& loop) {
            WhileNode op = {.trip_count = loop.trip_count,
                            .body = PlanGraph(loop.body, code)};
            if (loop.trip_count) return GraphNode{std::move(op)};
            op.condition = PlanGraph(loop.condition, code);
            return GraphNode{std::move(op), {loop.predicate}};
          },
          [&](const ConditionalThunk& conditional) {
            ConditionalNode op;
            op.branches.reserve(conditional.branches.size());
            for (const std::vector<Thunk>& branch : conditional.branches) {
              op.branches.push_back(PlanGraph(branch, code));
            }
            return GraphNode{std::move(op), {conditional.selector}};
          },
          [&](const TransferThunk&) { return host_only(); },
          [&](const CustomCallThunk&) { return host_only(); },
          [&](const CollectiveThunk&) { return host_only(); },
          [&](const DeviceIdThunk&) { return host_only(); },
      },
      thunk.op);
}

}  // namespace

std::vector<Segment> SplitIntoSegments(absl::Span<const Thunk> thunks,
                                       const LoadedCode& code,
                                       const GraphFactory& factory) {
  auto fits = [&](const Thunk& thunk) {
    return (factory.has_control_flow() || !IsControlFlow(thunk)) &&
           FitOf(thunk, code) != GraphFit::kNever;
  };
  std::vector<Segment> segments;
  while (!thunks.empty()) {
    const size_t count = absl::c_find_if_not(thunks, fits) - thunks.begin();
    const absl::Span<const Thunk> part =
        thunks.first(std::max<size_t>(count, 1));
    const bool pays = factory.is_mandatory() || count >= kMinGraphThunks ||
                      absl::c_any_of(part, IsControlFlow);
    segments.push_back({part, count > 0 && pays});
    thunks.remove_prefix(part.size());
  }
  return segments;
}

std::vector<GraphNode> PlanGraph(absl::Span<const Thunk> thunks,
                                 const LoadedCode& code) {
  std::vector<std::vector<int64_t>> dependencies = ThunkDependencies(thunks);
  std::optional<int64_t> last_turn;
  for (int64_t i = 0; i < thunks.size(); ++i) {
    if (FitOf(thunks[i], code) != GraphFit::kInTurn) continue;
    if (last_turn) dependencies[i].push_back(*last_turn);
    last_turn = i;
  }
  DropImpliedDependencies(dependencies);

  std::vector<GraphNode> nodes;
  nodes.reserve(thunks.size());
  for (size_t i = 0; i < thunks.size(); ++i) {
    nodes.push_back(NodeOf(thunks[i], code));
    nodes.back().after = std::move(dependencies[i]);
  }
  return nodes;
}

}  // namespace kiln
