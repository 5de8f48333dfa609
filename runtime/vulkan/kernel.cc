#include "runtime/vulkan/kernel.h"

#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/arithmetic.h"
#include "base/status.h"
#include "target/vulkan.h"

namespace kiln::vulkan {
namespace {

// Of SPIR-V. What the driver makes of it is several times as large.
constexpr int64_t kCachedBytes = int64_t{16} << 20;

// `counts` has the number of descriptors in each binding.
absl::Status CreateLayout(const std::vector<uint32_t>& counts, int64_t scalars,
                          Pipeline& pipeline) {
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  for (uint32_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > 0)
      bindings.push_back({i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, counts[i],
                          VK_SHADER_STAGE_COMPUTE_BIT});
  }
  const VkDescriptorSetLayoutCreateInfo set = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = static_cast<uint32_t>(bindings.size()),
      .pBindings = bindings.data()};
  KILN_RETURN_IF_ERROR(
      pipeline.set_layout.Create(&Instance::CreateDescriptorSetLayout, &set));
  const VkPushConstantRange constants = {
      .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
      .size =
          static_cast<uint32_t>(PushConstantWords(scalars) * kVulkanWordBytes)};
  const VkPipelineLayoutCreateInfo layout = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
      .setLayoutCount = 1,
      .pSetLayouts = &pipeline.set_layout.get(),
      .pushConstantRangeCount = 1,
      .pPushConstantRanges = &constants};
  return pipeline.layout.Create(&Instance::CreatePipelineLayout, &layout);
}

absl::Status Compile(const Context& context, const Kernel& kernel,
                     Pipeline& pipeline) {
  // A string need not be aligned.
  std::vector<uint32_t> words(kernel.spirv.size() / kVulkanWordBytes);
  std::memcpy(words.data(), kernel.spirv.data(), kernel.spirv.size());
  const VkShaderModuleCreateInfo code = {
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
      .codeSize = kernel.spirv.size(),
      .pCode = words.data()};
  Owned<VkShaderModule, &Instance::DestroyShaderModule> shader(context);
  KILN_RETURN_IF_ERROR(shader.Create(&Instance::CreateShaderModule, &code));

  const uint32_t subgroup_size = context.adapter().info.spec.subgroup_size;
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroups = {
      .sType =
          VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = subgroup_size};
  VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .pNext = context.adapter().picks_subgroup_size ? &subgroups
                                                               : nullptr,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = shader.get(),
                .pName = kernel.name.c_str()},
      .layout = pipeline.layout.get()};
  // The block of a kernel that shuffles is whole subgroups.
  if (kernel.block.x % subgroup_size == 0)
    info.stage.flags =
        VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  return pipeline.handle.Create(&Instance::CreateComputePipelines,
                                VkPipelineCache{VK_NULL_HANDLE}, 1, &info);
}

}  // namespace

KernelLoader::KernelLoader(const Context& context)
    : context_(context), pipelines_(kCachedBytes) {}

absl::StatusOr<std::unique_ptr<LoadedKernel>> KernelLoader::Load(
    const Kernel& kernel) {
  auto loaded = std::make_unique<VulkanKernel>();
  std::vector<uint32_t> counts(kernel.bindings.size());
  loaded->slots.reserve(kernel.bindings.size());
  for (const int64_t binding : kernel.bindings)
    loaded->slots.push_back(
        {static_cast<uint32_t>(binding), counts[binding]++});

  const int64_t blocks = kernel.grid.count();
  loaded->push_constants = {static_cast<uint32_t>(blocks)};
  for (const uint64_t scalar : kernel.scalars) {
    loaded->push_constants.push_back(static_cast<uint32_t>(scalar));
    loaded->push_constants.push_back(static_cast<uint32_t>(scalar >> 32));
  }
  loaded->height = CeilDiv(
      blocks, context_.adapter().properties.limits.maxComputeWorkGroupCount[0]);
  loaded->width = CeilDiv(blocks, std::max(loaded->height, 1U));

  std::string key = absl::StrCat(kernel.scalars.size(), ";",
                                 absl::StrJoin(counts, ","), ";", kernel.spirv);
  loaded->pipeline = pipelines_.Find(key);
  if (loaded->pipeline != nullptr) return loaded;
  auto pipeline = std::make_shared<Pipeline>(context_);
  KILN_RETURN_IF_ERROR(
      CreateLayout(counts, std::ssize(kernel.scalars), *pipeline));
  KILN_RETURN_IF_ERROR(Compile(context_, kernel, *pipeline));
  loaded->pipeline = pipeline;
  const int64_t size_bytes = std::ssize(key);
  pipelines_.Insert(std::move(key), std::move(pipeline), size_bytes);
  return loaded;
}

}  // namespace kiln::vulkan
