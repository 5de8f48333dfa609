#ifndef KILN_OPTIMIZER_COLLECTIVES_COMBINER_H_
#define KILN_OPTIMIZER_COLLECTIVES_COMBINER_H_

#include "base/element_type.h"
#include "hlo/computation.h"
#include "hlo/module.h"
#include "hlo/opcode.h"

namespace kiln {

// A new computation that applies `opcode` to two scalars.
inline HloComputation* PlainCombiner(HloModule& module, HloOpcode opcode,
                                     ElementType type) {
  HloComputation* combiner = module.AddComputation(OpcodeName(opcode));
  const Shape scalar = Shape::Scalar(type);
  combiner->set_root(
      combiner->Add({opcode,
                     scalar,
                     {combiner->Add(ParameterSpec(0, scalar)),
                      combiner->Add(ParameterSpec(1, scalar))}}));
  return combiner;
}

}  // namespace kiln

#endif  // KILN_OPTIMIZER_COLLECTIVES_COMBINER_H_
