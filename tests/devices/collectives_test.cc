// Each collective in each group mode, on the simulator.

#include <algorithm>
#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/team.h"
#include "tests/devices/programs.h"

namespace kiln::tests {
namespace {

// Replica 0 has devices 0 and 1, and replica 1 has 2 and 3.
constexpr std::string_view kGrid = "replica_count=2, num_partitions=2";

// The parameter is the level of optimization.
class CollectivesTest : public testing::TestWithParam<int> {
 protected:
  // On the four devices, x is {1, 2}, {11, 12}, {21, 22} and {31, 32}.
  static Values Run(std::string_view body, std::string_view header = kGrid) {
    const auto compiled = CompileForDevices(
        header, absl::StrCat("x = f32[2] parameter(0)\n", body), GetParam());
    EXPECT_OK(compiled);
    if (!compiled.ok()) return {};
    const absl::StatusOr<Values> values = RunOnSim(compiled->executable);
    EXPECT_OK(values);
    return values.value_or(Values());
  }
};

INSTANTIATE_TEST_SUITE_P(Opt, CollectivesTest, testing::Values(0, 1));

TEST_P(CollectivesTest, Ids) {
  EXPECT_EQ(Run("r = u32[] replica-id()\n p = u32[] partition-id()\n t = "
                "(u32[], u32[]) tuple(r, p)"),
            (Values{{0, 0}, {0, 1}, {1, 0}, {1, 1}}));
}

TEST_P(CollectivesTest, AllReduceInEachMode) {
  EXPECT_EQ(Run("y = f32[2] all-reduce(x), replica_groups={}, to_apply=sum"),
            (Values{{22, 24}, {42, 44}, {22, 24}, {42, 44}}));
  EXPECT_EQ(Run("y = f32[2] all-reduce(x), channel_id=1, "
                "replica_groups={{0},{1}}, to_apply=product"),
            (Values{{11, 24}, {11, 24}, {651, 704}, {651, 704}}));
  EXPECT_EQ(Run("y = f32[2] all-reduce(x), channel_id=1, "
                "replica_groups={{0,3,1},{2}}, "
                "use_global_device_ids=true, to_apply=sum"),
            (Values{{43, 46}, {43, 46}, {21, 22}, {43, 46}}));
}

TEST_P(CollectivesTest, AllGatherTakesTheOrderOfItsGroup) {
  const std::vector<double> all = {21, 22, 1, 2, 31, 32, 11, 12};
  EXPECT_EQ(Run("y = f32[8] all-gather(x), channel_id=1, "
                "replica_groups={{1,0}}, dimensions={0}"),
            Values(4, all));
  EXPECT_EQ(Run(R"(c = f32[2,1] reshape(x)
                   s = (f32[2,1], f32[2,2]) all-gather-start(c), replica_groups={}, dimensions={1}
                   y = f32[2,2] all-gather-done(s))")[1],
            (std::vector<double>{11, 31, 12, 32}));
}

TEST_P(CollectivesTest, ReduceScatter) {
  EXPECT_EQ(Run("y = f32[1] reduce-scatter(x), replica_groups={{1,0}}, "
                "dimensions={0}, to_apply=sum"),
            (Values{{24}, {44}, {22}, {42}}));
  EXPECT_EQ(Run("y = f32[1] reduce-scatter(x), replica_groups={{1,0}}, "
                "dimensions={0}, to_apply=least"),
            (Values{{2}, {12}, {1}, {11}}));
}

TEST_P(CollectivesTest, AnyCombinerRunsInAKernel) {
  EXPECT_EQ(
      Run("y = f32[2] all-reduce(x), replica_groups={{2,0,1}}, to_apply=digits",
          "replica_count=3"),
      Values(3, {2121, 2232}));
}

TEST_P(CollectivesTest, AllToAll) {
  EXPECT_EQ(Run("y = f32[2] all-to-all(x), replica_groups={}, dimensions={0}"),
            (Values{{1, 21}, {11, 31}, {2, 22}, {12, 32}}));
  EXPECT_EQ(Run(R"(n = f32[2] negate(x)
                   y = (f32[2], f32[2]) all-to-all(x, n), channel_id=1, replica_groups={{0,1}})")
                [3],
            (std::vector<double>{-21, -22, -31, -32}));
}

TEST_P(CollectivesTest, WhoeverReceivesNothingGetsZeros) {
  EXPECT_EQ(
      Run("y = f32[2] collective-permute(x), source_target_pairs={{1,0}}"),
      (Values{{21, 22}, {31, 32}, {0, 0}, {0, 0}}));
  EXPECT_EQ(Run("y = f32[2] collective-permute(x), channel_id=1, "
                "source_target_pairs={{0,1}}"),
            (Values{{0, 0}, {1, 2}, {0, 0}, {21, 22}}));
  EXPECT_EQ(Run("y = f32[2] collective-broadcast(x), replica_groups={{2,0}}",
                "replica_count=3"),
            (Values{{21, 22}, {0, 0}, {21, 22}}));
}

TEST_P(CollectivesTest, Refusals) {
  auto compile = [](std::string_view body) {
    return CompileForDevices(
        kGrid, absl::StrCat("x = f32[3] parameter(0)\n", body), GetParam());
  };
  EXPECT_THAT(
      compile("y = f32[3] all-reduce(x), replica_groups={{0,2}}, to_apply=sum"),
      FailsWith("y: there is no replica 2; the program has 2"));
  EXPECT_THAT(
      compile("y = f32[3] all-reduce(x), replica_groups={{1}}, to_apply=sum"),
      FailsWith("list 2 devices; expected all 4"));
  EXPECT_THAT(
      compile("y = f32[9] all-gather(x), replica_groups={}, dimensions={0}"),
      FailsWith("does not suit groups of 2"));
  EXPECT_THAT(
      compile("y = f32[3] all-to-all(x), replica_groups={}, dimensions={0}"),
      FailsWith("does not suit groups of 2"));
}

TEST(CombiningTest, OnlyIndependentCollectivesJoin) {
  ASSERT_OK_AND_ASSIGN(const Compilation compiled,
                       CompileForDevices("replica_count=2", R"(
    x = f32[1] parameter(0)
    y = f32[2] parameter(1)
    a = f32[1] all-reduce(x), replica_groups={}, to_apply=sum
    b = f32[2] all-reduce(y), replica_groups={}, to_apply=sum
    c = f32[1] all-reduce(a), replica_groups={}, to_apply=sum
    t = (f32[2], f32[1]) tuple(b, c))"));
  EXPECT_EQ(compiled.report.collectives, 2);
  EXPECT_EQ(compiled.report.bytes_communicated, 4 * sizeof(float));
  ASSERT_OK_AND_ASSIGN(const Values values, RunOnSim(compiled.executable));
  EXPECT_EQ(values, Values(2, {14, 16, 24}));
}

TEST(OverlapTest, IndependentWorkRunsBesideACollective) {
  ASSERT_OK_AND_ASSIGN(const Compilation compiled,
                       CompileForDevices("replica_count=2", R"(
    x = f32[256,256] parameter(0)
    y = f32[256,256] parameter(1)
    e = f32[256,256] exponential(x)
    total = f32[256,256] all-reduce(e), replica_groups={}, to_apply=sum
    first = f32[256,256] dot(total, total), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    other = f32[256,256] dot(y, y), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    last = f32[256,256] dot(first, other), lhs_contracting_dims={1}, rhs_contracting_dims={0})"));
  const auto collective = std::ranges::find(
      compiled.executable.thunks, "total", [](const Thunk& thunk) {
        return thunk.name.substr(0, thunk.name.find('.'));
      });
  ASSERT_NE(collective, compiled.executable.thunks.end());
  const Thunk& next = collective[1];
  EXPECT_THAT(next.name, testing::StartsWith("other"));
  for (const auto& [busy, read, written] : collective->Uses()) {
    for (const SliceUse& use : next.Uses()) {
      EXPECT_TRUE(
          use.slice.allocation != busy.allocation ||
          use.slice.offset_bytes >= busy.offset_bytes + busy.size_bytes ||
          busy.offset_bytes >= use.slice.offset_bytes + use.slice.size_bytes);
    }
  }
}

TEST(TeamTest, NobodyWaitsForADeviceThatHasGone) {
  auto meet_without = [](auto leave) {
    const auto team = std::make_shared<Team>(
        Team::Options{.ids = {5, 8}, .timeout = std::chrono::milliseconds(20)});
    auto other = std::make_unique<Member>(team, 1);
    leave(other);
    return team->Meet(0, {0, 1}, "mine", {0, 1});
  };
  EXPECT_THAT(meet_without([](auto&) {}),
              FailsWith("waited 0.02 s for device 8"));
  EXPECT_THAT(meet_without([](auto& other) { other.reset(); }),
              FailsWith("device 8: it could not start"));
  EXPECT_THAT(meet_without([](auto& other) { other->Leave(absl::OkStatus()); }),
              FailsWith("device 8 has ended the program"));
}

}  // namespace
}  // namespace kiln::tests
