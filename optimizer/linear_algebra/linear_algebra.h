#ifndef KILN_OPTIMIZER_LINEAR_ALGEBRA_LINEAR_ALGEBRA_H_
#define KILN_OPTIMIZER_LINEAR_ALGEBRA_LINEAR_ALGEBRA_H_

#include "absl/status/statusor.h"
#include "hlo/module.h"

namespace kiln {

// Needs: row-major shapes.
// Guarantees: no `fft` and no MatrixOp is left. Each has become library calls
// and ordinary instructions, which may be complex, empty or tuples.
absl::StatusOr<bool> ExpandLinearAlgebra(HloModule& module);

// The same with loops and dots, and no library call. Eigh is an error.
absl::StatusOr<bool> GenerateLinearAlgebra(HloModule& module);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_LINEAR_ALGEBRA_LINEAR_ALGEBRA_H_
