// Each kind of atomic: the instruction, and the values when thousands of
// threads meet in a few elements.

#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/element_type.h"
#include "base/literal.h"
#include "base/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/cases/case.h"
#include "tests/vulkan/lavapipe.h"

namespace kiln::tests {
namespace {

using enum ElementType;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr std::string_view kLoop = "AtomicCompareExchange";

struct Kind {
  ElementType type;
  std::string_view opcode;
  std::string_view instruction;
  std::string_view settings = "";
};

void PrintTo(const Kind& kind, std::ostream* out) {
  *out << absl::StrCat(kind.opcode, "_", kind.type,
                       kind.settings.empty() ? "" : "_emulated");
}

// Values of which few can be lost unseen. An and or an or gets a rare bit, a
// product an odd factor, and a sum of floats numbers that add up exactly.
Fill ValuesFor(const Kind& kind) {
  if (IsFloat(kind.type))
    return Uniform(BitWidth(kind.type) < 32 ? -1 : -9,
                   BitWidth(kind.type) < 32 ? 1 : 9);
  return [kind](const Shape& shape, uint64_t seed) {
    Literal values = RandomBits(shape, seed);
    for (int64_t i = 0; i < values.element_count(); ++i) {
      const uint64_t bits = values.GetBits(i);
      const uint64_t rare =
          i % 1021 == 5 ? uint64_t{1} << (bits % BitWidth(kind.type)) : 0;
      values.SetBits(i, kind.opcode == "and"        ? ~rare
                        : kind.opcode == "or"       ? rare
                        : kind.opcode == "multiply" ? bits | 1
                                                    : bits);
    }
    return values;
  };
}

class AtomicsTest : public LavapipeTest,
                    public ::testing::WithParamInterface<Kind> {
 protected:
  void ExpectAtomic(const Case& c) {
    const Kind& kind = GetParam();
    ASSERT_OK_AND_ASSIGN(const Reference reference, c.MakeReference());
    ASSERT_OK_AND_ASSIGN(const std::string spirv,
                         Translate(*reference.module, kind.settings));
    EXPECT_THAT(
        spirv,
        ContainsRegex(absl::StrCat(
            R"(spirv\.)", kind.instruction,
            R"( <Device> <AcquireRelease\|UniformMemory> [^:]*: !spirv\.ptr<[if](32|64), StorageBuffer>)")));
    if (kind.instruction != kLoop) EXPECT_THAT(spirv, Not(HasSubstr(kLoop)));
    EXPECT_OK(Check(reference, kind.settings));
  }
};

using ScatterAtomicsTest = AtomicsTest;

TEST_P(ScatterAtomicsTest, HoldsUnderContention) {
  const Kind& kind = GetParam();
  // A narrow float counts only so far.
  const int64_t count = IsNarrowFloat(kind.type) ? 4001 : 100003;
  ExpectAtomic(
      Case("contention")
          .Input("x", ArrayText(kind.type, {7}), ValuesFor(kind))
          .Input("at", ArrayText(kS32, {count, 1}), Uniform(0, 6))
          .Input("v", ArrayText(kind.type, {count}), ValuesFor(kind))
          .Output(absl::StrCat(
              "scatter(x, at, v), update_window_dims={}, "
              "inserted_window_dims={0}, "
              "scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=",
              Combiner(kind.type, absl::StrCat(kind.opcode, "(b, a)")))));
}

using ReduceAtomicsTest = AtomicsTest;

TEST_P(ReduceAtomicsTest, MergesPartialResults) {
  const Kind& kind = GetParam();
  ExpectAtomic(
      Case("partials")
          .Input("x", ArrayText(kind.type, {30011, 5}), ValuesFor(kind))
          .Input("init", ArrayText(kind.type, {}), ValuesFor(kind))
          .Output(absl::StrCat(
              "reduce(x, init), dimensions={0}, to_apply=",
              Combiner(kind.type, absl::StrCat(kind.opcode, "(a, b)")))));
}

std::vector<Kind> IntegerKinds() {
  std::vector<Kind> kinds;
  for (const auto& [signed_type, unsigned_type] :
       {std::pair(kS32, kU32), std::pair(kS64, kU64)}) {
    kinds.insert(kinds.end(), {{signed_type, "add", "AtomicIAdd"},
                               {signed_type, "minimum", "AtomicSMin"},
                               {signed_type, "maximum", "AtomicSMax"},
                               {unsigned_type, "minimum", "AtomicUMin"},
                               {unsigned_type, "maximum", "AtomicUMax"},
                               {unsigned_type, "and", "AtomicAnd"},
                               {unsigned_type, "or", "AtomicOr"},
                               {unsigned_type, "xor", "AtomicXor"}});
  }
  return kinds;
}

const Kind kOtherKinds[] = {{kF32, "add", "EXT.AtomicFAdd"},
                            {kF32, "add", kLoop, ":atomic-f32=0"},
                            {kF64, "add", kLoop, ":atomic-f64=0"},
                            {kF32, "maximum", kLoop},
                            {kS32, "multiply", kLoop},
                            {kS64, "multiply", kLoop},
                            {kS8, "add", kLoop},
                            {kU16, "xor", kLoop},
                            {kBF16, "add", kLoop},
                            {kF16, "add", kLoop, ":narrow-storage=0"}};

INSTANTIATE_TEST_SUITE_P(Integer, ScatterAtomicsTest,
                         ::testing::ValuesIn(IntegerKinds()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Other, ScatterAtomicsTest,
                         ::testing::ValuesIn(kOtherKinds),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Integer, ReduceAtomicsTest,
                         ::testing::ValuesIn(IntegerKinds()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace kiln::tests
