#ifndef KILN_HLO_ANALYSIS_SYMBOLIC_SIZES_H_
#define KILN_HLO_ANALYSIS_SYMBOLIC_SIZES_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "hlo/analysis/indexing/index_simplifier.h"
#include "hlo/computation.h"
#include "hlo/instruction.h"
#include "mlir/IR/AffineExpr.h"

namespace kiln {

// The symbol for the size that a call gives one dimension of an input.
inline int64_t SizeSymbol(int64_t input, int64_t dim) {
  return input * kMaxRank + dim;
}
// The reverse: the input, and its dimension.
inline std::pair<int64_t, int64_t> DimensionOfSymbol(int64_t symbol) {
  return {symbol / kMaxRank, symbol % kMaxRank};
}

// Two sizes that `reason` needs to be equal. The first is a symbol.
struct SizeCheck {
  mlir::AffineExpr found, expected;
  const HloInstruction* reason;
};

// The sizes of a program with dynamic dimensions, as constants and symbols.
// Sizes that must be equal have one expression, provided that the checks hold.
struct SymbolicSizes {
  // For a reduce of several arrays, those of each result. A size that no input
  // decides is null.
  const IndexExprs& Of(const HloInstruction& array) const {
    return by_id[array.id()];
  }

  std::vector<IndexExprs> by_id;
  std::vector<SizeCheck> checks;
};

// Refuses all but elementwise ops, broadcasts, transposes, reshapes that add or
// drop dimensions of size 1, iotas, get-dimension-size, and reduces over the
// last dimensions.
//
// Needs: InlineCalls, FlattenTuples and RemoveDeadCode have run.
absl::StatusOr<SymbolicSizes> InferSizes(const HloComputation& entry,
                                         mlir::MLIRContext* context);

// Whether each element of the result comes from those at its own index.
bool KeepsIndex(const HloInstruction& instruction);

}  // namespace kiln

#endif  // KILN_HLO_ANALYSIS_SYMBOLIC_SIZES_H_
