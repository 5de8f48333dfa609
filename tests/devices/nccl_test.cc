// Several GPUs, with stand-ins for the driver and for NCCL. Kernels do nothing
// there, so the programs have none.

#include <dlfcn.h>

#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "base/literal.h"
#include "base/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/async/async_device.h"
#include "runtime/collective_stream.h"
#include "runtime/cuda/testing/fake_nccl.h"
#include "runtime/cuda/testing/fixture.h"
#include "tests/devices/programs.h"

namespace kiln::tests {
namespace {

namespace fs = std::filesystem;

class NcclTest : public cuda::FakeCudaTest {
 protected:
  void SetUp() override {
    FakeCudaTest::SetUp();
    const fs::path library =
        fs::absolute("runtime/cuda/testing/libfake_nccl.so");
    const fs::path wheels = fs::path(testing::TempDir()) / "nvidia";
    if (fs::create_directories(wheels / "nccl/lib"))
      fs::create_symlink(library, wheels / "nccl/lib/libnccl.so.2");
    setenv("KILN_NVIDIA_DIR", wheels.c_str(), /*overwrite=*/1);
    nccl_ = std::construct_at(reinterpret_cast<decltype(cuda::KilnFakeNccl)*>(
        dlsym(dlopen(library.c_str(), RTLD_NOW), "KilnFakeNccl"))());
    fake().gpus.resize(4);
    for (int ordinal = 0; ordinal < 4; ++ordinal) {
      ASSERT_OK_AND_ASSIGN(owned_.emplace_back(), Open(ordinal));
      gpus_.push_back(owned_.back().get());
    }
  }

  void TearDown() override {
    owned_.clear();
    EXPECT_EQ(nccl_->communicators_alive, 0);
    FakeCudaTest::TearDown();
  }

  // Starts an all-reduce as the first of some devices, and nobody else. Returns
  // what the GPU says once NCCL has been aborted.
  absl::Status StartAlone(const Dims& group, std::chrono::milliseconds timeout,
                          int later_error = 0) {
    Device& gpu = *gpus_[0];
    KILN_ASSIGN_OR_RETURN(const auto memory, gpu.Allocate(32));
    KILN_ASSIGN_OR_RETURN(const auto collectives,
                          CollectiveStream::Create(gpu));
    KILN_ASSIGN_OR_RETURN(const auto stream, gpu.CreateStream());
    const Member self(
        std::make_shared<Team>(Team::Options{.ids = group, .timeout = timeout}),
        0);
    const Shape shape(ElementType::kF32, {4});
    const CollectiveThunk thunk = {
        {CollectiveKind::kAllReduce, Reduction::kSum, {group}},
        {{{0, 0, 16}, shape}},
        {{{0, 16, 16}, shape}}};
    nccl_->stalls = true;
    KILN_RETURN_IF_ERROR(
        collectives->Start(thunk, {memory->span()}, self, *stream));
    nccl_->async_error = later_error;
    while (nccl_->aborts == 0)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return stream->Synchronize();
  }

  cuda::FakeNccl* nccl_ = nullptr;
  std::vector<std::unique_ptr<Device>> owned_;
  std::vector<Device*> gpus_;
};

TEST_F(NcclTest, EachCollectiveGivesTheSimulatorsValues) {
  ASSERT_OK_AND_ASSIGN(const Compilation compiled,
                       CompileForDevices("replica_count=4", R"(
    x = f32[8] parameter(0)
    n = s32[3] parameter(1)
    a = f32[8] all-reduce(x), replica_groups={}, to_apply=sum
    b = f32[4] reduce-scatter(x), replica_groups={{3,0},{1,2}}, dimensions={0}, to_apply=product
    c = s32[12] all-gather(n), replica_groups={{2,0,3,1}}, dimensions={0}
    d = f32[8] all-to-all(x), replica_groups={}, dimensions={0}
    e = s32[3] collective-broadcast(n), replica_groups={{3,0},{1,2}}
    f = f32[8] collective-permute(d), source_target_pairs={{0,1},{1,3},{3,0},{2,2}}
    g = s32[3] all-reduce(n), replica_groups={}, to_apply=most.s32
    h = s32[3] all-reduce(n), replica_groups={}, to_apply=least.s32
    id = u32[] replica-id()
    t = (f32[8], f32[4], s32[12], s32[3], f32[8], s32[3], s32[3], u32[]) tuple(a, b, c, e, f, g, h, id))"));
  ASSERT_THAT(compiled.executable.kernels, testing::IsEmpty());
  ASSERT_OK_AND_ASSIGN(const Values want, RunOnSim(compiled.executable));
  ASSERT_OK_AND_ASSIGN(const Values got, RunOn(gpus_, compiled.executable));
  EXPECT_EQ(got, want);
  EXPECT_EQ(nccl_->groups, 4 * 8);
  // Each device is in three distinct groups.
  EXPECT_EQ(nccl_->communicators_made, 4 * 3);
}

// The driver runs work only when something waits for it, so a missing wait
// between the two streams leaves poison.
TEST_F(NcclTest, TheStreamsWaitForEachOther) {
  ASSERT_OK_AND_ASSIGN(const Compilation compiled,
                       CompileForDevices("replica_count=1", R"(
    x = f32[2] parameter(0)
    a = f32[2] all-reduce(x), replica_groups={}, to_apply=sum
    b = f32[2] all-gather(a), replica_groups={}, dimensions={0}
    t = (f32[2], f32[2], f32[2]) tuple(a, a, b))",
                                         /*opt=*/0));
  ASSERT_OK_AND_ASSIGN(const Values got,
                       RunOn({gpus_[0]}, compiled.executable));
  EXPECT_EQ(got, (Values{{1, 2, 1, 2, 1, 2}}));
  EXPECT_EQ(nccl_->groups, 2);
}

TEST_F(NcclTest, APeerThatNeverArrives) {
  EXPECT_THAT(StartAlone({0, 1}, std::chrono::milliseconds(30)),
              FailsWith("waited 0.03 s for the start of NCCL's all-reduce"));
  EXPECT_EQ(nccl_->aborts, 1);
}

TEST_F(NcclTest, ACollectiveThatNeverEnds) {
  EXPECT_THAT(StartAlone({0}, std::chrono::milliseconds(30)),
              FailsWith("lost the GPU: waited 0.03 s for NCCL's all-reduce"));
}

TEST_F(NcclTest, APeerThatDies) {
  EXPECT_THAT(StartAlone({0}, kDefaultPeerTimeout, /*later_error=*/6),
              FailsWith("remote process exited"));
}

// An aborted kernel hands wrong values to its peers, which may then end.
TEST_F(NcclTest, AnAbortFailsTheWholeTeam) {
  const auto team = std::make_shared<Team>(Team::Options{.ids = {0, 1}});
  const Shape shape(ElementType::kF32, {4});
  const CollectiveThunk thunk = {
      {CollectiveKind::kAllReduce, Reduction::kSum, {{0}, {1}}},
      {{{0, 0, 16}, shape}},
      {{{0, 16, 16}, shape}}};
  const Member members[] = {{team, 0}, {team, 1}};
  nccl_->async_error = 6;
  for (const Member& self : members) {
    Device& gpu = *gpus_[self.number()];
    ASSERT_OK_AND_ASSIGN(const auto memory, gpu.Allocate(32));
    ASSERT_OK_AND_ASSIGN(const auto collectives, CollectiveStream::Create(gpu));
    ASSERT_OK_AND_ASSIGN(const auto stream, gpu.CreateStream());
    const absl::Status started =
        collectives->Start(thunk, {memory->span()}, self, *stream);
    EXPECT_THAT(started, FailsWith("remote process exited")) << self.number();
    EXPECT_THAT(gpu.Allocate(1), FailsWith("lost the GPU")) << self.number();
    nccl_->async_error = 0;
  }
}

TEST_F(NcclTest, ACopyBetweenGpus) {
  ASSERT_OK_AND_ASSIGN(const auto first,
                       AsyncDevice::Create(std::move(owned_[0])));
  ASSERT_OK_AND_ASSIGN(const auto second,
                       AsyncDevice::Create(std::move(owned_[1])));
  const Literal want =
      Literal::FromDoubles({ElementType::kF32, {3}}, {1, 2, 3});
  ASSERT_OK_AND_ASSIGN(
      const auto uploaded,
      first->Upload(want.bytes().data(), {4}, want.shape(), /*is_lent=*/false));
  ASSERT_OK_AND_ASSIGN(const auto copy,
                       second->CopyFrom(*first, *uploaded.array));
  uploaded.array->Delete();
  Literal got(want.shape());
  ASSERT_OK(second->Download(*copy, got.shape(), got.mutable_bytes().data())
                ->Await());
  EXPECT_EQ(got, want);
  EXPECT_EQ(fake().calls["cuMemcpyPeerAsync"], 1);
}

}  // namespace
}  // namespace kiln::tests
