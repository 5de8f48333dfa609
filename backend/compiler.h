#ifndef KILN_BACKEND_COMPILER_H_
#define KILN_BACKEND_COMPILER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/options.h"
#include "backend/report.h"
#include "hlo/module.h"
#include "runtime/executable.h"
#include "target/device_spec.h"

namespace kiln {

class KernelCache;
struct Decisions;

// The forms that a program takes on its way down, in order.
enum class CompileStage : uint8_t {
  kHlo,
  kOptimizedHlo,
  kPlan,
  kBuffers,
  kLhlo,
  kLinalg,
  kGpu,
  kNvvm,
  kPtx,
  kThunks,
  // For Vulkan, in place of kNvvm and kPtx.
  kSpirv,
};

// By CompileStage.
inline constexpr std::string_view kCompileStageNames[] = {
    "hlo", "optimized-hlo", "plan", "buffers", "lhlo", "linalg",
    "gpu", "nvvm",          "ptx",  "thunks",  "spirv"};

struct Compilation {
  Executable executable;
  CompileReport report;
};

// The plans that the cost model weighed for one kernel, from the best down.
// CompileOptions::plan_choices picks among them.
struct KernelCandidates {
  struct Candidate {
    std::string tiling;
    double predicted_seconds = 0;
  };
  std::string name;
  std::vector<Candidate> candidates;
};

// Takes verified HLO to an executable. It needs no device, and calls may run at
// once.
class Compiler {
 public:
  // Compiles for the architecture that `options` names.
  static absl::StatusOr<Compiler> Create(const CompileOptions& options);
  // Compiles for `device`, whatever `options` names. A `cache` must outlive the
  // compiler, and lets it reuse the kernels of earlier calls and other
  // compilers.
  Compiler(DeviceSpec device, CompileOptions options,
           KernelCache* cache = nullptr)
      : device_(std::move(device)),
        options_(std::move(options)),
        cache_(cache) {}

  // The executable keeps `source`, the bytes that the module was read from, or
  // else the module as text.
  absl::StatusOr<Compilation> Compile(const HloModule& module,
                                      std::string_view source = {}) const;

  // Compiles, and shows `inspect` how.
  absl::Status Inspect(
      const HloModule& module,
      absl::FunctionRef<absl::Status(const Decisions&)> inspect) const;

  // The module as it is at CompileStage::kOptimizedHlo.
  absl::StatusOr<std::unique_ptr<HloModule>> Optimize(
      const HloModule& module) const;

  // For each kernel of the entry computation that is one fusion.
  absl::StatusOr<std::vector<KernelCandidates>> ListCandidates(
      const HloModule& module) const;

  // Stops at `stage`, and returns the program there as text.
  absl::StatusOr<std::string> Translate(const HloModule& module,
                                        CompileStage stage) const;

 private:
  DeviceSpec device_;
  CompileOptions options_;
  KernelCache* cache_;
};

}  // namespace kiln

#endif  // KILN_BACKEND_COMPILER_H_
