#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "backend/sim_device/create_sim_device.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/vulkan/vulkan_device.h"
#include "tools/command_line.h"
#include "tools/commands.h"
#include "tools/output.h"

namespace kiln::cli {
namespace {

absl::Status ListDevices(const Arguments& /*arguments*/) {
  constexpr std::string_view kNextLine = "\n        ";
  return Print(
      absl::StrFormat("cuda    %s\nvulkan  %s\nsim     %s\n",
                      absl::StrJoin(DescribeCudaDevices(), kNextLine),
                      absl::StrJoin(DescribeVulkanDevices(), kNextLine),
                      CreateSimDevice()->info().description));
}

}  // namespace

Command DevicesCommand() {
  return {
      .name = "devices",
      .summary = "List the devices that were found, and what is missing",
      .run = ListDevices,
  };
}

}  // namespace kiln::cli
