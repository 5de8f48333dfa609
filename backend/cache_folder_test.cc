#include "backend/cache_folder.h"

#include <sys/resource.h>

#include <chrono>
#include <csignal>
#include <cstddef>
#include <filesystem>
#include <iterator>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/file.h"
#include "base/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;
using ::testing::AnyOf;

class CacheFolderTest : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root_); }

  // For a key that starts with "ab".
  std::string FileOf(const std::string& key) const {
    return root_ / "ab" / (key + ".kernel");
  }

  const fs::path root_ = fs::path(testing::TempDir()) / "entries";
  const CacheFolder folder_{root_};
};

TEST_F(CacheFolderTest, AnyDamageIsAMissUntilTheNextWrite) {
  EXPECT_EQ(folder_.Read("ab01"), std::nullopt);
  folder_.Write("ab01", "contents");
  ASSERT_OK_AND_ASSIGN(const std::string whole, ReadFile(FileOf("ab01")));
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 1;
    for (const std::string& damaged : {changed, whole.substr(0, i)}) {
      ASSERT_OK(WriteFiles({{FileOf("ab01"), damaged}}));
      EXPECT_EQ(folder_.Read("ab01"), std::nullopt) << damaged;
    }
  }
  folder_.Write("ab01", "contents");
  EXPECT_EQ(folder_.Read("ab01"), "contents");
  fs::rename(FileOf("ab01"), FileOf("ab02"));
  EXPECT_EQ(folder_.Read("ab02"), std::nullopt);
}

TEST_F(CacheFolderTest, APlaceThatCannotBeWrittenIsAMiss) {
  fs::create_directories(FileOf("ab01"));
  ASSERT_OK(WriteFiles({{root_ / "file", ""}}));
  for (const CacheFolder& folder : {folder_, CacheFolder(root_ / "file")}) {
    folder.Write("ab01", "contents");
    EXPECT_EQ(folder.Read("ab01"), std::nullopt);
  }
}

TEST_F(CacheFolderTest, AWriteThatRunsOutOfSpaceLeavesNothing) {
  fs::create_directories(root_);
  rlimit usual = {};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small = {100, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  folder_.Write("ab01", std::string(1000, 'x'));
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_EQ(folder_.Read("ab01"), std::nullopt);
  EXPECT_TRUE(fs::is_empty(root_));
}

TEST_F(CacheFolderTest, DropsOnlyItsOwnLeastRecentlyUsedEntries) {
  const CacheFolder folder(root_, CacheFolder::kSubfolders * 250);
  const std::string contents(100, 'x');
  const std::string notes = root_ / "ab" / "notes.txt";
  folder.Write("ab01", contents);
  folder.Write("ab02", contents);
  ASSERT_OK(WriteFiles({{notes, std::string(1000, 'x')}}));
  auto time = fs::file_time_type::clock::now() - std::chrono::hours(3);
  for (const std::string& path : {notes, FileOf("ab01"), FileOf("ab02")}) {
    fs::last_write_time(path, time);
    time += std::chrono::hours(1);
  }
  EXPECT_EQ(folder.Read("ab01"), contents);

  folder.Write("ab03", contents);
  folder.Write("ab04", std::string(250, 'x'));
  EXPECT_EQ(folder.Read("ab01"), contents);
  EXPECT_FALSE(fs::exists(FileOf("ab02")));
  EXPECT_EQ(folder.Read("ab03"), contents);
  EXPECT_FALSE(fs::exists(FileOf("ab04")));
  EXPECT_TRUE(fs::exists(notes));
}

TEST_F(CacheFolderTest, AKilledWriterLeavesAWholeEntryAndLitterThatIsPruned) {
  const CacheFolder folder(root_, CacheFolder::kSubfolders * 1000);
  folder.Write("ab01", "old");
  const auto write_until_killed = [&] {
    // The signal comes when part of the entry is on disk.
    const rlimit small = {500, 500};
    setrlimit(RLIMIT_FSIZE, &small);
    std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
    folder.Write("ab01", std::string(900, 'x'));
  };
  EXPECT_EXIT(write_until_killed(), testing::KilledBySignal(SIGKILL), "");
  auto files = [&] {
    return std::distance(fs::directory_iterator(root_ / "ab"), {});
  };
  EXPECT_EQ(files(), 2);
  EXPECT_EQ(folder.Read("ab01"), "old");
  for (const auto& entry : fs::directory_iterator(root_ / "ab"))
    fs::last_write_time(
        entry, fs::file_time_type::clock::now() - std::chrono::hours(1));
  folder.Write("ab01", std::string(900, 'y'));
  EXPECT_EQ(folder.Read("ab01"), std::string(900, 'y'));
  EXPECT_EQ(files(), 1);
}

TEST_F(CacheFolderTest, ReadersSeeWholeEntriesWhileOthersWrite) {
  const std::string versions[] = {std::string(100'000, 'x'),
                                  std::string(70'000, 'y')};
  folder_.Write("ab01", versions[0]);
  std::vector<std::jthread> threads(4);
  for (size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::jthread([&, i] {
      for (int round = 0; round < 20; ++round) {
        folder_.Write("ab01", versions[i % 2]);
        EXPECT_THAT(folder_.Read("ab01"), AnyOf(versions[0], versions[1]));
      }
    });
  }
}

}  // namespace
}  // namespace kiln
