#include "optimizer/fusion/split_reductions.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "base/arithmetic.h"
#include "hlo/analysis/control_flow.h"
#include "kernel_plan/fusion.h"
#include "optimizer/builder.h"
#include "optimizer/clone.h"
#include "optimizer/dead_code.h"

namespace kiln {
namespace {

// One block reads less than this in about the time of a second launch.
constexpr int64_t kMinBytesToSplit = int64_t{256} << 10;
// The least and the usual length of a row's part. Blocks that run together then
// read neighbouring memory, so a stencil finds its other rows in the cache.
constexpr int64_t kMinPartBytes = int64_t{16} << 10;
constexpr int64_t kPartBytes = int64_t{32} << 10;
constexpr int64_t kMaxParts = 16384;
// A column's part is at least this deep, which bounds the partials' traffic.
constexpr int64_t kMinPartDepth = 64;
constexpr int64_t kBlocksPerCore = 8;
// Columns need fewer parts, since a plan can also share them out side by side.
constexpr int64_t kColumnBlocksPerCore = 4;
// Beside a kernel's rows, a column's part is at least this deep, and there are
// enough parts to give each core this many of their elements at a time.
constexpr int64_t kMinTurns = 16;
constexpr int64_t kElementsPerCore = 16384;
constexpr int64_t kMaxPartsInOneBlock = 4096;
// How many instructions are searched for a reduce of the same rows.
constexpr size_t kMaxSearched = 128;
// A block holds a tile of a scan in registers. It scans a few tiles by itself
// as fast as blocks that wait for each other.
constexpr int64_t kScanTileElements = 8192;
constexpr int64_t kMaxTilesInOneBlock = 4;
// A plan looks back only at values that fit in a word with a flag.
constexpr int kMaxLookBackBits = 32;

// A reduce over the middle of [outer, reduced, inner].
struct Form {
  Dims order;  // The permutation that brings the operand into it.
  int64_t outer = 1, reduced = 1, inner = 1;
};

// The reduced dimension as [parts, depth, width], padded at its end. The first
// reduce is over the depth.
struct Split {
  int64_t parts, depth, width = 1;
  // Whether the parts are combined before the width, and not together with it.
  bool parts_first = false;
};

Form FormOf(const HloInstruction& reduce) {
  const Shape& shape = reduce.operand(0)->shape();
  auto is_reduced = [&](int64_t dim) {
    return absl::c_contains(reduce.dimensions(), dim);
  };
  int64_t last = -1;
  for (int64_t dim = 0; dim < shape.rank(); ++dim) {
    if (is_reduced(dim) && shape.dim(dim) > 1) last = dim;
  }
  auto section = [&](int64_t dim) {
    return is_reduced(dim) ? 1 : dim < last ? 0 : 2;
  };
  Form form{.order = Dims(shape.rank())};
  absl::c_iota(form.order, 0);
  absl::c_stable_sort(form.order, [&](int64_t a, int64_t b) {
    return section(a) < section(b);
  });
  int64_t* const extents[] = {&form.outer, &form.reduced, &form.inner};
  for (int64_t dim : form.order) *extents[section(dim)] *= shape.dim(dim);
  return form;
}

// About `wanted` parts whose depth is a multiple of `unit`; with no padding if
// some count down to half of that allows it.
Split Divide(int64_t extent, int64_t wanted, int64_t unit) {
  for (int64_t parts = wanted; 2 * parts > wanted; --parts) {
    if (extent % (parts * unit) == 0) return {parts, extent / parts};
  }
  const int64_t depth = RoundUp(CeilDiv(extent, wanted), unit);
  return {CeilDiv(extent, depth), depth};
}

std::optional<Split> ChooseSplit(const Form& form, int64_t element_bytes,
                                 const DeviceSpec& device) {
  const int64_t inner_bytes = form.inner * element_bytes;
  if (form.reduced * inner_bytes <= kMinBytesToSplit) return std::nullopt;
  if (form.inner == 1) {
    if (2 * form.outer > device.core_count) return std::nullopt;
    const int64_t wanted_blocks = device.core_count * kBlocksPerCore;
    const int64_t row_bytes = form.reduced * element_bytes;
    const int64_t parts =
        std::clamp(row_bytes / kPartBytes, wanted_blocks / form.outer,
                   std::max(kMaxParts, wanted_blocks) / form.outer);
    return Divide(form.reduced, std::min(parts, row_bytes / kMinPartBytes),
                  device.sector_bytes);
  }

  // Several rows side by side make narrow or ragged columns into whole vectors
  // for a whole subgroup.
  const int64_t block_bytes =
      int64_t{device.subgroup_size} * device.vector_bytes;
  int64_t width = 1;
  while ((width * inner_bytes % device.vector_bytes != 0 ||
          width * inner_bytes < block_bytes) &&
         2 * width * kMinPartDepth <= form.reduced) {
    width *= 2;
  }
  const int64_t blocks = form.outer * CeilDiv(width * inner_bytes, block_bytes);
  const int64_t rows = CeilDiv(form.reduced, width);
  const int64_t parts =
      blocks >= int64_t{2} * device.core_count
          ? 1
          : std::max<int64_t>(
                1, std::min(device.core_count * kColumnBlocksPerCore / blocks,
                            rows / kMinPartDepth));
  if (parts * width == 1) return std::nullopt;
  Split split = Divide(rows, parts, 1);
  split.width = width;
  // The partials of a few columns would be left to a single block.
  split.parts_first =
      split.parts > 1 && width > 1 &&
      split.parts * width *
              std::min<int64_t>(inner_bytes, device.sector_bytes) >
          kMinBytesToSplit;
  return split;
}

// Whether a reduce of `rows` rows of `columns` elements is a few elementwise
// steps from `array`, so that one kernel may well have both.
bool IsNearRowReduce(const HloInstruction& array, int64_t rows,
                     int64_t columns) {
  std::vector<const HloInstruction*> found = {&array};
  auto add = [&](const HloInstruction* next) {
    if (next->shape().is_array() && found.size() < kMaxSearched &&
        next->shape().element_count() == rows * columns &&
        !absl::c_contains(found, next)) {
      found.push_back(next);
    }
  };
  auto is_pointwise = [](const HloInstruction& op) {
    return IsElementwise(op.opcode()) || op.opcode() == HloOpcode::kCopy ||
           op.opcode() == HloOpcode::kReshape;
  };
  for (size_t i = 0; i < found.size(); ++i) {
    const HloInstruction& value = *found[i];
    if (value.opcode() == HloOpcode::kBroadcast) continue;
    if (is_pointwise(value)) absl::c_for_each(value.operands(), add);
    for (const HloInstruction* user : value.users().subspan(0, kMaxSearched)) {
      if (is_pointwise(*user)) add(user);
      if (user->opcode() == HloOpcode::kReduce && ColumnsUnder(*user) == 1 &&
          LineLength(*user) == columns) {
        return true;
      }
    }
  }
  return false;
}

// Parts that the threads of a row can combine as they take one row after
// another, if the reduce is likely to share a kernel with rows.
std::optional<Split> ChooseSplitBesideRows(const HloInstruction& reduce,
                                           const Form& form,
                                           const DeviceSpec& device) {
  const HloInstruction& input = *reduce.operand(0);
  const ElementType type = input.shape().type();
  if (!reduce.shape().is_array() || form.inner == 1 ||
      ColumnsUnder(reduce) != form.inner || form.reduced < 2 * kMinTurns ||
      input.shape().size_bytes() <= kMinBytesToSplit ||
      (BitWidth(type) < 32 && !IsNarrowFloat(type)) ||
      reduce.operand(1)->opcode() != HloOpcode::kConstant ||
      !IsNearRowReduce(input, form.outer * form.reduced, form.inner)) {
    return std::nullopt;
  }
  // Long rows get a second part for each core, if their partials stay few.
  const int64_t wanted = std::max(
      std::min(device.core_count * kElementsPerCore / (form.outer * form.inner),
               form.reduced / kMinTurns),
      std::min(int64_t{2} * device.core_count / form.outer,
               form.reduced / kMinPartDepth));
  if (wanted < 2) return std::nullopt;
  const Split split = Divide(form.reduced, wanted, 1);
  // A kernel can leave out only the padding after its last row.
  if (form.outer > 1 && split.parts * split.depth != form.reduced)
    return std::nullopt;
  return split;
}

ElementType Widened(ElementType type) {
  return IsNarrowFloat(type) ? ElementType::kF32 : type;
}

// A constant stays one, since a plan must know an identity.
HloInstruction* ConvertIdentity(HloBuilder& builder, HloInstruction* identity,
                                ElementType type) {
  if (identity->opcode() != HloOpcode::kConstant ||
      identity->shape().type() == type) {
    return builder.Convert(identity, type);
  }
  return builder.Constant(
      Literal::Scalar(type, identity->literal().GetDouble(0)));
}

// Gives each combiner one form with f32 for its narrow floats, so that equal
// layers stay equal.
class WideCombiners {
 public:
  // Null if the combiner looks at their bits.
  HloComputation* Of(HloComputation& combiner) {
    const auto [it, is_new] = known_.try_emplace(&combiner);
    if (is_new) it->second = Widen(combiner);
    return it->second;
  }

 private:
  static HloComputation* Widen(HloComputation& combiner) {
    bool has_narrow = false;
    for (const HloInstruction* instruction : combiner.instructions()) {
      if (instruction->opcode() == HloOpcode::kBitcastConvert) return nullptr;
      has_narrow = has_narrow || (instruction->shape().is_array() &&
                                  IsNarrowFloat(instruction->shape().type()));
    }
    if (!has_narrow) return &combiner;
    HloComputation* wide = combiner.parent()->AddComputation(combiner.name());
    auto widen = [&](const HloInstruction& original, InstructionSpec spec) {
      if (spec.opcode == HloOpcode::kTuple) {
        spec = TupleSpec(spec.operands);
      } else if (spec.opcode == HloOpcode::kConstant &&
                 IsNarrowFloat(spec.shape.type())) {
        spec = ConstantSpec(Literal::Scalar(ElementType::kF32,
                                            original.literal().GetDouble(0)));
      } else {
        spec.shape = spec.shape.WithType(Widened(spec.shape.type()));
      }
      return wide->Add(std::move(spec));
    };
    wide->set_root(CloneInstructions(combiner, widen));
    return wide;
  }

  absl::flat_hash_map<const HloComputation*, HloComputation*> known_;
};

// The arrays that a new reduce of `inputs` gives.
std::vector<HloInstruction*> Reduce(
    HloBuilder& builder, std::vector<HloInstruction*> inputs,
    absl::Span<HloInstruction* const> identities, const Dims& dimensions,
    const Dims& result_dims, HloComputation* combiner) {
  std::vector<Shape> shapes;
  shapes.reserve(inputs.size());
  for (const HloInstruction* input : inputs) {
    shapes.emplace_back(input->shape().type(), result_dims);
  }
  inputs.insert(inputs.end(), identities.begin(), identities.end());
  HloInstruction* reduce =
      builder.Add({HloOpcode::kReduce,
                   shapes.size() == 1 ? shapes[0] : Shape::Tuple(shapes),
                   std::move(inputs),
                   DimensionAttrs{dimensions},
                   {combiner}});
  if (shapes.size() == 1) return {reduce};
  std::vector<HloInstruction*> results;
  results.reserve(shapes.size());
  for (int64_t i = 0; i < shapes.size(); ++i) {
    results.push_back(builder.Add(GetTupleElementSpec(reduce, i)));
  }
  return results;
}

// Whether the partial results go into the result by atomics, in place of a
// second reduce. For integers the order makes no difference. It suits Vulkan,
// where the number of cores is only a guess: the work spreads over however many
// there are.
bool MergesByAtomics(const HloInstruction& reduce, const DeviceSpec& device) {
  using enum HloOpcode;
  if (device.api != DeviceApi::kVulkan || !reduce.shape().is_array())
    return false;
  const ElementType type = reduce.shape().type();
  const HloInstruction& op = *reduce.callee()->root();
  return IsInteger(type) &&
         (BitWidth(type) == 32 ||
          (BitWidth(type) == 64 && device.has_int64_atomics)) &&
         absl::c_contains(std::array{kAdd, kAnd, kMaximum, kMinimum, kOr, kXor},
                          op.opcode()) &&
         absl::c_is_permutation(op.operands(), reduce.callee()->Parameters());
}

// Combines [outer, parts, width, inner] into [1, outer, inner].
HloInstruction* ScatterPartials(HloBuilder& builder, HloInstruction* partials,
                                HloInstruction* identity,
                                HloComputation* combiner) {
  const absl::Span<const int64_t> dims = partials->shape().dims();
  HloInstruction* start = builder.Broadcast(identity, {1, dims[0], dims[3]});
  HloInstruction* zeros = builder.Splat(
      Literal(Shape::Scalar(ElementType::kS32)), {dims[1], dims[2], 1});
  return builder.Add({HloOpcode::kScatter,
                      start->shape(),
                      {start, zeros, partials},
                      ScatterAttrs{.update_window_dims = {0, 3},
                                   .inserted_window_dims = {0},
                                   .scatter_dims_to_operand_dims = {0},
                                   .index_vector_dim = 2},
                      {combiner}});
}

// Returns the first array of the last reduce.
HloInstruction* Apply(HloInstruction& reduce, const Form& form,
                      const Split& split, WideCombiners& combiners,
                      bool by_atomics = false) {
  HloBuilder builder(reduce);
  HloComputation* wide_combiner = combiners.Of(*reduce.callee());
  HloComputation* combiner = wide_combiner ? wide_combiner : reduce.callee();
  const int count = reduce.operand_count() / 2;
  const int64_t padded = split.parts * split.depth * split.width;

  std::vector<HloInstruction*> arrays, identities;
  for (int i = 0; i < count; ++i) {
    ElementType type = reduce.operand(i)->shape().type();
    if (wide_combiner) type = Widened(type);
    identities.push_back(
        ConvertIdentity(builder, reduce.operand(count + i), type));
    HloInstruction* array = builder.Reshape(
        builder.Transpose(builder.Convert(reduce.operand(i), type), form.order),
        {form.outer, form.reduced, form.inner});
    array = builder.Pad(array, {{}, {.high = padded - form.reduced}, {}},
                        identities.back());
    arrays.push_back(builder.Reshape(
        array,
        {form.outer, split.parts, split.depth, split.width, form.inner}));
  }
  arrays = Reduce(builder, arrays, identities, {2},
                  {form.outer, split.parts, split.width, form.inner}, combiner);
  if (by_atomics) {
    arrays = {ScatterPartials(builder, arrays[0], identities[0], combiner)};
  } else {
    Dims remaining = {1, 2};
    if (split.parts_first) {
      arrays = Reduce(builder, arrays, identities, {1},
                      {form.outer, split.width, form.inner}, combiner);
      remaining = {1};
    }
    arrays = Reduce(builder, arrays, identities, remaining,
                    {form.outer, form.inner}, combiner);
  }

  auto replace = [&](HloInstruction& old, int64_t i) {
    old.ReplaceAllUsesWith(builder.Reshape(
        builder.Convert(arrays[i], old.shape().type()), old.shape().dims()));
  };
  if (count == 1) {
    replace(reduce, 0);
  } else {
    for (HloInstruction* element : reduce.users())
      replace(*element, element->tuple_index());
  }
  return arrays[0];
}

void SplitReduce(HloInstruction& reduce, const DeviceSpec& device,
                 WideCombiners& combiners) {
  const Form form = FormOf(reduce);
  const Shape& input = reduce.operand(0)->shape();
  const int64_t element_bytes = ByteWidth(input.type());
  // A cluster reads such a row in about the time of a second launch.
  if (form.inner == 1 && form.reduced * element_bytes <=
                             kMinBytesToSplit * device.max_blocks_per_cluster)
    return;
  if (const auto split = ChooseSplitBesideRows(reduce, form, device)) {
    HloInstruction& rest = *Apply(reduce, form, *split, combiners);
    // Narrow rows leave many parts, and few blocks to combine them.
    const Form parts = FormOf(rest);
    if (parts.reduced <= kMaxPartsInOneBlock) return;
    if (const auto again =
            ChooseSplit(parts, ByteWidth(rest.shape().type()), device))
      Apply(rest, parts, *again, combiners);
  } else if (const auto split = ChooseSplit(form, element_bytes, device)) {
    Apply(reduce, form, *split, combiners, MergesByAtomics(reduce, device));
  }
}

// Tiles that leave no padding, if there are such.
Split ScanTiles(int64_t length, const DeviceSpec& device) {
  for (int64_t tile = kScanTileElements; 2 * tile >= kScanTileElements;
       tile -= device.vector_bytes) {
    if (length % tile == 0) return {length / tile, tile};
  }
  return {CeilDiv(length, kScanTileElements), kScanTileElements};
}

// Scans each part of a line by itself, and combines that with the total of the
// parts before it, which is a scan too.
void SplitScan(HloInstruction& scan, const DeviceSpec& device,
               WideCombiners& combiners) {
  const auto& [dimension, reverse] = scan.attrs<CumulativeAttrs>();
  const absl::Span<const int64_t> dims = scan.shape().dims();
  const Form form{.outer = Product(dims.first(dimension)),
                  .reduced = dims[dimension],
                  .inner = Product(dims.subspan(dimension + 1))};
  const ElementType type = Widened(scan.shape().type());
  const bool in_one_pass =
      device.blocks_may_wait && form.inner == 1 && !reverse &&
      BitWidth(type) <= kMaxLookBackBits &&
      form.outer < int64_t{2} * device.core_count &&
      form.reduced > kMaxTilesInOneBlock * kScanTileElements;
  const std::optional<Split> split =
      in_one_pass ? ScanTiles(form.reduced, device)
                  : ChooseSplit(form, ByteWidth(scan.shape().type()), device);
  HloComputation* combiner = split ? combiners.Of(*scan.callee()) : nullptr;
  if (!split || !combiner) return;
  const int64_t parts = split->parts * split->width, depth = split->depth;

  HloBuilder builder(scan);
  HloInstruction* identity = ConvertIdentity(builder, scan.operand(1), type);
  // Works on dimension 1 of an array of three.
  auto pad = [&](HloInstruction* array, PadDim padding) {
    return builder.Pad(array, {{}, padding, {}}, identity);
  };
  auto scan_along = [&, reverse = reverse](HloInstruction* array,
                                           int64_t along) {
    return builder.Add({HloOpcode::kCumulative,
                        array->shape(),
                        {array, identity},
                        CumulativeAttrs{along, reverse},
                        {combiner}});
  };
  const Dims split_dims = {form.outer, parts, depth, form.inner};
  HloInstruction* input = builder.Reshape(
      pad(builder.Reshape(builder.Convert(scan.operand(0), type),
                          {form.outer, form.reduced, form.inner}),
          {.high = parts * depth - form.reduced}),
      split_dims);
  HloInstruction* totals = Reduce(builder, {input}, {identity}, {2},
                                  {form.outer, parts, form.inner}, combiner)[0];
  // A tile can look back at the scanned totals. Where those are stored, the
  // shift is free before their scan.
  const PadDim shift = reverse ? PadDim{-1, 1} : PadDim{1, -1};
  HloInstruction* before = in_one_pass ? pad(scan_along(totals, 1), shift)
                                       : scan_along(pad(totals, shift), 1);
  HloInstruction* carry = builder.Broadcast(before, split_dims, {0, 1, 3});
  HloInstruction* result = builder.Convert(
      builder.Map(combiner, carry, scan_along(input, 2)), scan.shape().type());
  result = builder.Slice(
      builder.Reshape(result, {form.outer, parts * depth, form.inner}),
      {{0, form.outer}, {0, form.reduced}, {0, form.inner}});
  scan.ReplaceAllUsesWith(builder.Reshape(result, dims));
}

}  // namespace

void SplitReductions(HloModule& module, const DeviceSpec& device) {
  WideCombiners combiners;
  for (HloComputation* computation : SequentialComputations(module)) {
    for (HloInstruction* instruction : computation->PostOrder()) {
      if (instruction->opcode() == HloOpcode::kReduce)
        SplitReduce(*instruction, device, combiners);
      if (instruction->opcode() == HloOpcode::kCumulative &&
          instruction->shape().is_array()) {
        SplitScan(*instruction, device, combiners);
      }
    }
    RemoveDeadInstructions(*computation);
  }
  module.RemoveUncalledComputations();
}

}  // namespace kiln
