#include "backend/options.h"

#include <cstdlib>
#include <optional>
#include <string>

#include "base/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "target/device_spec.h"

namespace kiln {
namespace {

class OptionsTest : public testing::Test {
 protected:
  void SetUp() override {
    for (const OptionDefinition& option : OptionDefinitions()) {
      unsetenv(EnvironmentName(option.name).c_str());
    }
  }
};

TEST_F(OptionsTest, AnEmptyVariableLeavesTheDefault) {
  setenv("KILN_OPT", "", 1);
  ASSERT_OK_AND_ASSIGN(CompileOptions options, ResolveOptions({}));
  EXPECT_EQ(options.arch, kDefaultArchitecture);
  EXPECT_EQ(options.opt, 1);
}

TEST_F(OptionsTest, GivenValuesHideTheEnvironment) {
  setenv("KILN_ARCH", "nonsense", 1);
  setenv("KILN_OPT", "0", 1);
  ASSERT_OK_AND_ASSIGN(CompileOptions options,
                       ResolveOptions({{"arch", "sm_80"}}));
  EXPECT_EQ(options.arch, "sm_80");
  EXPECT_EQ(options.opt, 0);
  EXPECT_THAT(ResolveOptions({}),
              FailsWith("KILN_ARCH: unknown architecture 'nonsense'"));
}

TEST_F(OptionsTest, GivenOptionsTakeThePlaceOfTheEnvironment) {
  setenv("KILN_OPT", "1", 1);
  ASSERT_OK_AND_ASSIGN(
      CompileOptions options,
      ResolveOptions({{"tf32", "off"}}, {.arch = "sm_80", .opt = 0}));
  EXPECT_EQ(options.arch, "sm_80");
  EXPECT_EQ(options.opt, 0);
  EXPECT_FALSE(options.tf32);
}

TEST_F(OptionsTest, FindsTheCacheFolder) {
  auto folder = [](const OptionValues& values) {
    return ResolveOptions(values).value().cache_folder;
  };
  setenv("XDG_CACHE_HOME", "/xdg", 1);
  setenv("HOME", "/home/a", 1);
  EXPECT_EQ(folder({}), "/xdg/kiln-kernels");
  setenv("XDG_CACHE_HOME", "relative", 1);
  setenv("KILN_CACHE", "off", 1);
  EXPECT_EQ(folder({}), "");
  EXPECT_EQ(folder({{"cache", "on"}}), "/home/a/.cache/kiln-kernels");
  EXPECT_EQ(folder({{"cache", "./off"}}), "./off");
  unsetenv("HOME");
  EXPECT_EQ(folder({{"cache", "on"}}), "");
  EXPECT_THAT(ResolveOptions({{"cache", "0"}}), FailsWith("expected on, off"));
}

TEST_F(OptionsTest, ReadsSizes) {
  auto limit = [](const std::string& text) {
    return ResolveOptions({{"memory_limit", text}}).value().memory_limit_bytes;
  };
  EXPECT_EQ(limit("1234"), 1234);
  EXPECT_EQ(limit("1.5GiB"), 3 << 29);
  EXPECT_EQ(limit("20 MB"), 20'000'000);
  EXPECT_EQ(limit("none"), std::nullopt);
  for (const char* text : {"-1", "nan", "inf", "1e30", "3G", "MB"})
    EXPECT_THAT(ResolveOptions({{"memory-limit", text}}),
                FailsWith("unknown size"));
  setenv("KILN_MEMORY_LIMIT", "1KiB", 1);
  EXPECT_EQ(ResolveOptions({}).value().memory_limit_bytes, 1024);
}

TEST_F(OptionsTest, WritesValuesThatReadBack) {
  const OptionValues values = ValuesOf({.arch = "sm_80",
                                        .opt = 0,
                                        .tf32 = false,
                                        .deterministic = true,
                                        .memory_limit_bytes = 77});
  ASSERT_OK_AND_ASSIGN(const CompileOptions options, ResolveOptions(values));
  EXPECT_EQ(ValuesOf(options), values);
  EXPECT_TRUE(options.deterministic);
}

TEST_F(OptionsTest, ErrorsSayWhatIsAccepted) {
  EXPECT_THAT(ResolveOptions({{"opt", "2"}}), FailsWith("expected 0 or 1"));
  EXPECT_THAT(ResolveOptions({{"speed", "1"}}),
              FailsWith("'speed'; expected one of arch, opt"));
}

}  // namespace
}  // namespace kiln
