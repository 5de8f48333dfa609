// What ahead-of-time functions compute, and what they move to do it.

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "base/testing.h"
#include "bounds.h"
#include "count_into.h"
#include "first_max.h"
#include "gmock/gmock.h"
#include "group_stats.h"
#include "gtest/gtest.h"
#include "rms_norm.h"
#include "scaled_sum.h"
#include "softmax.h"
#include "tests/aot/embedder.h"
#include "tests/cases/layers.h"
#include "tests/simulate.h"
#include "turn.h"
#include "unused_sum_points.h"
#include "unused_sum_rows.h"
#include "views.h"
#include "waves.h"

namespace kiln::tests {
namespace {

// Once with new outputs, and once in place where that is offered.
void Check(const Function& function, const Example& example) {
  for (const bool forwards : {false, true}) {
    SCOPED_TRACE(forwards ? "in place" : "not in place");
    Embedder embedder;
    embedder.forwards = forwards;
    embedder.Check(function, example);
  }
}

void CheckSizes(const Function& function, const std::string& program,
                const std::vector<Dims>& all) {
  for (const Dims& sizes : all) {
    SCOPED_TRACE(ListText(sizes));
    Check(function, ExampleOf(program, sizes));
  }
}

KilnSimStats Measure(const Function& function, const Example& example) {
  Embedder embedder;
  embedder.Check(function, example);
  return KilnGetSimStats(embedder.context.device);
}

TEST(AotValuesTest, BroadcastsAsNumPyDoes) {
  std::mt19937 random(1);
  constexpr int64_t kSizes[] = {1, 2, 3, 4, 5, 8, 16, 24};
  for (int trial = 0; trial < 150; ++trial) {
    Dims common(random() % 7);
    for (int64_t& size : common)
      size = kSizes[random() % (common.size() > 3 ? 5 : 8)];
    if (trial % 25 == 0 && !common.empty())
      common[random() % common.size()] = 0;
    std::vector<Dims> inputs(2);
    for (Dims& sizes : inputs) {
      sizes.assign(common.begin() + (random() % 3 == 0 ? common.size() / 2 : 0),
                   common.end());
      for (int64_t& size : sizes) size = random() % 3 == 0 ? 1 : size;
    }
    SCOPED_TRACE(ListText(inputs[0]) + ListText(inputs[1]));
    Check(Wrap(scaled_sum), BroadcastExample("scaled_sum", inputs));
    Check(Wrap(bounds), BroadcastExample("bounds", inputs));
  }
}

TEST(AotValuesTest, TakesTheHighestRankAndTheMostGroups) {
  Dims x(KILN_MAX_RANK, 1), y = x;
  for (int64_t group = 0; group < 16; ++group)
    (group % 2 ? x : y)[4 * group] = 2;
  Check(Wrap(bounds), BroadcastExample("bounds", {x, y}));
}

TEST(AotValuesTest, AlignedBroadcastsMoveWholeVectors) {
  const std::vector<Dims> pairs[] = {{{4099}, {4099}},
                                     {{4099}, {}},
                                     {{33, 128}, {128}},
                                     {{33, 128}, {33, 1}},
                                     {{3, 5, 7, 64}, {5, 1, 64}}};
  for (const std::vector<Dims>& inputs : pairs) {
    SCOPED_TRACE(ListText(inputs[1]));
    const KilnSimStats stats =
        Measure(Wrap(scaled_sum), BroadcastExample("scaled_sum", inputs));
    EXPECT_EQ(stats.launches, 1);
    EXPECT_GE(
        stats.bytes_wide,
        0.99 * static_cast<double>(stats.bytes_read + stats.bytes_written));
  }
}

TEST(AotValuesTest, ReadsThroughEveryKindOfView) {
  CheckSizes(Wrap(views), "views",
             {{2, 5, 8},
              {3, 7, 13},
              {1, 1, 1},
              {5, 1, 64},
              {0, 2, 4},
              {2, 3, 0},
              {2, 6, 2}});
}

TEST(AotValuesTest, ReducesOverSeveralDimensions) {
  CheckSizes(Wrap(group_stats), "group_stats",
             {{3, 5, 8},
              {3, 8, 5},
              {1, 1, 1},
              {7, 101, 12},
              {2, 37, 1009},
              {0, 2, 2},
              {5, 0, 3},
              {1, 512, 1024}});
}

TEST(AotValuesTest, ReducesSeveralArraysToScalars) {
  CheckSizes(Wrap(first_max), "first_max",
             {{0}, {1}, {16}, {257}, {4096}, {100003}, {5 << 20}});
}

TEST(AotValuesTest, AReduceMayBeSimplifiedAway) {
  const std::vector<Dims> sizes = {{1, 1}, {37, 24}, {600, 7}, {8, 0}};
  CheckSizes(Wrap(unused_sum_rows), "unused_sum_rows", sizes);
  CheckSizes(Wrap(unused_sum_points), "unused_sum_points", sizes);
}

TEST(AotValuesTest, RowsOfAFixedLength) {
  CheckSizes(Wrap(rms_norm), "rms_norm", {{0}, {1}, {13}});
}

TEST(AotValuesTest, NarrowTypesAndLibraryFunctions) {
  CheckSizes(Wrap(waves), "waves", {{1009}});
}

TEST(AotValuesTest, StaticPrograms) {
  CheckSizes(Wrap(count_into), "count_into", {{}});
  CheckSizes(Wrap(turn), "turn", {{}});
}

Example SoftmaxExample(const Reference& twin) {
  return {twin.arguments, {twin.results[0].value}};
}

// Each kernel takes the lengths up to one of these, or one less.
TEST(AotValuesTest, SoftmaxOnEitherSideOfEachStep) {
  for (int64_t power = 4; power <= 1 << 18; power *= 2) {
    for (const int64_t columns : {power - 1, power, power + 1, power + 4,
                                  power / 2 * 3 - 1, power / 2 * 3}) {
      ASSERT_OK_AND_ASSIGN(
          const Reference twin,
          Softmax(ElementType::kF32, power > 4096 ? 2 : 9, columns)
              .MakeReference());
      Embedder embedder;
      embedder.forwards = columns % 3 != 0;
      embedder.Check(Wrap(softmax), SoftmaxExample(twin));
    }
  }
}

TEST(AotValuesTest, SoftmaxMovesWhatItsStaticTwinDoes) {
  const Dims all[] = {{512, 32},  {301, 100}, {64, 1024},  {33, 1003},
                      {16, 4096}, {5, 50257}, {3, 131072}, {7, 200004}};
  for (const Dims& sizes : all) {
    SCOPED_TRACE(ListText(sizes));
    ASSERT_OK_AND_ASSIGN(
        const Reference twin,
        Softmax(ElementType::kF32, sizes[0], sizes[1]).MakeReference());
    ASSERT_OK_AND_ASSIGN(const SimRun fixed, Simulate(twin));
    const KilnSimStats dynamic = Measure(Wrap(softmax), SoftmaxExample(twin));
    auto within_two_percent = [](int64_t bytes) {
      return testing::AllOf(testing::Ge(bytes - bytes / 50),
                            testing::Le(bytes + bytes / 50));
    };
    EXPECT_EQ(dynamic.launches, 1);
    EXPECT_THAT(dynamic.bytes_read, within_two_percent(fixed.stats.bytes_read));
    EXPECT_THAT(dynamic.bytes_written,
                within_two_percent(fixed.stats.bytes_written));
    EXPECT_THAT(dynamic.bytes_reread,
                within_two_percent(fixed.stats.bytes_reread));
    EXPECT_THAT(dynamic.bytes_wide, within_two_percent(fixed.stats.bytes_wide));
    // A row that starts in mid-sector loses a sector wherever the tiling cuts
    // it.
    if (sizes[1] % 8 == 4) continue;
    EXPECT_THAT(dynamic.bytes_coalesced,
                within_two_percent(fixed.stats.bytes_coalesced));
  }
}

}  // namespace
}  // namespace kiln::tests
