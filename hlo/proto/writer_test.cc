#include "hlo/proto/writer.h"

#include <memory>
#include <string>
#include <string_view>

#include "base/file.h"
#include "base/status.h"
#include "base/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "hlo/proto/hlo.pb.h"
#include "hlo/proto/reader.h"
#include "hlo/text/parser.h"
#include "hlo/text/printer.h"

namespace kiln {
namespace {

using ::testing::HasSubstr;

// The text of a module after it has been through a proto.
absl::StatusOr<std::string> RoundTrip(std::string_view text) {
  KILN_ASSIGN_OR_RETURN(auto module, ParseHlo(text));
  KILN_ASSIGN_OR_RETURN(const std::string bytes,
                        SerializeHloProtoWithConfig(*module));
  KILN_ASSIGN_OR_RETURN(module,
                        ParseHloProto(bytes, ProtoFormat::kBinary, "p"));
  return PrintHlo(*module);
}

TEST(ProtoWriterTest, EveryKindOfAttributeComesBack) {
  ASSERT_OK_AND_ASSIGN(const std::string text,
                       ReadFile("hlo/proto/testdata/ops.hlo"));
  ASSERT_OK_AND_ASSIGN(auto module, ParseHlo(text));
  ASSERT_OK_AND_ASSIGN(const std::string back, RoundTrip(text));
  EXPECT_EQ(back, PrintHlo(*module));
}

TEST(ProtoWriterTest, DynamicDimensionsComeBack) {
  ASSERT_OK_AND_ASSIGN(const std::string back,
                       RoundTrip("x = f32[?,<=3,0,<=0] parameter(0)"));
  EXPECT_THAT(back, HasSubstr("f32[?,<=3,0,0]"));
}

constexpr std::string_view kScan = R"(
  HloModule m, is_scheduled=true
  sum {
    x = s32[] parameter(0)
    y = s32[] parameter(1)
    ROOT z = s32[] add(x, y)
  }
  fused {
    x = s32[2,7] parameter(0)
    zero = s32[] constant(0)
    ROOT z = s32[2,7] cumulative(x, zero), dimension=1, reverse=true, to_apply=sum
  }
  ENTRY main {
    x = s32[2,7] parameter(0)
    ROOT z = s32[2,7] fusion(x), kind=kLoop, calls=fused
  })";

TEST(ProtoWriterTest, NamesAreUniqueInTheModuleAndTheEntryKeepsItsOwn) {
  ASSERT_OK_AND_ASSIGN(const std::string back, RoundTrip(kScan));
  EXPECT_THAT(back, HasSubstr("%z = s32[2,7]{1,0} fusion(%x)"));
  EXPECT_THAT(back, HasSubstr("%z.2 = s32[] add(%x.2, %y)"));
}

TEST(ProtoWriterTest, CumulativeIsACustomCall) {
  ASSERT_OK_AND_ASSIGN(const std::string back, RoundTrip(kScan));
  EXPECT_THAT(back, HasSubstr("custom-call(%x.1, %zero)"));
  EXPECT_THAT(back, HasSubstr("kiln-cumulative"));
  EXPECT_THAT(back, HasSubstr(R"({\"dimension\":1,\"reverse\":true})"));
}

TEST(ProtoWriterTest, HasWhatOnlyXlaReads) {
  ASSERT_OK_AND_ASSIGN(auto module, ParseHlo(kScan));
  ASSERT_OK_AND_ASSIGN(const std::string bytes,
                       SerializeHloProtoWithConfig(*module));
  hlo_wire::HloModuleProtoWithConfig proto;
  ASSERT_TRUE(proto.ParseFromString(bytes));
  const hlo_wire::Signature& signature =
      proto.config().entry_computation_layout();
  EXPECT_EQ(signature.parameters_size(), 1);
  EXPECT_EQ(signature.parameter_names_size(), 1);
  EXPECT_EQ(proto.config().replica_count(), 1);
  // A fusion's computation has no sequence.
  EXPECT_EQ(proto.hlo_module().schedule().sequences_size(), 2);
}

}  // namespace
}  // namespace kiln
