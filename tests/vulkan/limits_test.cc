// What Vulkan lacks: blocks that wait for each other, libraries, long grids,
// and on some devices types.

#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "backend/compiler.h"
#include "base/element_type.h"
#include "base/literal.h"
#include "base/literal_compare.h"
#include "base/random_literal.h"
#include "base/status.h"
#include "base/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "hlo/text/parser.h"
#include "runtime/run.h"
#include "target/device_spec.h"
#include "target/vulkan.h"
#include "tests/cases/case.h"
#include "tests/vulkan/lavapipe.h"

namespace kiln::tests {
namespace {

using enum ElementType;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// The least that Kiln takes.
constexpr std::string_view kPoorDevice =
    ":threads=256:shared=16384:buffers=128:i64=0:narrow-storage=0:atomic-f32=0";

class LimitsTest : public LavapipeTest {
 protected:
  absl::StatusOr<Executable> Check(const Case& c,
                                   std::string_view settings = "") {
    KILN_ASSIGN_OR_RETURN(const Reference reference,
                          c.MakeReference(/*may_flush=*/true));
    return LavapipeTest::Check(reference, settings);
  }
};

Case Sort(ElementType type, const Dims& dims, int64_t kept) {
  const std::string places = ArrayText(kS32, dims);
  return Case("sort")
      .Input("x", ArrayText(type, dims), Uniform(-99, 99))
      .Let(absl::Substitute(R"(i = $1 iota(), iota_dimension=1
          s = sort(x, i), dimensions={1}, is_stable=true, to_apply={
            a = $0[] parameter(0) b = $0[] parameter(1) p = s32[] parameter(2) q = s32[] parameter(3)
            ROOT less = compare(a, b), direction=LT }
          keys = get-tuple-element(s), index=0
          order = get-tuple-element(s), index=1)",
                            ElementTypeName(type), places))
      .Output(absl::Substitute("slice(keys), slice={[0:$0], [0:$1]}", dims[0],
                               kept))
      .Output(absl::Substitute("slice(order), slice={[0:$0], [0:$1]}", dims[0],
                               kept));
}

TEST(ArchitectureTest, NamesHoldTheDifferencesFromTheBaseline) {
  ASSERT_OK_AND_ASSIGN(
      const DeviceSpec spec,
      FindArchitecture("vulkan:f64=0:threads=1024:subgroup=64"));
  EXPECT_EQ(spec.name, "vulkan:subgroup=64:f64=0");
  EXPECT_FALSE(spec.has_float64);
  EXPECT_THAT(CheckVulkanRuns(spec, VulkanBaseline()),
              FailsWith("needs subgroup=32"));
  EXPECT_OK(CheckVulkanRuns(VulkanBaseline(),
                            *FindArchitecture("vulkan:f64=0:cores=500")));
  EXPECT_THAT(
      CheckVulkanRuns(*FindArchitecture("vulkan:f64=0"), VulkanBaseline()),
      FailsWith("needs f64=1"));

  EXPECT_THAT(FindArchitecture("vulkan:fast=1"),
              FailsWith("unknown setting 'fast'"));
  EXPECT_THAT(FindArchitecture("vulkan:shared"),
              FailsWith("expected 16384 to 65536"));
  EXPECT_THAT(FindArchitecture("vulkan:subgroup=12"),
              FailsWith("powers of two"));
  EXPECT_THAT(FindArchitecture("vulkan2"), FailsWith("unknown architecture"));
}

TEST_F(LimitsTest, ScansLongRowsWithoutWaiting) {
  constexpr int64_t kLength = 70001;
  ASSERT_OK_AND_ASSIGN(
      const auto module,
      ParseHlo(absl::Substitute(
          R"(HloModule m ENTRY main { x = s32[$0] parameter(0) zero = s32[] constant(0)
         y = reduce-window(x, zero), window={size=$0 pad=$1_0}, to_apply=$2 })",
          kLength, kLength - 1, Combiner(kS32, "add(a, b)"))));
  const Literal x = Uniform(-9, 9)(Shape(kS32, {kLength}), 0);
  std::vector<double> sums = x.ToDoubles();
  absl::c_partial_sum(sums, sums.begin());
  ASSERT_OK_AND_ASSIGN(const Executable executable, Compile(*module));
  ASSERT_OK_AND_ASSIGN(const std::vector<Literal> results,
                       kiln::Run(device(), executable, {x}));
  EXPECT_EQ(results[0].ToDoubles(), sums);
}

TEST_F(LimitsTest, SortsRowsOfAnyLength) {
  EXPECT_OK(Check(Sort(kF32, {37, 100}, 100)));
  EXPECT_OK(Check(Sort(kBF16, {3, 1500}, 1500)));
  EXPECT_OK(Check(Sort(kS8, {2, 30011}, 20)));
  // On CUDA these are sweeps.
  EXPECT_OK(Check(Sort(kF32, {2, 20011}, 20011)));
}

TEST_F(LimitsTest, FoldsALongGrid) {
  // A block for each row. Its sum is that of 2,048 neighbours, in another
  // order.
  ASSERT_OK_AND_ASSIGN(
      const auto module,
      ParseHlo(absl::StrCat(R"(HloModule m ENTRY main {
      i = s32[70001,2048] iota(), iota_dimension=0
      j = s32[70001,2048] iota(), iota_dimension=1
      both = xor(i, j)
      zero = s32[] constant(0)
      sums = reduce(both, zero), dimensions={1}, to_apply=)",
                            Combiner(kS32, "add(a, b)"), "}")));
  const Compiler compiler(device().info().spec, {});
  ASSERT_OK_AND_ASSIGN(const std::vector<KernelCandidates> kernels,
                       compiler.ListCandidates(*module));
  for (int choice = 0; choice < std::ssize(kernels[0].candidates); ++choice) {
    ASSERT_OK_AND_ASSIGN(
        const Executable executable,
        Compile(*module, "", {.plan_choices = {{kernels[0].name, choice}}}));
    if (executable.kernels[0].grid.x <= 65535) continue;
    ASSERT_OK_AND_ASSIGN(const std::vector<Literal> results,
                         kiln::Run(device(), executable, {}));
    for (int64_t i = 0; i < 70001; ++i)
      ASSERT_EQ(results[0].GetInt(i), (i & -2048) * 2048 + int64_t{2047} * 1024)
          << i;
    return;
  }
  FAIL() << "no plan has a long grid";
}

TEST_F(LimitsTest, SharedKernelsAndJointsBindTheirBuffers) {
  Case c("layers");
  for (int i = 0; i < 40; ++i) {
    c.Input(absl::StrCat("x", i),
            ArrayText(i % 2 == 0 ? kS32 : kU8, {1000 + 64 * i}))
        .Output(absl::Substitute("multiply(x$0, x$0)", i));
  }
  ASSERT_OK_AND_ASSIGN(const Executable joint, Check(c));
  ASSERT_EQ(joint.kernels.size(), 1);
  EXPECT_LT(*absl::c_max_element(joint.kernels[0].bindings) + 1,
            joint.kernels[0].argument_count);
  EXPECT_OK(Check(c, kPoorDevice));

  const Case sizes =
      Case("sizes")
          .Input("x", "s32[1000]")
          .Input("y", "s32[1500]")
          .Let(
              R"(first = multiply(x, x) t = tuple(first, y) both = opt-barrier(t)
              a = get-tuple-element(both), index=0  b = get-tuple-element(both), index=1)")
          .Return("a")
          .Output("multiply(b, b)");
  ASSERT_OK_AND_ASSIGN(const Executable shared, Check(sizes, kPoorDevice));
  EXPECT_TRUE(absl::c_any_of(shared.kernels, [](const Kernel& kernel) {
    return !kernel.scalars.empty();
  }));
}

TEST_F(LimitsTest, NarrowTypesNeedNothingOfTheDevice) {
  for (const ElementType type : {kBF16, kF16, kS8}) {
    SCOPED_TRACE(ElementTypeName(type));
    Case c =
        Case("narrow")
            .Input("x", ArrayText(type, {67, 131}), Uniform(-1, 1))
            .Let(absl::StrCat(
                "zero = ", ArrayText(type, {}),
                " constant(0)  t = transpose(x), dimensions={1,0}"))
            .Return("t")
            .Output(absl::StrCat("reduce(x, zero), dimensions={1}, to_apply=",
                                 Combiner(type, "add(a, b)")))
            .Output(
                "dot(x, t), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
                {.absolute = 0.25});
    ASSERT_OK_AND_ASSIGN(const Reference reference, c.MakeReference());
    ASSERT_OK_AND_ASSIGN(const std::string spirv,
                         Translate(*reference.module, kPoorDevice));
    EXPECT_THAT(spirv,
                AllOf(Not(HasSubstr("BitAccess")), Not(HasSubstr("Int64"))));
    EXPECT_OK(Check(c, kPoorDevice));
    EXPECT_OK(Check(Sort(type, {3, 1500}, 1500), kPoorDevice));
  }
  EXPECT_OK(Check(Sort(kF32, {37, 100}, 100), kPoorDevice));
}

TEST_F(LimitsTest, SubnormalsMoveAndConvertUnharmed) {
  ASSERT_OK_AND_ASSIGN(const Reference reference,
                       Case("bits")
                           .Input("x", "f32[50000]")
                           .Input("y", "f32[50000]")
                           .Input("h", "f16[50000]")
                           .Output("reverse(x), dimensions={0}")
                           .Output("maximum(x, y)")
                           .Output("bf16[50000] convert(x)")
                           .Output("f32[50000] convert(h)")
                           .MakeReference());
  EXPECT_OK(LavapipeTest::Check(reference));
}

TEST_F(LimitsTest, RefusesByName) {
  auto sum_of = [](std::string_view shape) {
    return Case("sum")
        .Input("x", shape)
        .Let("twice = add(x, x)")
        .Return("twice");
  };
  EXPECT_THAT(Check(sum_of("f64[5]"), ":f64=0"),
              AllOf(FailsWith("twice"), FailsWith("needs f64")));
  EXPECT_THAT(Check(sum_of("u64[5]"), ":i64=0"),
              FailsWith("needs s64 and u64"));
  EXPECT_THAT(Check(Case("scatter")
                        .Input("x", "s64[7]")
                        .Input("at", "s32[99,1]", Uniform(0, 6))
                        .Input("v", "s64[99]")
                        .Output(absl::StrCat(
                            "scatter(x, at, v), update_window_dims={}, "
                            "inserted_window_dims={0}, "
                            "scatter_dims_to_operand_dims={0}, "
                            "index_vector_dim=1, to_apply=",
                            Combiner(kS64, "add(a, b)"))),
                    ":atomic-i64=0"),
              FailsWith("needs 64-bit atomics"));
  auto compile = [&](std::string_view body) -> absl::StatusOr<Executable> {
    KILN_ASSIGN_OR_RETURN(
        const auto module,
        ParseHlo(absl::StrCat("HloModule m ENTRY main {", body, "}")));
    return Compile(*module);
  };
  EXPECT_THAT(compile("x = f32[33554433] parameter(0) y = negate(x)"),
              FailsWith("an array of 134217732 bytes"));
  EXPECT_THAT(compile("x = c64[4099] parameter(0) y = fft(x), fft_type=FFT, "
                      "fft_length={4099}"),
              FailsWith("no prime factor above 4096"));
}

// Large enough to be halved twice.
TEST_F(LimitsTest, FactorsAndSolvesInBlocks) {
  auto definite = [](const Shape& shape, uint64_t seed) {
    Literal a = RandomLiteral(shape, seed);
    for (int64_t i = 0; i < shape.dim(0); ++i)
      a.SetDouble(i * (shape.dim(0) + 1), 1000);
    return a;
  };
  EXPECT_OK(Check(Case("blocks")
                      .Input("a", "f32[301,301]", definite)
                      .Input("b", "f32[5,301]", RandomLiteral)
                      .Output("cholesky(a), lower=true", DefaultTolerance(kF32))
                      .Output("triangular-solve(a, b), transpose_a=TRANSPOSE",
                              DefaultTolerance(kF32))));
}

}  // namespace
}  // namespace kiln::tests
