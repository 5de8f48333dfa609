#include "backend/aot/compile_aot.h"

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "hlo/text/parser.h"

namespace kiln {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::SizeIs;

// `SUM` ends a reduce that adds.
absl::StatusOr<AotLibrary> Compile(std::string_view text,
                                   const AotOptions& options = {.name = "f"}) {
  KILN_ASSIGN_OR_RETURN(const std::unique_ptr<HloModule> module,
                        ParseHlo(absl::StrReplaceAll(
                            text, {{"SUM",
                                    "to_apply={ a = f32[] parameter(0) b = "
                                    "f32[] parameter(1) ROOT c = add(a, b) }"},
                                   {"ZERO", "f32[] constant(0)"}})));
  return CompileAheadOfTime(*module, options);
}

constexpr std::string_view kNegate = "y = negate(f32[8] x)";

TEST(CompileAotTest, RefusesWhatNeedsSeveralKernelsWithThePlansReason) {
  const std::pair<const char*, const char*> programs[] = {
      {"x = f32[64,32] parameter(0)\n"
       "rows = f32[64] reduce(x, ZERO), dimensions={1}, SUM\n"
       "all = f32[] reduce(rows, ZERO), dimensions={0}, SUM",
       "all is f32[], but the kernel visits 64 by 32 points"},
      {"x = f32[64,64] parameter(0)\n"
       "rows = f32[64] reduce(x, ZERO), dimensions={1}, SUM\n"
       "turned = f32[64,64] broadcast(rows), dimensions={1}\n"
       "y = add(x, turned)\n"
       "z = f32[64] reduce(y, ZERO), dimensions={1}, SUM",
       "needed outside its own line"},
      {"y = tuple(negate(f32[8] a), negate(f32[9] b))",
       "but the kernel visits"},
      {"y = f32[8,8] cholesky(f32[8,8] x), lower=true", "must be one kernel"},
      {"y = s32[8] scatter(s32[8] x, s32[3] i, s32[3] u), "
       "update_window_dims={}, "
       "inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, "
       "index_vector_dim=1, "
       "to_apply={ a = s32[] parameter(0) ROOT b = s32[] parameter(1) }\n"
       "z = tuple(y, y)",
       "one kernel"},
      {"x = f32[?,?] parameter(0)\n"
       "rows = f32[?] reduce(x, ZERO), dimensions={1}, SUM\n"
       "all = f32[] reduce(rows, ZERO), dimensions={0}, SUM",
       "lines of another shape"},
      {"x = f32[?,?] parameter(0)\n"
       "rows = f32[?] reduce(x, ZERO), dimensions={1}, SUM\n"
       "turned = f32[?,?] broadcast(rows), dimensions={1}\n"
       "y = add(x, turned)",
       "needed outside its own line"},
      {"y = tuple(negate(f32[?,2] a), negate(f32[?,2] b))",
       "needs a kernel of its own"},
  };
  for (const auto& [text, reason] : programs)
    EXPECT_THAT(Compile(text), FailsWith(reason)) << text;
}

TEST(CompileAotTest, NamesWhatCannotBeDynamic) {
  const std::pair<const char*, const char*> programs[] = {
      {"y = f32[?] reduce(f32[?,?] x, ZERO), dimensions={0}, SUM",
       "a reduce of columns"},
      {"y = f32[?] reverse(f32[?] x), dimensions={0}",
       "reverse is not supported"},
      {"y = f32[?] reshape(f32[?,4] x)", "a reshape that does more"},
      {"y = f32[?,2,4] reshape(f32[?,4,2] x)", "a reshape that does more"},
      {"y = negate(c64[?] x)", "a complex type"},
      {"y = f32[?,4] broadcast(f32[4] x), dimensions={1}", "no input decides"},
      {"zeros = f32[?] broadcast(ZERO), dimensions={}\n"
       "y = tuple(negate(f32[?] x), zeros)",
       "no input decides"},
      {"x = f32[?] parameter(0)\ny = () tuple()", "no results"},
  };
  for (const auto& [text, reason] : programs)
    EXPECT_THAT(Compile(text), FailsWith(reason)) << text;
}

TEST(CompileAotTest, TakesAnyRankOnlyIfAllArraysAreTied) {
  auto takes_any_rank = [](std::string_view text) {
    return absl::StrContains(Compile(text).value().header, "of any shape");
  };
  EXPECT_TRUE(takes_any_rank("y = add(f32[?,?] a, f32[?,?] b)"));
  EXPECT_FALSE(takes_any_rank("y = add(f32[?,2] a, f32[?,2] b)"));
  EXPECT_FALSE(takes_any_rank("y = add(f32[<=8] a, f32[<=8] b)"));
  EXPECT_FALSE(
      takes_any_rank("unused = f32[?] parameter(0)\n"
                     "y = negate(f32[?] parameter(1))"));
  EXPECT_THAT(Compile("y = tuple(negate(f32[?] a), negate(f32[?] b))"),
              FailsWith("needs a kernel of its own"));
}

TEST(CompileAotTest, RefusesAChainPastOneKernelWithoutWalkingIt) {
  std::string text = "x0 = f32[?] parameter(0)\n";
  for (int i = 0; i < 30000; ++i)
    absl::StrAppend(&text, "x", i + 1, " = sine(x", i, ")\n");
  EXPECT_THAT(Compile(text), FailsWith("would pass 512 instructions"));
}

TEST(CompileAotTest, RefusesNamesThatAreNotAFunctionsOwn) {
  for (const char* name :
       {"", "a\"b", "a\nb", "a*/b", "../a", "9a", "_a", "a b", "\xc3\xa9"})
    EXPECT_THAT(Compile(kNegate, {.name = name}),
                FailsWith("is no C identifier"))
        << name;
  EXPECT_THAT(Compile(kNegate, {.name = std::string(201, 'a')}),
              FailsWith("at most 200"));
  for (const char* name : {"int", "class", "main", "int32_t", "NULL"})
    EXPECT_THAT(Compile(kNegate, {.name = name}), FailsWith("is reserved"))
        << name;
  for (const char* name : {"tanh", "memcpy", "floorf", "select"})
    EXPECT_THAT(Compile(kNegate, {.name = name}), FailsWith("the C library"))
        << name;
  for (const char* name : {"KilnFree", "kiln_runtime"})
    EXPECT_THAT(Compile(kNegate, {.name = name}), FailsWith("Kiln runtime"));
}

TEST(CompileAotTest, RefusesBadTargets) {
  auto compile = [](std::vector<std::string> targets) {
    return Compile(kNegate, {"f", std::move(targets)});
  };
  EXPECT_THAT(compile({"sm_90", "sm_7"}), FailsWith("or sim, or sim:ARCH"));
  EXPECT_THAT(compile({""}), FailsWith("or sim"));
  EXPECT_THAT(compile({}), FailsWith("expected a target"));
  EXPECT_THAT(compile({"sim", "sim:sm_80"}), FailsWith("at most one"));
}

TEST(CompileAotTest, UsersTextStaysOutOfTheHeaderAndIsStoredOnce) {
  ASSERT_OK_AND_ASSIGN(const AotLibrary library, Compile(R"(
    x = f32[?,8] parameter(0)
    y = f32[?,8] parameter(1)
    sum = add(x, y), metadata={source_file="*/ \"odd\"\n.py" source_line=2})"));
  EXPECT_THAT(library.header,
              AllOf(Not(HasSubstr("odd")),
                    HasSubstr("output0: f32[input0->sizes[0], 8]; may "
                              "overwrite input0 or input1")));
  const std::vector<std::string_view> around =
      absl::StrSplit(library.object, "f: sum (*/ \"odd\"\n.py:2)");
  EXPECT_THAT(around, SizeIs(2));
  // The rows have whole vectors, whatever their number.
  EXPECT_THAT(library.kernels, SizeIs(1));
}

TEST(CompileAotTest, EmbedsEachTargetsCodeAndIsRepeatable) {
  const AotOptions options = {"f", {"sm_90", "sim", "sm_80"}};
  ASSERT_OK_AND_ASSIGN(const AotLibrary library, Compile(kNegate, options));
  EXPECT_THAT(library.object,
              AllOf(HasSubstr(".target sm_80"), HasSubstr(".target sm_90"),
                    HasSubstr(".nv.info"), HasSubstr("kiln.thread")));
  ASSERT_OK_AND_ASSIGN(const AotLibrary again, Compile(kNegate, options));
  EXPECT_TRUE(library.object == again.object);

  ASSERT_OK_AND_ASSIGN(const AotLibrary simulated,
                       Compile(kNegate, {"f", {"sim:sm_80"}}));
  EXPECT_THAT(simulated.object, Not(HasSubstr(".target")));
}

TEST(CompileAotTest, NoRungOfANarrowLayerSpills) {
  ASSERT_OK_AND_ASSIGN(const AotLibrary library, Compile(R"(
    x = f32[?,?] convert(bf16[?,?] narrow)
    total = f32[?] reduce(multiply(x, x), ZERO), dimensions={1}, SUM
    scales = f32[?,?] broadcast(rsqrt(total)), dimensions={0}
    gains = f32[?,?] broadcast(f32[?] gain), dimensions={1}
    y = bf16[?,?] convert(multiply(multiply(x, scales), gains)))"));
  EXPECT_GT(library.kernels.size(), 2);
  for (const CompileReport::KernelUsage& kernel : library.kernels)
    EXPECT_EQ(kernel.spill_bytes, 0) << kernel.name;
}

}  // namespace
}  // namespace kiln
