#include "tests/readers/readers.h"

#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"

namespace kiln::tests {
namespace {

TEST(ReadersTest, AcceptTheirSeedsAndSurviveDamageToThem) {
  std::mt19937 random(1);
  for (const Reader& reader : Readers()) {
    SCOPED_TRACE(reader.name);
    const std::vector<std::string> seeds = reader.seeds();
    ASSERT_FALSE(seeds.empty());
    int refused = 0;
    for (const std::string& seed : seeds) {
      EXPECT_TRUE(reader.feed(seed));
      for (int round = 0; round < 500; ++round) {
        std::string damaged = seed;
        damaged[random() % seed.size()] = seed[random() % seed.size()];
        if (round % 4 == 0)
          damaged.erase(random() % seed.size(), random() % 16);
        refused += reader.feed(damaged) ? 0 : 1;
      }
    }
    EXPECT_GT(refused, 0);
  }
}

}  // namespace
}  // namespace kiln::tests
