#ifndef KILN_OPTIMIZER_PIPELINE_H_
#define KILN_OPTIMIZER_PIPELINE_H_

#include "absl/status/status.h"
#include "hlo/module.h"
#include "optimizer/pass.h"

namespace kiln {

// Brings a verified module into the form that all later stages rely on.
//
// Structure. There is no call, fusion or copy, no dead instruction other than
// a parameter or a side effect, no uncalled computation and no schedule. The
// only tuples are parameters and their parts, variadic reduces, and a tree of
// tuple instructions at the root.
//
// Control flow. Each condition, body and branch has one caller. Loops,
// conditionals and opt-barriers take flat tuple instructions and give flat
// tuples. So do their computations, except that a condition gives a pred.
//
// Layouts. Every shape is row-major, except where the module's config says
// otherwise. Such an array of a parameter is used only by a bitcast to its
// physical shape, and such a result is a bitcast from its physical shape.
// There are no other bitcasts.
//
// Empty arrays. One is an unused parameter, or a row-major constant that serves
// only as a result or as the indices of a gather.
//
// Elementwise instructions. Their operands have the result's dimensions.
//
// Reduces. The init value of a plain add, multiply, and, or or xor is an
// identity; for a float add, it is either zero.
//
// Combiners and the bodies of maps. They hold only scalar parameters,
// constants, bitcast-converts and elementwise instructions other than map, and
// perhaps a tuple at the root.
//
// Linear algebra. It is library calls, or loops and dots if the device has no
// libraries.
absl::Status NormalizeModule(HloModule& module, PassOptions options = {},
                             bool has_libraries = true);

// Makes a normalized module cheaper, and keeps it normalized.
absl::Status SimplifyModule(HloModule& module, PassOptions options = {});

}  // namespace kiln

#endif  // KILN_OPTIMIZER_PIPELINE_H_
