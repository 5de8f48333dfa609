// Runs the tool from a shell, as a user does.

#include <sys/wait.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "base/element_type.h"
#include "base/file.h"
#include "base/literal.h"
#include "base/npy.h"
#include "base/sanitizer.h"
#include "base/shape.h"
#include "base/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/JSON.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr std::string_view kProgram = R"(HloModule pair
ENTRY main {
  x = f32[2,4] parameter(0)
  n = (s32[3]) parameter(1)
  square = f32[2,4] multiply(x, x)
  y = f32[2,4] negate(square)
  m = s32[3] get-tuple-element(n), index=0
  twice = s32[3] add(m, m)
  ROOT both = (f32[2,4], s32[3]) tuple(y, twice)
})";
constexpr int64_t kInputBytes = 44;

Literal Matrix(absl::Span<const double> values) {
  return Literal::FromDoubles(Shape(ElementType::kF32, {2, 4}), values);
}
Literal Vector(absl::Span<const double> values) {
  return Literal::FromDoubles(Shape(ElementType::kS32, {3}), values);
}

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

// Each test works in a directory of its own. $ROOT holds the test's data.
class KilnTest : public testing::Test {
 protected:
  void SetUp() override {
    const std::string name =
        testing::UnitTest::GetInstance()->current_test_info()->name();
    setenv("ROOT", root_.c_str(), 1);
    // Hides any real GPU.
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    const fs::path directory = fs::path(testing::TempDir()) / name;
    fs::remove_all(directory);
    fs::create_directories(directory);
    fs::current_path(directory);
    ASSERT_OK(WriteFiles({{"p.hlo", std::string(kProgram)},
                          {"x.npy", ToNpy(Matrix({1, 2, 3, 4, 5, 6, 7, 8}))},
                          {"n.npy", ToNpy(Vector({-1, 0, 21}))}}));
  }
  void TearDown() override { fs::current_path(root_); }

  static Outcome Shell(std::string_view script) {
    const std::string line = absl::StrCat(
        R"(PATH="$ROOT/tools:$PATH"; )",
        R"(gpu() { LD_LIBRARY_PATH="$ROOT/runtime/cuda/testing" "$@"; }; )",
        "(", script, ") </dev/null >../stdout 2>../stderr");
    // NOLINTNEXTLINE(bugprone-command-processor): users run it from a shell.
    const int status = std::system(line.c_str());
    return {WEXITSTATUS(status), Read("../stdout"), Read("../stderr")};
  }

  // Returns standard output.
  static std::string Succeed(std::string_view script) {
    Outcome outcome = Shell(script);
    EXPECT_EQ(outcome.status, 0) << script;
    EXPECT_EQ(outcome.err, "") << script;
    return std::move(outcome.out);
  }

  // Expects one message, and no other effect.
  static void ExpectRefused(std::string_view script, std::string_view cause) {
    SCOPED_TRACE(script);
    const auto before = Snapshot();
    const Outcome outcome = Shell(script);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, AllOf(StartsWith("kiln: "), HasSubstr(cause),
                                   Not(HasSubstr("\nkiln: "))));
    EXPECT_TRUE(Snapshot() == before);
  }

  static std::string Read(const std::string& path) {
    return ReadFile(path).value_or("");
  }

  static llvm::json::Object Json(const std::string& text) {
    auto value = llvm::expectedToOptional(llvm::json::parse(text));
    if (value && value->getAsObject() != nullptr) return *value->getAsObject();
    ADD_FAILURE() << "not a JSON object: " << text;
    return {};
  }

  static void ExpectResults(const std::string& directory) {
    EXPECT_EQ(Read(directory + "/0.npy"),
              ToNpy(Matrix({-1, -4, -9, -16, -25, -36, -49, -64})));
    EXPECT_EQ(Read(directory + "/1.npy"), ToNpy(Vector({-2, 0, 42})));
  }

 private:
  static std::map<std::string, std::string> Snapshot() {
    std::map<std::string, std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator(".")) {
      files[entry.path()] = Read(entry.path());
    }
    return files;
  }

  const fs::path root_ = fs::current_path();
};

TEST_F(KilnTest, DescribesItself) {
  EXPECT_THAT(Succeed("kiln --version"), StartsWith("kiln 0."));
  EXPECT_THAT(Succeed("kiln --help"), HasSubstr("\n  bench "));
  EXPECT_THAT(Succeed("kiln compile -h"),
              AllOf(HasSubstr("-o, --output"), HasSubstr("KILN_ARCH")));
}

TEST_F(KilnTest, RefusesBadUsage) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"kiln", "expected a command"},
      {"kiln rum", "unknown command 'rum'"},
      {"kiln run", "expected a file; see `kiln run --help`"},
      {"kiln run p.hlo x.npy", "unexpected argument 'x.npy'"},
      {"kiln run p.hlo --chek", "unknown flag '--chek'"},
      {"kiln run p.hlo --check=no", "--check takes no value"},
      {"kiln run p.hlo --stats --check", "--stats needs a value"},
      {"kiln run p.hlo --seed 1 --seed 2", "--seed is given twice"},
      {"kiln run p.hlo --seed -1", "expected a whole number"},
      {"kiln run p.hlo --seed 1 --input x.npy", "excludes --input"},
      {"kiln run - --input -", "only one file"},
      {"KILN_DEVICE=tpu kiln run p.hlo", "KILN_DEVICE is 'tpu'"},
      {"kiln run p.hlo --runs 2 --stats s", "--runs excludes --stats"},
      {"KILN_GRAPHS=yes kiln run p.hlo", "KILN_GRAPHS is 'yes'"},
      {"kiln translate p.hlo --to asm", "optimized-hlo"},
      {"kiln compile p.hlo", "nothing to write"},
      {"kiln compile p.hlo -o - --report -", "only one output"},
      {"kiln compile p.hlo -o ./p.hlo", "would overwrite this input"},
      {"kiln compile p.hlo -o x.npy --arch sm_1", "sm_90"},
  };
  for (const auto& [script, cause] : cases) ExpectRefused(script, cause);
}

TEST_F(KilnTest, RefusesBadInputs) {
  ExpectRefused("kiln run q.hlo --output-dir d", "q.hlo: cannot read");
  ExpectRefused("echo 'ENTRY e {' | kiln compile - -o x.npy", "<stdin>:");
  ExpectRefused("kiln run p.hlo --input x.npy", "found 1 --input; expected 2");
  ExpectRefused("kiln run p.hlo --input x.npy --input x.npy",
                "x.npy: found f32[2,4]; expected s32[3] for parameter 1");
  ExpectRefused("kiln run p.hlo --input p.hlo --input n.npy",
                "p.hlo: not a .npy file");
  ExpectRefused(
      "echo 'e { p = f32[1000000,1000000] parameter(0) }' | kiln run -",
      "out of memory");
}

TEST_F(KilnTest, AnArchiveStandsForItsArrays) {
  Succeed(
      "cp $ROOT/tools/testdata/*.npz .; head -c 200 stored.npz >cut.npz; "
      "LC_ALL=C sed s/NUMPY/NUMPZ/ stored.npz >bad.npz");
  for (const std::string name : {"stored", "deflated"}) {
    Succeed(absl::StrCat("kiln run p.hlo --device sim --input - --output-dir ",
                         name, " <", name, ".npz"));
    ExpectResults(name);
  }
  ExpectRefused("kiln run p.hlo --input stored.npz --input x.npy",
                "found 3 arrays in --input; expected 2");
  ExpectRefused("kiln run p.hlo --input cut.npz", "cut.npz: ");
  ExpectRefused("kiln run p.hlo --input bad.npz", "x.npy");
}

TEST_F(KilnTest, CompilesEmptyIndicesOfATinyType) {
  Succeed(R"(echo 'ENTRY e {
    x = f32[] parameter(0)  wide = s32[3,0] parameter(1)  u = f32[3] parameter(2)
    i = s4[3,0] convert(wide)
    ROOT s = f32[] scatter(x, i, u), update_window_dims={}, inserted_window_dims={},
      scatter_dims_to_operand_dims={}, index_vector_dim=1,
      to_apply={ a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] maximum(a, b) }
  }' | kiln run - --opt 0 --device sim --check)");
}

TEST_F(KilnTest, PacksBuffers) {
  Succeed(
      R"(printf 'size,id,lower,upper\r\n4,"a, b",0,2\r\n3,c,1,3\r\n' >in.csv)");
  EXPECT_EQ(Succeed("kiln pack in.csv --capacity 7"),
            "id,lower,upper,size,offset\n\"a, b\",0,2,4,0\nc,1,3,3,4\n");
  ExpectRefused("kiln pack in.csv --capacity 6 -o out.csv",
                "at time 1, those that are live take 7");
  ExpectRefused("(cat in.csv; echo 1,c,0,1) | kiln pack -",
                "is already on line 3");
  ExpectRefused("kiln pack p.hlo", "expected id, lower, upper and size");
}

TEST_F(KilnTest, TracesARun) {
  const llvm::json::Object trace = Json(Succeed(
      "kiln bench p.hlo --device sim --opt 0 --repetitions 1 --trace -"));
  double end = 0;
  std::string names;
  for (const llvm::json::Value& value : *trace.getArray("traceEvents")) {
    const llvm::json::Object& event = *value.getAsObject();
    if (event.getString("ph") != "X") continue;
    absl::StrAppend(&names, event.getString("name").value_or("").str(), " ");
    EXPECT_GE(event.getNumber("ts"), end - 1e-3);
    end =
        event.getNumber("ts").value_or(0) + event.getNumber("dur").value_or(0);
  }
  EXPECT_THAT(names, AllOf(HasSubstr("square "), HasSubstr("twice ")));
  EXPECT_GT(end, 0);
}

TEST_F(KilnTest, ADumpHasEveryStageAndReproducesTheBytes) {
  Succeed(
      "KILN_DUMP_TO=d kiln compile p.hlo -o p.kiln --arch sm_80 --opt 0 "
      "--deterministic true");
  EXPECT_EQ(Succeed("cd d/pair-*; echo *"),
            "01-optimized-hlo.txt 02-plan.txt 03-buffers.txt 04-lhlo.txt "
            "05-linalg.txt 06-gpu.txt 07-nvvm.txt 08-ptx.txt 09-thunks.txt "
            "input.hlo reproduce.sh\n");
  Succeed("sh d/*/reproduce.sh && cmp p.kiln d/*/program.kiln");
  Succeed(
      "kiln translate p.hlo --to gpu --arch sm_80 --opt 0 | cmp - "
      "d/*/06-gpu.txt");
  // What fails has a reproducer too.
  EXPECT_EQ(Shell("kiln compile $ROOT/examples/softmax.hlo -o q.kiln --opt 0 "
                  "--memory-limit 0 --dump-to e")
                .status,
            1);
  ExpectRefused("sh e/*/reproduce.sh", "the memory limit is 0");
}

TEST_F(KilnTest, FindsUnwritableOutputsBeforeReading) {
  ExpectRefused("kiln run q.hlo --output-dir x.npy/d", "x.npy/d: cannot write");
  ExpectRefused("kiln compile q.hlo -o x.npy --report d/r",
                "d/r: cannot write");
}

TEST_F(KilnTest, LateFailuresLeaveNoOutput) {
  ExpectRefused("kiln run p.hlo --device sim --output-dir d --stats /dev/full",
                "/dev/full: cannot write");
  // Standard output becomes a pipe whose only reader has gone.
  ExpectRefused(
      "mkfifo pipe; exec 3<>pipe >pipe 3<&-; rm pipe; "
      "kiln compile p.hlo -o x.npy --report -",
      "Broken pipe");
  if (kIsSanitized) return;
  ExpectRefused("ulimit -v 1000000; kiln run /dev/zero", "out of memory");
}

TEST_F(KilnTest, Translates) {
  const std::string text = Succeed("kiln translate p.hlo --to hlo");
  EXPECT_THAT(text, HasSubstr("multiply(%x, %x)"));
  Succeed("kiln translate p.hlo --to=hlo | kiln translate -o q.hlo --to hlo -");
  EXPECT_EQ(Read("q.hlo"), text);
  EXPECT_THAT(Succeed("KILN_ARCH=sm_89 kiln translate p.hlo --to ptx"),
              HasSubstr(".target sm_89"));
}

TEST_F(KilnTest, KeepsKernelsForLaterProcesses) {
  auto compile = [](std::string_view setting, std::string_view output) {
    return Succeed(absl::StrCat("XDG_CACHE_HOME=$PWD/xdg KILN_CACHE=", setting,
                                " kiln compile p.hlo --report - -o ", output));
  };
  const auto has_hit = HasSubstr(R"("cached": true)");
  EXPECT_THAT(compile("off", "a.kiln"), Not(has_hit));
  EXPECT_FALSE(fs::exists("xdg"));
  EXPECT_THAT(compile("", "b.kiln"), Not(has_hit));
  EXPECT_THAT(compile("xdg/kiln-kernels", "c.kiln"), has_hit);
  EXPECT_THAT(compile("off", "d.kiln"), Not(has_hit));
  EXPECT_THAT(compile("p.hlo/below", "e.kiln"), Not(has_hit));
  EXPECT_EQ(Read("c.kiln"), Read("a.kiln"));
}

TEST_F(KilnTest, RunsOnFiles) {
  EXPECT_EQ(Succeed("KILN_CACHE=off kiln run p.hlo --input x.npy --input=- "
                    "--device sim --shuffle 5 --check-races "
                    "--output-dir a/b <n.npy"),
            "");
  ExpectResults("a/b");
}

TEST_F(KilnTest, SummarizesAndSaysThatItSimulates) {
  const Outcome outcome = Shell("kiln run p.hlo --input x.npy --input n.npy");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out,
            "0: f32[2,4] {-1, -4, -9, -16, -25, -36, ...}\n"
            "1: s32[3] {-2, 0, 42}\n");
  EXPECT_THAT(outcome.err, HasSubstr("using the simulator"));
}

TEST_F(KilnTest, WarnsOfEarlierResults) {
  const Outcome outcome = Shell(
      "mkdir d; echo old >d/2.npy; kiln run p.hlo --device sim --output-dir d");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("warning: d/2.npy"));
  EXPECT_EQ(Read("d/2.npy"), "old\n");
}

TEST_F(KilnTest, SeedsRandomInputs) {
  const std::string first = Succeed("KILN_DEVICE=sim kiln run p.hlo");
  EXPECT_EQ(Succeed("kiln run p.hlo --device sim --seed 0"), first);
  EXPECT_NE(Succeed("kiln run p.hlo --device sim --seed 1"), first);
}

TEST_F(KilnTest, CompilesWhatItLaterRuns) {
  Succeed("kiln compile p.hlo --arch sm_80 -o p.kiln --report r.json");
  const llvm::json::Object stats = Json(
      Succeed("kiln run - --input x.npy --input n.npy --device sim --check "
              "--output-dir d --stats - <p.kiln"));
  ExpectResults("d");

  const llvm::json::Object report = Json(Read("r.json"));
  EXPECT_GT(report.getNumber("compile_seconds"), 0);
  EXPECT_EQ(report.getInteger("launches"), stats.getInteger("launches"));
  for (const char* field : {"bytes_read", "bytes_written"}) {
    EXPECT_EQ(report.getInteger(field), kInputBytes);
    EXPECT_EQ(stats.getInteger(field), kInputBytes);
  }
  EXPECT_GT(Json(Succeed("kiln compile p.hlo --opt=0 --report -"))
                .getInteger("bytes_read"),
            kInputBytes);

  ExpectRefused("kiln run p.kiln --opt 0", "cannot apply to a compiled");
  ExpectRefused("kiln translate p.kiln --to hlo", "expected HLO text");
  Succeed("tail -c +2 p.kiln >cut.kiln");
  ExpectRefused("kiln run cut.kiln", "cut.kiln: not a");
}

TEST_F(KilnTest, ExamplesPassTheirCheck) {
  Succeed(R"(for file in "$ROOT"/examples/*.hlo; do
               grep -q infeed "$file" && continue
               kiln run "$file" --device sim --check >>log || exit
             done)");
  EXPECT_THAT(Read("log"), HasSubstr("match the evaluator's"));
}

TEST_F(KilnTest, FeedsComeFromAndGoToFiles) {
  auto floats = [](const std::vector<double>& values) {
    return ToNpy(Literal::FromDoubles({ElementType::kF32, {4}}, values));
  };
  ASSERT_OK(
      WriteFiles({{"two.npy", ToNpy(Literal::Scalar(ElementType::kS32, 2))},
                  {"a.npy", floats({1, 2, 3, 4})}}));
  const std::string run =
      R"(kiln run "$ROOT"/examples/running_sum.hlo --device sim --check )"
      "--input two.npy --output-dir d --infeed a.npy";
  ExpectRefused(run, "found 1 --infeed; expected another, of f32[4]");
  ExpectRefused(run + " --infeed n.npy",
                "n.npy: found s32[3]; expected f32[4] for the infeed");
  Succeed(run + " --infeed a.npy");
  EXPECT_EQ(Read("d/outfeed-0.npy"), floats({1, 2, 3, 4}));
  EXPECT_EQ(Read("d/outfeed-1.npy"), floats({2, 4, 6, 8}));
  EXPECT_EQ(Read("d/0.npy"), floats({2, 4, 6, 8}));

  // A file of format version 1, which every later release must still run.
  Succeed(R"(kiln run "$ROOT"/tools/testdata/running_sum.v1.kiln --device sim )"
          "--input two.npy --infeed a.npy --infeed a.npy --output-dir old");
  EXPECT_EQ(Read("old/outfeed-0.npy"), floats({1, 2, 3, 4}));
  EXPECT_EQ(Read("old/0.npy"), floats({2, 4, 6, 8}));
}

// It has a kernel with clusters, an attention call and a sort.
TEST_F(KilnTest, RunsAFileOfFormatVersion2) {
  EXPECT_THAT(Succeed(R"(kiln run "$ROOT"/tools/testdata/rows.v2.kiln )"
                      "--device sim --check --runs 2"),
              HasSubstr("f32[2,70000]"));
}

// Its two launches share a kernel, and differ in their scalars.
TEST_F(KilnTest, RunsAFileOfFormatVersion3) {
  EXPECT_THAT(Succeed(R"(kiln run "$ROOT"/tools/testdata/shared.v3.kiln )"
                      "--device sim --check"),
              HasSubstr("f32[1500]"));
}

TEST_F(KilnTest, RunsCollectivesOfFormatVersion3) {
  const std::string run = R"(kiln run "$ROOT"/tools/testdata/sharded.v3.kiln )";
  EXPECT_THAT(Succeed(run + "--device sim"),
              HasSubstr("device1-0: s32[2] {1, 0}"));
  ExpectRefused("gpu " + run, "the program is for 2 devices, but found 1");
}

TEST_F(KilnTest, EachReplicaHasItsOwnFiles) {
  Succeed("kiln run p.hlo --device sim --replicas 2 --output-dir a");
  EXPECT_NE(Read("a/device0-0.npy"), Read("a/device1-0.npy"));
  const std::string second = " --input a/device1-0.npy --input a/device1-1.npy";
  const std::string both =
      "kiln run p.hlo --device sim --replicas 2 "
      "--input a/device0-0.npy --input a/device0-1.npy";
  Succeed(both + second + " --output-dir b");
  Succeed("kiln run p.hlo --device sim --output-dir c" + second);
  EXPECT_EQ(Read("b/device1-0.npy"), Read("c/0.npy"));
  ExpectRefused(both, "for 2 devices in turn: found 2 --input; expected 4");
}

TEST_F(KilnTest, AotWritesAnObjectAndAHeaderOrNothing) {
  Succeed("echo 'y = negate(f32[?,8] x)' > open.hlo");
  Succeed("KILN_ARCH=sm_80,sim kiln aot open.hlo --name flip -o out/aot");
  EXPECT_THAT(Read("out/aot/flip.o"),
              AllOf(StartsWith("\177ELF"), HasSubstr(".target sm_80")));
  EXPECT_THAT(Read("out/aot/flip.h"), HasSubstr("int32_t flip("));

  ExpectRefused("kiln aot open.hlo -o new", "expected --name");
  ExpectRefused("kiln aot open.hlo --name flip", "nothing to write");
  ExpectRefused("kiln aot open.hlo --name '*/' -o new", "is no C identifier");
  ExpectRefused("kiln aot p.hlo --name pair -o new", "is not one kernel");
  ExpectRefused("kiln run open.hlo --device sim", "except by `kiln aot`");
}

TEST_F(KilnTest, BenchSaysThatSimIsNoGpu) {
  EXPECT_THAT(Succeed("kiln bench p.hlo --device sim --repetitions 2 --json b"),
              AllOf(HasSubstr("not a GPU's"), HasSubstr("median of 2"),
                    HasSubstr("moving 88 bytes")));
  const llvm::json::Object json = Json(Read("b"));
  EXPECT_EQ(json.getBoolean("simulated"), true);
  EXPECT_EQ(json.getInteger("bytes_read"), kInputBytes);
  EXPECT_GT(json.getNumber("seconds"), 0);
}

TEST_F(KilnTest, BenchSweepsTheOtherPlans) {
  EXPECT_THAT(
      Succeed("echo 'y = negate(f32[4096] x)' | kiln bench - --sweep "
              "--device sim --repetitions 1 --json b"),
      AllOf(HasSubstr("is the fastest"), HasSubstr("1 by 256 threads")));
  const llvm::json::Object json = Json(Read("b"));
  const llvm::json::Array& plans =
      *json.getArray("sweep")->front().getAsObject()->getArray("plans");
  EXPECT_GT(plans.size(), 1);
  for (const llvm::json::Value& plan : plans)
    EXPECT_GT(plan.getAsObject()->getNumber("seconds"), 0);
}

TEST_F(KilnTest, SaysWhyThereIsNoGpu) {
  EXPECT_THAT(Succeed("kiln devices"),
              AllOf(HasSubstr("NVIDIA driver"), HasSubstr("\nsim ")));
  ExpectRefused("kiln run p.hlo --device cuda --output-dir d", "NVIDIA driver");
}

TEST_F(KilnTest, RunsOnVulkan) {
  EXPECT_THAT(Succeed("kiln devices"), HasSubstr("\nvulkan  GPU 0: llvmpipe"));
  EXPECT_THAT(Succeed("kiln translate p.hlo --to spirv"),
              HasSubstr("spirv.EntryPoint"));
  Succeed(
      "kiln run p.hlo --device vulkan --input x.npy --input n.npy --output-dir "
      "d");
  ExpectResults("d");
  EXPECT_GT(
      Json(Succeed(
               "KILN_DEVICE=vulkan kiln bench p.hlo --repetitions 1 --json -"))
          .getNumber("copy_bytes_per_second"),
      0);

  ExpectRefused("kiln translate p.hlo --to ptx --arch vulkan",
                "has no stage ptx");
  ExpectRefused("kiln run p.hlo --device vulkan --arch vulkan",
                "needs subgroup=32");
  ExpectRefused("kiln run p.hlo --device sim --arch vulkan",
                "--arch is vulkan");
  ExpectRefused("kiln run p.hlo --device vulkan --stats s.json",
                "use --device sim");
  ExpectRefused("KILN_VULKAN_GPU=1 kiln run p.hlo --device vulkan",
                "expected a number below 1");
  ExpectRefused("KILN_VULKAN_LOADER=./none.so kiln run p.hlo --device vulkan",
                "no Vulkan loader");
  ExpectRefused("VK_DRIVER_FILES=none.json kiln run p.hlo --device vulkan",
                "no driver");
}

TEST_F(KilnTest, CompilesAFileAgainForAnotherKindOfDevice) {
  for (const auto& [arch, device] :
       {std::pair("vulkan", "vulkan"), std::pair("vulkan", "sim"),
        std::pair("sm_90", "vulkan")}) {
    const Outcome outcome = Shell(
        absl::StrCat("rm -rf d; kiln compile p.hlo -o p.kiln --arch ", arch,
                     " && kiln run p.kiln --input x.npy --input n.npy "
                     "--output-dir d --device ",
                     device));
    EXPECT_THAT(outcome.err, HasSubstr("compiled it again"));
    ExpectResults("d");
  }
}

// Its two launches share a kernel, which is for subgroups of 8.
TEST_F(KilnTest, RunsSpirvOfFormatVersion3) {
  EXPECT_THAT(
      Succeed(
          R"(LP_NATIVE_VECTOR_WIDTH=256 kiln run "$ROOT"/tools/testdata/spirv.v3.kiln )"
          "--device vulkan --check"),
      HasSubstr("f32[1500]"));
}

// The fake driver launches real kernels, but they compute nothing.
TEST_F(KilnTest, PrefersAGpu) {
  EXPECT_THAT(Succeed("gpu kiln devices"), HasSubstr("GPU 0: "));
  const llvm::json::Object json = Json(Succeed(
      "export KILN_ARCH=sm_80; gpu kiln bench p.hlo --repetitions 1 --json -"));
  EXPECT_EQ(json.getBoolean("simulated"), false);
  EXPECT_EQ(json.getString("architecture"), "sm_90");
  EXPECT_GT(json.getNumber("copy_bytes_per_second"), 0);

  ExpectRefused("gpu kiln run p.hlo --check --output-dir d",
                "result 0 differs from the evaluator's");
  Succeed("export KILN_GRAPHS=always; gpu kiln run p.hlo --runs 3");
  ExpectRefused("gpu kiln run p.hlo --stats s.json", "use --device sim");
  ExpectRefused("gpu kiln run p.hlo --arch sm_80", "--arch is sm_80");
}

}  // namespace
}  // namespace kiln
