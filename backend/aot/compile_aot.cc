#include "backend/aot/compile_aot.h"

#include <cstdint>
#include <iterator>
#include <limits>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "backend/aot/c_header.h"
#include "backend/aot/one_kernel.h"
#include "backend/compile_kernels.h"
#include "backend/kernel_cache.h"
#include "base/status.h"
#include "emitter/aot/host_emitter.h"
#include "emitter/aot/kernel_emitter.h"
#include "kernel_plan/aot/plan_variants.h"
#include "kernel_plan/cost_model.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/raw_ostream.h"
#include "lowering/host/object_file.h"
#include "lowering/host/pipeline.h"
#include "lowering/nvvm/pipeline.h"
#include "lowering/pipeline.h"
#include "target/aot_abi.h"

namespace kiln {
namespace {

// How often kernels that spill are planned again.
constexpr int kMaxReplans = 3;

struct Architecture {
  DeviceSpec device;
  aot::Target target;
};

// Oldest first.
absl::StatusOr<std::vector<Architecture>> ParseTargets(
    const std::vector<std::string>& names) {
  std::map<int, Architecture> by_capability;
  std::optional<int> simulated;
  for (std::string_view name : names) {
    const bool on_sim = name == "sim" || absl::ConsumePrefix(&name, "sim:");
    absl::StatusOr<DeviceSpec> device =
        FindArchitecture(name == "sim" ? kDefaultArchitecture : name);
    if (!device.ok())
      return InvalidArgument("%s, or sim, or sim:ARCH",
                             device.status().message());
    if (device->api != DeviceApi::kCuda)
      return Unimplemented(
          "ahead-of-time kernels run on cuda and sim, not on %s", name);
    const int capability = device->compute_capability;
    if (on_sim &&
        std::exchange(simulated, capability).value_or(capability) != capability)
      return InvalidArgument(
          "two targets are the simulator; expected at most one");
    aot::Target& target =
        by_capability
            .try_emplace(capability, Architecture{*device, {capability}})
            .first->second.target;
    (on_sim ? target.on_sim : target.on_cuda) = 1;
  }
  if (by_capability.empty()) return InvalidArgument("expected a target");
  const auto all = std::views::values(by_capability);
  return std::vector(all.begin(), all.end());
}

struct CompiledTarget {
  TargetKernels planned;
  std::vector<ProgramKernel> kernels;
};

// Says whether any kernel has spilled.
bool AskForRelief(const CompiledTarget& target, const DeviceSpec& device,
                  SpareRegisters& spare) {
  bool has_spilled = false;
  for (auto [kernel, variant] :
       llvm::zip_equal(target.kernels, target.planned.variants)) {
    const int64_t bytes = kernel.compiled.kernel.spill_bytes;
    if (bytes == 0) continue;
    has_spilled = true;
    spare[variant.tiled_columns] =
        FreeRegistersAfterSpill(variant.plan, bytes, device);
  }
  return has_spilled;
}

absl::StatusOr<CompiledTarget> CompileTarget(OneKernel& source,
                                             const DeviceSpec& device,
                                             const std::string& cache_folder,
                                             mlir::MLIRContext* context) {
  auto resize = [&](int64_t rows, int64_t columns) {
    source.Resize(rows, columns);
  };
  // Another try finds the kernels that have not changed.
  KernelCache cache(std::numeric_limits<int64_t>::max());
  SpareRegisters spare;
  for (int replans = 0;; ++replans) {
    absl::StatusOr<std::vector<KernelVariant>> variants =
        PlanVariants(source.program(), resize, device, spare, context);
    KILN_RETURN_IF_ERROR(
        WithContext(variants.status(), "the program is not one kernel"));
    CompiledTarget target;
    target.planned.module =
        EmitVariants(source.program(), *variants, device.name, context);
    target.planned.variants = *std::move(variants);
    KILN_ASSIGN_OR_RETURN(
        target.kernels,
        CompileKernels(*target.planned.module, device, cache, cache_folder));
    if (replans == kMaxReplans || !AskForRelief(target, device, spare))
      return target;
  }
}

ObjectKernel ToObjectKernel(ProgramKernel compiled, const KernelPlan& plan,
                            int64_t operand_count) {
  Kernel& kernel = compiled.compiled.kernel;
  std::vector<aot::Kernel::Argument> arguments;
  arguments.reserve(compiled.compiled.arguments.size());
  for (const int64_t buffer : compiled.compiled.arguments) {
    const bool is_output = buffer >= operand_count;
    const bool is_updated =
        absl::c_any_of(plan.overwrites, [&](const Overwrite& way) {
          return way.required && operand_count + way.output == buffer;
        });
    arguments.push_back({buffer, !is_output || is_updated, is_output});
  }
  return {.function = std::move(compiled.name),
          .name = std::move(kernel.name),
          .block_threads = kernel.block.count(),
          .cluster_blocks = kernel.cluster_blocks,
          .dynamic_shared_bytes = kernel.dynamic_shared_bytes,
          .arguments = std::move(arguments),
          .scalar_count = std::ssize(kernel.scalars),
          .cubin = std::move(kernel.cubin),
          .ptx = std::move(kernel.ptx),
          .bitcode = std::move(kernel.bitcode)};
}

}  // namespace

absl::StatusOr<AotLibrary> CompileAheadOfTime(const HloModule& module,
                                              const AotOptions& options) {
  KILN_RETURN_IF_ERROR(CheckFunctionName(options.name));
  KILN_ASSIGN_OR_RETURN(const std::vector<Architecture> architectures,
                        ParseTargets(options.targets));
  mlir::DialectRegistry dialects;
  RegisterLoweringDialects(dialects);
  RegisterNvvmDialects(dialects);
  RegisterHostDialects(dialects);
  mlir::MLIRContext context(dialects, mlir::MLIRContext::Threading::DISABLED);
  KILN_ASSIGN_OR_RETURN(
      OneKernel source,
      OneKernel::Create(module, architectures[0].device, &context));
  const AotProgram& program = source.program();

  AotLibrary library;
  std::vector<TargetKernels> planned;
  std::vector<ObjectTarget> targets;
  planned.reserve(architectures.size());
  targets.reserve(architectures.size());
  for (const auto& [device, target] : architectures) {
    KILN_ASSIGN_OR_RETURN(
        CompiledTarget compiled,
        CompileTarget(source, device, options.cache_folder, &context));
    targets.push_back({device.name, target, {}});
    for (auto [kernel, variant] :
         llvm::zip_equal(compiled.kernels, compiled.planned.variants)) {
      const Kernel& code = kernel.compiled.kernel;
      library.kernels.push_back({absl::StrCat(device.name, ".", kernel.name),
                                 code.name, code.registers, code.spill_bytes,
                                 kernel.was_cached});
      targets.back().kernels.push_back(ToObjectKernel(
          std::move(kernel), variant.plan, std::ssize(program.operands)));
    }
    planned.push_back(std::move(compiled.planned));
  }

  const mlir::OwningOpRef<mlir::ModuleOp> host = EmitHostModule(
      program, planned, options.name, aot::kAlignmentBytes, &context);
  llvm::raw_string_ostream(library.ir) << host.get() << '\n';
  KILN_RETURN_IF_ERROR(LowerHostToLlvm(*host));
  KILN_ASSIGN_OR_RETURN(library.object, EmitObjectFile(*host, targets));
  library.header = WriteCHeader(program, planned, options.name);
  return library;
}

}  // namespace kiln
