#ifndef KILN_HLO_STABLEHLO_OP_BUILDER_H_
#define KILN_HLO_STABLEHLO_OP_BUILDER_H_

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "hlo/computation.h"
#include "hlo/instruction.h"
#include "hlo/module.h"
#include "hlo/stablehlo/fields.h"
#include "hlo/stablehlo/opset.h"

namespace kiln::stablehlo {

using Instructions = std::vector<HloInstruction*>;

// Adds instructions that all come from one place in the user's program. None is
// verified yet.
class OpBuilder {
 public:
  // `annotations` go on those that can have a sharding of the op's own: custom
  // calls, and transfers.
  OpBuilder(HloComputation& computation, OpMetadata metadata,
            std::vector<Annotation> annotations = {})
      : computation_(computation),
        metadata_(std::move(metadata)),
        annotations_(std::move(annotations)) {}

  HloComputation& computation() const { return computation_; }
  const OpMetadata& metadata() const { return metadata_; }

  bool has_partitions() const {
    return computation_.parent()->config().partition_count > 1;
  }

  // One for a new computation of the same module.
  OpBuilder ForCallee(std::string_view name) const {
    return {*computation_.parent()->AddComputation(name), metadata_};
  }

  HloInstruction* Add(InstructionSpec spec) const;
  HloInstruction* Tuple(Instructions elements) const;
  HloInstruction* OneOrTuple(Instructions elements) const;
  // The elements of a tuple.
  Instructions Elements(HloInstruction* tuple) const;
  // The inverse of OneOrTuple.
  Instructions Results(HloInstruction* value, size_t count) const;

  // These return `operand` if there is nothing to do.
  HloInstruction* Convert(HloInstruction* operand, ElementType type) const;
  // `order` may leave out dimensions of extent 1.
  HloInstruction* Rearrange(HloInstruction* operand, const Dims& order) const;

 private:
  HloComputation& computation_;
  OpMetadata metadata_;
  std::vector<Annotation> annotations_;
};

// An op, with all that it refers to already converted.
struct Op {
  const OpDefinition& definition;
  Fields fields;
  Instructions operands;
  std::vector<Shape> results;
  // Its regions, or the functions that it names.
  std::vector<HloComputation*> callees;
};

}  // namespace kiln::stablehlo

#endif  // KILN_HLO_STABLEHLO_OP_BUILDER_H_
