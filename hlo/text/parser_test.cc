#include "hlo/text/parser.h"

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/testing.h"
#include "hlo/text/printer.h"

namespace kiln {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr std::string_view kProgram = R"(HloModule module
sum {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
}
ENTRY main {
  x = f32[2,3]{1,0} parameter(0)
  start = f32[] constant(0.5)
  ROOT rows = f32[2]{0} reduce(x, start), dimensions={1}, to_apply=sum
}
)";

std::string Edit(std::string_view from, std::string_view to) {
  EXPECT_THAT(kProgram, HasSubstr(from));
  return absl::StrReplaceAll(kProgram, {{from, to}});
}

std::string Reprint(std::string_view text) {
  const auto module = ParseHlo(text);
  EXPECT_OK(module) << text;
  return module.ok() ? PrintHlo(**module) : "";
}

std::string Repeat(std::string_view text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

TEST(ParserTest, MixedFloatTypesGetConverts) {
  auto with = [](std::string_view lines) {
    return absl::StrCat(R"(
      sum { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }
      last { a = f32[] parameter(0)  b = s32[] parameter(1)
             c = f32[] parameter(2)  d = s32[] parameter(3)  e = tuple(c, d) }
      ENTRY main { b = bf16[] parameter(0)  h = f16[] parameter(1)
                   d = f64[] parameter(2)  n = s32[] parameter(3)
      )",
                        lines, "}");
  };
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"r = bf16[] add(b, h)",
       "b_f32 = f32[] convert(b) h_f32 = f32[] convert(h) "
       "r = add(b_f32, h_f32) r_bf16 = bf16[] convert(r)"},
      {"r = f32[] negate(h)", "h_f32 = f32[] convert(h) r = negate(h_f32)"},
      {"r = pred[] compare(d, h), direction=LT",
       "h_f64 = f64[] convert(h) r = compare(d, h_f64), direction=LT"},
      {"r = f16[] reduce(b, d), dimensions={}, to_apply=sum",
       "b_f32 = f32[] convert(b) d_f32 = f32[] convert(d) "
       "r = reduce(b_f32, d_f32), dimensions={}, to_apply=sum "
       "r_f16 = f16[] convert(r)"},
      {"r = (f16[], s32[]) reduce(b, n, h, n), dimensions={}, to_apply=last",
       "b_f32 = f32[] convert(b) h_f32 = f32[] convert(h) "
       "r = reduce(b_f32, n, h_f32, n), dimensions={}, to_apply=last "
       "get-tuple-element = get-tuple-element(r), index=0 "
       "get-tuple-element_f16 = f16[] convert(get-tuple-element) "
       "get-tuple-element.1 = get-tuple-element(r), index=1 "
       "tuple = tuple(get-tuple-element_f16, get-tuple-element.1)"}};
  for (const auto& [mixed, uniform] : cases) {
    EXPECT_EQ(Reprint(with(mixed)), Reprint(with(uniform)));
  }
  for (std::string_view bad :
       {"r = f32[] add(h, n)", "r = s32[] add(h, b)", "r = f32[2] add(h, b)",
        "r = f32[] reduce(n, h), dimensions={}, to_apply=sum",
        "r = f32[] reduce(b, n, h, n), dimensions={}, to_apply=last"}) {
    EXPECT_THAT(ParseHlo(with(bad)), FailsWith(" r: ")) << bad;
  }
}

TEST(ParserTest, SpellingsOfOneProgram) {
  const std::pair<std::string_view, std::string_view> edits[] = {
      {"\n", "\r\n"},
      {"\n", " "},
      {" ", "\t"},
      {"HloModule module", ""},
      {"HloModule", "\xef\xbb\xbf// größe {\nHloModule"},
      {"HloModule module",
       "HloModule module, num_partitions=1, "
       "frontend_attributes={k=\"}\"}"},
      {"ENTRY ", ""},
      {"ROOT ", ""},
      {"sum", "%sum"},
      {"}\nENTRY", "}, execution_thread=\"main\"\nENTRY"},
      {"{1,0}", ""},
      {"{1,0}", "{1,0:T(8,128)(2,1)E(32)S(1)}"},
      {"main {", "main (x: f32[2,3]) -> f32[2] {"},
      {"main {", "main (x: f32[2,3]{1,0}) -> f32[2]{0} {"},
      {"(x, start)", "(f32[2,3]{1,0} %x, /*index=1*/f32[] start)"},
      {"f32[2]{0} reduce", "reduce"},
      {"0.5", "5.E-1"},
      {"0.5", "f32[] .5"},
      {"dimensions={1}, to_apply=sum", "to_apply=sum, dimensions={ 1 }"},
      {"=sum",
       "=sum, control-predecessors={%x}, "
       "statistics={\"a\":{\"b\":\"\\\"}\"}}, metadata={op_type=\"t\"}"},
  };
  const std::string expected = Reprint(kProgram);
  for (const auto& [from, to] : edits) {
    EXPECT_EQ(Reprint(Edit(from, to)), expected) << to;
  }
}

TEST(ParserTest, RootAndEntryNeedNotBeLast) {
  ASSERT_OK_AND_ASSIGN(auto module, ParseHlo(R"(
    ENTRY first { ROOT a = s8[] parameter(0)  b = s8[] not(a) }
    second { c = u8[] constant(1) })"));
  EXPECT_EQ(module->entry()->root()->name(), "a");
}

TEST(ParserTest, BareInstructionsTakeUnknownOperandsAsParameters) {
  EXPECT_THAT(Reprint("d = f32[2] subtract(f32[2] y, f32[2] x)"),
              HasSubstr("%y = f32[2]{0} parameter(0)\n"
                        "  %x = f32[2]{0} parameter(1)\n"
                        "  ROOT %d = f32[2]{0} subtract(%y, %x)"));
}

TEST(ParserTest, NestedExpressionsAndComputations) {
  const std::string text = Reprint(R"(
    x = s32[] parameter(0)
    y = call(add(negate(x), s32[] constant(2))), to_apply={
      p = s32[] parameter(0)
    })");
  EXPECT_THAT(text, HasSubstr("%add = s32[] add(%negate, %constant)"));
  EXPECT_THAT(text, HasSubstr("%y = s32[] call(%add), to_apply=%computation"));
}

TEST(ParserTest, SplitsAVectorOfStartIndices) {
  ASSERT_OK_AND_ASSIGN(auto module, ParseHlo(R"(
    x = f32[4,5] parameter(0)
    at = s32[2] parameter(1)
    part = f32[2,2] dynamic-slice(x, at), dynamic_slice_sizes={2,2}
    y = f32[4,5] dynamic-update-slice(x, part, at))"));
  const HloInstruction* root = module->entry()->root();
  ASSERT_EQ(root->operand_count(), 4);
  EXPECT_EQ(root->operand(1)->operand_count(), 3);
  EXPECT_THAT(PrintInstruction(*root->operand(3)->operand(0)),
              HasSubstr("slice(%at), slice={[1:2]}"));
}

TEST(ParserTest, HeaderFillsTheConfig) {
  ASSERT_OK_AND_ASSIGN(auto module, ParseHlo(R"(
    HloModule m, is_scheduled=true, buffer_donor={ (1, {}) },
      input_output_alias={ {}: (0, {0}, must-alias) },
      entry_computation_layout={((f32[2,3]), s8[])->f32[2,3]{0,1}}
    e {
      p = (f32[2,3]) parameter(0)
      q = s8[] parameter(1)
      r = f32[2,3] get-tuple-element(p), index=0
    })"));
  const ModuleConfig& config = module->config();
  EXPECT_TRUE(config.is_scheduled);
  EXPECT_THAT(config.aliases,
              ElementsAre(InputOutputAlias{{}, {0, {0}}, true}));
  EXPECT_THAT(config.donors, ElementsAre(ParameterPart{1, {}}));
  EXPECT_EQ(config.result_shape.ToStringWithLayout(), "f32[2,3]{0,1}");
}

TEST(ParserTest, ConfigDefaultsToTheEntrysLayouts) {
  ASSERT_OK_AND_ASSIGN(auto module, ParseHlo(Edit("{1,0}", "{0,1}")));
  EXPECT_THAT(module->config().parameter_shapes,
              ElementsAre(Shape(ElementType::kF32, {2, 3}, {0, 1})));
}

TEST(ParserTest, ResolvesStackFrames) {
  ASSERT_OK_AND_ASSIGN(auto module, ParseHlo(R"(HloModule m
    FileNames 1 "a.py" 2 "b.py"
    FunctionNames 1 "f"
    FileLocations 4 {file_name_id=2 function_name_id=1 line=17 column=3}
    StackFrames 3 {file_location_id=4 parent_frame_id=1}
    e {
      x = f32[] parameter(0), metadata={stack_frame_id=9}
      y = f32[] sine(x), metadata={op_name="f/\"s\"" stack_frame_id=3}
    })"));
  const HloInstruction* root = module->entry()->root();
  EXPECT_EQ(root->metadata(), (OpMetadata{"f/\"s\"", "b.py", 17}));
  EXPECT_EQ(root->operand(0)->metadata(), OpMetadata());
}

TEST(ParserTest, ErrorShowsTheLineAndACaret) {
  EXPECT_EQ(ParseHlo(Edit("add(a, b)", "add(a,\tz) // \x1b"), "p.hlo")
                .status()
                .message(),
            "p.hlo:5:25: unknown operand z; expected an instruction defined "
            "earlier in sum\n"
            "  ROOT c = f32[] add(a, z) // ?\n"
            "                        ^");
}

TEST(ParserTest, ErrorClipsALongLine) {
  const std::string spaces(5000, ' ');
  EXPECT_EQ(ParseHlo(absl::StrCat(spaces, "?", spaces)).status().message(),
            absl::StrCat("<string>:1:5001: expected a computation, found '?'\n",
                         "...", Repeat(" ", 80), "?", Repeat(" ", 79), "...\n",
                         Repeat(" ", 83), "^"));
}

struct BadEdit {
  std::string_view from;
  std::string_view to;
  std::string_view message;
};

TEST(ParserTest, Mistakes) {
  const BadEdit edits[] = {
      {"HloModule", "\xff\xfe", "UTF-16"},
      {"module", "m, color=red", "unknown module attribute 'color'"},
      {"start =", "/* start =",
       "9:3: expected an instruction or '}', found a "
       "comment that is never closed"},
      {"start =", "x =", "9:3: x is already defined"},
      {"start =", "ROOT start =", "already has a ROOT"},
      {"sum {", "ENTRY sum {", "already has an ENTRY"},
      {"main", "sum", "computation sum is already defined"},
      {"main {", "main () -> s8[] {", "declared to return s8[]"},
      {"add(a, b)", "plus(a, b)", "5:18: unknown opcode 'plus'"},
      {"add(a, b)", "add(a)", "add takes 2 operands, found 1"},
      {"add(a, b)", "add(a, c)", "unknown operand c"},
      {"add(a, b)", "add(a, s8[] b)", "written as s8[], but is f32[]"},
      {"add(a, b)", "call(a, b), to_apply=sum", "unknown computation sum"},
      {"add(a, b)", "compare(a, b), direction=UP", "one of EQ, NE"},
      {"add(a, b)", "compare(a, b), direction=EQ, type=SIGNED", "FLOAT or"},
      {"add(a, b)", "pad(a, b), padding=1", "expected a padding"},
      {"add(a, b)", "dynamic-slice(a), dynamic_slice_sizes={1}", "differ"},
      {"f32[] add(a, b)", "convert(a)", "expected a shape before convert"},
      {"f32[2,3]", "f33[2,3]", "8:7: unknown type 'f33'"},
      {"f32[2,3]", "f32[2,-3]", "negative"},
      {"f32[2,3]", "f32[2,99999999999999999999]", "at most 64 bits"},
      {"f32[2,3]", "f32[4294967296,4294967296]", "exceeds the limit"},
      {"{1,0}", "{1,1}", "layout {1,1}"},
      {"f32[2]{0}", "f32[3]", "10:22: rows: the result is declared as f32[3]"},
      {"=sum", "=sum, size=1", "unknown attribute 'size'; reduce takes dim"},
      {"=sum", "=sum, to_apply=sum", "given twice"},
      {"=sum", "=sum, metadata={op_name=\"", "ends inside this string"},
      {", to_apply=sum", "", "expected the attribute to_apply"},
      {"0.5", "{...}", "constant start was left out"},
  };
  for (const auto& [from, to, message] : edits) {
    EXPECT_THAT(ParseHlo(Edit(from, to)), FailsWith(message)) << to;
  }
}

TEST(ParserTest, NamesWhatIsNotSupported) {
  const BadEdit edits[] = {
      {"add(a, b)", "ragged-dot(a, b)", "opcode ragged-dot"},
      {"f32[2,3]", "s1[2,3]", "type s1"},
      {"{1,0}", "{1,0:E(4)}", "element size"},
      {"{1,0}", "{1,0:D(D,C)}", "sparse"},
      {"f32[] add(a, b)", "f32[]{:T(256)} bitcast(a)", "tiled"},
  };
  for (const auto& [from, to, message] : edits) {
    const auto module = ParseHlo(Edit(from, to));
    EXPECT_THAT(module, FailsWith(message));
    EXPECT_EQ(module.status().code(), absl::StatusCode::kUnimplemented) << to;
  }
}

TEST(ParserTest, BadConstants) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"s4[] constant(8)", "fits s4"},
      {"f8e4m3fn[] constant(inf)", "fits f8e4m3fn"},
      {"c64[] constant(1)", "expected '('"},
      {"s8[] constant(128)", "fits s8"},
      {"s8[] constant(-129)", "fits s8"},
      {"u64[] constant(-1)", "fits u64"},
      {"u64[] constant(18446744073709551616)", "fits u64"},
      {"s32[] constant(1.5)", "fits s32"},
      {"pred[] constant(2)", "fits pred"},
      {"f16[] constant(70000)", "fits f16"},
      {"f64[] constant(1e999)", "fits f64"},
      {"bf16[] constant(nan(0x80))", "fits bf16"},
      {"f32[] constant(nan(0x0))", "fits f32"},
      {"f32[1] constant({{1}})", "fits f32"},
      {"f32[2,1] constant({{1}, {2, 3}})",
       "expected 1 elements in dimension 1"},
      {"f32[1000000,1000000000] constant({{1}})", "found 1"},
      {"(s8[], s8[]) constant((1))", "expected ','"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(ParseHlo(absl::StrCat("c = ", text)), FailsWith(message))
        << text;
  }
}

TEST(ParserTest, EveryTruncationIsALocatedError) {
  const size_t complete = kProgram.rfind('}');
  for (size_t size = kProgram.find("ENTRY") + 1; size <= complete; ++size) {
    EXPECT_THAT(ParseHlo(kProgram.substr(0, size)), FailsWith("<string>:"));
  }
  EXPECT_THAT(ParseHlo(""), FailsWith("1:1: expected a computation"));
}

TEST(ParserTest, RefusesInputPastItsLimits) {
  constexpr int kMany = 100000;
  EXPECT_THAT(ParseHlo("p = " + Repeat("(", kMany)), FailsWith("limit of 64"));
  EXPECT_THAT(ParseHlo("p = f32[" + Repeat("1,", kMany)), FailsWith("rank"));
  EXPECT_THAT(ParseHlo("p = " + Repeat("abs(", kMany)), FailsWith("nest"));
  EXPECT_THAT(ParseHlo(Repeat("p = call(), to_apply={", kMany)),
              FailsWith("nest"));

  const std::string wide =
      "t = (" + Repeat("s8[],", 5000) + "s8[]) parameter(0)";
  EXPECT_THAT(ParseHlo(wide + " u = tuple(" + Repeat("t,", 5000) + "t)"),
              FailsWith("more tuple elements than the limit"));
}

TEST(ParserTest, LongChain) {
  constexpr int kLength = 20000;
  std::string text = "v0 = s32[7] parameter(0)\n";
  for (int i = 1; i < kLength; ++i) {
    absl::StrAppend(&text, "v", i, " = s32[7] negate(v", i - 1, ")\n");
  }
  ASSERT_OK_AND_ASSIGN(auto module, ParseHlo(text));
  EXPECT_EQ(module->entry()->instructions().size(), kLength);
}

}  // namespace
}  // namespace kiln
