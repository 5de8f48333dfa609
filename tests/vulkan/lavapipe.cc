#include "tests/vulkan/lavapipe.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backend/compiler.h"
#include "base/file.h"
#include "base/status.h"
#include "base/testing.h"
#include "gmock/gmock.h"
#include "runtime/vulkan/vulkan_device.h"
#include "tests/simulate.h"

namespace kiln::tests {
namespace {

// Its complaints go to the test's log.
absl::Status Validate(const Kernel& kernel) {
  std::string path = ::testing::TempDir() + "/kernel.spv";
  KILN_RETURN_IF_ERROR(WriteFiles({{path, kernel.spirv}}));
  std::string tool = std::getenv("SPIRV_VAL"), flag = "--target-env",
              version = "vulkan1.3";
  char* const words[] = {tool.data(), flag.data(), version.data(), path.data(),
                         nullptr};
  pid_t child = 0;
  int outcome = -1;
  if (posix_spawn(&child, words[0], nullptr, nullptr, words, environ) == 0)
    waitpid(child, &outcome, 0);
  return outcome == 0 ? absl::OkStatus()
                      : Internal("%s fails spirv-val", kernel.name);
}

}  // namespace

void LavapipeTest::SetUp() {
  ASSERT_OK_AND_ASSIGN(
      device_, OpenVulkanDevice(
                   {.graphs = GraphUse::kAlways,
                    .on_validation_message = [this](std::string_view message) {
                      const std::lock_guard lock(mutex_);
                      messages_.emplace_back(message);
                    }}));
}

void LavapipeTest::TearDown() {
  // The layer reports leaks then.
  device_ = nullptr;
  EXPECT_THAT(TakeMessages(), ::testing::IsEmpty());
}

std::vector<std::string> LavapipeTest::TakeMessages() {
  const std::lock_guard lock(mutex_);
  return std::exchange(messages_, {});
}

absl::StatusOr<std::string> LavapipeTest::Translate(const HloModule& module,
                                                    std::string_view settings) {
  KILN_ASSIGN_OR_RETURN(
      const Compiler compiler,
      Compiler::Create(
          {.arch = absl::StrCat(device_->info().spec.name, settings)}));
  return compiler.Translate(module, CompileStage::kSpirv);
}

absl::StatusOr<Executable> LavapipeTest::Compile(const HloModule& module,
                                                 std::string_view settings,
                                                 CompileOptions options) {
  options.arch = absl::StrCat(device_->info().spec.name, settings);
  KILN_ASSIGN_OR_RETURN(const Compiler compiler, Compiler::Create(options));
  KILN_ASSIGN_OR_RETURN(Compilation compiled, compiler.Compile(module));
  for (const Kernel& kernel : compiled.executable.kernels)
    KILN_RETURN_IF_ERROR(Validate(kernel));
  return std::move(compiled.executable);
}

absl::StatusOr<Executable> LavapipeTest::Check(const Reference& reference,
                                               std::string_view settings,
                                               const CompileOptions& options) {
  KILN_ASSIGN_OR_RETURN(Executable executable,
                        Compile(*reference.module, settings, options));
  KILN_RETURN_IF_ERROR(
      RunAndCompare(*device_, executable, reference, /*shuffles=*/false));
  return executable;
}

}  // namespace kiln::tests
