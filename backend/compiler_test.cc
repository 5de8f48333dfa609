#include "backend/compiler.h"

#include <cstddef>
#include <iterator>
#include <string>
#include <string_view>

#include "absl/strings/substitute.h"
#include "backend/hlo_to_lhlo.h"
#include "base/testing.h"
#include "dialects/lhlo/lhlo_dialect.h"
#include "emitter/lhlo_dialect_emitter.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "hlo/computation.h"
#include "hlo/text/parser.h"
#include "kernel_plan/kernel_planner.h"
#include "llvm/Support/raw_ostream.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/MLIRContext.h"
#include "mlir/IR/OwningOpRef.h"
#include "mlir/IR/Verifier.h"
#include "target/device_spec.h"

namespace kiln {
namespace {

using ::testing::HasSubstr;

// Each layer needs for a row the sum of another, so a kernel ends within it.
std::string Layers(int count) {
  std::string text = R"(HloModule layers
      sum { a = f32[] parameter(0)  b = f32[] parameter(1)
            ROOT c = f32[] add(a, b) }
      ENTRY main {
        v0 = f32[64,96] parameter(0)
        zero = f32[] constant(0))";
  for (int i = 1; i <= count; ++i) {
    absl::SubstituteAndAppend(&text, R"(
        s$0 = f32[64] reduce(v$1, zero), dimensions={1}, to_apply=sum
        r$0 = f32[64] reverse(s$0), dimensions={0}
        b$0 = f32[64,96] broadcast(r$0), dimensions={0}
        v$0 = f32[64,96] subtract(v0, b$0))",
                              i, i - 1);
  }
  return text + "\n}";
}

TEST(HloToLhloTest, TranslatesTextInAFreshContext) {
  mlir::MLIRContext context;
  ASSERT_OK_AND_ASSIGN(auto module,
                       HloTextToLhloTranslateFunction(Layers(1), &context));
  EXPECT_TRUE(mlir::succeeded(mlir::verify(*module)));
  int kernels = 0;
  module->walk([&](lhlo::FusionOp) { ++kernels; });
  EXPECT_EQ(kernels, 2);
}

TEST(HloToLhloTest, LocationsHoldNamesAndSourceLines) {
  mlir::MLIRContext context;
  ASSERT_OK_AND_ASSIGN(auto module,
                       HloTextToLhloTranslateFunction(R"(
      HloModule m
      ENTRY main {
        x = f32[8] parameter(0)
        ROOT y = f32[8] negate(x), metadata={source_file="a.py" source_line=7}
      })",
                                                      &context, {.opt = 0}));
  std::string locations;
  module->walk([&](lhlo::FusionOp op) {
    llvm::raw_string_ostream(locations) << op.getLoc();
  });
  EXPECT_EQ(locations, R"(loc("y"("a.py":7:0)))");
}

TEST(HloToLhloTest, ReportsBadTextAndOptions) {
  mlir::MLIRContext context;
  EXPECT_THAT(
      HloTextToLhloTranslateFunction(
          "HloModule m ENTRY e { ROOT y = f32[] negate(missing) }", &context),
      FailsWith("missing"));
  EXPECT_THAT(
      HloTextToLhloTranslateFunction(Layers(1), &context, {.arch = "sm_1"}),
      FailsWith("sm_90"));
}

TEST(HloToLhloTest, EmitsOneInstruction) {
  ASSERT_OK_AND_ASSIGN(auto hlo, ParseHlo(R"(HloModule m
      ENTRY main {
        x = f32[3,5] parameter(0)
        y = f32[3,5] parameter(1)
        ROOT less = pred[3,5] compare(x, y), direction=LT
      })"));
  ASSERT_OK_AND_ASSIGN(DeviceSpec device, FindArchitecture("sm_90"));
  ASSERT_OK(OptimizeHlo(*hlo, device, {.opt = 0}));
  mlir::MLIRContext context;
  KernelPlanner planner(device, &context);
  ASSERT_OK_AND_ASSIGN(auto buffers, AssignPlannedBuffers(*hlo, planner));
  const mlir::OwningOpRef<mlir::ModuleOp> module =
      mlir::ModuleOp::create(mlir::UnknownLoc::get(&context));
  LhloDialectEmitter emitter(buffers, planner, *module);

  const HloInstruction& less = *hlo->entry()->root();
  ASSERT_OK_AND_ASSIGN(mlir::Operation * op, emitter.EmitOp(*less.operand(0)));
  EXPECT_EQ(op, nullptr);
  ASSERT_OK_AND_ASSIGN(op, emitter.EmitOp(less));
  auto compare = mlir::dyn_cast_or_null<lhlo::CompareOp>(op);
  ASSERT_TRUE(compare);
  EXPECT_EQ(compare.getDirection().str(), "LT");
  EXPECT_TRUE(compare.getInputs()[1] ==
              emitter.GetOrCreateView(*less.operand(1)));
  EXPECT_TRUE(compare.getOutputs()[0] == emitter.GetOrCreateView(less));
  EXPECT_TRUE(mlir::succeeded(mlir::verify(*module)));
}

TEST(CompilerTest, EqualLayersShareKernels) {
  ASSERT_OK_AND_ASSIGN(Compiler compiler, Compiler::Create({}));
  ASSERT_OK_AND_ASSIGN(auto few, ParseHlo(Layers(4)));
  ASSERT_OK_AND_ASSIGN(auto many, ParseHlo(Layers(12)));
  ASSERT_OK_AND_ASSIGN(Compilation small, compiler.Compile(*few));
  ASSERT_OK_AND_ASSIGN(Compilation large, compiler.Compile(*many));
  EXPECT_GT(large.executable.thunks.size(), 12);
  EXPECT_EQ(large.report.launches, large.executable.thunks.size());
  EXPECT_EQ(large.executable.kernels.size(), small.executable.kernels.size());
}

TEST(CompilerTest, SameInputGivesSameBytes) {
  ASSERT_OK_AND_ASSIGN(Compiler compiler, Compiler::Create({}));
  ASSERT_OK_AND_ASSIGN(auto module, ParseHlo(Layers(3)));
  ASSERT_OK_AND_ASSIGN(auto again, ParseHlo(Layers(3)));
  ASSERT_OK_AND_ASSIGN(Compilation first, compiler.Compile(*module));
  ASSERT_OK_AND_ASSIGN(Compilation second, compiler.Compile(*again));
  EXPECT_FALSE(first.executable.kernels.at(0).cubin.empty());
  EXPECT_TRUE(first.executable == second.executable);
}

TEST(CompilerTest, EveryStagePrints) {
  // By CompileStage.
  constexpr std::string_view kMarks[] = {
      "HloModule layers", " fusion(",       "stage",       "allocation",
      "lhlo.fusion",      "linalg.generic", "gpu.func",    "nvvm.kernel",
      ".target sm_90",    "launch",         "spirv.module"};
  static_assert(std::size(kMarks) == std::size(kCompileStageNames));
  ASSERT_OK_AND_ASSIGN(auto module, ParseHlo(Layers(1)));
  for (size_t i = 0; i < std::size(kMarks); ++i) {
    ASSERT_OK_AND_ASSIGN(
        Compiler compiler,
        Compiler::Create(
            {.arch = kCompileStageNames[i] == "spirv" ? "vulkan" : "sm_90"}));
    ASSERT_OK_AND_ASSIGN(
        std::string text,
        compiler.Translate(*module, static_cast<CompileStage>(i)));
    EXPECT_THAT(text, HasSubstr(kMarks[i])) << kCompileStageNames[i];
  }
}

}  // namespace
}  // namespace kiln
