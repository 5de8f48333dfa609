// Shardings in HLO text. python/tests/sharding_test.py has each kind of op.

#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/devices/programs.h"

namespace kiln::tests {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST(PartitionTest, EachReplicaSumsItsOwnTiles) {
  ASSERT_OK_AND_ASSIGN(
      const Compilation compiled,
      CompileForDevices("replica_count=2, num_partitions=2", R"(
    x = f32[2,2] parameter(0), sharding={devices=[2,1]1,0}
    five = f32[] constant(5)
    y = f32[2] reduce(x, five), dimensions={0}, to_apply=sum, sharding={devices=[2]<=[2]})"));
  EXPECT_THAT(compiled.executable.parameter_shardings,
              ElementsAre("{devices=[2,1]1,0}"));
  EXPECT_THAT(compiled.report.gathered, IsEmpty());
  ASSERT_OK_AND_ASSIGN(const Values values, RunOnSim(compiled.executable));
  EXPECT_EQ(values, (Values{{17}, {19}, {57}, {59}}));
}

TEST(PartitionTest, TheReportSaysWhatIsGathered) {
  ASSERT_OK_AND_ASSIGN(const Compilation compiled,
                       CompileForDevices("num_partitions=2", R"(
    x = f32[4] parameter(0), sharding={devices=[2]<=[2]}
    y = f32[4] reverse(x), dimensions={0}, metadata={source_file="a.py" source_line=7})"));
  EXPECT_THAT(compiled.report.gathered,
              ElementsAre(testing::FieldsAre(
                  testing::HasSubstr("a.py:7"),
                  "reverse cannot work on 2 tiles of dimension 0 of f32[4]")));
  EXPECT_THAT(compiled.executable.result_shardings,
              ElementsAre("{devices=[2]<=[2]}"));
  ASSERT_OK_AND_ASSIGN(const Values values, RunOnSim(compiled.executable));
  EXPECT_EQ(values, (Values{{12, 11}, {2, 1}}));
}

TEST(PartitionTest, TheCodeDoesNotGrowWithTheMesh) {
  auto report_for = [](int devices) {
    return CompileForDevices(
        absl::StrCat("num_partitions=", devices),
        absl::StrCat("x = f32[", 8 * devices,
                     ",2048] parameter(0), sharding={devices=[", devices,
                     ",1]<=[", devices, "]}\n",
                     "y = f32[2048,2048] dot(x, x), lhs_contracting_dims={0}, "
                     "rhs_contracting_dims={0}, ",
                     "sharding={devices=[1,", devices, "]<=[", devices, "]}"));
  };
  ASSERT_OK_AND_ASSIGN(const Compilation few, report_for(2));
  ASSERT_OK_AND_ASSIGN(const Compilation many, report_for(2048));
  EXPECT_EQ(many.report.devices, 2048);
  EXPECT_LE(many.report.launches, few.report.launches + 1);
}

TEST(PartitionTest, Refusals) {
  auto compile = [](std::string_view sharding) {
    return CompileForDevices(
        "num_partitions=2",
        absl::StrCat("x = f32[3] parameter(0), sharding=", sharding));
  };
  EXPECT_THAT(compile("{devices=[2]<=[2]}"), FailsWith("tiles of one size"));
  EXPECT_THAT(compile("{devices=[3]<=[3]}"),
              FailsWith("is not one of 2 partitions"));
  EXPECT_THAT(compile("{devices=[1,2]<=[2]}"),
              FailsWith("does not have the rank of f32[3]"));
  EXPECT_THAT(compile("{devices=[2]0,0}"), FailsWith("do not fill its grid"));
  EXPECT_THAT(compile("{tiled}"), FailsWith("expected one of"));
}

}  // namespace
}  // namespace kiln::tests
