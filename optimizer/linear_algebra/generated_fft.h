#ifndef KILN_OPTIMIZER_LINEAR_ALGEBRA_GENERATED_FFT_H_
#define KILN_OPTIMIZER_LINEAR_ALGEBRA_GENERATED_FFT_H_

#include "absl/status/statusor.h"
#include "base/library/fft.h"
#include "base/shape.h"
#include "hlo/instruction.h"
#include "optimizer/linear_algebra/array_builder.h"

namespace kiln {

// What `call` makes of `input`, as dots and elementwise work. The result has
// `shape`. A transform to real numbers has one dimension. A length with a large
// prime factor is an error.
absl::StatusOr<HloInstruction*> GenerateFft(const ArrayBuilder& builder,
                                            const FftCall& call,
                                            HloInstruction* input,
                                            const Shape& shape);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_LINEAR_ALGEBRA_GENERATED_FFT_H_
