#include "runtime/vulkan/vulkan_device.h"

#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "base/status.h"
#include "runtime/graph.h"
#include "runtime/verifier.h"
#include "runtime/vulkan/adapter.h"
#include "runtime/vulkan/context.h"
#include "runtime/vulkan/graph.h"
#include "runtime/vulkan/instance.h"
#include "runtime/vulkan/kernel.h"
#include "runtime/vulkan/queue.h"
#include "runtime/vulkan/stream.h"
#include "target/vulkan.h"

namespace kiln {
namespace {

using vulkan::Adapter;
using vulkan::Context;
using vulkan::Instance;

class VulkanDevice final : public Device {
 public:
  VulkanDevice(std::unique_ptr<Context> context,
               std::unique_ptr<vulkan::Queue> queue, GraphUse graphs)
      : context_(std::move(context)),
        kernels_(*context_),
        queue_(std::move(queue)),
        graphs_(graphs == GraphUse::kOff
                    ? nullptr
                    : vulkan::CreateGraphFactory(
                          *queue_, graphs == GraphUse::kAlways)) {}

  const DeviceInfo& info() const override { return context_->adapter().info; }

  absl::StatusOr<std::unique_ptr<DeviceBuffer>> Allocate(
      int64_t size_bytes) override {
    if (size_bytes < 0)
      return InvalidArgument("cannot allocate %d bytes", size_bytes);
    auto buffer = vulkan::Buffer::Create(*context_, size_bytes,
                                         vulkan::Buffer::Place::kDevice);
    if (!absl::IsResourceExhausted(buffer.status())) return buffer;
    return ResourceExhausted(
        "out of memory: cannot allocate %d bytes on %s: %s", size_bytes,
        info().description, buffer.status().message());
  }

  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override {
    return vulkan::CreateStream(*queue_);
  }
  absl::StatusOr<std::unique_ptr<Event>> CreateEvent() override {
    return vulkan::CreateEvent(*queue_, /*is_timed=*/true);
  }
  absl::StatusOr<std::unique_ptr<Event>> CreateUntimedEvent() override {
    return vulkan::CreateEvent(*queue_, /*is_timed=*/false);
  }

  absl::StatusOr<std::unique_ptr<LoadedKernel>> LoadKernel(
      const Kernel& kernel, const DeviceSpec& architecture) override {
    absl::Status suits = CheckVulkanRuns(info().spec, architecture);
    suits.Update(VerifyLaunchLimits(kernel, info().spec));
    if (suits.ok()) return kernels_.Load(kernel);
    return InvalidArgument("code for %s cannot run on %s: %s; compile for %s",
                           architecture.name, info().description,
                           suits.message(), info().spec.name);
  }

  absl::StatusOr<std::unique_ptr<LoadedCall>> LoadCall(
      const LibraryCall& /*call*/) override {
    return absl::UnavailableError("Vulkan has no vendor's library");
  }

  GraphFactory* graph_factory() override { return graphs_.get(); }

 private:
  const std::unique_ptr<Context> context_;
  vulkan::KernelLoader kernels_;
  const std::unique_ptr<vulkan::Queue> queue_;
  const std::unique_ptr<GraphFactory> graphs_;
};

int Rank(const absl::StatusOr<Adapter>& adapter) {
  if (!adapter.ok()) return 0;
  if (adapter->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) return 1;
  return adapter->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
             ? 3
             : 2;
}

absl::StatusOr<Adapter> ChooseAdapter(const Instance& vk) {
  KILN_ASSIGN_OR_RETURN(const auto adapters, vulkan::FindAdapters(vk));
  const std::string_view named =
      absl::NullSafeStringView(std::getenv("KILN_VULKAN_GPU"));
  if (named.empty()) return *std::ranges::max_element(adapters, {}, Rank);
  if (size_t number = 0;
      absl::SimpleAtoi(named, &number) && number < adapters.size())
    return adapters[number];
  return absl::UnavailableError(
      absl::StrFormat("KILN_VULKAN_GPU is '%s'; expected a number below %d",
                      named, adapters.size()));
}

absl::Status Describe(std::vector<std::string>& lines) {
  KILN_ASSIGN_OR_RETURN(const auto instance, Instance::Create(nullptr));
  KILN_ASSIGN_OR_RETURN(const auto adapters, vulkan::FindAdapters(*instance));
  for (const absl::StatusOr<Adapter>& adapter : adapters) {
    lines.push_back(absl::StrCat(
        "GPU ", lines.size(), ": ",
        adapter.ok() ? adapter->info.description : adapter.status().message()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenVulkanDevice(
    const VulkanOptions& options) {
  KILN_ASSIGN_OR_RETURN(std::unique_ptr<Instance> instance,
                        Instance::Create(options.on_validation_message));
  KILN_ASSIGN_OR_RETURN(Adapter adapter, ChooseAdapter(*instance));
  KILN_ASSIGN_OR_RETURN(VkDevice device,
                        vulkan::CreateLogicalDevice(*instance, adapter));
  auto context = std::make_unique<Context>(std::move(instance),
                                           std::move(adapter), device);
  KILN_ASSIGN_OR_RETURN(std::unique_ptr<vulkan::Queue> queue,
                        vulkan::Queue::Create(*context));
  return std::make_unique<VulkanDevice>(std::move(context), std::move(queue),
                                        options.graphs);
}

std::vector<std::string> DescribeVulkanDevices() {
  std::vector<std::string> lines;
  if (const absl::Status status = Describe(lines); !status.ok())
    lines.emplace_back(status.message());
  return lines;
}

}  // namespace kiln
