#include "optimizer/linear_algebra/linear_algebra.h"

#include "absl/status/status.h"
#include "base/status.h"
#include "hlo/instruction.h"
#include "hlo/matrix_op.h"
#include "hlo/opcode.h"
#include "optimizer/builder.h"
#include "optimizer/linear_algebra/array_builder.h"
#include "optimizer/linear_algebra/fft.h"
#include "optimizer/linear_algebra/matrix_ops.h"
#include "optimizer/rewrite.h"

namespace kiln {
namespace {

// Gives null for an instruction that stays.
absl::StatusOr<HloInstruction*> Expand(const HloInstruction& instruction,
                                       const ArrayBuilder& builder) {
  absl::StatusOr<HloInstruction*> value = nullptr;
  if (instruction.opcode() == HloOpcode::kFft) {
    value = ExpandFft(instruction, builder);
  } else if (IsMatrixOp(instruction)) {
    KILN_ASSIGN_OR_RETURN(const MatrixOp op, MatrixOpOf(instruction));
    value = ExpandMatrixOp(instruction, op, builder);
  }
  if (!value.ok()) return WithContext(value.status(), instruction.Describe());
  return value;
}

absl::StatusOr<bool> ExpandAll(HloModule& module, bool has_libraries) {
  absl::Status status;
  const bool changed =
      Rewrite(module, [&](HloInstruction& instruction, HloBuilder& builder) {
        const absl::StatusOr<HloInstruction*> value =
            Expand(instruction, ArrayBuilder(builder, has_libraries));
        status.Update(value.status());
        return value.value_or(nullptr);
      });
  KILN_RETURN_IF_ERROR(status);
  return changed;
}

}  // namespace

absl::StatusOr<bool> ExpandLinearAlgebra(HloModule& module) {
  return ExpandAll(module, /*has_libraries=*/true);
}

absl::StatusOr<bool> GenerateLinearAlgebra(HloModule& module) {
  return ExpandAll(module, /*has_libraries=*/false);
}

}  // namespace kiln
