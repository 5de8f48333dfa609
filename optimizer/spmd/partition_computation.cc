#include "optimizer/spmd/partition_computation.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "hlo/analysis/control_flow.h"
#include "hlo/tuples.h"
#include "optimizer/spmd/factors.h"
#include "optimizer/spmd/reshard.h"
#include "optimizer/spmd/split.h"
#include "optimizer/spmd/tile_ops.h"

namespace kiln::spmd {
namespace {

using enum HloOpcode;
using Instructions = std::vector<HloInstruction*>;

// The orders of an op's arrays that are tried: all those of up to four.
constexpr int kMaxOrders = 24;

// `shape`, with the next of `arrays` for each of its own.
Shape WithArrays(const Shape& shape, absl::Span<const Shape>& arrays) {
  if (shape.is_array()) return std::exchange(arrays, arrays.subspan(1)).front();
  std::vector<Shape> elements;
  elements.reserve(shape.elements().size());
  for (const Shape& element : shape.elements())
    elements.push_back(WithArrays(element, arrays));
  return Shape::Tuple(std::move(elements));
}

class Partitioner {
 public:
  Partitioner(const Annotations& annotations, const Signature& signature,
              const Shardings& shardings,
              std::vector<Partitioning::Gathered>& gathered)
      : annotations_(annotations),
        mesh_(annotations.mesh()),
        signature_(signature),
        shardings_(shardings),
        gathered_(gathered) {}

  absl::Status Run(HloComputation& computation) {
    is_entry_ = &computation == computation.parent()->entry();
    const Instructions old = computation.PostOrder();
    for (HloInstruction* parameter : computation.Parameters())
      AddParameter(*parameter);
    for (HloInstruction* op : old) {
      const HloOpcode opcode = op->opcode();
      if (opcode == kParameter || opcode == kTuple ||
          opcode == kGetTupleElement)
        continue;
      tiles_ = std::make_unique<TileBuilder>(mesh_, *op);
      if (IsFree(*op)) {
        values_[ArraysOf(*op)[0]].source = op;
      } else if (IsControlFlow(*op) || opcode == kOptimizationBarrier) {
        AddCarrier(*op);
      } else {
        KILN_RETURN_IF_ERROR(AddOp(*op));
      }
    }
    SetRoot(computation);
    for (auto it = old.rbegin(); it != old.rend(); ++it)
      computation.Remove(*it);
    return absl::OkStatus();
  }

 private:
  struct Tile {
    Sharding sharding;
    HloInstruction* instruction;
  };
  // An array is made anew from its source, or else moved from a sharding in
  // which it exists.
  struct Value {
    const HloInstruction* source = nullptr;
    std::vector<Tile> tiles;
  };

  TileBuilder& tiles() { return *tiles_; }
  const Dims& ArraysOf(const HloInstruction& op) const {
    return shardings_.of_value.at(&op);
  }
  const Shape& ShapeOf(int64_t array) const {
    return shardings_.arrays[array].shape;
  }
  const Sharding& ShardingOf(int64_t array) const {
    return shardings_.arrays[array].sharding;
  }

  HloInstruction* Add(InstructionSpec spec) {
    return tiles().builder().Add(std::move(spec));
  }

  Instructions Unpack(HloInstruction* value) {
    Instructions arrays;
    UnpackTuple(
        value, [&](InstructionSpec spec) { return Add(std::move(spec)); },
        arrays);
    return arrays;
  }

  HloInstruction* Pack(const Shape& shape,
                       absl::Span<HloInstruction* const>& arrays) {
    return RepackTuple(
        shape, [&](InstructionSpec spec) { return Add(std::move(spec)); },
        arrays);
  }

  // The shape of a value of `op`'s, with each array in its own sharding.
  Shape TilesOf(const HloInstruction& op) const {
    std::vector<Shape> shapes;
    for (const int64_t array : ArraysOf(op))
      shapes.push_back(mesh_.TileOf(ShapeOf(array), ShardingOf(array)));
    absl::Span<const Shape> rest = shapes;
    return WithArrays(op.shape(), rest);
  }

  void Define(const HloInstruction& op, const Instructions& arrays) {
    for (size_t i = 0; i < arrays.size(); ++i) {
      const int64_t array = ArraysOf(op)[i];
      values_[array].tiles.push_back({ShardingOf(array), arrays[i]});
    }
  }

  struct Route {
    HloInstruction* from = nullptr;
    std::vector<Move> moves;
    int64_t bytes = 0;
  };

  Route BestRoute(int64_t array, const Sharding& to) const {
    Route best;
    for (const auto& [sharding, instruction] : values_.at(array).tiles) {
      if (sharding == to) return {instruction};
      std::vector<Move> moves = PlanMoves(mesh_, sharding, to);
      const int64_t bytes = BytesSent(mesh_, moves, ShapeOf(array));
      if (best.from == nullptr || bytes < best.bytes)
        best = {instruction, std::move(moves), bytes};
    }
    return best;
  }

  HloInstruction* Get(int64_t array, const Sharding& sharding) {
    if (const HloInstruction* source = values_.at(array).source) {
      if (source->opcode() == kIota)
        return IotaTile(*source, sharding, mesh_, tiles());
      return tiles().builder().Broadcast(
          Get(ArraysOf(*source->operand(0))[0], {}),
          mesh_.TileOf(source->shape(), sharding).dims());
    }
    const Route route = BestRoute(array, sharding);
    if (route.moves.empty()) return route.from;
    HloInstruction* tile = tiles().Apply(route.moves, route.from);
    values_.at(array).tiles.push_back({sharding, tile});
    return tile;
  }

  // Each of `arrays` in the sharding of its counterpart.
  Instructions GetLike(const Dims& arrays, const Dims& counterparts) {
    Instructions moved(arrays.size());
    for (size_t i = 0; i < moved.size(); ++i)
      moved[i] = Get(arrays[i], ShardingOf(counterparts[i]));
    return moved;
  }

  void AddParameter(HloInstruction& parameter) {
    tiles_ = std::make_unique<TileBuilder>(mesh_, parameter);
    Instructions arrays = Unpack(
        Add(ParameterSpec(parameter.parameter_number(), TilesOf(parameter))));
    for (HloInstruction*& array : arrays) {
      if (!is_entry_) break;
      const std::vector<Dims>& moves =
          signature_.parameters[parameter_count_++].moves;
      if (!moves.empty())
        array = tiles().Exchange(kCollectivePermute, array, moves);
    }
    Define(parameter, arrays);
  }

  void SetRoot(HloComputation& computation) {
    HloInstruction& root = *computation.root();
    tiles_ = std::make_unique<TileBuilder>(mesh_, root);
    Instructions arrays =
        GetLike(ArraysOf(root), shardings_.of_result.at(&computation));
    for (size_t i = 0; i < arrays.size() && is_entry_; ++i) {
      std::vector<Dims> moves = signature_.results[i].moves;
      for (Dims& pair : moves) absl::c_reverse(pair);
      if (!moves.empty())
        arrays[i] =
            tiles().Exchange(kCollectivePermute, arrays[i], std::move(moves));
    }
    absl::Span<HloInstruction* const> rest = arrays;
    computation.set_root(Pack(root.shape(), rest));
  }

  void ReportCarries(const HloInstruction& loop) {
    const Dims& before = ArraysOf(*loop.operand(0));
    for (size_t i = 0; i < before.size(); ++i) {
      const Sharding& own = ShardingOf(before[i]);
      const Sharding& carried = ShardingOf(ArraysOf(loop)[i]);
      if (mesh_.SizeOf(AllAxes(carried)) >= mesh_.SizeOf(AllAxes(own)))
        continue;
      Report(loop,
             CannotWorkOn(loop, before[i],
                          absl::c_mismatch(own, carried).first - own.begin()));
    }
  }

  std::string CannotWorkOn(const HloInstruction& op, int64_t array,
                           int64_t dim) const {
    return absl::StrFormat("%v cannot work on %d tiles of dimension %d of %v",
                           op.opcode(), mesh_.SizeOf(ShardingOf(array)[dim]),
                           dim, ShapeOf(array));
  }

  void Report(const HloInstruction& op, std::string reason) {
    if (!reason.empty())
      gathered_.push_back({op.Describe(), std::move(reason)});
  }

  // An op that only hands arrays on.
  void AddCarrier(const HloInstruction& op) {
    if (op.opcode() == kWhile) ReportCarries(op);
    InstructionSpec spec = op.spec();
    spec.shape = TilesOf(op);
    spec.annotations.clear();
    for (int i = 0; i < op.operand_count(); ++i) {
      const HloInstruction* receiver = &op;
      if (op.opcode() == kConditional)
        receiver = i == 0 ? op.operand(0)
                          : op.called_computations()[i - 1]->Parameters()[0];
      const Instructions arrays =
          GetLike(ArraysOf(*op.operand(i)), ArraysOf(*receiver));
      absl::Span<HloInstruction* const> rest = arrays;
      spec.operands[i] = Pack(op.operand(i)->shape(), rest);
    }
    Define(op, Unpack(Add(std::move(spec))));
  }

  int64_t CostOf(const Split& split, const Dims& arrays,
                 int64_t operand_count) const {
    int64_t bytes = 0;
    for (int64_t i = 0; i < std::ssize(arrays); ++i) {
      const int64_t array = arrays[i];
      bytes += i < operand_count
                   ? BestRoute(array, split.ShardingOf(i)).bytes
                   : BytesSent(mesh_,
                               PlanMoves(mesh_, split.ShardingOf(i),
                                         ShardingOf(array), split.SummedAxes()),
                               ShapeOf(array));
    }
    return bytes;
  }

  // Those of an operand's sharding that the op cannot keep where they are.
  Axes UnusableAxes(const FactorRule& rule, int64_t operand,
                    int64_t array) const {
    Split split(rule, mesh_);
    split.Adopt(operand, ShardingOf(array));
    split.DropGaps();
    Axes unusable;
    for (const int64_t axis : AllAxes(ShardingOf(array))) {
      if (!absl::c_contains(split.UsedAxes(), axis)) unusable.push_back(axis);
    }
    return unusable;
  }

  // Every candidate uses all the axes that it can, so all divide the work.
  Split ChooseSplit(const FactorRule& rule, const Dims& arrays,
                    const Axes& manual_axes) const {
    // The results go first, and win a tie. Equal arrays say nothing new.
    Dims sharded;
    for (int64_t i = std::ssize(arrays) - 1; i >= 0; --i) {
      const bool repeats = absl::c_any_of(sharded, [&](int64_t j) {
        return rule.arrays[i] == rule.arrays[j] &&
               ShardingOf(arrays[i]) == ShardingOf(arrays[j]);
      });
      if (!repeats && !AllAxes(ShardingOf(arrays[i])).empty())
        sharded.push_back(i);
    }
    std::vector<Split> candidates;
    Dims order(sharded.size());
    absl::c_iota(order, 0);
    for (int tried = 0; tried < kMaxOrders; ++tried) {
      Split split(rule, mesh_, manual_axes);
      for (const int64_t i : Pick(sharded, order))
        split.Adopt(i, ShardingOf(arrays[i]));
      split.DropGaps();
      Split spread = split;
      for (int64_t i = 0; i < rule.operand_count && manual_axes.empty(); ++i)
        spread.Spread(UnusableAxes(rule, i, arrays[i]));
      for (Split* candidate : {&spread, &split}) {
        if (!absl::c_contains(candidates, *candidate))
          candidates.push_back(std::move(*candidate));
      }
      if (!absl::c_next_permutation(order)) break;
    }
    if (candidates.size() == 1) return candidates[0];
    Dims costs;
    for (const Split& split : candidates)
      costs.push_back(CostOf(split, arrays, rule.operand_count));
    return candidates[absl::c_min_element(costs) - costs.begin()];
  }

  // Empty unless the op is one to report.
  std::string WhyGathered(const HloInstruction& op, const FactorRule& rule,
                          const Split& split, const Dims& arrays) const {
    const Sharding stated = annotations_.ShardingOf(op).value_or(Sharding());
    for (size_t dim = 0; dim < stated.size(); ++dim) {
      const int64_t tile_count = mesh_.SizeOf(stated[dim]);
      if (op.shape().dims()[dim] % tile_count == 0) continue;
      return absl::StrFormat("dimension %d of %v does not divide into %d tiles",
                             dim, op.shape(), tile_count);
    }
    for (int64_t i = 0; i < rule.operand_count; ++i) {
      if (ShapeOf(arrays[i]).element_count() == 0) continue;
      for (const int64_t axis : UnusableAxes(rule, i, arrays[i])) {
        if (absl::c_contains(split.UsedAxes(), axis)) continue;
        const Sharding& own = ShardingOf(arrays[i]);
        const auto holder = absl::c_find_if(own, [&](const Axes& axes) {
          return absl::c_contains(axes, axis);
        });
        return CannotWorkOn(op, arrays[i], holder - own.begin());
      }
    }
    return "";
  }

  absl::Status AddOp(const HloInstruction& op) {
    const FactorRule rule = RuleOf(op);
    Dims arrays = shardings_.OfOperands(op);
    absl::c_copy(ArraysOf(op), std::back_inserter(arrays));
    KILN_ASSIGN_OR_RETURN(const Axes manual_axes,
                          annotations_.ManualAxesOf(op));
    const Split split = ChooseSplit(rule, arrays, manual_axes);
    Report(op, WhyGathered(op, rule, split, arrays));

    Instructions operands(rule.operand_count);
    std::vector<Shape> shapes;
    for (int64_t i = 0; i < std::ssize(arrays); ++i) {
      if (i < rule.operand_count) {
        operands[i] = Get(arrays[i], split.ShardingOf(i));
      } else {
        shapes.push_back(mesh_.TileOf(ShapeOf(arrays[i]), split.ShardingOf(i)));
      }
    }
    InstructionSpec spec = op.spec();
    spec.annotations.clear();
    absl::Span<const Shape> other_shapes = shapes;
    spec.shape = WithArrays(op.shape(), other_shapes);
    absl::Span<HloInstruction* const> other_operands = operands;
    for (HloInstruction*& operand : spec.operands)
      operand = Pack(operand->shape(), other_operands);

    Axes summed = split.SummedAxes();
    KILN_ASSIGN_OR_RETURN(
        HloInstruction * value,
        Compute(op, std::move(spec),
                operands.empty() ? Sharding() : split.ShardingOf(0), summed));
    if (!summed.empty() && op.shape().is_tuple())
      value = FinishReduce(value, std::exchange(summed, {}), mesh_, tiles());
    Instructions results = Unpack(value);
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      const int64_t position = rule.operand_count + i;
      const Sharding made = split.ShardingOf(position);
      const Sharding& own = ShardingOf(arrays[position]);
      if (summed.empty() && made != own)
        values_[arrays[position]].tiles.push_back({made, results[i]});
      results[i] =
          tiles().Apply(PlanMoves(mesh_, made, own, summed), results[i],
                        summed.empty() ? nullptr : CombinerOf(op));
    }
    Define(op, results);
    return absl::OkStatus();
  }

  absl::StatusOr<HloInstruction*> Compute(const HloInstruction& op,
                                          InstructionSpec spec,
                                          const Sharding& first,
                                          const Axes& summed) {
    if (!ShardingTargetOf(op).empty()) {
      HloInstruction* tile = spec.operands[0];
      if (tile->shape() == spec.shape) return tile;
      if (spec.shape.is_array() && spec.shape.size_bytes() == 0 &&
          tile->shape().size_bytes() == 0)
        return tiles().builder().Constant(Literal(spec.shape));
      return InvalidArgument("%s: its shardings do not take %v to %v",
                             op.Describe(), op.operand(0)->shape(), op.shape());
    }
    const TileAssignment& stated = annotations_.TilesOf(op);
    const bool is_done = op.opcode() == kSendDone || op.opcode() == kRecvDone;
    if (stated.kind == TileAssignment::Kind::kMaximal && HasSideEffects(op) &&
        !is_done) {
      return RunOnOnePartition(std::move(spec), stated.devices[0],
                               *op.parent()->parent(), tiles());
    }
    return AddOnTiles(op, std::move(spec), first, summed, tiles());
  }

  const Annotations& annotations_;
  const Mesh& mesh_;
  const Signature& signature_;
  const Shardings& shardings_;
  std::vector<Partitioning::Gathered>& gathered_;
  bool is_entry_ = false;
  // Of the arrays among the entry's parameters so far.
  int64_t parameter_count_ = 0;
  // For the instruction that is being replaced.
  std::unique_ptr<TileBuilder> tiles_;
  // By array.
  absl::flat_hash_map<int64_t, Value> values_;
};

}  // namespace

absl::Status PartitionComputation(
    HloComputation& computation, const Annotations& annotations,
    const Signature& signature, const Shardings& shardings,
    std::vector<Partitioning::Gathered>& gathered) {
  return Partitioner(annotations, signature, shardings, gathered)
      .Run(computation);
}

}  // namespace kiln::spmd
