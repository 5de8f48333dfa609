#include "optimizer/spmd/factors.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <numeric>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/functional/function_ref.h"
#include "hlo/computation.h"
#include "hlo/text/sharding.h"

namespace kiln::spmd {
namespace {

using enum HloOpcode;
using enum Factor::Kind;

// A dimension of one of an op's arrays.
struct Place {
  int64_t array;
  int64_t dim;
};

// The dimensions below `rank` that none of the lists has.
Dims Remaining(int64_t rank,
               std::initializer_list<absl::Span<const int64_t>> lists) {
  Dims dims;
  for (int64_t dim = 0; dim < rank; ++dim) {
    if (absl::c_none_of(lists,
                        [&](auto list) { return absl::c_contains(list, dim); }))
      dims.push_back(dim);
  }
  return dims;
}

// Partial sums of these would be rounded too much, or lack a zero.
bool CanSum(const Shape& shape) { return !IsTiny(shape.type()); }

class RuleBuilder {
 public:
  explicit RuleBuilder(const HloInstruction& op) : op_(op) {
    for (const HloInstruction* operand : op.operands())
      AddArrays(operand->shape());
    result_ = rule_.operand_count = std::ssize(shapes_);
    AddArrays(op.shape());
  }

  FactorRule Build() && {
    if (!shapes_.empty()) AddFactors();
    return std::move(rule_);
  }

 private:
  void AddArrays(const Shape& shape) {
    for (const ShapeIndex& index : shape.LeafIndices()) {
      shapes_.push_back(&shape.Subshape(index));
      rule_.arrays.emplace_back(shapes_.back()->rank());
    }
  }

  int64_t rank(int64_t array) const { return shapes_[array]->rank(); }
  int64_t extent(Place place) const {
    return shapes_[place.array]->dim(place.dim);
  }

  void Add(const std::vector<Place>& places, Factor factor) {
    if (factor.size < 2) return;
    for (const auto [array, dim] : places)
      rule_.arrays[array][dim].push_back(std::ssize(rule_.factors));
    rule_.factors.push_back(factor);
  }
  // A factor that is all of these dimensions.
  void Same(const std::vector<Place>& places, Factor::Kind kind = kParallel) {
    Add(places, {extent(places.front()), kind});
  }

  // For an op whose arrays, scalars aside, have the same dimensions wherever it
  // does not work along them.
  void SameExcept(absl::FunctionRef<bool(int64_t)> works_along) {
    for (int64_t dim = 0; dim < rank(0); ++dim) {
      std::vector<Place> places;
      for (int64_t array = 0; array < std::ssize(shapes_); ++array) {
        if (dim < rank(array)) places.push_back({array, dim});
      }
      int64_t common = 0;
      bool is_parallel = !works_along(dim);
      for (const Place place : places) {
        common = std::gcd(common, extent(place));
        is_parallel = is_parallel && extent(place) == extent({0, dim});
      }
      Add(places, {common, is_parallel ? kParallel : kWhole});
    }
  }
  void SameExcept(absl::Span<const int64_t> dims = {}) {
    SameExcept([&](int64_t dim) { return absl::c_contains(dims, dim); });
  }
  void SameExceptLast(int64_t count) {
    SameExcept([&](int64_t dim) { return dim >= rank(0) - count; });
  }

  void AddFactors();
  void Broadcast();
  void Reshape();
  void Reduce();
  void Dot();
  void Convolution();
  void Gather();
  void Scatter();
  void CustomCall();

  const HloInstruction& op_;
  std::vector<const Shape*> shapes_;
  // The first of its arrays.
  int64_t result_ = 0;
  FactorRule rule_;
};

void RuleBuilder::AddFactors() {
  switch (op_.opcode()) {
    KILN_CASE_ELEMENTWISE
    case kComplex:
    case kCopy:
    case kStochasticConvert:
    // These three keep a dimension as it is if they keep its extent.
    case kDynamicSlice:
    case kDynamicUpdateSlice:
    case kSlice:
    // A dimension that it adds or drops is the last.
    case kBitcastConvert:
      return SameExcept([&](int64_t dim) { return dim >= rank(result_); });
    case kPad:
      return SameExcept([&](int64_t dim) {
        return op_.attrs<PadAttrs>().dims[dim] != PadDim();
      });
    case kConcatenate:
    case kReverse:
      return SameExcept(op_.dimensions());
    case kCumulative:
      return SameExcept({op_.attrs<CumulativeAttrs>().dimension});
    case kSort:
      return SameExcept({op_.attrs<SortAttrs>().dimension});
    case kReduceWindow:
    case kSelectAndScatter:
      return SameExcept([&](int64_t dim) {
        return op_.attrs<WindowAttrs>().dims[dim] != WindowDim();
      });
    case kTopK:
      return SameExceptLast(1);
    case kCholesky:
    case kTriangularSolve:
      return SameExceptLast(2);
    case kFft:
      return SameExceptLast(std::ssize(op_.attrs<FftAttrs>().lengths));
    case kAllGather:
    case kAllReduce:
    case kAllToAll:
    case kCollectiveBroadcast:
    case kCollectivePermute:
    case kReduceScatter:
      return SameExcept({op_.attrs<CollectiveAttrs>().dimension.value_or(-1)});
    case kTranspose:
      for (int64_t dim = 0; dim < rank(0); ++dim)
        Same({{0, op_.dimensions()[dim]}, {result_, dim}});
      return;
    case kBroadcast:
      return Broadcast();
    case kReshape:
      return Reshape();
    case kReduce:
      return Reduce();
    case kDot:
      return Dot();
    case kConvolution:
      return Convolution();
    case kGather:
      return Gather();
    case kScatter:
      return Scatter();
    case kCustomCall:
      return CustomCall();
      // Shardings pass through tuples and control flow without a rule, and a
      // source is made in whatever sharding its user wants.
      KILN_CASES(KILN_SOURCE_OPCODES)
      KILN_CASES(KILN_STRUCTURE_OPCODES)
      KILN_CASES(KILN_CONTROL_FLOW_OPCODES)
      KILN_CASES(KILN_EFFECT_OPCODES)
    case kAllGatherDone:
    case kAllGatherStart:
    case kAllReduceDone:
    case kAllReduceStart:
    case kAsyncDone:
    case kAsyncStart:
    case kAsyncUpdate:
    case kBatchNormGrad:
    case kBatchNormInference:
    case kBatchNormTraining:
    case kBitcast:
    case kCollectivePermuteDone:
    case kCollectivePermuteStart:
    case kCopyDone:
    case kCopyStart:
    case kDomain:
    case kDynamicReshape:
    case kGetDimensionSize:
    case kPartitionId:
    case kReplicaId:
    case kRng:
    case kRngBitGenerator:
    case kSetDimensionSize:
    case kSortByKey:
      return;
  }
}

void RuleBuilder::Broadcast() {
  for (int64_t dim = 0; dim < rank(0); ++dim) {
    const Place to = {result_, op_.dimensions()[dim]};
    Same(extent({0, dim}) == extent(to) ? std::vector<Place>{{0, dim}, to}
                                        : std::vector<Place>{to});
  }
  for (const int64_t dim : Remaining(rank(result_), {op_.dimensions()}))
    Same({{result_, dim}});
}

// [8,6] -> [2,4,6] has the factors 2, 4 and 6. [20,6] -> [6,20] has only a 2.
void RuleBuilder::Reshape() {
  if (op_.shape().element_count() == 0) return;
  // For each side: its present dimension, and how many elements the dimensions
  // up to that one have.
  Place at[] = {{0, -1}, {result_, -1}};
  int64_t limit[] = {1, 1};
  // How many the factors so far account for.
  int64_t done = 1;
  auto advance = [&](int side) {
    ++at[side].dim;
    limit[side] *= extent(at[side]);
  };
  while (done < op_.shape().element_count()) {
    for (const int side : {0, 1}) {
      while (limit[side] == done) advance(side);
    }
    const int64_t size = std::gcd(limit[0] / done, limit[1] / done);
    Add({at[0], at[1]}, {size});
    done *= size;
    if (size > 1) continue;
    // The sides have nothing in common until both end a dimension together.
    while (limit[0] != limit[1]) advance(limit[0] < limit[1] ? 0 : 1);
    done = limit[0];
  }
}

void RuleBuilder::Reduce() {
  const int64_t count = result_ / 2;
  int64_t kept = 0;
  for (int64_t dim = 0; dim < rank(0); ++dim) {
    const bool is_reduced = absl::c_contains(op_.dimensions(), dim);
    std::vector<Place> places;
    for (int64_t i = 0; i < count; ++i) {
      places.push_back({i, dim});
      if (!is_reduced) places.push_back({result_ + i, kept});
    }
    if (!is_reduced) ++kept;
    if (!is_reduced || CanSum(*shapes_[result_]))
      Same(places, is_reduced ? kSummed : kParallel);
  }
}

void RuleBuilder::Dot() {
  const auto& dot = op_.attrs<DotAttrs>();
  int64_t next = 0;
  for (size_t i = 0; i < dot.lhs_batch_dims.size(); ++i)
    Same({{0, dot.lhs_batch_dims[i]},
          {1, dot.rhs_batch_dims[i]},
          {result_, next++}});
  for (const int64_t dim :
       Remaining(rank(0), {dot.lhs_batch_dims, dot.lhs_contracting_dims}))
    Same({{0, dim}, {result_, next++}});
  for (const int64_t dim :
       Remaining(rank(1), {dot.rhs_batch_dims, dot.rhs_contracting_dims}))
    Same({{1, dim}, {result_, next++}});
  for (size_t i = 0; i < dot.lhs_contracting_dims.size() && CanSum(op_.shape());
       ++i)
    Same({{0, dot.lhs_contracting_dims[i]}, {1, dot.rhs_contracting_dims[i]}},
         kSummed);
}

void RuleBuilder::Convolution() {
  const auto& attrs = op_.attrs<ConvolutionAttrs>();
  const ConvolutionDims& dims = attrs.dims;
  const bool groups_batch = attrs.batch_group_count > 1;
  const bool groups_features = attrs.feature_group_count > 1;
  const Place features = {result_, dims.output_feature};
  const Place filters = {1, dims.kernel_output_feature};
  if (groups_batch || groups_features) {
    Add({{0, groups_batch ? dims.input_batch : dims.input_feature},
         filters,
         features},
        {attrs.batch_group_count * attrs.feature_group_count});
  } else {
    Same({filters, features});
  }
  if (!groups_batch)
    Same({{0, dims.input_batch}, {result_, dims.output_batch}});
  if (!groups_features && CanSum(op_.shape()))
    Same({{0, dims.input_feature}, {1, dims.kernel_input_feature}}, kSummed);
}

// A dimension from which an index picks one element is summed: the device that
// has the element gives it, and the others give zero.
void RuleBuilder::Gather() {
  const auto& gather = op_.attrs<GatherAttrs>();
  const Dims batch = Remaining(rank(result_), {gather.offset_dims});
  const Dims listed = Remaining(rank(1), {{gather.index_vector_dim}});
  for (size_t i = 0; i < listed.size(); ++i) {
    std::vector<Place> places = {{1, listed[i]}, {result_, batch[i]}};
    for (size_t j = 0; j < gather.operand_batching_dims.size(); ++j) {
      if (gather.start_indices_batching_dims[j] == listed[i])
        places.push_back({0, gather.operand_batching_dims[j]});
    }
    Same(places);
  }
  const Dims sliced = Remaining(
      rank(0), {gather.collapsed_slice_dims, gather.operand_batching_dims});
  for (size_t i = 0; i < sliced.size(); ++i) {
    if (gather.slice_sizes[sliced[i]] == extent({0, sliced[i]}))
      Same({{0, sliced[i]}, {result_, gather.offset_dims[i]}});
  }
  for (const int64_t dim : gather.start_index_map) {
    if (gather.slice_sizes[dim] == 1 && CanSum(op_.shape()))
      Same({{0, dim}}, kSummed);
  }
}

// A dimension in which an index picks one element is parallel: each device
// drops the updates that are not for its tile.
void RuleBuilder::Scatter() {
  const auto& scatter = op_.attrs<ScatterAttrs>();
  const int64_t count = result_ / 2;
  const int64_t indices = count;
  auto updated = [&](int64_t dim, std::vector<Place> places = {}) {
    for (int64_t i = 0; i < count; ++i)
      places.insert(places.end(), {{i, dim}, {result_ + i, dim}});
    return places;
  };
  auto of_updates = [&](int64_t dim) {
    std::vector<Place> places(count);
    for (int64_t i = 0; i < count; ++i) places[i] = {indices + 1 + i, dim};
    return places;
  };

  const HloInstruction& root = *op_.callee()->root();
  const bool can_sum =
      count == 1 && CanSum(op_.shape()) &&
      absl::c_contains(std::vector{kAdd, kMaximum, kMinimum}, root.opcode()) &&
      absl::c_is_permutation(root.operands(), op_.callee()->Parameters());
  const Dims batch = Remaining(rank(indices + 1), {scatter.update_window_dims});
  const Dims listed = Remaining(rank(indices), {{scatter.index_vector_dim}});
  for (size_t i = 0; i < listed.size(); ++i) {
    std::vector<Place> places = of_updates(batch[i]);
    places.push_back({indices, listed[i]});
    const Dims& batching = scatter.scatter_indices_batching_dims;
    if (const auto found = absl::c_find(batching, listed[i]);
        found != batching.end()) {
      Same(updated(scatter.input_batching_dims[found - batching.begin()],
                   places));
    } else if (can_sum) {
      Same(places, kSummed);
    }
  }

  Dims window_sizes(rank(0), 1);
  const Dims windowed = Remaining(
      rank(0), {scatter.inserted_window_dims, scatter.input_batching_dims});
  for (size_t i = 0; i < windowed.size(); ++i) {
    const int64_t dim = scatter.update_window_dims[i];
    window_sizes[windowed[i]] = extent({indices + 1, dim});
    if (window_sizes[windowed[i]] == extent({0, windowed[i]}))
      Same(updated(windowed[i], of_updates(dim)));
  }
  for (const int64_t dim : scatter.scatter_dims_to_operand_dims) {
    if (window_sizes[dim] == 1) Same(updated(dim));
  }
}

void RuleBuilder::CustomCall() {
  const std::string_view target = ShardingTargetOf(op_);
  if (target.empty() || shapes_.size() != 2 || rank(0) != rank(1)) return;
  const int64_t outer = target == kShardToFullTarget ? 1 : 0;
  for (int64_t dim = 0; dim < rank(0); ++dim) {
    const int64_t inner_size = extent({1 - outer, dim});
    if (inner_size == 0) continue;
    Add({{outer, dim}}, {extent({outer, dim}) / inner_size, kManual});
    Add({{0, dim}, {1, dim}}, {inner_size});
  }
}

}  // namespace

FactorRule RuleOf(const HloInstruction& instruction) {
  return RuleBuilder(instruction).Build();
}

FactorRule IdentityRule(const Shape& shape) {
  FactorRule rule = {.operand_count = 1};
  std::vector<Dims> dims;
  for (const int64_t extent : shape.dims()) {
    dims.push_back({std::ssize(rule.factors)});
    rule.factors.push_back({extent});
  }
  rule.arrays = {dims, dims};
  return rule;
}

}  // namespace kiln::spmd
