#include "optimizer/spmd/propagate.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "optimizer/spmd/factors.h"
#include "optimizer/spmd/split.h"

namespace kiln::spmd {
namespace {

using enum HloOpcode;

enum class Turn : uint8_t { kPassThrough, kContraction, kBroadcast, kLast };

constexpr Factor::Kind kLateKinds[] = {Factor::Kind::kSummed,
                                       Factor::Kind::kWhole};

Turn TurnOf(HloOpcode opcode) {
  if (opcode == kBroadcast) return Turn::kBroadcast;
  constexpr HloOpcode kContractions[] = {kConvolution, kDot, kGather, kReduce,
                                         kScatter};
  return absl::c_contains(kContractions, opcode) ? Turn::kContraction
                                                 : Turn::kPassThrough;
}

class Propagator {
 public:
  explicit Propagator(const Annotations& annotations)
      : annotations_(annotations), mesh_(annotations.mesh()) {}

  absl::StatusOr<Shardings> Run(const HloModule& module,
                                const Signature& signature) && {
    const HloComputation& entry = *module.entry();
    auto placement = signature.parameters.begin();
    for (const HloInstruction* parameter : entry.Parameters()) {
      for (const int64_t array :
           out_.of_value[parameter] = AddArrays(parameter->shape()))
        Fix(array, placement++->sharding);
    }
    const Dims results = AddArrays(entry.root()->shape());
    auto is_open = [&](size_t i) {
      return signature.results[i].tiles.kind == TileAssignment::Kind::kUnknown;
    };
    for (size_t i = 0; i < results.size(); ++i) {
      if (!is_open(i)) Fix(results[i], signature.results[i].sharding);
    }
    KILN_RETURN_IF_ERROR(AddComputation(entry, results));

    for (int64_t node = 0; node < std::ssize(nodes_); ++node) Enqueue(node);
    while (!queue_.empty()) {
      const auto [turn, node] = queue_.extract(queue_.begin()).value();
      Visit(nodes_[node], turn == Turn::kLast);
    }
    for (size_t i = 0; i < results.size(); ++i) {
      Sharding& sharding = out_.arrays[results[i]].sharding;
      if (is_open(i)) sharding = annotations_.WithWholeAxes(sharding);
    }
    return std::move(out_);
  }

 private:
  // An op, or a copy from one array to another.
  struct Node {
    FactorRule rule;
    Dims arrays;
    Turn turn = Turn::kPassThrough;
    Axes manual_axes = {};
  };

  struct Freedom {
    // The dimensions that may gain axes.
    Dims open;
    Dims nodes = {};
    bool is_carry = false;
  };

  Dims AddArrays(const Shape& shape) {
    Dims added;
    for (const ShapeIndex& index : shape.LeafIndices()) {
      const Shape& array = shape.Subshape(index);
      added.push_back(std::ssize(out_.arrays));
      out_.arrays.push_back({array, Sharding(array.rank())});
      absl::c_iota(freedom_.emplace_back(Dims(array.rank())).open, 0);
    }
    return added;
  }

  void Fix(int64_t array, Sharding sharding, Dims open = {}) {
    for (size_t d = 0; d < sharding.size(); ++d) {
      while (out_.arrays[array].shape.dims()[d] % mesh_.SizeOf(sharding[d]) !=
             0)
        sharding[d].pop_back();
    }
    out_.arrays[array].sharding = std::move(sharding);
    freedom_[array].open = std::move(open);
  }

  // A stack that a loop walks is gathered once before it, and not on each trip.
  void KeepCarryWhole(int64_t array,
                      absl::FunctionRef<bool(int64_t)> needs_whole) {
    if (!freedom_[array].is_carry) return;
    Dims& open = freedom_[array].open;
    open.erase(std::remove_if(open.begin(), open.end(), needs_whole),
               open.end());
  }

  void AddNode(Node node) {
    if (node.rule.factors.empty()) return;
    for (const int64_t array : node.arrays)
      freedom_[array].nodes.push_back(std::ssize(nodes_));
    nodes_.push_back(std::move(node));
  }

  void AddCopies(const Dims& from, const Dims& to) {
    for (size_t i = 0; i < from.size(); ++i)
      AddNode({IdentityRule(out_.arrays[to[i]].shape), {from[i], to[i]}});
  }

  absl::Status AddComputation(const HloComputation& computation,
                              const Dims& results) {
    for (const HloInstruction* op : computation.PostOrder()) {
      if (op->opcode() == kParameter) continue;
      KILN_ASSIGN_OR_RETURN(Dims arrays, AddInstruction(*op));
      out_.of_value[op] = std::move(arrays);
    }
    AddCopies(out_.of_value.at(computation.root()), results);
    out_.of_result[&computation] = results;
    return absl::OkStatus();
  }

  absl::Status AddCallee(const HloComputation& callee, const Dims& arguments,
                         const Dims& results) {
    out_.of_value[callee.Parameters()[0]] = arguments;
    return AddComputation(callee, results);
  }

  // Returns the arrays of its value.
  absl::StatusOr<Dims> AddInstruction(const HloInstruction& op) {
    const HloOpcode opcode = op.opcode();
    if (opcode == kGetTupleElement) {
      auto first = out_.of_value.at(op.operand(0)).begin();
      for (const Shape& skipped :
           op.operand(0)->shape().elements().first(op.tuple_index()))
        first += skipped.is_array() ? 1 : std::ssize(skipped.LeafIndices());
      return Dims(first, first + std::ssize(op.shape().LeafIndices()));
    }
    Dims operands = out_.OfOperands(op);
    if (opcode == kTuple) return operands;

    Dims own = AddArrays(op.shape());
    const auto callees = op.called_computations();
    if (opcode == kWhile || opcode == kOptimizationBarrier)
      AddCopies(operands, own);
    if (opcode == kWhile) {
      for (const int64_t array : own) freedom_[array].is_carry = true;
      KILN_RETURN_IF_ERROR(
          AddCallee(*callees[0], own, AddArrays(callees[0]->root()->shape())));
      KILN_RETURN_IF_ERROR(AddCallee(*callees[1], own, own));
      for (size_t i = 0; i < own.size(); ++i) {
        freedom_[own[i]].is_carry = false;
        KeepCarryWhole(operands[i], [&](int64_t dim) {
          return !absl::c_contains(freedom_[own[i]].open, dim);
        });
      }
    } else if (opcode == kConditional) {
      for (int i = 1; i < op.operand_count(); ++i) {
        const Dims arguments = AddArrays(op.operand(i)->shape());
        AddCopies(out_.of_value.at(op.operand(i)), arguments);
        KILN_RETURN_IF_ERROR(AddCallee(*callees[i - 1], arguments, own));
      }
    } else if (IsFree(op) || opcode == kConstant) {
      for (const int64_t array : own) freedom_[array].open.clear();
    } else {
      if (std::optional<Sharding> stated = annotations_.ShardingOf(op))
        Fix(own[0], *std::move(stated), OpenDimensions(op));
      KILN_ASSIGN_OR_RETURN(Axes manual_axes, annotations_.ManualAxesOf(op));
      if (opcode == kDynamicSlice || opcode == kDynamicUpdateSlice) {
        const Shape& part =
            opcode == kDynamicSlice ? op.shape() : op.operand(1)->shape();
        KeepCarryWhole(operands[0], [&](int64_t dim) {
          return part.dim(dim) != op.operand(0)->shape().dim(dim);
        });
      }
      operands.insert(operands.end(), own.begin(), own.end());
      AddNode({RuleOf(op), std::move(operands), TurnOf(opcode),
               std::move(manual_axes)});
    }
    return own;
  }

  void Enqueue(int64_t node) {
    queue_.emplace(nodes_[node].turn, node);
    for (const Factor& factor : nodes_[node].rule.factors) {
      if (absl::c_contains(kLateKinds, factor.kind))
        queue_.emplace(Turn::kLast, node);
    }
  }

  void Visit(const Node& node, bool is_last_turn) {
    Dims order(node.arrays.size());
    absl::c_iota(order, 0);
    auto size_of = [&](int64_t i) {
      return out_.arrays[node.arrays[i]].shape.element_count();
    };
    absl::c_stable_sort(
        order, [&](int64_t a, int64_t b) { return size_of(a) > size_of(b); });
    Split split(node.rule, mesh_, node.manual_axes);
    for (const int64_t i : order)
      split.Adopt(i, out_.arrays[node.arrays[i]].sharding,
                  absl::MakeSpan(kLateKinds)
                      .first(is_last_turn ? 0 : std::size(kLateKinds)));
    for (const int64_t i : order) Extend(node.arrays[i], split.ShardingOf(i));
  }

  void Extend(int64_t array, const Sharding& offered) {
    Sharding& sharding = out_.arrays[array].sharding;
    bool changed = false;
    for (size_t d = 0; d < sharding.size(); ++d) {
      if (!absl::c_contains(freedom_[array].open, d) ||
          !StartsWith(offered[d], sharding[d]))
        continue;
      for (const int64_t axis :
           absl::MakeSpan(offered[d]).subspan(sharding[d].size())) {
        if (absl::c_contains(AllAxes(sharding), axis)) break;
        sharding[d].push_back(axis);
        changed = true;
      }
    }
    if (!changed) return;
    for (const int64_t node : freedom_[array].nodes) Enqueue(node);
  }

  const Annotations& annotations_;
  const Mesh& mesh_;
  Shardings out_;
  // By array.
  std::vector<Freedom> freedom_;
  std::vector<Node> nodes_;
  std::set<std::pair<Turn, int64_t>> queue_;
};

}  // namespace

Dims Shardings::OfOperands(const HloInstruction& instruction) const {
  Dims all;
  for (const HloInstruction* operand : instruction.operands()) {
    const Dims& own = of_value.at(operand);
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

bool IsFree(const HloInstruction& instruction) {
  return instruction.opcode() == kIota ||
         (instruction.opcode() == kBroadcast &&
          instruction.operand(0)->shape().is_scalar());
}

absl::StatusOr<Shardings> PropagateShardings(const HloModule& module,
                                             const Annotations& annotations,
                                             const Signature& signature) {
  return Propagator(annotations).Run(module, signature);
}

}  // namespace kiln::spmd
