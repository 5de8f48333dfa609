#include "optimizer/collectives/lower_collectives.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/collective.h"
#include "base/status.h"
#include "hlo/analysis/replicas.h"
#include "optimizer/builder.h"
#include "optimizer/collectives/combiner.h"
#include "optimizer/rewrite.h"

namespace kiln {
namespace {

using enum HloOpcode;

// An all-to-all with an operand for each member.
bool HasOperandPerMember(const HloInstruction& op) {
  return op.opcode() == kAllToAll && !op.attrs<CollectiveAttrs>().dimension;
}

absl::Status CheckShapes(const HloInstruction& op,
                         const Collective& collective) {
  const int64_t members = collective.group_size();
  const auto& dimension = op.attrs<CollectiveAttrs>().dimension;
  for (int i = 0; i < op.operand_count(); ++i) {
    const Shape& operand = op.operand(i)->shape();
    if (operand.is_tuple() && members > 1)
      return Unimplemented("an operand that is a tuple is not supported");
    if (HasOperandPerMember(op) &&
        (op.operand_count() != members ||
         !operand.IsCompatible(op.operand(0)->shape()))) {
      return InvalidArgument(
          "expected an operand for each of %d members, all of one shape",
          members);
    }
    if (!dimension) continue;
    const Shape& result =
        op.shape().is_tuple() ? op.shape().elements()[i] : op.shape();
    const bool gathers = op.opcode() == kAllGather;
    const int64_t whole = (gathers ? result : operand).dim(*dimension);
    const int64_t part = (gathers ? operand : result).dim(*dimension);
    if (whole % members != 0 ||
        (op.opcode() != kAllToAll && whole / members != part)) {
      return InvalidArgument(
          "it takes %v to %v, which does not suit groups of %d devices",
          operand, result, members);
    }
  }
  if (op.opcode() == kAllReduce &&
      std::ssize(collective.groups) * members !=
          DeviceCount(op.parent()->parent()->config()) &&
      !absl::c_all_of(op.operands(), [&](const HloInstruction* operand) {
        return IsNativeReduction(collective.reduction, operand->shape().type());
      })) {
    return Unimplemented(
        "groups of several sizes are not supported for this combiner and type");
  }
  return absl::OkStatus();
}

// Makes what stands for one collective.
class Lowering {
 public:
  Lowering(const HloInstruction& op, bool keeps_all, HloBuilder& builder)
      : op_(op),
        module_(*op.parent()->parent()),
        collective_(*CollectiveOf(op)),
        members_(collective_.group_size()),
        keeps_all_(keeps_all),
        builder_(builder) {}

  HloInstruction* Run() {
    std::vector<HloInstruction*> arrays = op_.spec().operands;
    if (HasOperandPerMember(op_) && members_ > 1) {
      arrays = ExchangeOperands();
    } else {
      for (HloInstruction*& array : arrays)
        array = ZeroWhereUnsent(Exchange(array));
    }
    const bool is_one = arrays.size() == 1 && !HasOperandPerMember(op_);
    return is_one ? arrays[0] : builder_.Add(TupleSpec(std::move(arrays)));
  }

 private:
  bool MovesData() const {
    if (collective_.kind != CollectiveKind::kPermute) return members_ > 1;
    return absl::c_any_of(collective_.groups,
                          [](const Dims& pair) { return pair[0] != pair[1]; });
  }

  HloInstruction* Exchange(HloInstruction* array) {
    if (!MovesData() && (!keeps_all_ || array->shape().is_tuple()))
      return array;
    const int64_t dimension =
        op_.attrs<CollectiveAttrs>().dimension.value_or(0);
    Dims order(array->shape().rank());
    absl::c_iota(order, 0);
    if (dimension > 0)
      std::rotate(order.begin(), &order[dimension], &order[dimension] + 1);
    array = builder_.Transpose(array, order);
    if (HasOperandPerMember(op_)) return array;
    const bool is_native =
        !collective_.reduces() ||
        IsNativeReduction(collective_.reduction, array->shape().type());
    return builder_.Transpose(
        is_native ? Native(op_.opcode(), array) : GatherAndReduce(array),
        ArgSort(order));
  }

  HloInstruction* Native(HloOpcode opcode, HloInstruction* array) {
    CollectiveAttrs attrs = op_.attrs<CollectiveAttrs>();
    if (opcode == kAllGather || opcode == kAllToAll || attrs.dimension)
      attrs.dimension = 0;
    const Shape& shape = array->shape();
    Dims dims(shape.dims().begin(), shape.dims().end());
    if (opcode == kAllGather) dims[0] *= members_;
    if (opcode == kReduceScatter) dims[0] /= members_;
    InstructionSpec spec = {
        opcode, Shape(shape.type(), dims), {array}, std::move(attrs)};
    if (opcode == kAllReduce || opcode == kReduceScatter)
      spec.called_computations = {CombinerFor(shape.type())};
    return builder_.Add(std::move(spec));
  }

  // A plain combiner serves operands of any type.
  HloComputation* CombinerFor(ElementType type) {
    const HloInstruction& root = *op_.callee()->root();
    return root.shape().type() == type ||
                   collective_.reduction == Reduction::kNone
               ? op_.callee()
               : PlainCombiner(module_, root.opcode(), type);
  }

  HloInstruction* GatherAndReduce(HloInstruction* array) {
    const Shape shape = array->shape();
    Dims dims(shape.dims().begin(), shape.dims().end());
    int64_t count = shape.element_count();
    HloInstruction* rows =
        Native(kAllGather, builder_.Reshape(array, {1, count}));
    if (op_.opcode() == kReduceScatter) {
      dims[0] /= members_;
      count /= members_;
      Dims starts(DeviceCount(module_.config()));
      for (const Dims& group : collective_.groups) {
        for (int64_t rank = 0; rank < members_; ++rank)
          starts[group[rank]] = rank * count;
      }
      HloInstruction* zero =
          builder_.Constant(Literal(Shape::Scalar(ElementType::kS64)));
      rows = builder_.Add({kDynamicSlice,
                           Shape(shape.type(), {members_, count}),
                           {rows, zero, OwnEntry(starts, ElementType::kS64)}});
    }
    HloComputation* combiner = CombinerFor(shape.type());
    rows = builder_.Convert(rows, combiner->root()->shape().type());
    return builder_.Reshape(
        builder_.Convert(Fold(combiner, rows), shape.type()), dims);
  }

  // A tree of neighbours, since an all-reduce has no initial value.
  HloInstruction* Fold(HloComputation* combiner, HloInstruction* rows) {
    const int64_t count = rows->shape().dim(0);
    if (count == 1) return rows;
    auto take = [&](SliceDim range) {
      return builder_.Slice(rows, {range, {0, rows->shape().dim(1)}});
    };
    HloInstruction* left = take({0, count - count % 2, 2});
    HloInstruction* right = take({1, count, 2});
    HloInstruction* folded =
        Fold(combiner, builder_.Map(combiner, left, right));
    return count % 2 == 0
               ? folded
               : builder_.Map(combiner, folded, take({count - 1, count}));
  }

  std::vector<HloInstruction*> ExchangeOperands() {
    const Shape shape = op_.operand(0)->shape();
    const int64_t count = shape.element_count();
    std::vector<HloInstruction*> rows = op_.spec().operands;
    for (HloInstruction*& row : rows) row = builder_.Reshape(row, {1, count});
    HloInstruction* received = Native(
        kAllToAll,
        builder_.Add({kConcatenate, Shape(shape.type(), {members_, count}),
                      rows, DimensionAttrs{{0}}}));
    for (int64_t i = 0; i < members_; ++i) {
      rows[i] = builder_.Reshape(
          builder_.Slice(received, {{i, i + 1}, {0, count}}), shape.dims());
    }
    return rows;
  }

  HloInstruction* ZeroWhereUnsent(HloInstruction* array) {
    Dims receives(DeviceCount(module_.config()));
    const bool are_pairs = collective_.kind == CollectiveKind::kPermute;
    for (const Dims& group : collective_.groups) {
      for (size_t i = are_pairs ? 1 : 0; i < group.size(); ++i)
        receives[group[i]] = 1;
    }
    if (!absl::c_contains(receives, 0) || array->shape().is_tuple())
      return array;
    const Shape shape = array->shape();
    HloInstruction* zeros =
        builder_.Splat(Literal(Shape::Scalar(shape.type())), shape.dims());
    if (!absl::c_contains(receives, 1)) return zeros;
    return builder_.Select(
        builder_.Broadcast(OwnEntry(receives, ElementType::kPred),
                           shape.dims()),
        array, zeros);
  }

  // The scalar that a table, by device, has for the one that runs.
  HloInstruction* OwnEntry(const Dims& entries, ElementType type) {
    Literal table(Shape(type, {std::ssize(entries)}));
    for (int64_t i = 0; i < std::ssize(entries); ++i)
      table.SetBits(i, entries[i]);
    const Shape id = Shape::Scalar(ElementType::kU32);
    const ModuleConfig& config = module_.config();
    HloInstruction* grid =
        builder_.Reshape(builder_.Constant(std::move(table)),
                         {config.replica_count, config.partition_count});
    HloInstruction* replica = builder_.Add({kReplicaId, id});
    HloInstruction* partition = builder_.Add({kPartitionId, id});
    return builder_.Reshape(
        builder_.Add(
            {kDynamicSlice, Shape(type, {1, 1}), {grid, replica, partition}}),
        {});
  }

  const HloInstruction& op_;
  HloModule& module_;
  const Collective collective_;
  const int64_t members_;
  const bool keeps_all_;
  HloBuilder& builder_;
};

bool IsAlwaysZero(const HloInstruction& op, const ModuleConfig& config) {
  return (op.opcode() == kReplicaId && config.replica_count == 1) ||
         (op.opcode() == kPartitionId && config.partition_count == 1);
}

}  // namespace

absl::Status LowerCollectives(HloModule& module, bool keeps_all) {
  for (HloComputation* computation : module.PostOrder()) {
    for (const HloInstruction* op : computation->instructions()) {
      if (!IsCollective(*op)) continue;
      KILN_ASSIGN_OR_RETURN(const Collective collective, CollectiveOf(*op));
      KILN_RETURN_IF_ERROR(
          WithContext(CheckShapes(*op, collective), op->Describe()));
    }
    const int64_t first_new_id = computation->id_limit();
    Rewrite(
        *computation,
        [&](HloInstruction& op, HloBuilder& builder) -> HloInstruction* {
          if (IsAlwaysZero(op, module.config()))
            return builder.Constant(Literal(op.shape()));
          if (op.id() >= first_new_id || !IsCollective(op)) return nullptr;
          // A bitcast that uses it still has to see its layout.
          return builder.Add(
              {kCopy, op.shape(), {Lowering(op, keeps_all, builder).Run()}});
        });
  }
  return absl::OkStatus();
}

}  // namespace kiln
