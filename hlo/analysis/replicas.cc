#include "hlo/analysis/replicas.h"

#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/status.h"
#include "hlo/computation.h"
#include "hlo/module.h"

namespace kiln {
namespace {

using enum HloOpcode;

bool InvolvesOneDevice(const HloInstruction& instruction) {
  const HloOpcode opcode = instruction.opcode();
  if (opcode == kSend || opcode == kRecv) {
    return instruction.attrs<ChannelAttrs>().is_host_transfer;
  }
  const auto* collective =
      std::get_if<CollectiveAttrs>(&instruction.attributes());
  if (!collective && ClassOf(opcode) != OpClass::kCollective) return true;

  const ModuleConfig& config = instruction.parent()->parent()->config();
  if (config.replica_count != 1 || config.partition_count != 1) return false;
  if (!collective) return true;
  for (const Dims& group : collective->groups) {
    if (absl::c_count(group, 0) != group.size()) return false;
  }
  // A gather or a scatter that changes the size counts on other replicas.
  if (opcode != kAllGather && opcode != kAllGatherStart &&
      opcode != kReduceScatter) {
    return true;
  }
  const Shape& results = opcode == kAllGatherStart
                             ? instruction.shape().elements()[1]
                             : instruction.shape();
  for (int i = 0; i < instruction.operand_count(); ++i) {
    const Shape& result = results.is_tuple() ? results.elements()[i] : results;
    if (result.dims() != instruction.operand(i)->shape().dims()) return false;
  }
  return true;
}

Reduction ReductionOf(const HloComputation& combiner) {
  const HloInstruction& root = *combiner.root();
  if (!absl::c_is_permutation(root.operands(), combiner.Parameters()))
    return Reduction::kNone;
  const HloOpcode opcode = root.opcode();
  const bool is_pred = root.shape().type() == ElementType::kPred;
  if (opcode == kMaximum || (is_pred && opcode == kOr)) return Reduction::kMax;
  if (opcode == kMinimum || (is_pred && opcode == kAnd)) return Reduction::kMin;
  if (opcode == kAdd) return Reduction::kSum;
  return opcode == kMultiply ? Reduction::kProduct : Reduction::kNone;
}

// What the numbers in an instruction's groups count, and how they make groups
// of devices.
struct GroupMode {
  std::string_view unit;
  int64_t count;
  // The devices between one number and the next.
  int64_t stride;
  // A group stands for this many, each `copy_stride` devices after the last.
  int64_t copies;
  int64_t copy_stride;
  // Whether those together make one group.
  bool joins_copies = false;
};

GroupMode ModeOf(const HloInstruction& instruction) {
  const auto& attrs = instruction.attrs<CollectiveAttrs>();
  const ModuleConfig& config = instruction.parent()->parent()->config();
  const int64_t replicas = config.replica_count;
  const int64_t partitions = config.partition_count;
  if (attrs.use_global_device_ids)
    return {"device", replicas * partitions, 1, 1, 0};
  const HloOpcode opcode = instruction.opcode();
  const bool has_channel = attrs.channel_id.has_value();
  if (has_channel && opcode != kAllGather && opcode != kAllReduce &&
      opcode != kReduceScatter) {
    return {"partition", partitions, 1, replicas, partitions};
  }
  return {"replica", replicas, partitions, partitions, 1, has_channel};
}

}  // namespace

absl::Status CheckOneDevice(const HloInstruction& instruction) {
  if (InvolvesOneDevice(instruction)) return absl::OkStatus();
  return Unimplemented(
      "%s: %v is not supported across several replicas or partitions",
      instruction.Describe(), instruction.opcode());
}

bool ReceivesNothing(const HloInstruction& collective) {
  return (collective.opcode() == kCollectivePermute ||
          collective.opcode() == kCollectivePermuteStart) &&
         collective.attrs<CollectiveAttrs>().groups.empty();
}

bool IsCollective(const HloInstruction& instruction) {
  return ClassOf(instruction.opcode()) == OpClass::kCollective &&
         instruction.operand_count() > 0;
}

absl::StatusOr<Collective> CollectiveOf(const HloInstruction& instruction) {
  KILN_ASSIGN_OR_RETURN(Collective collective,
                        Collective::Named(OpcodeName(instruction.opcode())));
  if (collective.reduces())
    collective.reduction = ReductionOf(*instruction.callee());
  const GroupMode mode = ModeOf(instruction);
  std::vector<Dims> listed = instruction.attrs<CollectiveAttrs>().groups;
  if (listed.empty() && collective.kind != CollectiveKind::kPermute)
    absl::c_iota(listed.emplace_back(mode.count), 0);
  for (const Dims& group : listed) {
    if (const int64_t last = *absl::c_max_element(group); last >= mode.count) {
      return InvalidArgument("%s: there is no %s %d; the program has %d",
                             instruction.Describe(), mode.unit, last,
                             mode.count);
    }
    for (int64_t copy = 0; copy < mode.copies; ++copy) {
      if (copy == 0 || !mode.joins_copies) collective.groups.emplace_back();
      for (const int64_t number : group) {
        collective.groups.back().push_back(number * mode.stride +
                                           copy * mode.copy_stride);
      }
    }
  }
  KILN_RETURN_IF_ERROR(
      WithContext(collective.CheckGroups(
                      DeviceCount(instruction.parent()->parent()->config())),
                  instruction.Describe()));
  return collective;
}

}  // namespace kiln
