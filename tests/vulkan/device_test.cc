// The `vulkan` device: memory, events and command buffers.

#include "runtime/device.h"

#include <cstdint>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/literal.h"
#include "base/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/executable.h"
#include "runtime/executable_file.h"
#include "runtime/graph.h"
#include "runtime/run.h"
#include "target/device_spec.h"
#include "tests/cases/case.h"
#include "tests/simulate.h"
#include "tests/vulkan/lavapipe.h"

namespace kiln::tests {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

using DeviceTest = LavapipeTest;

Literal Bytes(int64_t count, uint64_t seed) {
  return RandomBits(Shape(ElementType::kU8, {count}), seed);
}

Case Chain() {
  return Case("chain")
      .Input("x", "s32[1000]")
      .Let(
          "a = negate(x) b = opt-barrier(a) c = multiply(b, x) d = "
          "opt-barrier(c)")
      .Output("add(d, b)")
      .Output("reverse(x), dimensions={0}");
}

// Through the staging memory, and from buffer to buffer at odd offsets.
void ExpectRoundTrip(Device& device, int64_t size_bytes, uint64_t seed) {
  const Literal sent = Bytes(size_bytes, seed);
  Literal received(sent.shape());
  ASSERT_OK_AND_ASSIGN(const auto first, device.Allocate(size_bytes));
  ASSERT_OK_AND_ASSIGN(const auto second, device.Allocate(size_bytes + 3));
  ASSERT_OK_AND_ASSIGN(const auto stream, device.CreateStream());
  const DeviceSpan odd = second->span().Subspan(3, size_bytes);
  ASSERT_OK(stream->Upload(sent.bytes(), first->span()));
  ASSERT_OK(stream->Copy(first->span(), odd));
  ASSERT_OK(stream->Download(odd, received.mutable_bytes()));
  EXPECT_TRUE(received == sent) << size_bytes;
}

TEST_F(DeviceTest, MovesBytes) {
  for (const int64_t size_bytes : {0, 1, 4099, 9'000'001})
    ExpectRoundTrip(device(), size_bytes, 0);
}

TEST_F(DeviceTest, ServesSeveralThreads) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int seed = 0; seed < 4; ++seed) {
    threads.emplace_back([this, seed] {
      for (int i = 0; i < 30; ++i)
        ExpectRoundTrip(device(), 1 + 20011 * i, seed);
    });
  }
}

TEST_F(DeviceTest, WorksOnAfterErrors) {
  EXPECT_TRUE(
      absl::IsResourceExhausted(device().Allocate(int64_t{1} << 50).status()));
  ASSERT_OK_AND_ASSIGN(auto buffer, device().Allocate(16));
  ASSERT_OK_AND_ASSIGN(const auto stream, device().CreateStream());
  const DeviceSpan span = buffer->span();
  EXPECT_THAT(stream->Upload(Bytes(17, 0).bytes(), span.Subspan(0, 17)),
              FailsWith("in no buffer"));
  buffer = nullptr;
  EXPECT_THAT(stream->Upload(Bytes(16, 0).bytes(), span),
              FailsWith("in no buffer"));
  ExpectRoundTrip(device(), 100, 0);
}

TEST_F(DeviceTest, EventsTimeTheWorkBetweenThem) {
  ASSERT_OK_AND_ASSIGN(const auto buffer, device().Allocate(1 << 24));
  ASSERT_OK_AND_ASSIGN(const auto start, device().CreateEvent());
  ASSERT_OK_AND_ASSIGN(const auto end, device().CreateEvent());
  ASSERT_OK_AND_ASSIGN(const auto stream, device().CreateStream());
  EXPECT_THAT(end->SecondsSince(*start), FailsWith("no time"));
  for (int i = 0; i < 2; ++i) {
    ASSERT_OK(stream->Record(*start));
    ASSERT_OK(stream->Copy(buffer->span().Subspan(0, 1 << 23),
                           buffer->span().Subspan(1 << 23, 1 << 23)));
    ASSERT_OK(stream->Record(*end));
    ASSERT_OK_AND_ASSIGN(const double seconds, end->SecondsSince(*start));
    EXPECT_GT(seconds, 0);
    EXPECT_LT(seconds, 60);
  }
}

TEST_F(DeviceTest, ReplaysAtOldAndNewAddresses) {
  ASSERT_OK_AND_ASSIGN(const Reference reference, Chain().MakeReference());
  ASSERT_OK_AND_ASSIGN(const Executable executable, Compile(*reference.module));
  ASSERT_OK_AND_ASSIGN(
      Invocation first,
      Invocation::Create(device(), executable, reference.arguments));
  // Each has its own memory, which is freed before the next.
  for (int i = 0; i < 8; ++i) {
    ASSERT_OK_AND_ASSIGN(
        Invocation other,
        Invocation::Create(device(), executable, reference.arguments));
    for (int run = 0; run < 1 + i % 2 * 100; ++run)
      ASSERT_OK(first.program().Enqueue(other.stream(), other.buffers()));
    ASSERT_OK_AND_ASSIGN(const std::vector<Literal> results,
                         other.DownloadResults());
    EXPECT_TRUE(results[0] == reference.results[0].value) << i;
  }
}

// So the layer's silence in all other tests means something.
TEST_F(DeviceTest, TheLayerSeesAMissingDependency) {
  ASSERT_OK_AND_ASSIGN(
      const Reference reference,
      Case("negate").Input("x", "s32[64]").Output("negate(x)").MakeReference());
  ASSERT_OK_AND_ASSIGN(const Executable executable, Compile(*reference.module));
  ASSERT_OK_AND_ASSIGN(
      const auto kernel,
      device().LoadKernel(executable.kernels[0], device().info().spec));
  ASSERT_OK_AND_ASSIGN(const auto buffer, device().Allocate(768));
  const BufferSlice a = {0, 0, 256}, b = {0, 256, 256}, c = {0, 512, 256};
  std::vector<GraphNode> nodes = {{LaunchNode{kernel.get()}, {a, b}},
                                  {LaunchNode{kernel.get()}, {b, c}, {0}}};
  ASSERT_OK(device().graph_factory()->Create(nodes, {buffer->span()}));
  EXPECT_THAT(TakeMessages(), IsEmpty());
  nodes[1].after.clear();
  ASSERT_OK(device().graph_factory()->Create(nodes, {buffer->span()}));
  EXPECT_THAT(TakeMessages(), Contains(HasSubstr("READ-AFTER-WRITE")));
}

TEST_F(DeviceTest, RunsAStoredProgramOnlyIfItSuits) {
  ASSERT_OK_AND_ASSIGN(const Reference reference, Chain().MakeReference());
  ASSERT_OK_AND_ASSIGN(const Executable compiled,
                       Compile(*reference.module, ":f64=0"));
  ASSERT_OK_AND_ASSIGN(const std::string bytes, SerializeExecutable(compiled));
  ASSERT_OK_AND_ASSIGN(Executable stored, ParseExecutable(bytes));
  EXPECT_TRUE(stored == compiled);
  EXPECT_OK(RunAndCompare(device(), stored, reference));
  EXPECT_THAT(RunAndCompare(*CreateStrictSimulator(), stored, reference),
              FailsWith("vulkan"));

  stored.kernels[0].bindings[0] = 99;
  EXPECT_THAT(RunAndCompare(device(), stored, reference), FailsWith("binding"));
  ASSERT_OK_AND_ASSIGN(const Executable wide,
                       Compile(*reference.module, ":subgroup=64"));
  EXPECT_THAT(RunAndCompare(device(), wide, reference),
              FailsWith("needs subgroup=64"));
}

}  // namespace
}  // namespace kiln::tests
