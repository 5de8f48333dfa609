#ifndef KILN_HLO_ANALYSIS_INPUTS_H_
#define KILN_HLO_ANALYSIS_INPUTS_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "hlo/computation.h"
#include "hlo/instruction.h"

namespace kiln {

// A computation's inputs are the arrays of its parameters, with tuples taken
// depth first. For each instruction that only names some of them, this has the
// number of the first. Those are parameters, their elements and their bitcasts.
using InputNumbers = absl::flat_hash_map<const HloInstruction*, int64_t>;
InputNumbers NumberInputs(const HloComputation& computation);

// The instructions that give a computation's results, in the same order.
// Needs: FlattenTuples has run.
std::vector<const HloInstruction*> ResultsOf(const HloComputation& computation);

}  // namespace kiln

#endif  // KILN_HLO_ANALYSIS_INPUTS_H_
