#ifndef KILN_TESTS_VULKAN_LAVAPIPE_H_
#define KILN_TESTS_VULKAN_LAVAPIPE_H_

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/options.h"
#include "gtest/gtest.h"
#include "hlo/module.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "tests/cases/case.h"

namespace kiln::tests {

// Gives each test the device, under the validation layer. A message of the
// layer's fails the test.
class LavapipeTest : public ::testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  Device& device() { return *device_; }
  // The layer's so far, which then fail nothing.
  std::vector<std::string> TakeMessages();

  // What `kiln translate --to spirv` prints.
  absl::StatusOr<std::string> Translate(const HloModule& module,
                                        std::string_view settings = "");
  // For the device's architecture, followed by `settings` such as ":f64=0".
  // Each kernel must pass spirv-val.
  absl::StatusOr<Executable> Compile(const HloModule& module,
                                     std::string_view settings = "",
                                     CompileOptions options = {});
  // Also runs it, as command buffers, and compares the results.
  absl::StatusOr<Executable> Check(const Reference& reference,
                                   std::string_view settings = "",
                                   const CompileOptions& options = {});

 private:
  std::mutex mutex_;
  std::vector<std::string> messages_;
  std::unique_ptr<Device> device_;
};

}  // namespace kiln::tests

#endif  // KILN_TESTS_VULKAN_LAVAPIPE_H_
