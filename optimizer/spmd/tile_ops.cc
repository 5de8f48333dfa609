#include "optimizer/spmd/tile_ops.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "hlo/tuples.h"
#include "optimizer/collectives/combiner.h"
#include "optimizer/identities.h"

namespace kiln::spmd {
namespace {

using enum HloOpcode;

// An array that changes no sum.
HloInstruction* Zeros(const Shape& shape, HloBuilder& builder) {
  return builder.Splat(IdentityOf(kAdd, shape.type())
                           .value_or(Literal(Shape::Scalar(shape.type()))),
                       shape.dims());
}

// The indices of a gather or a scatter, as they are for one tile of its
// operand.
class TileIndices {
 public:
  // `indexed` are the operand's dimensions that an index vector is for.
  TileIndices(HloInstruction* indices, int64_t vector_dim, const Dims& indexed,
              const Shape& tile, const Sharding& sharding, TileBuilder& tiles)
      : indices_(indices),
        vector_dim_(vector_dim),
        indexed_(indexed),
        tile_(tile),
        sharding_(sharding),
        tiles_(tiles),
        builder_(tiles.builder()) {}

  // Counted from the start of the tile, in the dimensions `split`.
  HloInstruction* Shifted(const Dims& split) {
    std::vector<HloInstruction*> starts;
    starts.reserve(indexed_.size());
    for (const int64_t dim : indexed_) {
      starts.push_back(builder_.Reshape(
          absl::c_contains(split, dim) ? Start(dim) : tiles_.Scalar(0), {1}));
    }
    const absl::Span<const int64_t> dims = indices_->shape().dims();
    HloInstruction* all = builder_.Add(
        {kConcatenate, Shape(ElementType::kS64, {std::ssize(starts)}), starts,
         DimensionAttrs{{0}}});
    all = HasVectorDim() ? builder_.Broadcast(all, dims, {vector_dim_})
                         : builder_.Broadcast(builder_.Reshape(all, {}), dims);
    return builder_.Binary(kSubtract, Wide(), all);
  }

  // For each index vector, whether its element of `dim` is in the tile, once it
  // is clamped to an operand of that `extent`.
  HloInstruction* IsOwn(int64_t dim, int64_t extent) {
    HloInstruction* index = Wide();
    Dims dims(index->shape().dims().begin(), index->shape().dims().end());
    if (HasVectorDim()) {
      std::vector<SliceDim> ranges(dims.size());
      for (size_t d = 0; d < dims.size(); ++d) ranges[d].limit = dims[d];
      const int64_t position = absl::c_find(indexed_, dim) - indexed_.begin();
      ranges[vector_dim_] = {position, position + 1};
      dims.erase(dims.begin() + vector_dim_);
      index = builder_.Reshape(builder_.Slice(index, std::move(ranges)), dims);
    }
    auto with = [&](HloOpcode opcode, HloInstruction* scalar) {
      index = builder_.Binary(opcode, index, builder_.Broadcast(scalar, dims));
    };
    with(kMaximum, tiles_.Scalar(0));
    with(kMinimum, tiles_.Scalar(extent - 1));
    with(kSubtract, Start(dim));
    // One that is before the tile becomes a large one.
    return builder_.Compare(
        CompareDirection::kLt, builder_.Convert(index, ElementType::kU64),
        builder_.Broadcast(
            builder_.Convert(tiles_.Scalar(tile_.dim(dim)), ElementType::kU64),
            dims));
  }

 private:
  bool HasVectorDim() const { return vector_dim_ < indices_->shape().rank(); }

  HloInstruction* Start(int64_t dim) {
    return tiles_.TileStart(sharding_[dim], tile_.dim(dim));
  }

  HloInstruction* Wide() {
    HloInstruction* indices = indices_;
    if (indices->shape().type() == ElementType::kU64) {
      HloInstruction* most =
          builder_.Convert(tiles_.Scalar(std::numeric_limits<int64_t>::max()),
                           ElementType::kU64);
      indices = builder_.Binary(
          kMinimum, indices, builder_.Broadcast(most, indices->shape().dims()));
    }
    return builder_.Convert(indices, ElementType::kS64);
  }

  HloInstruction* indices_;
  const int64_t vector_dim_;
  const Dims& indexed_;
  const Shape& tile_;
  const Sharding& sharding_;
  TileBuilder& tiles_;
  HloBuilder& builder_;
};

HloInstruction* AddGather(const HloInstruction& op, InstructionSpec spec,
                          const Sharding& sharding, TileBuilder& tiles) {
  HloBuilder& builder = tiles.builder();
  const auto& whole = op.attrs<GatherAttrs>();
  auto& attrs = std::get<GatherAttrs>(spec.attributes);
  const Shape& tile = spec.operands[0]->shape();
  Dims split;
  for (int64_t dim = 0; dim < tile.rank(); ++dim) {
    attrs.slice_sizes[dim] = std::min(attrs.slice_sizes[dim], tile.dim(dim));
    if (!sharding[dim].empty() && whole.slice_sizes[dim] == 1 &&
        absl::c_contains(whole.start_index_map, dim))
      split.push_back(dim);
  }
  if (split.empty()) return builder.Add(std::move(spec));

  TileIndices indices(spec.operands[1], whole.index_vector_dim,
                      whole.start_index_map, tile, sharding, tiles);
  spec.operands[1] = indices.Shifted(split);
  attrs.indices_are_sorted = false;
  HloInstruction* result = builder.Add(std::move(spec));
  const Shape& shape = result->shape();
  Dims batch;
  for (int64_t dim = 0; dim < shape.rank(); ++dim) {
    if (!absl::c_contains(whole.offset_dims, dim)) batch.push_back(dim);
  }
  for (const int64_t dim : split) {
    HloInstruction* is_own =
        builder.Broadcast(indices.IsOwn(dim, op.operand(0)->shape().dim(dim)),
                          shape.dims(), batch);
    result = builder.Select(is_own, result, Zeros(shape, builder));
  }
  return result;
}

HloInstruction* AddScatter(const HloInstruction& op, InstructionSpec spec,
                           const Sharding& sharding, const Axes& summed,
                           TileBuilder& tiles) {
  HloBuilder& builder = tiles.builder();
  const auto& whole = op.attrs<ScatterAttrs>();
  const Shape& tile = spec.operands[0]->shape();
  const int count = op.operand_count() / 2;
  Dims split;
  for (int64_t dim = 0, window = 0; dim < tile.rank(); ++dim) {
    const bool has_window =
        !absl::c_contains(whole.inserted_window_dims, dim) &&
        !absl::c_contains(whole.input_batching_dims, dim);
    const int64_t size = has_window ? op.operands().back()->shape().dim(
                                          whole.update_window_dims[window++])
                                    : 1;
    if (!sharding[dim].empty() && size == 1 &&
        absl::c_contains(whole.scatter_dims_to_operand_dims, dim))
      split.push_back(dim);
  }
  if (!split.empty()) {
    spec.operands[count] =
        TileIndices(spec.operands[count], whole.index_vector_dim,
                    whole.scatter_dims_to_operand_dims, tile, sharding, tiles)
            .Shifted(split);
    std::get<ScatterAttrs>(spec.attributes).indices_are_sorted = false;
  }
  const Literal* start = UniformValue(*spec.operands[0]);
  const bool starts_at_zero = start != nullptr && start->GetComplex(0) == 0.0;
  if (!summed.empty() && op.callee()->root()->opcode() == kAdd &&
      !starts_at_zero) {
    // The operand counts once.
    HloInstruction* number = tiles.TileNumber(summed);
    HloInstruction* is_first = builder.Broadcast(
        builder.Compare(CompareDirection::kEq, number, tiles.Scalar(0)),
        tile.dims());
    spec.operands[0] =
        builder.Select(is_first, spec.operands[0], Zeros(tile, builder));
  }
  return builder.Add(std::move(spec));
}

}  // namespace

HloInstruction* IotaTile(const HloInstruction& iota, const Sharding& sharding,
                         const Mesh& mesh, TileBuilder& tiles) {
  HloBuilder& builder = tiles.builder();
  const Shape tile = mesh.TileOf(iota.shape(), sharding);
  const int64_t dim = iota.dimensions()[0];
  if (sharding[dim].empty()) return builder.Iota(tile.type(), tile.dims(), dim);
  const ElementType type =
      iota.shape().dim(dim) <= std::numeric_limits<int32_t>::max()
          ? ElementType::kS32
          : ElementType::kS64;
  HloInstruction* start = builder.Broadcast(
      builder.Convert(tiles.TileStart(sharding[dim], tile.dim(dim)), type),
      tile.dims());
  return builder.Convert(
      builder.Binary(kAdd, builder.Iota(type, tile.dims(), dim), start),
      tile.type());
}

HloInstruction* AddOnTiles(const HloInstruction& op, InstructionSpec spec,
                           const Sharding& first, const Axes& summed,
                           TileBuilder& tiles) {
  if (op.opcode() == kGather)
    return AddGather(op, std::move(spec), first, tiles);
  if (op.opcode() == kScatter)
    return AddScatter(op, std::move(spec), first, summed, tiles);
  if (auto* slice = std::get_if<SliceAttrs>(&spec.attributes)) {
    for (int dim = 0; dim < spec.shape.rank(); ++dim) {
      if (!first[dim].empty()) slice->dims[dim].limit = spec.shape.dim(dim);
    }
  }
  if (auto* convolution = std::get_if<ConvolutionAttrs>(&spec.attributes)) {
    const ConvolutionDims& dims = convolution->dims;
    const Shape& input = spec.operands[0]->shape();
    auto split = [&](int64_t& group_count, int64_t dim) {
      if (group_count > 1 && !first[dim].empty())
        group_count /= op.operand(0)->shape().dim(dim) / input.dim(dim);
    };
    split(convolution->feature_group_count, dims.input_feature);
    split(convolution->batch_group_count, dims.input_batch);
  }
  return tiles.builder().Add(std::move(spec));
}

HloComputation* CombinerOf(const HloInstruction& op) {
  if (!op.called_computations().empty()) return op.callee();
  const ElementType type = op.shape().type();
  return PlainCombiner(*op.parent()->parent(),
                       type == ElementType::kPred ? kOr : kAdd, type);
}

HloInstruction* FinishReduce(HloInstruction* partial, const Axes& summed,
                             const Mesh& mesh, TileBuilder& tiles) {
  HloBuilder& builder = tiles.builder();
  InstructionSpec spec = partial->spec();
  spec.attributes = DimensionAttrs{{0}};
  for (int64_t i = 0; i < std::ssize(spec.shape.elements()); ++i) {
    HloInstruction* array = builder.Add(GetTupleElementSpec(partial, i));
    Dims dims = {1};
    absl::c_copy(array->shape().dims(), std::back_inserter(dims));
    spec.operands[i] = tiles.Exchange(kAllGather, builder.Reshape(array, dims),
                                      mesh.Groups(summed), 0);
  }
  return builder.Add(std::move(spec));
}

HloInstruction* RunOnOnePartition(InstructionSpec op, int64_t partition,
                                  HloModule& module, TileBuilder& tiles) {
  HloBuilder& builder = tiles.builder();
  const Shape shape = op.shape;
  HloInstruction* operands = builder.Add(TupleSpec(op.operands));

  HloComputation* owner = module.AddComputation("owner");
  HloInstruction* parameter = owner->Add(ParameterSpec(0, operands->shape()));
  for (int64_t i = 0; i < std::ssize(op.operands); ++i)
    op.operands[i] = owner->Add(GetTupleElementSpec(parameter, i));
  owner->set_root(owner->Add(std::move(op)));

  HloComputation* other = module.AddComputation("other");
  HloBuilder in_other(*other->Add(ParameterSpec(0, operands->shape())));
  std::vector<HloInstruction*> arrays;
  for (const ShapeIndex& index : shape.LeafIndices()) {
    const Shape& array = shape.Subshape(index);
    arrays.push_back(
        in_other.Splat(Literal(Shape::Scalar(array.type())), array.dims()));
  }
  absl::Span<HloInstruction* const> rest = arrays;
  other->set_root(RepackTuple(
      shape, [&](InstructionSpec spec) { return other->Add(std::move(spec)); },
      rest));

  HloInstruction* id = builder.Convert(
      builder.Add({kPartitionId, Shape::Scalar(ElementType::kU32)}),
      ElementType::kS64);
  HloInstruction* is_owner =
      builder.Compare(CompareDirection::kEq, id, tiles.Scalar(partition));
  auto add = [&](InstructionSpec spec) { return builder.Add(std::move(spec)); };
  arrays.clear();
  UnpackTuple(add({kConditional,
                   shape,
                   {is_owner, operands, operands},
                   {},
                   {owner, other}}),
              add, arrays);
  Dims group(module.config().partition_count);
  absl::c_iota(group, 0);
  std::swap(group[0], group[partition]);
  for (HloInstruction*& array : arrays) {
    if (array->shape().type() != ElementType::kToken)
      array = tiles.Exchange(kCollectiveBroadcast, array, {group});
  }
  rest = arrays;
  return RepackTuple(shape, add, rest);
}

}  // namespace kiln::spmd
