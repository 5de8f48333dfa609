#include "buffer_assignment/packer.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <random>
#include <vector>

#include "base/testing.h"
#include "buffer_assignment/exact_packer.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace kiln {
namespace {

using ::testing::ElementsAre;

TEST(PackerTest, ReusesMemoryAndAlignsIt) {
  ASSERT_OK_AND_ASSIGN(
      Packing packing,
      Pack({{0, 2, 300}, {1, 3, 7}, {2, 4, 257}, {0, 4, 0}}, 256));
  EXPECT_THAT(packing.offsets_bytes, ElementsAre(0, 512, 0, 0));
  EXPECT_EQ(packing.size_bytes, 519);
}

TEST(PackerTest, PlacesLargeItemsFirstWhenThatIsSmaller) {
  // In order of time, the hole that the first item leaves is too small.
  ASSERT_OK_AND_ASSIGN(Packing packing,
                       Pack({{0, 2, 2}, {1, 4, 1}, {3, 5, 3}}, 1));
  EXPECT_EQ(packing.size_bytes, 4);
}

TEST(PackerTest, RandomItemsNeverOverlap) {
  std::mt19937 random(1);
  auto below = [&](int limit) {
    return static_cast<int64_t>(random() % limit);
  };
  for (int round = 0; round < 500; ++round) {
    std::vector<PackItem> items(below(30));
    for (PackItem& item : items) {
      const int64_t lower = below(20);
      item = {lower, lower + 1 + below(8), below(100)};
    }
    ASSERT_OK_AND_ASSIGN(Packing packing, Pack(items, 8));
    const std::vector<int64_t>& offsets = packing.offsets_bytes;
    for (int a = 0; a < items.size(); ++a) {
      ASSERT_EQ(offsets[a] % 8, 0);
      ASSERT_LE(offsets[a] + items[a].size_bytes, packing.size_bytes);
      for (int b = 0; b < a; ++b) {
        ASSERT_TRUE(items[a].upper <= items[b].lower ||
                    items[b].upper <= items[a].lower ||
                    offsets[a] + items[a].size_bytes <= offsets[b] ||
                    offsets[b] + items[b].size_bytes <= offsets[a]);
      }
    }
  }
}

TEST(PackerTest, PacksManyNestedItemsWithoutWaste) {
  // Two rounds of a forward and a backward pass.
  constexpr int64_t kDepth = 50'000;
  std::vector<PackItem> items;
  int64_t peak_bytes = 0;
  for (int64_t i = 0; i < kDepth; ++i) {
    const int64_t size_bytes = 256 * (1 + i % 7);
    items.push_back({i, 2 * kDepth - i, size_bytes});
    items.push_back({2 * kDepth + i, 4 * kDepth - i, size_bytes});
    peak_bytes += size_bytes;
  }
  ASSERT_OK_AND_ASSIGN(Packing packing, Pack(items, 256));
  EXPECT_EQ(packing.size_bytes, peak_bytes);
}

bool Collide(const std::vector<PackItem>& items,
             const std::vector<int64_t>& offsets, int a, int b) {
  return items[a].lower < items[b].upper && items[b].lower < items[a].upper &&
         offsets[a] < offsets[b] + items[b].size_bytes &&
         offsets[b] < offsets[a] + items[a].size_bytes;
}

// Tries every offset for each item after those that have one.
bool CanFit(const std::vector<PackItem>& items, int64_t capacity,
            std::vector<int64_t>& offsets) {
  const int item = static_cast<int>(offsets.size());
  if (item == items.size()) return true;
  for (offsets.push_back(0); offsets[item] + items[item].size_bytes <= capacity;
       ++offsets[item]) {
    bool is_free = true;
    for (int other = 0; other < item; ++other)
      is_free &= !Collide(items, offsets, item, other);
    if (is_free && CanFit(items, capacity, offsets)) return true;
  }
  offsets.pop_back();
  return false;
}

TEST(PackerTest, TheSearchFindsWhateverFits) {
  std::mt19937 random(2);
  int impossible = 0;
  for (int round = 0; round < 20000; ++round) {
    // Each time is full, so that there is no room for a mistake.
    constexpr int64_t kTimes = 7;
    const auto capacity = static_cast<int64_t>(4 + random() % 3);
    std::vector<PackItem> items;
    std::vector<int64_t> room(kTimes + 2, capacity);
    for (int64_t time = 0; time < kTimes; ++time) {
      while (room[time] > 0) {
        const auto size = std::min<int64_t>(
            room[time], 1 + static_cast<int64_t>(random() % 3));
        items.push_back(
            {time, time + 1 + static_cast<int64_t>(random() % 3), size});
        for (int64_t t = time; t < items.back().upper; ++t) room[t] -= size;
      }
    }
    const SearchResult result =
        SearchPacking(items, capacity, [](int64_t) { return true; });
    if (result.outcome != SearchResult::Outcome::kFound) {
      std::vector<int64_t> offsets;
      ASSERT_FALSE(CanFit(items, capacity, offsets)) << round;
      EXPECT_THAT(PackWithin(items, capacity, [] { return true; }),
                  FailsWith("no packing fits"));
      ++impossible;
      continue;
    }
    for (int a = 0; a < items.size(); ++a) {
      ASSERT_LE(result.offsets_bytes[a] + items[a].size_bytes, capacity);
      for (int b = 0; b < a; ++b)
        ASSERT_FALSE(Collide(items, result.offsets_bytes, a, b));
    }
  }
  EXPECT_GT(impossible, 0);
}

TEST(PackerTest, RefusesBadItems) {
  constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
  EXPECT_THAT(Pack({{1, 1, 4}}, 1), FailsWith("item 0 has times [1, 1)"));
  EXPECT_THAT(Pack({{0, 1, -4}}, 1), FailsWith("-4 bytes"));
  EXPECT_THAT(Pack({}, 0), FailsWith("alignment is 0"));
  EXPECT_THAT(Pack({{0, 1, kMax}}, 256), FailsWith("limit"));
  EXPECT_THAT(Pack({{0, 1, kMaxPackedBytes}, {0, 1, 1}}, 1),
              FailsWith("limit"));
}

}  // namespace
}  // namespace kiln
