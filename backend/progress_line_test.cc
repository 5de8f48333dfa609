#include "backend/progress_line.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace kiln {
namespace {

TEST(ProgressLineTest, ShowsOnlyLongWorkAndThenErasesIt) {
  const int screen = posix_openpt(O_RDWR | O_NOCTTY);
  ASSERT_EQ(unlockpt(screen), 0);
  std::FILE* terminal = std::fopen(ptsname(screen), "w");
  ASSERT_NE(terminal, nullptr);
  std::string shown;
  auto await = [&](std::string_view text) {
    for (char letter = 0;
         !absl::StrContains(shown, text) && read(screen, &letter, 1) == 1;)
      shown += letter;
  };
  ProgressLine(terminal, "quick", absl::Hours(1)).Show("planning");
  {
    ProgressLine line(terminal, "a\033b", absl::ZeroDuration());
    line.Show("optimizing");
    await("optimizing");
  }
  std::fputs("end", terminal);
  std::fflush(terminal);
  await("end");
  EXPECT_THAT(shown, testing::StartsWith("\r\033[Kkiln: compiling a\\x1b"));
  EXPECT_THAT(shown, testing::EndsWith(" s)\r\033[Kend"));
  std::fclose(terminal);
  close(screen);
}

TEST(ProgressLineTest, WritesNothingToAFile) {
  std::FILE* file = std::tmpfile();
  ASSERT_NE(file, nullptr);
  {
    const ProgressLine line(file, "slow", absl::ZeroDuration());
    absl::SleepFor(absl::Milliseconds(20));
  }
  EXPECT_EQ(std::ftell(file), 0);
  std::fclose(file);
}

}  // namespace
}  // namespace kiln
