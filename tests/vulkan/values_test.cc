// The end-to-end cases, on a driver that is not Kiln's.

#include <ostream>

#include "base/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/cases/case.h"
#include "tests/cases/cases.h"
#include "tests/random/generator.h"
#include "tests/vulkan/lavapipe.h"

namespace kiln::tests {

void PrintTo(const Case& c, std::ostream* out) { *out << c.name(); }

namespace {

using ::testing::HasSubstr;
using ::testing::PrintToStringParamName;
using ::testing::ValuesIn;

class ValuesTest : public LavapipeTest,
                   public ::testing::WithParamInterface<Case> {};

TEST_P(ValuesTest, MatchTheEvaluator) {
  ASSERT_OK_AND_ASSIGN(const Reference reference,
                       GetParam().MakeReference(/*may_flush=*/true));
  if (GetParam().name().starts_with("eigh")) {
    EXPECT_THAT(Compile(*reference.module).status().message(),
                HasSubstr("Eigh needs a vendor's library"));
    return;
  }
  if (GetParam().name() == "tiny_f8e8m0fnu")
    GTEST_SKIP() << "its least value is subnormal, and it has no zero";
  EXPECT_OK(Check(reference));
}

using UnoptimizedTest = ValuesTest;

TEST_P(UnoptimizedTest, MatchesTheEvaluator) {
  ASSERT_OK_AND_ASSIGN(const Reference reference,
                       GetParam().MakeReference(/*may_flush=*/true));
  EXPECT_OK(Check(reference, "", {.opt = 0}));
}

INSTANTIATE_TEST_SUITE_P(Structure, UnoptimizedTest, ValuesIn(StructureCases()),
                         PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Elementwise, ValuesTest, ValuesIn(ElementwiseCases()),
                         PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(DataMovement, ValuesTest,
                         ValuesIn(DataMovementCases()),
                         PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Reduction, ValuesTest, ValuesIn(ReductionCases()),
                         PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Window, ValuesTest, ValuesIn(WindowCases()),
                         PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Scatter, ValuesTest, ValuesIn(ScatterCases()),
                         PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(GeneratedDot, ValuesTest,
                         ValuesIn(GeneratedDotCases()),
                         PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Structure, ValuesTest, ValuesIn(StructureCases()),
                         PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(LinearAlgebra, ValuesTest,
                         ValuesIn(LinearAlgebraCases()),
                         PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Random, ValuesTest, ValuesIn(RandomCases()),
                         PrintToStringParamName());

}  // namespace
}  // namespace kiln::tests
