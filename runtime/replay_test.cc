// Graphs, from LoadedExecutable down to the fake driver.

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/status.h"
#include "base/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/cuda/testing/fake_cuda.h"
#include "runtime/cuda/testing/fixture.h"
#include "runtime/custom_call.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "runtime/loaded_executable.h"

namespace kiln {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Thunks = std::vector<Thunk>;

// Every program has this many allocations, and each holds one number.
constexpr int64_t kCells = 8;
using Cells = std::vector<uint32_t>;
enum : uint8_t { kMix, kCountDown, kNothing, kClustered, kShared };

BufferSlice Cell(int64_t index) { return {index, 0, sizeof(uint32_t)}; }
BufferSlice Pred(int64_t index) { return {index, 0, 1}; }

// to = 3 to + from, so that order matters.
Thunk Mix(int64_t from, int64_t to, int64_t kernel = kMix) {
  return {"mix",
          LaunchThunk{kernel, {{Cell(from), true}, {Cell(to), true, true}}}};
}

// Runs `body` as often as the counter says, and leaves that 0.
Thunk CountedDown(int64_t counter, int64_t predicate, Thunks body) {
  const Thunk test = {"test", LaunchThunk{kCountDown,
                                          {{Cell(counter), true, true},
                                           {Cell(predicate), false, true}}}};
  return {"loop", WhileThunk{Pred(predicate), {}, {test}, std::move(body)}};
}

Thunk Repeat(int64_t trips, Thunks body) {
  return {"repeat", WhileThunk{Pred(0), trips, {}, std::move(body)}};
}

Thunk Choose(BufferSlice selector, std::vector<Thunks> branches) {
  return {"choose", ConditionalThunk{selector, std::move(branches)}};
}

Thunk CallHost() { return {"call", CustomCallThunk{"nothing"}}; }

// It writes only the upper half of the cells.
Thunks RandomThunks(std::mt19937& random, int depth) {
  auto below = [&](int64_t end) {
    return static_cast<int64_t>(random() % end);
  };
  auto inner = [&] { return RandomThunks(random, depth - 1); };
  Thunks thunks(below(7));
  for (Thunk& thunk : thunks) {
    const int64_t to = kCells / 2 + below(kCells / 2);
    const int64_t from = (to + 1 + below(kCells - 1)) % kCells;
    switch (below(depth > 0 ? 14 : 10)) {
      case 0:
        thunk = {"copy", CopyThunk{Cell(from), Cell(to)}};
        break;
      case 1:
        thunk = below(2) ? Mix(from, to, kNothing) : CallHost();
        break;
      case 2:
        thunk = Mix(from, to, kClustered);
        break;
      case 10:
        thunk = Repeat(below(depth == 1 ? 70 : 4), inner());
        break;
      case 11:
        thunk = CountedDown(depth, 0, inner());
        break;
      case 12:
        thunk = Choose(Pred(from), {inner(), inner()});
        break;
      case 13:
        thunk = Choose(Cell(from), {inner(), inner(), inner()});
        break;
      default:
        thunk = Mix(from, to);
    }
  }
  return thunks;
}

// A loaded program, and memory in which its cells can move about.
class Runner {
 public:
  explicit Runner(Thunks thunks) {
    const Kernel mix = {
        .name = "mix", .argument_count = 2, .cubin = "cubin 90 mix"};
    executable_.kernels.assign(5, mix);
    executable_.kernels[kCountDown].name = "count";
    executable_.kernels[kCountDown].cubin = "cubin 90 count";
    executable_.kernels[kNothing].grid.y = 0;
    executable_.kernels[kClustered].grid.x = 4;
    executable_.kernels[kClustered].cluster_blocks = 2;
    executable_.kernels[kShared].name = "shared";
    executable_.kernels[kShared].cubin = "cubin 90 shared";
    executable_.kernels[kShared].scalars = {7, -1};
    executable_.allocations.assign(kCells, {.size_bytes = sizeof(uint32_t)});
    executable_.thunks = std::move(thunks);
  }

  absl::Status Load(absl::StatusOr<std::unique_ptr<Device>> device) {
    KILN_ASSIGN_OR_RETURN(device_, std::move(device));
    CustomCallRegistry targets;
    KILN_RETURN_IF_ERROR(targets.Register(
        "nothing", [](const CustomCall&) { return absl::OkStatus(); }));
    KILN_ASSIGN_OR_RETURN(
        LoadedExecutable program,
        LoadedExecutable::Load(*device_, executable_, {}, targets));
    program_ = std::make_unique<LoadedExecutable>(std::move(program));
    KILN_ASSIGN_OR_RETURN(memory_, device_->Allocate(1 << 14));
    KILN_ASSIGN_OR_RETURN(stream_, device_->CreateStream());
    return absl::OkStatus();
  }

  // `places` moves some of the cells, each to an address of its own.
  absl::StatusOr<Cells> Run(Cells cells = Cells(kCells, 1),
                            std::map<int64_t, int64_t> places = {}) {
    std::vector<DeviceSpan> spans(kCells);
    auto bytes = [&](int64_t i) {
      return absl::MakeSpan(reinterpret_cast<std::byte*>(&cells[i]),
                            sizeof(uint32_t));
    };
    for (int64_t i = 0; i < kCells; ++i) {
      spans[i] = memory_->span().Subspan(
          (places[i] * kCells + i) * kSliceAlignmentBytes, sizeof(uint32_t));
      KILN_RETURN_IF_ERROR(stream_->Upload(bytes(i), spans[i]));
    }
    KILN_RETURN_IF_ERROR(program_->Enqueue(*stream_, spans));
    for (int64_t i = 0; i < kCells; ++i)
      KILN_RETURN_IF_ERROR(stream_->Download(spans[i], bytes(i)));
    return cells;
  }

 private:
  Executable executable_ = {.architecture = "sm_90"};
  std::unique_ptr<Device> device_;
  std::unique_ptr<LoadedExecutable> program_;
  std::unique_ptr<DeviceBuffer> memory_;
  std::unique_ptr<Stream> stream_;
};

class ReplayTest : public cuda::FakeCudaTest {
 protected:
  void SetUp() override {
    FakeCudaTest::SetUp();
    RegisterKernels();
  }

  void RegisterKernels() {
    auto on_numbers = [](auto function) {
      return cuda::FakeKernel{
          2, [function](cuda::FakeKernel::Arguments memory) {
            function(*reinterpret_cast<uint32_t*>(memory[0].data()),
                     *reinterpret_cast<uint32_t*>(memory[1].data()));
            return CUDA_SUCCESS;
          }};
    };
    fake().kernels["mix"] =
        on_numbers([](uint32_t from, uint32_t& to) { to = 3 * to + from; });
    fake().kernels["shared"] = {.argument_count = 2, .scalar_count = 2};
    fake().kernels["count"] = on_numbers([](uint32_t& left, uint32_t& again) {
      again = left > 0 ? 1 : 0;
      left -= again;
    });
  }

  // Since the last time that this was asked.
  int Calls(const std::string& function) {
    return std::exchange(fake().calls[function], 0);
  }
  // The times that the host waited for a value, in one run.
  int ReadBacks() {
    return Calls("cuMemcpyDtoHAsync") - static_cast<int>(kCells);
  }

  static Thunks Chain() { return {Mix(0, 1), Mix(1, 2), Mix(2, 3)}; }
  static Cells AfterChain() { return {1, 4, 7, 10, 1, 1, 1, 1}; }
};

TEST_F(ReplayTest, RandomProgramsMeanWhatTheyDoWithoutGraphs) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    fake().version = seed % 5 == 0 ? 12040 : 12080;
    const Thunks thunks = RandomThunks(random, /*depth=*/3);
    Runner plain(thunks);
    Runner replayed(thunks);
    ASSERT_OK(plain.Load(Open(0, GraphUse::kOff)));
    ASSERT_OK(replayed.Load(
        Open(0, seed % 3 == 0 ? GraphUse::kAuto : GraphUse::kAlways)));
    for (int run = 0; run < 6; ++run) {
      Cells cells(kCells);
      std::map<int64_t, int64_t> places;
      for (int64_t i = 0; i < kCells; ++i) {
        cells[i] = random() % 4;
        places[i] = random() % 4 == 0 ? 1 : 0;
      }
      ASSERT_OK_AND_ASSIGN(const Cells expected, plain.Run(cells));
      ASSERT_OK_AND_ASSIGN(const Cells actual, replayed.Run(cells, places));
      ASSERT_EQ(actual, expected) << "seed " << seed << ", run " << run;
    }
  }
  for (const char* function :
       {"cuGraphAddNode", "cuGraphAddEmptyNode",
        "cuGraphKernelNodeSetAttribute", "cuGraphExecKernelNodeSetParams"}) {
    EXPECT_GT(Calls(function), 20) << function;
  }
}

TEST_F(ReplayTest, MakesAGraphOnlyWhereItPays) {
  Thunks thunks = Chain();
  thunks.insert(thunks.end(), {CallHost(), Mix(3, 4), Mix(4, 5)});
  Runner runner(thunks);
  ASSERT_OK(runner.Load(Open()));
  ASSERT_OK(runner.Run());
  EXPECT_EQ(Calls("cuGraphCreate"), 0);
  EXPECT_EQ(Calls("cuLaunchKernelEx"), 5);
  for (int run = 0; run < 3; ++run) ASSERT_OK(runner.Run());
  EXPECT_EQ(Calls("cuGraphCreate"), 1);
  EXPECT_EQ(Calls("cuGraphLaunch"), 3);
  EXPECT_EQ(Calls("cuLaunchKernelEx"), 3 * 2);
}

TEST_F(ReplayTest, ScalarsFollowTheAddresses) {
  for (const GraphUse graphs : {GraphUse::kOff, GraphUse::kAlways}) {
    Runner runner({Mix(0, 1, kShared)});
    ASSERT_OK(runner.Load(Open(0, graphs)));
    ASSERT_OK(runner.Run());
    ASSERT_OK(runner.Run(Cells(kCells, 1), {{1, 1}}));
    EXPECT_THAT(std::exchange(fake().scalars, {}), ElementsAre(7, -1, 7, -1));
  }
}

TEST_F(ReplayTest, PatchesOnlyWhatMoved) {
  Runner runner(Chain());
  ASSERT_OK(runner.Load(Open(0, GraphUse::kAlways)));
  for (int64_t place = 0; place < 10; ++place) {
    EXPECT_EQ(runner.Run(Cells(kCells, 1), {{3, place}, {7, place}})
                  .value_or(Cells()),
              AfterChain());
  }
  EXPECT_EQ(Calls("cuGraphCreate"), 1);
  EXPECT_EQ(Calls("cuGraphExecKernelNodeSetParams"), 9);
}

TEST_F(ReplayTest, KeepsAGraphForAddressesThatRecur) {
  Runner runner(Chain());
  ASSERT_OK(runner.Load(Open()));
  for (int64_t run = 0; run < 20; ++run) {
    if (run == 10) Calls("cuGraphExecKernelNodeSetParams");
    EXPECT_EQ(runner.Run(Cells(kCells, 1), {{1, run % 3}}).value_or(Cells()),
              AfterChain());
  }
  EXPECT_EQ(Calls("cuGraphCreate"), 3);
  EXPECT_EQ(Calls("cuGraphExecKernelNodeSetParams"), 0);
}

TEST_F(ReplayTest, IdleGraphsGiveWay) {
  Runner runner(Chain());
  ASSERT_OK(runner.Load(Open()));
  for (int64_t run = 0; run < 60; ++run) {
    if (run == 50) Calls("cuGraphExecKernelNodeSetParams");
    const int64_t place = run < 20 ? run % 4 : 4 + run % 2;
    EXPECT_EQ(runner.Run(Cells(kCells, 1), {{1, place}}).value_or(Cells()),
              AfterChain());
  }
  EXPECT_EQ(Calls("cuGraphCreate"), 4);
  EXPECT_EQ(Calls("cuGraphExecKernelNodeSetParams"), 0);
}

TEST_F(ReplayTest, AddressesThatRecurNeedNoPatch) {
  Runner runner(Chain());
  ASSERT_OK(runner.Load(Open()));
  fake().injected["cuGraphExecKernelNodeSetParams"] = {
      CUDA_SUCCESS, CUDA_ERROR_NOT_SUPPORTED};
  for (int64_t run = 0; run < 20; ++run) {
    if (run == 10) Calls("cuGraphLaunch");
    EXPECT_EQ(runner.Run(Cells(kCells, 1), {{1, run % 2}}).value_or(Cells()),
              AfterChain());
  }
  EXPECT_EQ(Calls("cuGraphExecKernelNodeSetParams"), 2);
  EXPECT_EQ(Calls("cuGraphLaunch"), 10);
}

TEST_F(ReplayTest, AShortLoopNeedsNoLoopNode) {
  for (const int64_t trips : {0, 1, 21, 22, 101}) {
    Runner plain({Repeat(trips, Chain())});
    Runner replayed({Repeat(trips, Chain())});
    ASSERT_OK(plain.Load(Open(0, GraphUse::kOff)));
    ASSERT_OK(replayed.Load(Open(0, GraphUse::kAlways)));
    ASSERT_OK_AND_ASSIGN(const Cells expected, plain.Run());
    EXPECT_EQ(replayed.Run().value_or(Cells()), expected) << trips;
    EXPECT_EQ(Calls("cuGraphAddNode"), trips < 22 ? 0 : 1) << trips;
  }
}

TEST_F(ReplayTest, LoopsStayOnTheDeviceWhereTheyCan) {
  auto read_backs_and_graphs = [&](const Thunks& body) -> std::vector<int> {
    Runner runner({CountedDown(6, 7, body)});
    EXPECT_OK(runner.Load(Open()));
    EXPECT_OK(runner.Run(Cells(kCells, 5)));
    ReadBacks();
    EXPECT_EQ(Calls("cuGraphLaunch"), 4) << "the body, from its second trip";
    EXPECT_OK(runner.Run(Cells(kCells, 5)));
    return {ReadBacks(), Calls("cuGraphLaunch")};
  };
  Thunks body = Chain();
  EXPECT_THAT(read_backs_and_graphs(body), ElementsAre(0, 1));
  fake().version = 12000;
  EXPECT_THAT(read_backs_and_graphs(body), ElementsAre(6, 5));
  fake().version = 13000;
  body.push_back(CallHost());
  EXPECT_THAT(read_backs_and_graphs(body), ElementsAre(6, 5));
}

TEST_F(ReplayTest, ALongLoopMovesToTheDeviceInItsFirstRun) {
  Runner plain({CountedDown(6, 7, Chain())});
  Runner replayed({CountedDown(6, 7, Chain())});
  ASSERT_OK(plain.Load(Open(0, GraphUse::kOff)));
  ASSERT_OK(replayed.Load(Open()));
  ASSERT_OK_AND_ASSIGN(const Cells expected, plain.Run(Cells(kCells, 100)));
  EXPECT_EQ(ReadBacks(), 101);
  EXPECT_EQ(replayed.Run(Cells(kCells, 100)).value_or(Cells()), expected);
  EXPECT_EQ(ReadBacks(), 8);
}

TEST_F(ReplayTest, ARefusedGraphChangesNoResult) {
  const Thunks thunks = {CountedDown(6, 7, Chain()),
                         {"copy", CopyThunk{Cell(0), Cell(4)}}};
  auto session = [&](GraphUse use) -> absl::Status {
    Runner runner(thunks);
    KILN_RETURN_IF_ERROR(runner.Load(Open(0, use)));
    for (int64_t place = 0; place < 4; ++place) {
      KILN_ASSIGN_OR_RETURN(const Cells cells,
                            runner.Run(Cells(kCells, 1), {{1, place}}));
      EXPECT_THAT(cells, ElementsAre(1, 4, 7, 10, 1, 1, 0, 0));
    }
    return absl::OkStatus();
  };
  for (const char* function :
       {"cuGraphCreate", "cuGraphAddKernelNode", "cuGraphAddNode",
        "cuGraphConditionalHandleCreate", "cuGraphInstantiateWithFlags",
        "cuGraphExecKernelNodeSetParams", "cuGraphLaunch"}) {
    fake().injected[function] = {CUDA_ERROR_NOT_SUPPORTED};
    EXPECT_OK(session(GraphUse::kAuto));
    fake().injected[function] = {CUDA_ERROR_NOT_SUPPORTED};
    EXPECT_THAT(session(GraphUse::kAlways), FailsWith(function));
    EXPECT_THAT(Reset(), IsEmpty()) << function;
    RegisterKernels();
  }
}

}  // namespace
}  // namespace kiln
