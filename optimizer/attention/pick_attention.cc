#include "optimizer/attention/pick_attention.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/library/descriptor.h"
#include "hlo/computation.h"
#include "hlo/library_call.h"
#include "optimizer/attention/call_plan.h"
#include "optimizer/attention/match.h"
#include "optimizer/attention/view.h"
#include "optimizer/builder.h"
#include "optimizer/dead_code.h"

namespace kiln::attention {
namespace {

using enum CompareDirection;
using enum ElementType;
using enum HloOpcode;
using Array = HloInstruction*;

// Writes the calls of a plan.
//
// The library needs each query to see a key. In HLO one that sees none gives
// NaN if its scores are minus infinity, and else the mean of all the values. So
// it is shown all the keys, and it is made NaN or 0.
class Rewriter {
 public:
  Rewriter(HloInstruction& product, const Match& match, const CallPlan& plan)
      : builder_(product), match_(match), plan_(plan) {}

  void Run(const LibraryCall& forward,
           const std::optional<LibraryCall>& gradient) {
    std::vector<Array> inputs = {Input(plan_.q, match_.q, plan_.per_query),
                                 Input(plan_.k, match_.k, plan_.per_key),
                                 Input(plan_.v, match_.v, plan_.per_key)};
    if (plan_.prefix) AddLengths(*plan_.prefix, inputs);
    if (!plan_.bias_axes.empty()) AddBias(inputs);
    const Output o = {match_.o, plan_.per_query, plan_.o_fits};
    const std::vector<Array> results = Call(forward, inputs, {o});
    if (gradient && match_.d_o) {
      inputs.insert(inputs.end(),
                    {Input(plan_.d_o, *match_.d_o, plan_.per_query), results[0],
                     results[1]});
      const Output outputs[] = {{match_.d_q, plan_.per_query, plan_.d_q_fits},
                                {match_.d_k, plan_.per_key, plan_.d_k_fits},
                                {match_.d_v, plan_.per_key, plan_.d_v_fits}};
      const std::vector<Array> gradients = Call(*gradient, inputs, outputs);
      for (size_t i = 0; i < gradients.size(); ++i)
        Replace(outputs[i], gradients[i]);
    }
    Replace(o, results[0]);
  }

 private:
  struct Output {
    const std::optional<Scaled>& result;
    const Grouping& axes;
    bool fits;
  };

  Array Input(const std::optional<View>& in_place, const View& view,
              const Grouping& axes) {
    return in_place ? in_place->array
                    : Arrange(builder_, view, axes.CopyOrder(view));
  }

  std::vector<Array> Call(const LibraryCall& call,
                          const std::vector<Array>& inputs,
                          absl::Span<const Output> outputs) {
    std::vector<Shape> shapes = call.signature().outputs;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto& [result, axes, fits] = outputs[i];
      if (result && fits)
        shapes[i] = result->view.array->shape().WithRowMajorLayout();
    }
    Array tuple = builder_.Add(LibraryCallSpec(call, inputs, shapes));
    std::vector<Array> results;
    results.reserve(shapes.size());
    for (int64_t i = 0; i < std::ssize(shapes); ++i) {
      results.push_back(builder_.Add(GetTupleElementSpec(tuple, i)));
    }
    return results;
  }

  void Replace(const Output& output, Array computed) {
    const auto& [result, axes, fits] = output;
    if (!result) return;
    const View& view = result->view;
    Array array = fits
                      ? computed
                      : Restore(builder_, computed, view, axes.CopyOrder(view));
    view.array->ReplaceAllUsesWith(
        result->factor == 1
            ? array
            : builder_.Convert(Scale(array, result->factor), view.type()));
  }

  Array Fill(Array like, double value) {
    const Shape& shape = like->shape();
    return builder_.Splat(Literal::Scalar(shape.type(), value), shape.dims());
  }

  // In f32.
  Array Scale(Array array, double factor) {
    Array wide = builder_.Convert(array, kF32);
    return builder_.Binary(kMultiply, wide, Fill(wide, factor));
  }

  // `blind` has the dimensions `axes`, and says which queries get `value`.
  void Blank(Array& q, Array blind, const Dims& axes, double value) {
    Array spread = Arrange(builder_, RowMajorView(blind, match_.q, axes),
                           plan_.per_query.CopyOrder(match_.q));
    q = builder_.Select(spread, Fill(q, value), q);
  }

  void AddLengths(const Prefix& prefix, std::vector<Array>& inputs) {
    const Dims& axes = plan_.per_query.batch;
    const auto keys = static_cast<double>(plan_.forward.keys);
    const double step = prefix.inclusive ? 1 : 0;
    Array bound = Arrange(builder_, prefix.bound, axes);
    Array blind = builder_.Compare(kLe, bound, Fill(bound, -step));
    Array length = builder_.Binary(
        kAdd, builder_.Binary(kMinimum, bound, Fill(bound, keys - step)),
        Fill(bound, step));
    length = builder_.Convert(
        builder_.Select(blind, Fill(length, keys), length), kS32);
    inputs.push_back(Fill(length, static_cast<double>(plan_.forward.queries)));
    inputs.push_back(length);
    Blank(inputs[0], blind, axes,
          std::isinf(prefix.hidden) ? std::numeric_limits<double>::quiet_NaN()
                                    : 0);
  }

  // Each row loses its largest element, which leaves its softmax as it is.
  void AddBias(std::vector<Array>& inputs) {
    const Dims dims = match_.q.Extents(plan_.bias_axes);
    Array bias = builder_.Splat(Literal::Scalar(kF32, 0), dims);
    for (const Modifier& modifier : match_.modifiers) {
      Array array = Arrange(builder_, modifier.array, plan_.bias_axes);
      if (modifier.kind == Modifier::Kind::kAdd) {
        bias = builder_.Binary(kAdd, bias, Scale(array, modifier.value));
      } else if (modifier.kind == Modifier::Kind::kHideIf) {
        bias = builder_.Select(array, Fill(bias, modifier.value), bias);
      } else {
        bias = builder_.Select(array, bias, Fill(bias, modifier.value));
      }
    }
    Dims rows(dims.size() - 1);
    absl::c_iota(rows, 0);
    Array largest = RowMaxima(bias);
    inputs.push_back(builder_.Binary(kSubtract, bias,
                                     builder_.Broadcast(largest, dims, rows)));
    // Minus infinity has just become NaN in the bias.
    Blank(inputs[0], builder_.Compare(kLe, largest, Fill(largest, kHidden)),
          Pick(plan_.bias_axes, rows), 0);
  }

  Array RowMaxima(Array array) {
    const Shape scalar = Shape::Scalar(kF32);
    HloComputation* maximum =
        array->parent()->parent()->AddComputation("maximum");
    Array a = maximum->Add(ParameterSpec(0, scalar));
    Array b = maximum->Add(ParameterSpec(1, scalar));
    maximum->set_root(maximum->Add({kMaximum, scalar, {a, b}}));
    Array lowest = builder_.Constant(
        Literal::Scalar(kF32, -std::numeric_limits<double>::infinity()));
    const int last = array->shape().rank() - 1;
    return builder_.Add({kReduce,
                         Shape(kF32, array->shape().dims().first(last)),
                         {array, lowest},
                         DimensionAttrs{{last}},
                         {maximum}});
  }

  HloBuilder builder_;
  const Match& match_;
  const CallPlan& plan_;
};

bool TryAttention(HloInstruction& product, absl::Span<const int64_t> positions,
                  const LibraryPolicy& policy) {
  const std::optional<Match> match = MatchAttention(product, positions, policy);
  if (!match) return false;
  std::optional<CallPlan> plan = PlanCalls(*match, policy.spec);
  if (!plan) return false;
  if (plan->gradient) plan->gradient->deterministic = policy.deterministic;
  const std::optional<LibraryCall> forward = policy.Admit({plan->forward});
  const std::optional<LibraryCall> gradient =
      plan->gradient ? policy.Admit({*plan->gradient}) : std::nullopt;
  if (!forward || (plan->gradient && !gradient)) return false;
  Rewriter(product, *match, *plan).Run(*forward, gradient);
  return true;
}

}  // namespace
}  // namespace kiln::attention

namespace kiln {

void PickAttentionCalls(HloModule& module, const LibraryPolicy& policy) {
  if (!policy.enabled) return;
  for (HloComputation* computation : module.PostOrder()) {
    const std::vector<HloInstruction*> order = computation->PostOrder();
    std::vector<int64_t> positions(computation->id_limit());
    for (int64_t i = 0; i < std::ssize(order); ++i) {
      positions[order[i]->id()] = i;
    }
    bool changed = false;
    for (HloInstruction* instruction : order) {
      if (instruction->opcode() != HloOpcode::kDot) continue;
      changed |= attention::TryAttention(*instruction, positions, policy);
    }
    if (changed) RemoveDeadInstructions(*computation);
  }
}

}  // namespace kiln
