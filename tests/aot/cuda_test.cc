// The runtime's use of the driver. The fake one loads real cubins, and launches
// them to no effect.

#include <cuda.h>

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "base/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/aot/device.h"
#include "runtime/cuda/testing/fixture.h"
#include "scaled_sum.h"
#include "softmax.h"
#include "tests/aot/embedder.h"
#include "views.h"

namespace kiln::tests {
namespace {

class AotCudaTest : public cuda::FakeCudaTest {
 protected:
  std::unique_ptr<Embedder> OpenGpu(int compute_capability) {
    fake().has_null_stream = true;
    fake().gpus = {{.compute_capability = compute_capability}};
    return std::make_unique<Embedder>(
        aot::OpenCuda(0, kLibrary).value().release());
  }

  static absl::Status Call(Embedder& embedder, const Function& function,
                           const Example& example, int64_t offset_bytes = 0) {
    std::vector<KilnArray> inputs;
    inputs.reserve(example.inputs.size());
    for (const Literal& input : example.inputs)
      inputs.push_back(embedder.Upload(input, offset_bytes));
    return embedder.Call(function, inputs, example.results).status();
  }

  static Example Matrix(int64_t rows, int64_t columns) {
    const Literal zeros(Shape(ElementType::kF32, {rows, columns}));
    return {{zeros}, {zeros}};
  }

  int Calls(const char* function) {
    return std::exchange(fake().calls[function], 0);
  }
};

TEST_F(AotCudaTest, TransfersKeepTheirBytes) {
  const std::unique_ptr<Embedder> gpu = OpenGpu(90);
  const Literal input = ExampleOf("views", {2, 5, 8}).inputs[0];
  EXPECT_TRUE(gpu->Download(gpu->Upload(input), input.type()) == input);
  EXPECT_STREQ(KilnDeviceKind(gpu->context.device), "cuda");
}

TEST_F(AotCudaTest, LoadsEachKernelAndConstantOnce) {
  const std::unique_ptr<Embedder> gpu = OpenGpu(89);
  const Example example = ExampleOf("views", {2, 5, 8});
  ASSERT_OK(Call(*gpu, Wrap(views), example));
  ASSERT_OK(Call(*gpu, Wrap(views), example, /*offset_bytes=*/4));
  EXPECT_EQ(Calls("cuModuleLoadDataEx"), 1);
  EXPECT_EQ(Calls("cuLaunchKernelEx"), 2);
  EXPECT_EQ(Calls("cuMemcpyHtoD"), 2 * 4 + 1);
  EXPECT_EQ(Calls("cuMemcpyDtoDAsync"), 4);
}

// The fake driver refuses a cluster before sm_90, and an empty grid.
TEST_F(AotCudaTest, TakesTheCodeThatSuitsTheGpu) {
  for (const int capability : {80, 86, 90}) {
    const std::unique_ptr<Embedder> gpu = OpenGpu(capability);
    EXPECT_OK(Call(*gpu, Wrap(softmax), Matrix(2, 131072)));
    EXPECT_OK(Call(*gpu, Wrap(softmax), Matrix(0, 8)));
    EXPECT_EQ(Calls("cuLaunchKernelEx"), 1);
  }
}

TEST_F(AotCudaTest, SaysWhatToCompileFor) {
  const std::unique_ptr<Embedder> gpu = OpenGpu(80);
  EXPECT_THAT(
      Call(*gpu, Wrap(views), ExampleOf("views", {1, 1, 1})),
      FailsWith(
          "the device is sm_80, but the code is for sm_86, sim; add sm_80"));
  EXPECT_THAT(
      Call(*gpu, Wrap(scaled_sum), BroadcastExample("scaled_sum", {{}, {}})),
      FailsWith("the code is for sim"));
  EXPECT_THAT(aot::OpenCuda(1, kLibrary), FailsWith("there is no GPU 1"));
}

TEST_F(AotCudaTest, EachFailureOfTheDriverIsOneError) {
  const std::unique_ptr<Embedder> gpu = OpenGpu(86);
  const Example example = ExampleOf("views", {2, 5, 8});
  for (const char* function :
       {"cuMemcpyDtoDAsync", "cuModuleGetFunction", "cuLaunchKernelEx"}) {
    fake().injected[function] = {CUDA_ERROR_INVALID_VALUE};
    EXPECT_THAT(Call(*gpu, Wrap(views), example, /*offset_bytes=*/4),
                FailsWith(function));
  }
  EXPECT_OK(Call(*gpu, Wrap(views), example));
}

TEST_F(AotCudaTest, TheDefaultHooksUseTheGpusMemory) {
  const std::unique_ptr<Embedder> gpu = OpenGpu(90);
  const KilnArray logits = gpu->Upload(Matrix(4, 8).inputs[0]);
  const KilnContext context = {.version = KILN_CONTEXT_VERSION,
                               .device = gpu->context.device};
  KilnArray result;
  fake().injected["cuMemAlloc"] = {CUDA_ERROR_OUT_OF_MEMORY};
  EXPECT_EQ(softmax(&context, &logits, &result), KILN_RESOURCE_EXHAUSTED);
  ASSERT_EQ(softmax(&context, &logits, &result), KILN_OK);
  KilnFree(&context, result.data);
  EXPECT_EQ(Calls("cuMemFree"), 1);
}

}  // namespace
}  // namespace kiln::tests
