#include "optimizer/sort/sort_scatters.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/types/span.h"
#include "base/arithmetic.h"
#include "base/element_type.h"
#include "base/literal.h"
#include "base/shape.h"
#include "base/status.h"
#include "hlo/analysis/control_flow.h"
#include "hlo/attributes.h"
#include "hlo/computation.h"
#include "hlo/instruction.h"
#include "hlo/opcode.h"
#include "optimizer/builder.h"
#include "optimizer/dead_code.h"

namespace kiln {
namespace {

using enum HloOpcode;
using Array = HloInstruction*;

// A scan takes tiles of about this many elements, and at least so many rows,
// side by side.
constexpr int64_t kTileElements = 4096;
constexpr int64_t kMinTileRows = 64;

bool MayCollide(const HloInstruction& scatter) {
  const auto& attrs = scatter.attrs<ScatterAttrs>();
  const Shape& indices = scatter.operand(1)->shape();
  for (int64_t dim = 0; dim < indices.rank(); ++dim) {
    if (indices.dim(dim) > 1 && dim != attrs.index_vector_dim &&
        !absl::c_contains(attrs.scatter_indices_batching_dims, dim))
      return !attrs.unique_indices;
  }
  return false;
}

bool Reads(const HloComputation& combiner, int parameter) {
  const HloInstruction* value = combiner.Parameters()[parameter];
  return value->is_root() || !value->users().empty();
}

// The op that makes of several updates one with the same effect, if there is
// one.
std::optional<HloOpcode> MergeOf(const HloComputation& combiner) {
  const HloInstruction& op = *combiner.root();
  if (op.opcode() == kSubtract &&
      absl::c_equal(op.operands(), combiner.Parameters()))
    return kAdd;
  if (absl::c_contains(
          std::array{kAdd, kAnd, kMaximum, kMinimum, kMultiply, kOr, kXor},
          op.opcode()) &&
      absl::c_is_permutation(op.operands(), combiner.Parameters())) {
    return op.opcode();
  }
  return std::nullopt;
}

// The updates are taken as rows. Two rows go to the very same elements, or to
// none in common, and a row's key numbers its place. It covers the operand's
// dimensions that the indices choose in.
class Rewriter {
 public:
  // Without a `merge`, the last update of a place is the only one that counts.
  Rewriter(HloInstruction& scatter, std::optional<HloOpcode> merge)
      : scatter_(scatter),
        merge_(merge),
        attrs_(scatter.attrs<ScatterAttrs>()),
        operand_(scatter.operand(0)->shape()),
        updates_(scatter.operand(2)->shape()),
        b_(scatter),
        window_dims_(operand_.rank(), -1) {
    auto window = attrs_.update_window_dims.begin();
    for (int64_t dim = 0; dim < operand_.rank(); ++dim) {
      const bool is_batch = absl::c_contains(attrs_.input_batching_dims, dim);
      if (!is_batch && !absl::c_contains(attrs_.inserted_window_dims, dim))
        window_dims_[dim] = *window++;
      if (is_batch ||
          absl::c_contains(attrs_.scatter_dims_to_operand_dims, dim)) {
        key_dims_.push_back(dim);
        places_ *= operand_.dim(dim);
      } else if (window_dims_[dim] >= 0) {
        column_dims_.push_back(window_dims_[dim]);
      }
    }
    for (int64_t dim = 0; dim < updates_.rank(); ++dim) {
      if (!absl::c_contains(column_dims_, dim)) row_dims_.push_back(dim);
    }
    row_extents_ = Pick(updates_.dims(), row_dims_);
    rows_ = Product(row_extents_);
    const bool is_large =
        std::max(places_, rows_) >= std::numeric_limits<int32_t>::max();
    type_ = is_large || BitWidth(scatter.operand(1)->shape().type()) > 32
                ? ElementType::kS64
                : ElementType::kS32;
  }

  Array Run() && {
    const Dims window = Pick(updates_.dims(), column_dims_);
    const int64_t columns = Product(window);
    Array sorted = b_.Add(
        {kSort,
         Shape::Tuple({Shape(type_, {rows_}), Shape(RowType(), {rows_})}),
         {b_.Reshape(Keys(), {rows_}), b_.Iota(RowType(), {rows_}, 0)},
         SortAttrs{.dimension = 0, .is_stable = true},
         {Comparator()}});
    Array keys = b_.Add(GetTupleElementSpec(sorted, 0));
    Dims order = row_dims_;
    order.insert(order.end(), column_dims_.begin(), column_dims_.end());
    Array values = b_.Add({kGather,
                           Shape(updates_.type(), {rows_, columns}),
                           {b_.Reshape(b_.Transpose(scatter_.operand(2), order),
                                       {rows_, columns}),
                            b_.Add(GetTupleElementSpec(sorted, 1))},
                           GatherAttrs{.offset_dims = {1},
                                       .collapsed_slice_dims = {0},
                                       .start_index_map = {0},
                                       .index_vector_dim = 1,
                                       .slice_sizes = {1, columns}}});
    if (merge_) values = ScanRuns(*merge_, keys, values);

    Array next = b_.Pad(keys, {{-1, 1}}, Number(-1, {}));
    Array lasts = b_.Select(b_.Compare(CompareDirection::kNe, keys, next), keys,
                            Number(places_, {rows_}));
    if (key_dims_.empty()) {
      // All rows go to one place.
      values = b_.Slice(values, {{rows_ - 1, rows_}, {0, columns}});
      rows_ = 1;
    }
    ScatterAttrs attrs = {.scatter_dims_to_operand_dims = key_dims_,
                          .index_vector_dim = 1,
                          .unique_indices = true};
    for (int64_t dim = 0; dim < operand_.rank(); ++dim) {
      if (absl::c_contains(column_dims_, window_dims_[dim])) {
        attrs.update_window_dims.push_back(
            1 + std::ssize(attrs.update_window_dims));
      } else {
        attrs.inserted_window_dims.push_back(dim);
      }
    }
    Dims dims = window;
    dims.insert(dims.begin(), rows_);
    return b_.Add(
        {kScatter,
         scatter_.shape(),
         {scatter_.operand(0), Coordinates(lasts), b_.Reshape(values, dims)},
         std::move(attrs),
         {scatter_.callee()}});
  }

 private:
  ElementType RowType() const {
    return rows_ < std::numeric_limits<int32_t>::max() ? ElementType::kS32
                                                       : ElementType::kS64;
  }

  Array Number(int64_t value, absl::Span<const int64_t> dims) {
    Literal scalar(Shape::Scalar(type_));
    scalar.SetBits(0, value);
    return b_.Splat(std::move(scalar), dims);
  }

  int64_t PlaceInRow(int64_t update_dim) const {
    return absl::c_find(row_dims_, update_dim) - row_dims_.begin();
  }

  // For each dimension of the indices but that of their vectors, which
  // dimension of a row it is.
  Dims IndexPlaces() const {
    Dims places;
    for (const int64_t dim : row_dims_) {
      if (!absl::c_contains(attrs_.update_window_dims, dim))
        places.push_back(PlaceInRow(dim));
    }
    return places;
  }

  // Where each row's window starts in a dimension of the operand.
  Array Start(int64_t dim) {
    const Dims places = IndexPlaces();
    const auto batch = absl::c_find(attrs_.input_batching_dims, dim);
    if (batch != attrs_.input_batching_dims.end()) {
      const int64_t of_indices =
          attrs_.scatter_indices_batching_dims
              [batch - attrs_.input_batching_dims.begin()];
      return b_.Iota(
          type_, row_extents_,
          places[of_indices - (of_indices > attrs_.index_vector_dim ? 1 : 0)]);
    }
    Array indices = scatter_.operand(1);
    if (attrs_.index_vector_dim < indices->shape().rank()) {
      std::vector<SliceDim> ranges;
      for (const int64_t extent : indices->shape().dims())
        ranges.push_back({0, extent});
      const int64_t part =
          absl::c_find(attrs_.scatter_dims_to_operand_dims, dim) -
          attrs_.scatter_dims_to_operand_dims.begin();
      ranges[attrs_.index_vector_dim] = {part, part + 1};
      indices = b_.Reshape(b_.Slice(indices, std::move(ranges)),
                           Pick(row_extents_, places));
    }
    // An unsigned index that turns negative here was out of bounds too.
    return b_.Broadcast(b_.Convert(indices, type_), row_extents_, places);
  }

  // A row whose window is not wholly in bounds gets the key after the last.
  Array Keys() {
    Array key = Number(0, row_extents_);
    Array is_valid =
        b_.Splat(Literal::Scalar(ElementType::kPred, 1), row_extents_);
    for (const int64_t dim : key_dims_) {
      const int64_t window = window_dims_[dim];
      Array at = Start(dim);
      const int64_t highest =
          operand_.dim(dim) - (window < 0 ? 1 : updates_.dim(window));
      is_valid = b_.Binary(
          kAnd, is_valid,
          b_.Compare(CompareDirection::kGe, at, Number(0, row_extents_)));
      is_valid = b_.Binary(
          kAnd, is_valid,
          b_.Compare(CompareDirection::kLe, at, Number(highest, row_extents_)));
      if (window >= 0)
        at = b_.Binary(kAdd, at,
                       b_.Iota(type_, row_extents_, PlaceInRow(window)));
      key = b_.Binary(
          kAdd,
          b_.Binary(kMultiply, key, Number(operand_.dim(dim), row_extents_)),
          at);
    }
    return b_.Select(is_valid, key, Number(places_, row_extents_));
  }

  // The key after the last is out of bounds in the first dimension.
  Array Coordinates(Array keys) {
    if (key_dims_.empty()) return b_.Constant(Literal(Shape(type_, {1, 0})));
    std::vector<Array> coordinates;
    int64_t stride = places_;
    for (const int64_t dim : key_dims_) {
      stride /= operand_.dim(dim);
      Array at = b_.Binary(kDivide, keys, Number(stride, {rows_}));
      if (!coordinates.empty())
        at = b_.Binary(kRemainder, at, Number(operand_.dim(dim), {rows_}));
      coordinates.push_back(b_.Reshape(at, {rows_, 1}));
    }
    if (coordinates.size() == 1) return coordinates[0];
    return b_.Add({kConcatenate, Shape(type_, {rows_, std::ssize(key_dims_)}),
                   coordinates, DimensionAttrs{{1}}});
  }

  // Adds a computation of scalars, with parameters of these types.
  std::vector<Array> AddParameters(absl::Span<const ElementType> types) {
    HloComputation* computation = scatter_.parent()->parent()->AddComputation(
        scatter_.name() + "_by_key");
    std::vector<Array> parameters;
    for (const ElementType type : types)
      parameters.push_back(computation->Add(
          ParameterSpec(std::ssize(parameters), Shape::Scalar(type))));
    return parameters;
  }

  HloComputation* Comparator() {
    const std::vector<Array> p =
        AddParameters({type_, type_, RowType(), RowType()});
    p[0]->parent()->set_root(
        HloBuilder(*p[0]).Compare(CompareDirection::kLt, p[0], p[1]));
    return p[0]->parent();
  }

  // Combines the values of the greater key. Unlike the usual form with flags,
  // that commutes, as a scan needs.
  HloComputation* RunCombiner(HloOpcode merge) {
    const std::vector<Array> p =
        AddParameters({type_, updates_.type(), type_, updates_.type()});
    HloComputation* computation = p[0]->parent();
    HloBuilder b(*p[0]);
    Array both = b.Binary(merge, p[1], p[3]);
    Array later =
        b.Select(b.Compare(CompareDirection::kGt, p[0], p[2]), p[1], p[3]);
    Array value =
        b.Select(b.Compare(CompareDirection::kEq, p[0], p[2]), both, later);
    computation->set_root(
        b.Add(TupleSpec({b.Binary(kMaximum, p[0], p[2]), value})));
    return computation;
  }

  // Gives each row the combination of those of its run, up to itself. Tiles are
  // scanned side by side, and then their last rows, which may each belong to
  // the first run of the next tile.
  Array ScanRuns(HloOpcode merge, Array keys, Array values) {
    const ElementType type = values->shape().type();
    const int64_t rows = values->shape().dim(0),
                  columns = values->shape().dim(1);
    if (rows == 1) return values;
    const int64_t depth =
        std::min(rows, std::max(kMinTileRows, kTileElements / columns));
    const int64_t tiles = CeilDiv(rows, depth), spare = tiles * depth - rows;
    const Dims dims = {tiles, depth, columns};
    Array no_key = Number(-1, {}),
          no_value = b_.Constant(Literal(Shape::Scalar(type)));
    keys = b_.Reshape(b_.Pad(keys, {{0, spare}}, no_key), {tiles, depth});
    Array wide_keys = b_.Broadcast(keys, dims, {0, 1});
    Array scan =
        b_.Add({kCumulative,
                Shape::Tuple({Shape(type_, dims), Shape(type, dims)}),
                {wide_keys, b_.Reshape(b_.Pad(values, {{0, spare}, {}}), dims),
                 no_key, no_value},
                CumulativeAttrs{.dimension = 1},
                {RunCombiner(merge)}});
    values = b_.Add(GetTupleElementSpec(scan, 1));
    if (tiles > 1) {
      Array last_keys = b_.Reshape(
          b_.Slice(keys, {{0, tiles - 1}, {depth - 1, depth}}), {tiles - 1});
      Array lasts = b_.Reshape(
          b_.Slice(values, {{0, tiles - 1}, {depth - 1, depth}, {0, columns}}),
          {tiles - 1, columns});
      Array carries =
          b_.Broadcast(b_.Pad(ScanRuns(merge, last_keys, lasts), {{1, 0}, {}}),
                       dims, {0, 2});
      Array carry_keys =
          b_.Broadcast(b_.Pad(last_keys, {{1, 0}}, no_key), dims, {0});
      values =
          b_.Select(b_.Compare(CompareDirection::kEq, carry_keys, wide_keys),
                    b_.Binary(merge, carries, values), values);
    }
    return b_.Slice(b_.Reshape(values, {tiles * depth, columns}),
                    {{0, rows}, {0, columns}});
  }

  HloInstruction& scatter_;
  const std::optional<HloOpcode> merge_;
  const ScatterAttrs& attrs_;
  const Shape &operand_, &updates_;
  HloBuilder b_;
  // For each dimension of the operand, that of the updates which runs through
  // its window, or -1.
  Dims window_dims_;
  // Of the operand; and of the updates.
  Dims key_dims_, row_dims_, column_dims_;
  Dims row_extents_;
  int64_t places_ = 1, rows_ = 1;
  // Of the keys.
  ElementType type_;
};

}  // namespace

absl::Status SortScatters(HloModule& module) {
  for (HloComputation* computation : SequentialComputations(module)) {
    for (HloInstruction* scatter : computation->PostOrder()) {
      // One thread does a scatter of several arrays.
      if (scatter->opcode() != kScatter || scatter->shape().is_tuple() ||
          !MayCollide(*scatter))
        continue;
      const HloComputation& combiner = *scatter->callee();
      const ElementType type = scatter->shape().type();
      const std::optional<HloOpcode> merge = MergeOf(combiner);
      if (!Reads(combiner, 1) || (merge && !IsFloat(type) && !IsComplex(type)))
        continue;
      if (merge || !Reads(combiner, 0)) {
        scatter->ReplaceAllUsesWith(Rewriter(*scatter, merge).Run());
      } else if (!IsComplex(type)) {  // That will be two arrays.
        return Unimplemented(
            "%s: a deterministic scatter whose indices may repeat must set, "
            "add, subtract, multiply, or take a minimum or a maximum",
            scatter->Describe());
      }
    }
    RemoveDeadInstructions(*computation);
  }
  return absl::OkStatus();
}

}  // namespace kiln
