// Objects in a C program, which links nothing of the compiler.

#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/aot/embedder.h"
#include "tests/cases/layers.h"

namespace kiln::tests {
namespace {

constexpr const char* kProgram = "tests/aot/call";

std::string Encode(const Literal& array) {
  std::vector<int64_t> words = {array.shape().rank()};
  words.insert(words.end(), array.shape().dims().begin(),
               array.shape().dims().end());
  return std::string(reinterpret_cast<const char*>(words.data()),
                     words.size() * sizeof(int64_t))
      .append(reinterpret_cast<const char*>(array.bytes().data()),
              array.bytes().size());
}

void ExpectCallGives(const std::string& function, const Example& example) {
  const Literal& want = example.results[0];
  SCOPED_TRACE(want.shape().ToString());
  std::string inputs;
  for (const Literal& input : example.inputs) inputs += Encode(input);
  const std::string in = testing::TempDir() + "in",
                    out = testing::TempDir() + "out";
  ASSERT_OK(WriteFiles({{in, inputs}}));
  const std::string command = absl::StrCat(
      "KILN_DEVICE=sim ", kProgram, " ", function, " <'", in, "' >'", out, "'");
  // NOLINTNEXTLINE(bugprone-command-processor): it sets up the streams.
  ASSERT_EQ(std::system(command.c_str()), 0);

  ASSERT_OK_AND_ASSIGN(const std::string got, ReadFile(out));
  const std::string expected = Encode(want);
  const size_t header_bytes = expected.size() - want.bytes().size();
  ASSERT_EQ(got.size(), expected.size());
  ASSERT_EQ(got.substr(0, header_bytes), expected.substr(0, header_bytes));
  ExpectMatch(
      {FromPhysicalBytes(
          {reinterpret_cast<const std::byte*>(got.data()) + header_bytes,
           want.bytes().size()},
          want.shape())},
      {want});
}

TEST(CProgramTest, HasNoCompilerInIt) {
  ASSERT_OK_AND_ASSIGN(const std::string binary, ReadFile(kProgram));
  // Symbols and the libraries that it loads are named in it.
  for (const char* name : {"libLLVM", "libMLIR", "_ZN4llvm", "_ZN4mlir",
                           "nvPTXCompiler", "protobuf", "HloModule"}) {
    EXPECT_EQ(binary.find(name), std::string::npos) << name;
  }
  EXPECT_NE(binary.find("KilnAotLaunch"), std::string::npos);
}

TEST(CProgramTest, TakesAnySize) {
  for (const int64_t size : {0, 1, 1009, 1 << 20}) {
    ExpectCallGives("scaled_sum",
                    BroadcastExample("scaled_sum", {{size}, {size}}));
    for (const Dims& sizes :
         {Dims{1, size}, Dims{size / 8, 7}, Dims{size, 0}}) {
      ASSERT_OK_AND_ASSIGN(
          const Reference softmax,
          Softmax(ElementType::kF32, sizes[0], sizes[1]).MakeReference());
      ExpectCallGives("softmax",
                      {softmax.arguments, {softmax.results[0].value}});
    }
  }
}

TEST(CProgramTest, TakesAnyRank) {
  Dims x, y;
  for (const int64_t size : {8, 3, 5, 2, 7, 0}) {
    ExpectCallGives("scaled_sum", BroadcastExample("scaled_sum", {x, x}));
    ExpectCallGives("scaled_sum", BroadcastExample("scaled_sum", {x, y}));
    y.insert(y.begin(), x.size() % 2 == 0 ? size : 1);
    x.insert(x.begin(), size);
  }
}

}  // namespace
}  // namespace kiln::tests
