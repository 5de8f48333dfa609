#ifndef KILN_OPTIMIZER_LINEAR_ALGEBRA_GENERATED_SOLVERS_H_
#define KILN_OPTIMIZER_LINEAR_ALGEBRA_GENERATED_SOLVERS_H_

#include <utility>

#include "hlo/attributes.h"
#include "optimizer/linear_algebra/matrices.h"

// Factorizations and solves as loops, with a trip for each row or column. No
// matrix is empty. Signs and pivots follow LAPACK.

namespace kiln {

// The factor; and 0, or the order of the first minor that is not positive
// definite.
std::pair<Matrices, Matrices> GenerateCholesky(const Matrices& a, bool lower);

Matrices GenerateTriangularSolve(Matrices a, Matrices b,
                                 const TriangularSolveAttrs& options);

// L and U, and a row of pivots that count from 0.
std::pair<Matrices, Matrices> GenerateLu(const Matrices& a);

// R with the reflectors below it, and a row of their factors.
std::pair<Matrices, Matrices> GenerateQr(const Matrices& a);
// Q, from those. There may be no factors.
Matrices GenerateHouseholderProduct(const Matrices& reflectors,
                                    const Matrices& tau);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_LINEAR_ALGEBRA_GENERATED_SOLVERS_H_
