#ifndef KILN_KERNEL_PLAN_KERNEL_PLANNER_H_
#define KILN_KERNEL_PLAN_KERNEL_PLANNER_H_

#include <cstdint>
#include <utility>

#include "absl/container/node_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "hlo/instruction.h"
#include "kernel_plan/plan.h"
#include "mlir/IR/MLIRContext.h"
#include "target/device_spec.h"

namespace kiln {

// Whether an instruction of a scheduled entry computation launches a kernel.
// The others name memory that exists, or copy it.
bool IsKernel(const HloInstruction& instruction);

// Plans each kernel of a module once, for all the stages after fusion. A
// planned instruction must live, and keep its shapes, as long as this does.
class KernelPlanner {
 public:
  KernelPlanner(DeviceSpec device, mlir::MLIRContext* context)
      : device_(std::move(device)), context_(context) {}

  const DeviceSpec& device() const { return device_; }
  mlir::MLIRContext* context() const { return context_; }

  absl::StatusOr<const KernelPlan*> PlanOf(const HloInstruction& instruction);

  // Takes the candidate with that number, counting from 0, instead of the best.
  absl::Status Choose(const HloInstruction& instruction, int number);

  // Tiles alike those of `kernels` that can then share their code, where that
  // costs next to nothing.
  absl::Status Align(absl::Span<const HloInstruction* const> kernels);

  // For a kernel that has spilled: takes the best candidate that leaves clearly
  // more registers free, and says whether there was one. Buffers that were
  // assigned for the old plan suit the new one.
  absl::StatusOr<bool> PlanAgain(const HloInstruction& instruction,
                                 int64_t spill_bytes);

 private:
  DeviceSpec device_;
  mlir::MLIRContext* context_;
  absl::node_hash_map<const HloInstruction*, KernelPlan> plans_;
};

}  // namespace kiln

#endif  // KILN_KERNEL_PLAN_KERNEL_PLANNER_H_
