#include "backend/compiler.h"

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "backend/compile_kernels.h"
#include "backend/hlo_to_lhlo.h"
#include "backend/kernel_cache.h"
#include "backend/plan_choice.h"
#include "backend/thunk_emitter.h"
#include "base/status.h"
#include "emitter/lhlo_dialect_emitter.h"
#include "hlo/analysis/control_flow.h"
#include "hlo/text/printer.h"
#include "kernel_plan/joint.h"
#include "kernel_plan/plan_key_sort.h"
#include "kernel_plan/plan_sort.h"
#include "llvm/Support/raw_ostream.h"
#include "lowering/nvvm/pipeline.h"
#include "lowering/pipeline.h"
#include "lowering/spirv/pipeline.h"
#include "mlir/IR/MLIRContext.h"
#include "runtime/verifier.h"

namespace kiln {
namespace {

// How often kernels that spill are planned again.
constexpr int kMaxReplans = 3;

mlir::DialectRegistry AllDialects() {
  mlir::DialectRegistry registry;
  RegisterLoweringDialects(registry);
  RegisterNvvmDialects(registry);
  RegisterSpirvDialects(registry);
  return registry;
}

std::string Print(mlir::ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream(text) << module << '\n';
  return text;
}

absl::StatusOr<std::string> PrintPlans(const HloModule& module,
                                       KernelPlanner& planner) {
  std::string text;
  for (const HloComputation* computation : SequentialComputations(module)) {
    for (const HloInstruction* instruction : computation->instructions()) {
      if (!IsKernel(*instruction)) continue;
      if (instruction->opcode() == HloOpcode::kSortByKey) {
        KILN_ASSIGN_OR_RETURN(
            const KeySortPlan plan,
            PlanKeySort(instruction->spec(), planner.device()));
        absl::StrAppend(&text, instruction->name(), ":\n", plan.ToString());
        continue;
      }
      if (instruction->opcode() == HloOpcode::kSort) {
        KILN_ASSIGN_OR_RETURN(const SortPlan plan,
                              PlanSort(*instruction, planner.device()));
        absl::StrAppend(&text, instruction->name(), ":\n", plan.ToString());
        continue;
      }
      for (const HloInstruction* part : PartsOf(*instruction)) {
        KILN_ASSIGN_OR_RETURN(const KernelPlan* plan, planner.PlanOf(*part));
        absl::StrAppend(
            &text, part->name(),
            part == instruction ? "" : ", in " + instruction->name(), ":\n",
            plan->ToString());
      }
    }
  }
  return text;
}

// These stages show each kernel beside its caller, under the user's name.
absl::StatusOr<std::string> PrintLowered(mlir::ModuleOp module,
                                         const DeviceSpec& device,
                                         CompileStage stage) {
  KILN_RETURN_IF_ERROR(LowerLhloToGpu(module, device));
  if (stage == CompileStage::kGpu) return Print(module);
  if (stage == CompileStage::kSpirv) {
    KILN_RETURN_IF_ERROR(LowerKernelBodiesToSpirv(module, device));
    return Print(module);
  }
  KILN_RETURN_IF_ERROR(LowerKernelBodiesToNvvm(module, device));
  return Print(*ExtractKernelModule(module));
}

absl::StatusOr<std::unique_ptr<HloModule>> OptimizedCopy(
    const HloModule& module, const DeviceSpec& device,
    const CompileOptions& options) {
  std::unique_ptr<HloModule> copy = module.Clone();
  KILN_RETURN_IF_ERROR(OptimizeHlo(*copy, device, options));
  return copy;
}

absl::StatusOr<Compilation> CompileLhlo(mlir::ModuleOp module,
                                        const DeviceSpec& device,
                                        KernelCache& cache,
                                        const std::string& cache_folder) {
  CompileReport report = ReportOnLhlo(module);
  KILN_RETURN_IF_ERROR(OutlineKernels(module, device));
  KILN_ASSIGN_OR_RETURN(std::vector<ProgramKernel> kernels,
                        CompileKernels(module, device, cache, cache_folder));
  for (const auto& [name, compiled, was_cached] : kernels) {
    const Kernel& kernel = compiled.kernel;
    report.kernels.push_back(
        {name, kernel.name, kernel.registers, kernel.spill_bytes, was_cached});
  }
  return Compilation{EmitThunks(module, std::move(kernels)), std::move(report)};
}

// A kernel that an earlier try compiled did not come from the cache.
void KeepCacheMisses(const CompileReport& earlier, CompileReport& report) {
  absl::flat_hash_set<std::string_view> compiled;
  for (const CompileReport::KernelUsage& kernel : earlier.kernels) {
    if (!kernel.cached) compiled.insert(kernel.symbol);
  }
  for (CompileReport::KernelUsage& kernel : report.kernels)
    kernel.cached = kernel.cached && !compiled.contains(kernel.symbol);
}

// What there is when compilation stops.
struct Outcome {
  std::string text;
  Compilation compilation = {};
};

// Runs the stages through `stop`, or all of them.
absl::StatusOr<Outcome> RunStages(const HloModule& input,
                                  const DeviceSpec& device,
                                  const CompileOptions& options,
                                  KernelCache* cache,
                                  std::optional<CompileStage> stop) {
  if (stop == CompileStage::kHlo) return Outcome{PrintHlo(input)};
  KILN_ASSIGN_OR_RETURN(const auto hlo, OptimizedCopy(input, device, options));
  if (stop == CompileStage::kOptimizedHlo) return Outcome{PrintHlo(*hlo)};

  // CompileKernels turns threads on when it has work for them.
  mlir::MLIRContext context(AllDialects(),
                            mlir::MLIRContext::Threading::DISABLED);
  KernelPlanner planner(device, &context);
  KILN_RETURN_IF_ERROR(AlignPlans(*hlo, planner));
  KILN_RETURN_IF_ERROR(ApplyPlanChoices(options.plan_choices, *hlo, planner));
  if (stop == CompileStage::kPlan) {
    KILN_ASSIGN_OR_RETURN(std::string plans, PrintPlans(*hlo, planner));
    return Outcome{std::move(plans)};
  }
  KILN_ASSIGN_OR_RETURN(const BufferAssignment buffers,
                        AssignPlannedBuffers(*hlo, planner));
  if (stop == CompileStage::kBuffers) return Outcome{buffers.ToString()};

  KILN_ASSIGN_OR_RETURN(const auto module, HloToLhloModule(buffers, planner));
  if (stop == CompileStage::kLhlo) return Outcome{Print(*module)};
  if (stop == CompileStage::kLinalg) {
    KILN_RETURN_IF_ERROR(LowerLhloToLinalg(*module, device));
    return Outcome{Print(*module)};
  }
  if (stop == CompileStage::kGpu || stop == CompileStage::kNvvm ||
      stop == CompileStage::kSpirv) {
    KILN_ASSIGN_OR_RETURN(std::string text,
                          PrintLowered(*module, device, *stop));
    return Outcome{std::move(text)};
  }

  // Another try finds the kernels that have not changed.
  KernelCache own_cache(std::numeric_limits<int64_t>::max());
  auto compile = [&](mlir::ModuleOp lhlo) {
    return CompileLhlo(lhlo, device, cache ? *cache : own_cache,
                       options.cache_folder);
  };
  KILN_ASSIGN_OR_RETURN(Compilation compilation, compile(*module));
  for (int i = 0; i < kMaxReplans; ++i) {
    KILN_ASSIGN_OR_RETURN(const bool changed,
                          ReplanSpills(compilation.executable,
                                       options.plan_choices, *hlo, planner));
    if (!changed) break;
    KILN_ASSIGN_OR_RETURN(const auto again, HloToLhloModule(buffers, planner));
    KILN_ASSIGN_OR_RETURN(Compilation next, compile(*again));
    KeepCacheMisses(compilation.report, next.report);
    compilation = std::move(next);
  }
  Executable& executable = compilation.executable;
  if (stop == CompileStage::kThunks) return Outcome{PrintThunks(executable)};
  if (stop == CompileStage::kPtx) {
    Outcome outcome;
    for (const Kernel& kernel : executable.kernels) outcome.text += kernel.ptx;
    return outcome;
  }

  executable.name = input.name();
  executable.architecture = device.name;
  executable.parameter_shapes = input.config().parameter_shapes;
  executable.result_shape = hlo->config().result_shape;

  if (const absl::Status status = VerifyExecutable(executable); !status.ok()) {
    return Internal("the compiler made an invalid executable: %s",
                    status.message());
  }
  return Outcome{.compilation = std::move(compilation)};
}

}  // namespace

absl::StatusOr<Compiler> Compiler::Create(const CompileOptions& options) {
  KILN_ASSIGN_OR_RETURN(DeviceSpec device, FindArchitecture(options.arch));
  return Compiler(std::move(device), options);
}

absl::StatusOr<Compilation> Compiler::Compile(const HloModule& module,
                                              std::string_view source) const {
  KILN_ASSIGN_OR_RETURN(Outcome outcome, RunStages(module, device_, options_,
                                                   cache_, std::nullopt));
  outcome.compilation.executable.input_program =
      source.empty() ? PrintHlo(module) : std::string(source);
  return std::move(outcome.compilation);
}

absl::StatusOr<std::unique_ptr<HloModule>> Compiler::Optimize(
    const HloModule& module) const {
  return OptimizedCopy(module, device_, options_);
}

absl::StatusOr<std::vector<KernelCandidates>> Compiler::ListCandidates(
    const HloModule& module) const {
  KILN_ASSIGN_OR_RETURN(const auto hlo, Optimize(module));
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  return CandidatesOf(*hlo->entry(), KernelPlanner(device_, &context));
}

absl::StatusOr<std::string> Compiler::Translate(const HloModule& module,
                                                CompileStage stage) const {
  if (device_.api == DeviceApi::kVulkan
          ? stage == CompileStage::kNvvm || stage == CompileStage::kPtx
          : stage == CompileStage::kSpirv) {
    return InvalidArgument("code for %s has no stage %s", device_.name,
                           kCompileStageNames[static_cast<int>(stage)]);
  }
  KILN_ASSIGN_OR_RETURN(Outcome outcome,
                        RunStages(module, device_, options_, cache_, stage));
  return std::move(outcome.text);
}

}  // namespace kiln
