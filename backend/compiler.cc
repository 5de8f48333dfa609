#include "backend/compiler.h"

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <iterator>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "backend/compile_kernels.h"
#include "backend/decisions.h"
#include "backend/dump.h"
#include "backend/fit_memory.h"
#include "backend/hlo_to_lhlo.h"
#include "backend/kernel_cache.h"
#include "backend/plan_choice.h"
#include "backend/progress_line.h"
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
  if (stage == CompileStage::kLhlo) return Print(module);
  if (stage == CompileStage::kLinalg) {
    KILN_RETURN_IF_ERROR(LowerLhloToLinalg(module, device));
    return Print(module);
  }
  KILN_RETURN_IF_ERROR(LowerLhloToGpu(module, device));
  if (stage == CompileStage::kGpu) return Print(module);
  if (stage == CompileStage::kSpirv) {
    KILN_RETURN_IF_ERROR(LowerKernelBodiesToSpirv(module, device));
    return Print(module);
  }
  KILN_RETURN_IF_ERROR(LowerKernelBodiesToNvvm(module, device));
  return Print(*ExtractKernelModule(module));
}

bool HasStage(const DeviceSpec& device, CompileStage stage) {
  return device.api == DeviceApi::kVulkan
             ? stage != CompileStage::kNvvm && stage != CompileStage::kPtx
             : stage != CompileStage::kSpirv;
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

// One trip of a module through the stages. Each step needs those before it.
class Stages {
 public:
  Stages(const HloModule& input, const DeviceSpec& device,
         const CompileOptions& options, KernelCache* cache)
      : input_(input),
        device_(device),
        options_(options),
        cache_(cache ? *cache : own_cache_),
        progress_(options.progress ? stderr : nullptr, input.name()) {}

  // Runs what `stage` needs, unless that has run.
  absl::Status Reach(CompileStage stage) {
    if (stage >= CompileStage::kOptimizedHlo && !hlo_)
      KILN_RETURN_IF_ERROR(Optimize());
    if (stage >= CompileStage::kPlan && !planner_) KILN_RETURN_IF_ERROR(Plan());
    if (stage >= CompileStage::kBuffers && !buffers_)
      KILN_RETURN_IF_ERROR(AssignBuffers());
    const bool needs_code =
        stage == CompileStage::kPtx || stage == CompileStage::kThunks;
    return needs_code && !compilation_ ? CompileCode() : absl::OkStatus();
  }

  absl::StatusOr<std::string> TextOf(CompileStage stage) {
    KILN_RETURN_IF_ERROR(Reach(stage));
    switch (stage) {
      case CompileStage::kHlo:
        return PrintHlo(input_);
      case CompileStage::kOptimizedHlo:
        return PrintHlo(*hlo_);
      case CompileStage::kPlan:
        return PrintPlans(*hlo_, *planner_);
      case CompileStage::kBuffers:
        return buffers_->ToString();
      case CompileStage::kThunks:
        return PrintThunks(compilation_->executable);
      case CompileStage::kPtx: {
        std::string text;
        for (const Kernel& kernel : compilation_->executable.kernels)
          text += kernel.ptx;
        return text;
      }
      default: {
        KILN_ASSIGN_OR_RETURN(const auto module,
                              HloToLhloModule(*buffers_, *planner_));
        return PrintLowered(*module, device_, stage);
      }
    }
  }

  // Runs them all, and saves each if the options ask for that.
  absl::Status Finish() {
    if (options_.dump_folder.empty()) return Reach(CompileStage::kThunks);
    CompileOptions options = options_;
    options.arch = device_.name;
    KILN_ASSIGN_OR_RETURN(const Dump dump, Dump::Create(input_, options));
    for (size_t number = 1; number < std::size(kCompileStageNames); ++number) {
      const auto stage = static_cast<CompileStage>(number);
      if (!HasStage(device_, stage)) continue;
      KILN_ASSIGN_OR_RETURN(std::string text, TextOf(stage));
      KILN_RETURN_IF_ERROR(dump.Save(
          absl::StrFormat("%02d-%s.txt", number, kCompileStageNames[number]),
          std::move(text)));
    }
    return absl::OkStatus();
  }

  // Before the first step.
  void TakeFusionNotes() { notes_ = std::make_unique<FusionNotes>(); }
  Decisions decisions() {
    return {*hlo_, *notes_, *planner_, *buffers_, *compilation_};
  }
  Compilation& compilation() { return *compilation_; }

 private:
  absl::Status Optimize() {
    progress_.Show("optimizing");
    hlo_ = input_.Clone();
    return OptimizeHlo(*hlo_, device_, options_, notes_.get(), &partitioning_);
  }

  absl::Status Plan() {
    progress_.Show("planning");
    // CompileKernels turns threads on when it has work for them.
    context_ = std::make_unique<mlir::MLIRContext>(
        AllDialects(), mlir::MLIRContext::Threading::DISABLED);
    planner_ = std::make_unique<KernelPlanner>(device_, context_.get());
    KILN_RETURN_IF_ERROR(AlignPlans(*hlo_, *planner_));
    return ApplyPlanChoices(options_.plan_choices, *hlo_, *planner_);
  }

  absl::Status AssignBuffers() {
    progress_.Show("assigning buffers");
    KILN_ASSIGN_OR_RETURN(BufferAssignment buffers,
                          AssignPlannedBuffers(*hlo_, *planner_));
    buffers_ = std::make_unique<BufferAssignment>(std::move(buffers));
    if (!options_.memory_limit_bytes) return absl::OkStatus();
    return CheckMemoryLimit(buffers_->temporaries(),
                            *options_.memory_limit_bytes);
  }

  absl::StatusOr<Compilation> CompilePlans() {
    KILN_ASSIGN_OR_RETURN(const auto module,
                          HloToLhloModule(*buffers_, *planner_));
    return CompileLhlo(*module, device_, cache_, options_.cache_folder);
  }

  absl::Status CompileCode() {
    progress_.Show("generating kernels");
    KILN_ASSIGN_OR_RETURN(Compilation first, CompilePlans());
    compilation_ = std::make_unique<Compilation>(std::move(first));
    for (int i = 0; i < kMaxReplans; ++i) {
      KILN_ASSIGN_OR_RETURN(
          const bool changed,
          ReplanSpills(compilation_->executable, options_.plan_choices, *hlo_,
                       *planner_));
      if (!changed) break;
      KILN_ASSIGN_OR_RETURN(Compilation next, CompilePlans());
      KeepCacheMisses(compilation_->report, next.report);
      *compilation_ = std::move(next);
    }
    compilation_->report.live_bytes = buffers_->temporaries().bound_bytes;

    Executable& executable = compilation_->executable;
    executable.name = input_.name();
    executable.architecture = device_.name;
    executable.parameter_shapes = hlo_->config().parameter_shapes;
    executable.result_shape = hlo_->config().result_shape;
    executable.replica_count = hlo_->config().replica_count;
    executable.partition_count = hlo_->config().partition_count;
    executable.parameter_shardings = partitioning_.parameter_shardings;
    executable.result_shardings = partitioning_.result_shardings;
    compilation_->report.devices = executable.device_count();
    for (const auto& [name, reason] : partitioning_.gathered)
      compilation_->report.gathered.push_back({name, reason});
    const OptionValues values = ValuesOf(options_);
    if (options_.deterministic)
      executable.kept_options.insert(*values.find("deterministic"));
    if (options_.memory_limit_bytes)
      executable.kept_options.insert(*values.find("memory-limit"));
    if (const absl::Status status = VerifyExecutable(executable);
        !status.ok()) {
      return Internal("the compiler made an invalid executable: %s",
                      status.message());
    }
    return absl::OkStatus();
  }

  const HloModule& input_;
  const DeviceSpec& device_;
  const CompileOptions& options_;
  // Another try finds the kernels that have not changed.
  KernelCache own_cache_{std::numeric_limits<int64_t>::max()};
  KernelCache& cache_;
  ProgressLine progress_;

  std::unique_ptr<HloModule> hlo_;
  std::unique_ptr<FusionNotes> notes_;
  Partitioning partitioning_;
  std::unique_ptr<mlir::MLIRContext> context_;
  std::unique_ptr<KernelPlanner> planner_;
  std::unique_ptr<BufferAssignment> buffers_;
  std::unique_ptr<Compilation> compilation_;
};

}  // namespace

absl::StatusOr<Compiler> Compiler::Create(const CompileOptions& options) {
  KILN_ASSIGN_OR_RETURN(DeviceSpec device, FindArchitecture(options.arch));
  return Compiler(std::move(device), options);
}

absl::StatusOr<Compilation> Compiler::Compile(const HloModule& module,
                                              std::string_view source) const {
  Stages stages(module, device_, options_, cache_);
  KILN_RETURN_IF_ERROR(stages.Finish());
  stages.compilation().executable.input_program =
      source.empty() ? PrintHlo(module) : std::string(source);
  return std::move(stages.compilation());
}

absl::Status Compiler::Inspect(
    const HloModule& module,
    absl::FunctionRef<absl::Status(const Decisions&)> inspect) const {
  Stages stages(module, device_, options_, cache_);
  stages.TakeFusionNotes();
  KILN_RETURN_IF_ERROR(stages.Finish());
  return inspect(stages.decisions());
}

absl::StatusOr<std::unique_ptr<HloModule>> Compiler::Optimize(
    const HloModule& module) const {
  std::unique_ptr<HloModule> copy = module.Clone();
  KILN_RETURN_IF_ERROR(OptimizeHlo(*copy, device_, options_));
  return copy;
}

absl::StatusOr<std::vector<KernelCandidates>> Compiler::ListCandidates(
    const HloModule& module) const {
  KILN_ASSIGN_OR_RETURN(const auto hlo, Optimize(module));
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  return CandidatesOf(*hlo->entry(), KernelPlanner(device_, &context));
}

absl::StatusOr<std::string> Compiler::Translate(const HloModule& module,
                                                CompileStage stage) const {
  if (!HasStage(device_, stage)) {
    return InvalidArgument("code for %s has no stage %s", device_.name,
                           kCompileStageNames[static_cast<int>(stage)]);
  }
  return Stages(module, device_, options_, cache_).TextOf(stage);
}

}  // namespace kiln
