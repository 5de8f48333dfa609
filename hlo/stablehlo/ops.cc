#include "hlo/stablehlo/ops.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/collective.h"
#include "base/status.h"
#include "hlo/stablehlo/attributes.h"
#include "hlo/stablehlo/legacy_ops.h"
#include "hlo/text/sharding.h"
#include "hlo/tuples.h"

namespace kiln::stablehlo {
namespace {

using enum HloOpcode;

// What JAX wraps in a composite or a custom call, and HLO has an opcode for.
constexpr std::pair<std::string_view, HloOpcode> kMathFunctions[] = {
    {"chlo.acos", kAcos},   {"chlo.acosh", kAcosh}, {"chlo.asin", kAsin},
    {"chlo.asinh", kAsinh}, {"chlo.atanh", kAtanh}, {"chlo.cosh", kCosh},
    {"chlo.erf", kErf},     {"chlo.sinh", kSinh},   {"mhlo.erf", kErf},
    {"mhlo.tan", kTan}};

// Custom calls that say how to shard or lay out their operands, and return
// them.
constexpr std::string_view kAnnotations[] = {"LayoutConstraint",
                                             "xla.sdy.FuncResultSharding"};

constexpr HloOpcode kCombining[] = {kAllReduce,    kReduce,  kReduceScatter,
                                    kReduceWindow, kScatter, kSelectAndScatter};

bool IsUnaryOnArrays(const Op& op) {
  return op.operands.size() == 1 && op.operands[0]->shape().is_array() &&
         op.results.size() == 1 && op.results[0].is_array();
}

// The op as one instruction.
Instructions ConvertPlainly(Op& op, HloOpcode opcode,
                            const OpBuilder& builder) {
  InstructionSpec spec = {.opcode = opcode,
                          .shape = OneOrTuple(op.results),
                          .operands = op.operands,
                          .called_computations = op.callees};
  spec.attributes = ReadAttributes(spec, op.fields);
  return builder.Results(builder.Add(std::move(spec)), op.results.size());
}

absl::StatusOr<Instructions> ConvertConstant(Op& op, const OpBuilder& builder) {
  KILN_ASSIGN_OR_RETURN(Literal literal, LiteralOf(op.fields.Find("value")));
  HloInstruction* constant = builder.Add(ConstantSpec(std::move(literal)));
  const Shape shape = OneOrTuple(op.results);
  if (constant->shape() == shape) return Instructions{constant};
  return Instructions{
      builder.Add({kBroadcast, shape, {constant}, DimensionAttrs{}})};
}

// StableHLO's also stretches dimensions of extent 1, and permutes.
absl::StatusOr<Instructions> ConvertBroadcast(Op& op,
                                              const OpBuilder& builder) {
  if (!IsUnaryOnArrays(op))
    return InvalidArgument("expected one operand and one result");
  const Shape& from = op.operands[0]->shape();
  const Shape& to = op.results[0];
  Dims targets(from.rank());
  if (op.fields.Find("broadcast_sizes")) {
    std::iota(targets.begin(), targets.end(), to.rank() - from.rank());
  } else {
    targets = op.fields.Ints("broadcast_dimensions", from.rank());
  }
  Dims kept;
  for (int dim = 0; dim < from.rank(); ++dim) {
    if (from.dim(dim) != 1) kept.push_back(dim);
  }
  absl::c_sort(kept,
               [&](int64_t a, int64_t b) { return targets[a] < targets[b]; });
  DimensionAttrs attrs;
  for (int64_t dim : kept) attrs.dimensions.push_back(targets[dim]);
  return Instructions{builder.Add(
      {kBroadcast, to, {builder.Rearrange(op.operands[0], kept)}, attrs})};
}

// `select`, for arrays that have been promoted from `type` to `promoted`.
HloComputation* PromoteSelect(HloComputation* select, ElementType type,
                              ElementType promoted, const OpBuilder& caller) {
  const OpBuilder builder = caller.ForCallee("select");
  auto parameter = [&](int64_t number) {
    return builder.Convert(
        builder.Add(ParameterSpec(number, Shape::Scalar(promoted))), type);
  };
  builder.computation().set_root(builder.Add({kCall,
                                              Shape::Scalar(ElementType::kPred),
                                              {parameter(0), parameter(1)},
                                              {},
                                              {select}}));
  return &builder.computation();
}

// StableHLO lets a combiner work in a wider type than the operands have, which
// is then that of the results.
void Promote(Op& op, HloOpcode opcode, const OpBuilder& builder) {
  const size_t count = op.results.size();
  if (count == 0 || op.operands.empty()) return;
  const ElementType type = op.operands[0]->shape().type();
  if (opcode == kSelectAndScatter && type != op.results[0].type() &&
      !op.callees.empty()) {
    op.callees[0] =
        PromoteSelect(op.callees[0], type, op.results[0].type(), builder);
  }
  for (size_t i = 0, promoted = 0; i < op.operands.size(); ++i) {
    const bool is_indices = opcode == kScatter && i == count;
    if (is_indices) continue;
    op.operands[i] =
        builder.Convert(op.operands[i], op.results[promoted++ % count].type());
  }
}

// The last operand, or result, is a token. HLO packs those before it.
absl::StatusOr<Instructions> ConvertTransfer(Op& op, HloOpcode opcode,
                                             const OpBuilder& builder) {
  if (op.operands.empty() || op.results.empty())
    return InvalidArgument("expected a token");
  const Shape token = op.results.back();
  const bool to_host = opcode == kOutfeed || opcode == kSend;
  InstructionSpec spec = {
      .opcode = opcode, .shape = token, .operands = {op.operands.back()}};
  Shape data = OneOrTuple({op.results.begin(), op.results.end() - 1});
  if (to_host) {
    HloInstruction* sent =
        builder.OneOrTuple({op.operands.begin(), op.operands.end() - 1});
    spec.operands.insert(spec.operands.begin(), sent);
    data = sent->shape();
  } else {
    spec.shape = Shape::Tuple({data, token});
  }
  spec.attributes = ReadAttributes(spec, op.fields);
  if (opcode == kSend || opcode == kRecv) {
    InstructionSpec start = spec;
    start.shape = Shape::Tuple({data, Shape::Scalar(ElementType::kU32), token});
    spec.opcode = to_host ? kSendDone : kRecvDone;
    spec.operands = {builder.Add(std::move(start))};
  }
  HloInstruction* done = builder.Add(std::move(spec));
  if (to_host) return Instructions{done};
  const Instructions parts = builder.Elements(done);
  Instructions results = builder.Results(parts[0], op.results.size() - 1);
  results.push_back(parts[1]);
  return results;
}

// HLO's takes several operands only when each goes to another device, and puts
// the blocks that it receives where those that it sent were.
absl::StatusOr<Instructions> ConvertAllToAll(Op& op, const OpBuilder& builder) {
  const int64_t count = op.fields.Int("split_count");
  const int64_t split = op.fields.Int("split_dimension");
  const int64_t concat = op.fields.Int("concat_dimension");
  Instructions results;
  results.reserve(op.operands.size());
  for (HloInstruction* operand : op.operands) {
    const Shape shape = operand->shape();
    if (std::min(split, concat) < 0 ||
        std::max(split, concat) >= shape.rank() || count < 1 ||
        count > kMaxDevices || shape.dim(split) % count != 0 ||
        shape.dim(concat) > kMaxArrayBytes / count) {
      return InvalidArgument(
          "cannot split dimension %d of %v in %d, and join it along %d", split,
          shape, count, concat);
    }
    HloInstruction*& value = results.emplace_back(
        builder.Add({kAllToAll, shape, {operand}, ReadCollective(op.fields)}));
    if (split == concat || count == 1) continue;
    Dims dims(shape.dims().begin(), shape.dims().end());
    dims[split] /= count;
    Dims blocks = dims;
    blocks.insert(blocks.begin() + split, count);
    Dims order(blocks.size());
    absl::c_iota(order, 0);
    order.erase(order.begin() + split);
    order.insert(order.begin() + concat, split);
    dims[concat] *= count;
    value = builder.Add({kReshape, Shape(shape.type(), blocks), {value}});
    value = builder.Add({kReshape,
                         Shape(shape.type(), dims),
                         {builder.Rearrange(value, order)}});
  }
  return results;
}

// The exact answer is a valid approximation: sort, and keep the first.
absl::StatusOr<Instructions> ConvertApproxTopK(Op& op,
                                               const OpBuilder& builder) {
  Fields config = op.fields.Nested("mhlo.backend_config");
  const SortAttrs attrs = {.dimension = config.Int("reduction_dim"),
                           .is_stable = true};
  KILN_RETURN_IF_ERROR(config.status());
  // The other operands are initial values.
  const size_t count = op.results.size();
  op.operands.resize(std::min(count, op.operands.size()));
  Instructions results =
      builder.Results(builder.Add({kSort, OneOrTuple(ShapesOf(op.operands)),
                                   op.operands, attrs, op.callees}),
                      op.operands.size());
  for (size_t i = 0; i < results.size(); ++i) {
    SliceAttrs first;
    for (int64_t extent : op.results[i].dims())
      first.dims.push_back({.limit = extent});
    results[i] =
        builder.Add({kSlice, op.results[i], {results[i]}, std::move(first)});
  }
  return results;
}

// An instruction that does what a composite or a custom call of this name does.
std::optional<Instructions> ConvertNamed(Op& op, std::string_view name,
                                         const OpBuilder& builder) {
  const auto* math = std::ranges::find(
      kMathFunctions, name, &std::pair<std::string_view, HloOpcode>::first);
  if (math != std::end(kMathFunctions) && IsUnaryOnArrays(op) &&
      IsFloat(op.results[0].type())) {
    return Instructions{
        builder.Add({math->second, op.results[0], op.operands})};
  }
  if ((name == "chlo.top_k" || name == "mhlo.topk") && op.results.size() == 2 &&
      op.results[0].rank() > 0) {
    Fields config = op.fields.Nested("mhlo.attributes");
    const TopKAttrs attrs = {
        .k = op.results[0].dims().back(),
        .largest = !config.Find("largest") || config.Bool("largest")};
    return builder.Elements(
        builder.Add({kTopK, Shape::Tuple(op.results), op.operands, attrs}));
  }
  if (absl::c_contains(kAnnotations, name) ||
      (!builder.has_partitions() &&
       (name == kFullToShardTarget || name == kShardToFullTarget))) {
    return op.operands;
  }
  return std::nullopt;
}

// If a custom call's only result is a tuple, the layouts are its elements'.
void LayOutResults(Op& op) {
  constexpr std::string_view kField = "result_layouts";
  if (op.results.size() == 1 && op.results[0].is_tuple()) {
    const absl::Span<const Shape> elements = op.results[0].elements();
    op.results[0] = Shape::Tuple(
        op.fields.LaidOut(kField, {elements.begin(), elements.end()}));
  } else {
    op.results = op.fields.LaidOut(kField, op.results);
  }
}

absl::StatusOr<Instructions> ConvertCall(Op& op, HloOpcode opcode,
                                         const OpBuilder& builder) {
  const char* field = opcode == kCustomCall ? "call_target_name" : "name";
  const std::string name = op.fields.Find(field) ? op.fields.String(field) : "";
  if (name == "ApproxTopK") return ConvertApproxTopK(op, builder);
  if (std::optional<Instructions> results = ConvertNamed(op, name, builder))
    return *std::move(results);
  if (opcode == kCustomCall) LayOutResults(op);
  return ConvertPlainly(op, opcode, builder);
}

}  // namespace

absl::StatusOr<Instructions> ConvertOp(Op& op, const OpBuilder& builder) {
  if (!op.definition.opcode) return ConvertLegacyOp(op, builder);
  const HloOpcode opcode = *op.definition.opcode;
  if (opcode == kConstant) return ConvertConstant(op, builder);
  if (opcode == kBroadcast) return ConvertBroadcast(op, builder);
  if (opcode == kCall || opcode == kCustomCall)
    return ConvertCall(op, opcode, builder);
  if (opcode == kAllToAll) return ConvertAllToAll(op, builder);
  if (opcode == kInfeed || opcode == kOutfeed || opcode == kRecv ||
      opcode == kSend) {
    return ConvertTransfer(op, opcode, builder);
  }
  // Only the operand that is not read says which size goes where.
  if (opcode == kReshape && IsUnaryOnArrays(op) && !op.results[0].IsStatic() &&
      absl::c_count(op.results[0].dims(), 0) > 1) {
    return Unimplemented(
        "a reshape to several dynamic dimensions is not supported");
  }
  if (opcode == kOptimizationBarrier)
    op.operands = {builder.OneOrTuple(op.operands)};
  if (absl::c_contains(kCombining, opcode)) Promote(op, opcode, builder);
  return ConvertPlainly(op, opcode, builder);
}

}  // namespace kiln::stablehlo
