#include "hlo/verifier.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "base/collective.h"
#include "base/element_type.h"
#include "base/shape.h"
#include "base/status.h"
#include "hlo/opcode.h"
#include "hlo/shape_inference.h"

namespace kiln {
namespace {

// Like Shape::size_bytes, but stops counting just past the limit.
int64_t SaturatedBytes(const Shape& shape) {
  if (shape.is_array()) return shape.size_bytes();
  int64_t total = 0;
  for (const Shape& element : shape.elements()) {
    total = std::min(total + SaturatedBytes(element), kMaxArrayBytes + 1);
  }
  return total;
}

int64_t CountParts(const Shape& shape) {
  int64_t count = 1;
  for (const Shape& element : shape.elements()) count += CountParts(element);
  return count;
}

bool HasArrayOfTokens(const Shape& shape) {
  if (shape.is_tuple())
    return absl::c_any_of(shape.elements(), HasArrayOfTokens);
  return shape.type() == ElementType::kToken && !shape.is_scalar();
}

absl::Status VerifyShape(const HloInstruction& instruction) {
  const Shape& shape = instruction.shape();
  KILN_RETURN_IF_ERROR(shape.Validate());
  if (HasArrayOfTokens(shape)) {
    return InvalidArgument("the result is %v; a token has no dimensions",
                           shape);
  }
  if (SaturatedBytes(shape) > kMaxArrayBytes) {
    return InvalidArgument("the tuple exceeds the limit of %d bytes",
                           kMaxArrayBytes);
  }
  KILN_ASSIGN_OR_RETURN(const Shape inferred, InferShape(instruction.spec()));
  if (shape.IsCompatible(inferred)) return absl::OkStatus();
  return InvalidArgument("the result is declared as %v, but this %v gives %v",
                         shape, instruction.opcode(), inferred);
}

// What a computation amounts to, together with all that it calls.
struct CallTree {
  int depth = 0;
  int64_t instruction_count = 0;
};

using CallTrees = absl::flat_hash_map<const HloComputation*, CallTree>;

absl::Status VerifyOperandOrder(const HloComputation& computation) {
  const bool is_scheduled = computation.parent()->config().is_scheduled;
  for (const HloInstruction* instruction : computation.instructions()) {
    for (const HloInstruction* operand : instruction->operands()) {
      if (operand->parent() != &computation) {
        return InvalidArgument("%s: operand %s belongs to %s; expected %s",
                               instruction->Describe(), operand->name(),
                               operand->parent()->name(), computation.name());
      }
    }
  }
  // A post order puts all operands first unless there is a cycle.
  const std::vector<HloInstruction*> order =
      is_scheduled ? std::vector(computation.instructions().begin(),
                                 computation.instructions().end())
                   : computation.PostOrder();
  std::vector<bool> is_ready(computation.id_limit());
  for (const HloInstruction* instruction : order) {
    for (const HloInstruction* operand : instruction->operands()) {
      if (is_ready[operand->id()]) continue;
      return InvalidArgument(
          "%s: operand %s %s", instruction->Describe(), operand->name(),
          is_scheduled ? "is not scheduled before it" : "is part of a cycle");
    }
    is_ready[instruction->id()] = true;
  }
  return absl::OkStatus();
}

// `verified` has the computations that come earlier in the module's post order.
absl::StatusOr<CallTree> VerifyCalls(const HloComputation& computation,
                                     const CallTrees& verified) {
  CallTree tree;
  for (const HloInstruction* instruction : computation.instructions()) {
    ++tree.instruction_count;
    for (const HloComputation* callee : instruction->called_computations()) {
      const auto it = verified.find(callee);
      if (it == verified.end()) {
        return InvalidArgument("%s: the call of %s is recursive",
                               instruction->Describe(), callee->name());
      }
      if (callee->parent() != computation.parent() ||
          callee == computation.parent()->entry()) {
        return InvalidArgument(
            "%s: cannot call %s, which is the entry or is in "
            "another module",
            instruction->Describe(), callee->name());
      }
      tree.depth = std::max(tree.depth, it->second.depth + 1);
      tree.instruction_count += it->second.instruction_count;
    }
  }
  if (tree.depth > kMaxCallDepth) {
    return ResourceExhausted("%s: calls nest deeper than the limit of %d",
                             computation.name(), kMaxCallDepth);
  }
  if (tree.instruction_count > kMaxInlinedInstructions) {
    return ResourceExhausted(
        "%s: with its calls inlined, it exceeds the limit of %d instructions",
        computation.name(), kMaxInlinedInstructions);
  }
  return tree;
}

absl::Status VerifyComputation(const HloComputation& computation) {
  if (computation.root() == nullptr ||
      computation.root()->parent() != &computation) {
    return InvalidArgument("%s: expected one of its instructions as its root",
                           computation.name());
  }
  KILN_RETURN_IF_ERROR(VerifyOperandOrder(computation));
  for (const HloInstruction* instruction : computation.PostOrder()) {
    KILN_RETURN_IF_ERROR(VerifyInstruction(*instruction));
  }
  return VerifyParameterNumbers(computation);
}

absl::Status VerifyCallerShape(std::string_view what, const Shape& shape,
                               const HloInstruction& instruction) {
  KILN_RETURN_IF_ERROR(shape.Validate());
  if (shape.IsCompatible(instruction.shape())) return absl::OkStatus();
  return InvalidArgument("%s is %v, but %s is %v", what, shape,
                         instruction.name(), instruction.shape());
}

absl::Status VerifyEntryLayout(const HloModule& module) {
  const ModuleConfig& config = module.config();
  const std::vector<HloInstruction*> parameters = module.entry()->Parameters();
  if (config.parameter_shapes.size() != parameters.size()) {
    return InvalidArgument("found %d parameters, but %s has %d",
                           config.parameter_shapes.size(),
                           module.entry()->name(), parameters.size());
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    KILN_RETURN_IF_ERROR(VerifyCallerShape(absl::StrCat("parameter ", i),
                                           config.parameter_shapes[i],
                                           *parameters[i]));
  }
  return VerifyCallerShape("the result", config.result_shape,
                           *module.entry()->root());
}

absl::StatusOr<Shape> ArrayAt(std::string_view what, const Shape& shape,
                              const ShapeIndex& index) {
  if (shape.HasSubshape(index) && shape.Subshape(index).is_array()) {
    return shape.Subshape(index);
  }
  return InvalidArgument("%s, which is %v, has no array at index %s", what,
                         shape, ShapeIndexToString(index));
}

absl::Status VerifyDonations(const ModuleConfig& config) {
  absl::flat_hash_set<std::pair<int64_t, ShapeIndex>> donated;
  auto donate = [&](const ParameterPart& part) -> absl::StatusOr<Shape> {
    const std::string what = absl::StrCat("parameter ", part.number);
    if (part.number < 0 || part.number >= config.parameter_shapes.size()) {
      return InvalidArgument("there is no %s; the entry has %d", what,
                             config.parameter_shapes.size());
    }
    if (!donated.emplace(part.number, part.index).second) {
      return InvalidArgument("%s at index %s is donated twice", what,
                             ShapeIndexToString(part.index));
    }
    return ArrayAt(what, config.parameter_shapes[part.number], part.index);
  };

  absl::flat_hash_set<ShapeIndex> outputs;
  for (const InputOutputAlias& alias : config.aliases) {
    KILN_ASSIGN_OR_RETURN(const Shape input, donate(alias.parameter));
    KILN_ASSIGN_OR_RETURN(
        const Shape output,
        ArrayAt("the result", config.result_shape, alias.output));
    if (!outputs.insert(alias.output).second) {
      return InvalidArgument("output %s is aliased twice",
                             ShapeIndexToString(alias.output));
    }
    if (input.size_bytes() != output.size_bytes()) {
      return InvalidArgument(
          "output %s is %v, but parameter %d is %v; expected equal sizes",
          ShapeIndexToString(alias.output), output, alias.parameter.number,
          input);
    }
  }
  for (const ParameterPart& donor : config.donors) {
    KILN_RETURN_IF_ERROR(donate(donor).status());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status VerificationBudget::Charge(const InstructionSpec& spec) {
  auto charge = [&](const Shape& shape) {
    if (shape.is_tuple() && tuple_budget_ >= 0) {
      tuple_budget_ -= CountParts(shape);
    }
  };
  for (const HloComputation* callee : spec.called_computations) {
    charge(callee->root()->shape());
    callee_budget_ -= callee->id_limit();
  }
  if (callee_budget_ < 0) {
    return ResourceExhausted(
        "with its calls inlined, the module exceeds the limit of %d "
        "instructions",
        kMaxInlinedInstructions);
  }
  for (const HloInstruction* operand : spec.operands) {
    const auto* element = std::get_if<TupleIndexAttrs>(&spec.attributes);
    if (element == nullptr) {
      charge(operand->shape());
    } else if (operand->shape().HasSubshape({element->index})) {
      charge(operand->shape().elements()[element->index]);
    }
  }
  if (tuple_budget_ >= 0) return absl::OkStatus();
  return ResourceExhausted(
      "the module passes on more tuple elements than the limit of %d",
      kMaxTupleParts);
}

absl::Status VerifyInstruction(const HloInstruction& instruction) {
  const absl::Status status = VerifyShape(instruction);
  return status.ok() ? status : WithContext(status, instruction.Describe());
}

absl::Status VerifyParameterNumbers(const HloComputation& computation) {
  int64_t expected = 0;
  for (const HloInstruction* parameter : computation.Parameters()) {
    if (parameter->parameter_number() != expected) {
      return InvalidArgument(
          "%s: its parameter number is %d; expected %d, as %s must number its "
          "parameters from 0 without gaps or repeats",
          parameter->Describe(), parameter->parameter_number(), expected,
          computation.name());
    }
    ++expected;
  }
  return absl::OkStatus();
}

absl::Status VerifyHlo(const HloModule& module) {
  if (module.entry() == nullptr || module.entry()->parent() != &module) {
    return InvalidArgument("%s: expected one of its computations as its entry",
                           module.name());
  }
  const ModuleConfig& config = module.config();
  if (std::min(config.replica_count, config.partition_count) < 1) {
    return InvalidArgument(
        "replica_count is %d and num_partitions is %d; expected each to be at "
        "least 1",
        config.replica_count, config.partition_count);
  }
  if (config.replica_count > kMaxDevices / config.partition_count) {
    return ResourceExhausted(
        "%d replicas of %d partitions exceed the limit of %d devices",
        config.replica_count, config.partition_count, kMaxDevices);
  }
  CallTrees verified;
  for (const HloComputation* computation : module.PostOrder()) {
    KILN_ASSIGN_OR_RETURN(const CallTree tree,
                          VerifyCalls(*computation, verified));
    KILN_RETURN_IF_ERROR(VerifyComputation(*computation));
    verified[computation] = tree;
  }
  KILN_RETURN_IF_ERROR(
      WithContext(VerifyEntryLayout(module), "entry_computation_layout"));
  return WithContext(VerifyDonations(config),
                     "input_output_alias or buffer_donor");
}

}  // namespace kiln
