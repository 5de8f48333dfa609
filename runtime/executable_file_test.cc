#include "runtime/executable_file.h"

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <variant>
#include <vector>

#include "absl/crc/crc32c.h"
#include "base/element_type.h"
#include "base/shape.h"
#include "base/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/executable.h"
#include "runtime/executable.pb.h"
#include "runtime/verifier.h"

namespace kiln {
namespace {

constexpr size_t kHeaderBytes = 24;
constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();

// Uses every field and every kind of allocation.
Executable Example() {
  const Shape matrix(ElementType::kF32, {2, 4}, {0, 1});
  const Shape empty(ElementType::kPred, {0});
  return {
      .name = "not UTF-8: \xff",
      .architecture = "sm_86",
      .parameter_shapes = {matrix, Shape::Tuple({empty, Shape(), matrix})},
      .result_shape = Shape::Tuple({matrix, Shape::Scalar(ElementType::kBF16)}),
      .allocations = {{.size_bytes = 32, .parameter = 0},
                      {.size_bytes = 0, .parameter = 1},
                      {.size_bytes = 32, .parameter = 2, .result = 0},
                      {.size_bytes = 2, .result = 1},
                      {.size_bytes = 3,
                       .constant = std::vector<std::byte>(3, std::byte{7})},
                      {.size_bytes = 0, .constant = std::vector<std::byte>()},
                      {.size_bytes = int64_t{1} << 40}},
      .kernels = {{"k",
                   {2, 3, 4},
                   {5, 6, 7},
                   8,
                   9,
                   2,
                   10,
                   11,
                   std::string("\0cubin", 6),
                   "ptx",
                   "bitcode"}},
      .thunks = {{"launch", LaunchThunk{0,
                                        {{{0, 16, 16}, true, false},
                                         {{6, 64, 32}, true, true}}}},
                 {"copy", CopyThunk{{6, 64, 32}, {2, 0, 32}}}},
      .input_program = "HloModule m",
  };
}

// A file of version 1 with a right header, whatever its body.
std::string Wrap(const std::string& body) {
  std::string bytes = "\x89KILN\r\n\n";
  auto append = [&](auto value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
  };
  append(uint32_t{1});
  append(static_cast<uint32_t>(absl::ComputeCrc32c(body)));
  append(uint64_t{body.size()});
  return bytes + body;
}

TEST(ExecutableFileTest, RoundTrips) {
  ASSERT_OK_AND_ASSIGN(std::string bytes, SerializeExecutable(Example()));
  EXPECT_TRUE(LooksLikeExecutable(bytes));
  EXPECT_FALSE(LooksLikeExecutable("HloModule m"));
  ASSERT_OK_AND_ASSIGN(Executable parsed, ParseExecutable(bytes));
  EXPECT_TRUE(parsed == Example());
  EXPECT_EQ(SerializeExecutable(parsed).value_or(""), bytes);
}

// If this fails, files that users have may no longer mean what they did.
TEST(ExecutableFileTest, VersionOneIsFrozen) {
  ASSERT_OK_AND_ASSIGN(std::string bytes, SerializeExecutable(Example()));
  bytes = Wrap(bytes.substr(kHeaderBytes));
  EXPECT_EQ(static_cast<uint32_t>(absl::ComputeCrc32c(bytes)), 212069457U);
  ASSERT_OK_AND_ASSIGN(Executable parsed, ParseExecutable(bytes));
  EXPECT_TRUE(parsed == Example());
}

TEST(ExecutableFileTest, VersionTwoHasClusters) {
  Executable clustered = Example();
  clustered.architecture = "sm_90";
  clustered.kernels[0].cluster_blocks = 2;
  ASSERT_OK_AND_ASSIGN(std::string bytes, SerializeExecutable(clustered));
  bytes[8] = 2;
  ASSERT_OK_AND_ASSIGN(Executable parsed, ParseExecutable(bytes));
  EXPECT_TRUE(parsed == clustered);
}

TEST(ExecutableFileTest, VersionThreeHasScalars) {
  Executable shared = Example();
  shared.kernels[0].scalars = {7, -1, int64_t{1} << 40};
  ASSERT_OK_AND_ASSIGN(std::string bytes, SerializeExecutable(shared));
  EXPECT_EQ(bytes[8], 3);
  ASSERT_OK_AND_ASSIGN(Executable parsed, ParseExecutable(bytes));
  EXPECT_TRUE(parsed == shared);
}

TEST(ExecutableFileTest, RefusesEveryTruncationAndFlippedBit) {
  ASSERT_OK_AND_ASSIGN(std::string bytes, SerializeExecutable(Example()));
  for (size_t i = 0; i < bytes.size(); ++i) {
    EXPECT_THAT(ParseExecutable(bytes.substr(0, i)),
                FailsWith(i < 8 ? "not a .kiln file" : "truncated"));
    for (int bit = 0; bit < 8; ++bit) {
      std::string flipped = bytes;
      flipped[i] = static_cast<char>(flipped[i] ^ (1 << bit));
      // An earlier version's number changes nothing that is read.
      if (i == 8 && flipped[i] > 0 && flipped[i] < bytes[i]) continue;
      EXPECT_THAT(ParseExecutable(flipped),
                  FailsWith(i < kHeaderBytes ? "file" : "checksum"));
    }
  }
  EXPECT_THAT(ParseExecutable(bytes + "x"), FailsWith("damaged"));
}

TEST(ExecutableFileTest, NamesANewerVersion) {
  ASSERT_OK_AND_ASSIGN(std::string bytes, SerializeExecutable(Example()));
  bytes[8] = 4;
  EXPECT_THAT(ParseExecutable(bytes), FailsWith("format version 4"));
}

TEST(ExecutableFileTest, DistrustsABodyWithARightChecksum) {
  ASSERT_OK_AND_ASSIGN(std::string bytes, SerializeExecutable(Example()));
  auto parse_edited = [&](const auto& edit) {
    wire::Executable message;
    EXPECT_TRUE(message.ParseFromString(bytes.substr(kHeaderBytes)));
    edit(message);
    return ParseExecutable(Wrap(message.SerializeAsString())).status();
  };
  EXPECT_THAT(ParseExecutable(Wrap("\xff")), FailsWith("does not parse"));
  EXPECT_THAT(parse_edited([](auto& m) { m.add_thunks(); }),
              FailsWith("unknown kind"));
  EXPECT_THAT(parse_edited([](auto& m) { m.clear_kernels(); }),
              FailsWith("not a valid executable: thunk launch"));
  EXPECT_THAT(parse_edited([](auto& m) {
                m.mutable_result_shape()->set_element_type("f7");
              }),
              FailsWith("unknown element type 'f7'"));
  const auto parse_nested = [&](int depth) {
    return parse_edited([depth](auto& m) {
      wire::Shape* shape = m.mutable_result_shape();
      for (int i = 0; i < depth; ++i) shape = shape->add_elements();
    });
  };
  EXPECT_THAT(parse_nested(200), FailsWith("nest deeper than the limit"));
  EXPECT_THAT(parse_nested(2000), FailsWith("does not parse"));
}

SliceUse& Argument(Executable& executable, int i) {
  return std::get<LaunchThunk>(executable.thunks[0].op).arguments[i];
}
CopyThunk& Copy(Executable& executable) {
  return std::get<CopyThunk>(executable.thunks[1].op);
}

TEST(VerifierTest, NamesWhatIsWrong) {
#define EXPECT_REFUSED(edit, text)                     \
  {                                                    \
    Executable e = Example();                          \
    (edit);                                            \
    EXPECT_THAT(VerifyExecutable(e), FailsWith(text)); \
  }
  EXPECT_REFUSED(e.architecture = "sm_20", "unknown architecture 'sm_20'");
  EXPECT_REFUSED(e.result_shape = Shape(ElementType::kU8, {-1}), "negative");
  EXPECT_REFUSED(e.parameter_shapes[0] = Shape(ElementType::kU8, {32}, {1}),
                 "a parameter: layout");
  EXPECT_REFUSED(e.allocations[6].size_bytes = -1, "allocation 6: its size");
  EXPECT_REFUSED(e.allocations[0].size_bytes = 48, "parameter 0 is f32[2,4]");
  EXPECT_REFUSED(e.allocations[0].parameter = 3, "refers to parameter 3");
  EXPECT_REFUSED(e.allocations[0].result = 0, "result 0 has 2 allocations");
  EXPECT_REFUSED(e.allocations[3].result.reset(), "result 1 has 0 allocations");
  EXPECT_REFUSED(e.allocations[4].size_bytes = 4, "constant has 3 bytes");
  EXPECT_REFUSED(e.allocations[5].parameter = 1, "a constant cannot be");
  EXPECT_REFUSED(e.kernels[0] = {.name = "k"}, "kernel k: it has no image");
  EXPECT_REFUSED(e.kernels[0].grid.y = 65536, "grid y is 65536");
  EXPECT_REFUSED(e.kernels[0].block.x = kHuge, "block x");
  EXPECT_REFUSED(e.kernels[0].block.x = 25, "threads per block is 1050");
  EXPECT_REFUSED((e.kernels[0].block.x = 7, e.kernels[0].registers = 255),
                 "registers per block");
  EXPECT_REFUSED(e.kernels[0].cluster_blocks = 0, "blocks per cluster is 0");
  EXPECT_REFUSED(e.kernels[0].cluster_blocks = 2, "expected 1 to 1");
  EXPECT_REFUSED((e.architecture = "sm_90", e.kernels[0].cluster_blocks = 4),
                 "a multiple of the 4 blocks");
  EXPECT_REFUSED(e.kernels[0].static_shared_bytes = 49153, "static shared");
  EXPECT_REFUSED(e.kernels[0].dynamic_shared_bytes = 101376, "dynamic shared");
  EXPECT_REFUSED(e.kernels[0].scalars.resize(4096), "number of arguments");
  EXPECT_REFUSED(e.kernels[0].argument_count = 3, "passes 2 arguments");
  EXPECT_REFUSED(Argument(e, 0).slice.allocation = -1, "allocation -1");
  EXPECT_REFUSED(Argument(e, 0).slice.size_bytes = 17, "outside allocation 0");
  EXPECT_REFUSED(Argument(e, 0).slice.offset_bytes = kHuge, "outside");
  EXPECT_REFUSED(Argument(e, 0).slice.offset_bytes = 4, "multiple of 16");
  EXPECT_REFUSED(Argument(e, 0).written = true, "not donated");
  EXPECT_REFUSED((Argument(e, 1).slice = {4, 0, 3}), "which is a constant");
  EXPECT_REFUSED(Copy(e).source.size_bytes = 16, "copies 16 bytes");
  EXPECT_REFUSED((Copy(e).destination = {6, 48, 32}), "overlap");
#undef EXPECT_REFUSED
  EXPECT_THAT(SerializeExecutable({}), FailsWith("unknown architecture"));
}

}  // namespace
}  // namespace kiln
