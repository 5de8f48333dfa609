// Kernels that differ only in numbers: they share code, and keep their values.

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "backend/report.h"
#include "base/random_literal.h"
#include "base/status.h"
#include "base/testing.h"
#include "gtest/gtest.h"
#include "tests/cases/case.h"
#include "tests/simulate.h"

namespace kiln::tests {
namespace {

using enum ElementType;

struct Sizes {
  int64_t rows, columns;
};

// Applies `layer` to a matrix `x@` of each size, with `@` for its number. The
// layer makes `y@`. Barriers put the layers one after another, so that each
// has a launch of its own. Returns how many symbols their kernels have.
absl::StatusOr<int64_t> TryCountBodies(ElementType type, std::string_view layer,
                                       const std::vector<Sizes>& sizes) {
  Case program("layers");
  Tolerance tolerance = Tolerance::Exact();
  if (IsFloat(type)) {
    tolerance = Ulps(type, 64);
    tolerance.scaled = 1e-5;
  }
  for (int i = 0; i < sizes.size(); ++i) {
    const auto [rows, columns] = sizes[i];
    const std::string matrix = ArrayText(type, {rows, columns});
    const std::string wait =
        i == 0 ? "x@ = copy(p@)\n"
               : absl::StrCat("both@ = opt-barrier(tuple(p@, y", i - 1,
                              "))\nx@ = get-tuple-element(both@), index=0\n");
    program.Input(absl::StrCat("p", i), matrix, RandomLiteral)
        .Let(absl::StrReplaceAll(absl::StrCat(wait, layer),
                                 {{"@", absl::StrCat(i)},
                                  {"$M", matrix},
                                  {"$R", absl::StrCat(rows)},
                                  {"$C", absl::StrCat(columns)},
                                  {"$ADD", Combiner(type, "add(a, b)")}}))
        .Return(absl::StrCat("y", i), tolerance);
  }
  KILN_ASSIGN_OR_RETURN(const Reference reference, program.MakeReference());
  KILN_ASSIGN_OR_RETURN(const SimRun run, Simulate(reference));
  EXPECT_EQ(run.report.kernels.size(), sizes.size());
  EXPECT_EQ(run.stats.bytes_read, run.report.bytes_read);
  EXPECT_EQ(run.stats.bytes_written, run.report.bytes_written);
  std::set<std::string> symbols;
  for (const CompileReport::KernelUsage& kernel : run.report.kernels)
    symbols.insert(kernel.symbol);
  return symbols.size();
}

int64_t CountBodies(ElementType type, std::string_view layer,
                    const std::vector<Sizes>& sizes) {
  const absl::StatusOr<int64_t> count = TryCountBodies(type, layer, sizes);
  EXPECT_OK(count.status());
  return count.value_or(0);
}

constexpr std::string_view kScale = R"(
  factor@ = $M broadcast(f32[] constant(1.@25)), dimensions={}
  y@ = multiply(x@, factor@))";
constexpr std::string_view kAddBias = R"(
  first@ = slice(x@), slice={[0:1], [0:$C]}
  bias@ = f32[$C] reshape(first@)
  biases@ = $M broadcast(bias@), dimensions={1}
  y@ = add(x@, biases@))";
constexpr std::string_view kRowSums =
    "y@ = reduce(x@, s32[] constant(0)), dimensions={1}, to_apply=$ADD";
constexpr std::string_view kColumnMeans = R"(
  sum@ = reduce(x@, f32[] constant(0)), dimensions={0}, to_apply=$ADD
  count@ = f32[$C] broadcast(f32[] constant($R)), dimensions={}
  y@ = divide(sum@, count@))";

TEST(SharingTest, ExtentsAndFactorsBecomeScalars) {
  EXPECT_EQ(CountBodies(kF32, kScale, {{8, 1000}, {4, 1004}, {64, 64}}), 1);
  EXPECT_EQ(CountBodies(kF32, kScale, {{7, 1001}, {3, 1003}, {1, 2003}}), 1);
}

TEST(SharingTest, ShiftsAndMasksBecomeScalars) {
  EXPECT_EQ(CountBodies(kF32, kAddBias, {{64, 64}, {16, 128}, {24, 256}}), 1);
}

TEST(SharingTest, OtherDivisorsStayInTheCode) {
  EXPECT_EQ(CountBodies(kF32, kAddBias, {{64, 60}, {16, 100}, {32, 100}}), 2);
}

TEST(SharingTest, ReductionsOfSeveralLengthsShare) {
  EXPECT_EQ(CountBodies(kS32, kRowSums, {{13, 500}, {7, 512}, {29, 480}}), 1);
  EXPECT_EQ(CountBodies(kS32, kRowSums, {{13, 501}, {7, 503}, {29, 482}}), 1);
  EXPECT_EQ(CountBodies(kF32, kColumnMeans, {{97, 64}, {101, 40}, {113, 96}}),
            1);
}

TEST(SharingTest, KernelsOfVeryDifferentSizesKeepTheirTilings) {
  EXPECT_EQ(CountBodies(kS32, kRowSums, {{20000, 8}, {5, 20000}}), 2);
}

}  // namespace
}  // namespace kiln::tests
