#include "hlo/stablehlo/op_builder.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"

namespace kiln::stablehlo {

HloInstruction* OpBuilder::Add(InstructionSpec spec) const {
  spec.metadata = metadata_;
  if (spec.annotations.empty() && (spec.opcode == HloOpcode::kCustomCall ||
                                   ClassOf(spec.opcode) == OpClass::kEffect)) {
    spec.annotations = annotations_;
  }
  return computation_.Add(std::move(spec));
}

HloInstruction* OpBuilder::Tuple(Instructions elements) const {
  return Add(TupleSpec(std::move(elements)));
}

HloInstruction* OpBuilder::OneOrTuple(Instructions elements) const {
  return elements.size() == 1 ? elements[0] : Tuple(std::move(elements));
}

Instructions OpBuilder::Elements(HloInstruction* tuple) const {
  Instructions elements(tuple->shape().elements().size());
  for (int64_t i = 0; i < elements.size(); ++i)
    elements[i] = Add(GetTupleElementSpec(tuple, i));
  return elements;
}

Instructions OpBuilder::Results(HloInstruction* value, size_t count) const {
  return count == 1 ? Instructions{value} : Elements(value);
}

HloInstruction* OpBuilder::Convert(HloInstruction* operand,
                                   ElementType type) const {
  const Shape& shape = operand->shape();
  if (shape.is_tuple() || shape.type() == type) return operand;
  return Add({HloOpcode::kConvert, shape.WithType(type), {operand}});
}

HloInstruction* OpBuilder::Rearrange(HloInstruction* operand,
                                     const Dims& order) const {
  const Shape shape = operand->shape();
  Dims kept = order;
  absl::c_sort(kept);
  auto shape_of = [&](const Dims& dims) {
    Dims extents;
    for (int64_t dim : dims) extents.push_back(shape.dim(dim));
    Shape picked(shape.type(), extents);
    for (int i = 0; i < picked.rank(); ++i)
      picked = picked.WithDynamic(i, shape.is_dynamic(dims[i]));
    return picked;
  };
  if (kept.size() != shape.rank())
    operand = Add({HloOpcode::kReshape, shape_of(kept), {operand}});
  if (kept == order) return operand;
  Dims permutation;
  for (int64_t dim : order)
    permutation.push_back(absl::c_find(kept, dim) - kept.begin());
  return Add({HloOpcode::kTranspose,
              shape_of(order),
              {operand},
              DimensionAttrs{permutation}});
}

}  // namespace kiln::stablehlo
