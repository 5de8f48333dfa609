#include "optimizer/effects/synchronous.h"

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/status.h"
#include "hlo/text/sharding.h"
#include "optimizer/builder.h"
#include "optimizer/rewrite.h"

namespace kiln {
namespace {

using enum HloOpcode;

bool IsOneOf(const HloInstruction& instruction,
             absl::Span<const HloOpcode> opcodes) {
  return absl::c_contains(opcodes, instruction.opcode());
}

bool IsStart(const HloInstruction& instruction) {
  return IsOneOf(instruction,
                 {kAllGatherStart, kAllReduceStart, kAsyncStart, kAsyncUpdate,
                  kCollectivePermuteStart, kCopyStart});
}

bool IsDone(const HloInstruction& instruction) {
  return IsOneOf(instruction, {kAllGatherDone, kAllReduceDone, kAsyncDone,
                               kCollectivePermuteDone, kCopyDone});
}

// JAX marks where a value should live with a custom call that returns it.
bool IsPlacement(const HloInstruction& instruction) {
  if (instruction.opcode() != kCustomCall || instruction.operand_count() != 1 ||
      !instruction.shape().IsCompatible(instruction.operand(0)->shape())) {
    return false;
  }
  const std::string& target = instruction.attrs<CustomCallAttrs>().target;
  const bool has_one_sharding =
      instruction.shape().is_scalar() ||
      instruction.parent()->parent()->config().partition_count == 1;
  return target == "annotate_device_placement" ||
         (target == kShardingTarget && has_one_sharding);
}

absl::Status CheckSupported(const HloInstruction& instruction) {
  auto refuse = [&](const char* what) {
    return Unimplemented("%s: %v is not supported%s", instruction.Describe(),
                         instruction.opcode(), what);
  };
  if (IsOneOf(instruction, {kSetDimensionSize, kDynamicReshape})) {
    return refuse("");
  }
  if (!instruction.shape().IsStatic())
    return refuse(" with dynamic dimensions, except by `kiln aot`");
  if (IsStart(instruction) &&
      (instruction.is_root() ||
       !absl::c_all_of(instruction.users(), [](const HloInstruction* user) {
         return IsDone(*user) || user->opcode() == kAsyncUpdate;
       }))) {
    return refuse(" with any user but its done");
  }
  if (IsOneOf(instruction, {kSend, kRecv}) &&
      !instruction.attrs<ChannelAttrs>().is_host_transfer) {
    return refuse(" across several devices; use collective-permute");
  }
  return absl::OkStatus();
}

// The collective that `start` begins, which gives a value of `shape`.
HloInstruction* Whole(const HloInstruction& start, const Shape& shape,
                      HloBuilder& builder) {
  InstructionSpec spec = start.spec();
  spec.shape = shape;
  spec.opcode = start.opcode() == kAllGatherStart   ? kAllGather
                : start.opcode() == kAllReduceStart ? kAllReduce
                                                    : kCollectivePermute;
  return builder.Add(std::move(spec));
}

HloInstruction* Lower(HloInstruction& instruction, HloBuilder& builder) {
  const Shape& shape = instruction.shape();
  // Tokens are values, so effects stay in their order as any users do.
  if (instruction.opcode() == kAfterAll && instruction.operand_count() > 0) {
    return instruction.operand_count() == 1 ? instruction.operand(0) : nullptr;
  }
  if (instruction.opcode() == kAfterAll)
    return builder.Constant(Literal(shape));
  if (IsOneOf(instruction, {kAddDependency, kDomain}) ||
      IsPlacement(instruction))
    return instruction.operand(0);
  if (instruction.opcode() == kGetDimensionSize) {
    const int64_t size =
        instruction.operand(0)->shape().dim(instruction.dimensions()[0]);
    return builder.Constant(
        Literal::Scalar(shape.type(), static_cast<double>(size)));
  }
  // The call does the work, and so has any side effects. Only an update or a
  // done sees that its shape is not the start's.
  if (instruction.opcode() == kAsyncStart) {
    return builder.Add({kCall,
                        shape.elements()[1],
                        instruction.spec().operands,
                        {},
                        {instruction.callee()}});
  }
  if (IsOneOf(instruction, {kAsyncUpdate, kAsyncDone}))
    return instruction.operand(0);
  if (!IsDone(instruction)) return nullptr;
  const HloInstruction& start = *instruction.operand(0);
  return start.opcode() == kCopyStart ? start.operand(0)
                                      : Whole(start, shape, builder);
}

}  // namespace

absl::Status MakeSynchronous(HloModule& module) {
  module.RemoveUncalledComputations();
  for (const HloComputation* computation : module.PostOrder()) {
    for (const HloInstruction* instruction : computation->instructions()) {
      KILN_RETURN_IF_ERROR(CheckSupported(*instruction));
    }
  }
  Rewrite(module, [&](HloInstruction& instruction, HloBuilder& builder) {
    HloInstruction* value = Lower(instruction, builder);
    if (value == nullptr || IsStart(instruction) ||
        value->shape() == instruction.shape())
      return value;
    // A bitcast that uses it still has to see its layout.
    return builder.Add({kCopy, instruction.shape(), {value}});
  });
  return absl::OkStatus();
}

}  // namespace kiln
