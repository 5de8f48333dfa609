#ifndef KILN_OPTIMIZER_LINEAR_ALGEBRA_MATRIX_OPS_H_
#define KILN_OPTIMIZER_LINEAR_ALGEBRA_MATRIX_OPS_H_

#include "absl/status/statusor.h"
#include "hlo/instruction.h"
#include "hlo/matrix_op.h"
#include "optimizer/linear_algebra/array_builder.h"

namespace kiln {

// The value of `instruction`, which is `op`, made from a library call or from
// loops.
absl::StatusOr<HloInstruction*> ExpandMatrixOp(
    const HloInstruction& instruction, const MatrixOp& op,
    const ArrayBuilder& builder);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_LINEAR_ALGEBRA_MATRIX_OPS_H_
