#ifndef KILN_OPTIMIZER_LINEAR_ALGEBRA_FFT_H_
#define KILN_OPTIMIZER_LINEAR_ALGEBRA_FFT_H_

#include "absl/status/statusor.h"
#include "hlo/instruction.h"
#include "optimizer/linear_algebra/array_builder.h"

namespace kiln {

// The value of an `fft`, made from library calls or from dots.
absl::StatusOr<HloInstruction*> ExpandFft(const HloInstruction& fft,
                                          const ArrayBuilder& builder);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_LINEAR_ALGEBRA_FFT_H_
