#ifndef KILN_BACKEND_HLO_TO_LHLO_H_
#define KILN_BACKEND_HLO_TO_LHLO_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/options.h"
#include "buffer_assignment/buffer_assignment.h"
#include "hlo/module.h"
#include "kernel_plan/kernel_planner.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "optimizer/fusion/fuse.h"
#include "optimizer/spmd/partition.h"
#include "target/device_spec.h"

namespace kiln {

// Takes a verified module to a scheduled one in which each instruction names
// memory or is one launch.
absl::Status OptimizeHlo(HloModule& module, const DeviceSpec& device,
                         const CompileOptions& options,
                         FusionNotes* notes = nullptr,
                         Partitioning* partitioning = nullptr);

// Assigns an optimized module's buffers, in place where the plans allow it.
absl::StatusOr<BufferAssignment> AssignPlannedBuffers(HloModule& module,
                                                      KernelPlanner& planner);

// Parses HLO text and takes it all the way to LHLO.
absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>>
HloTextToLhloTranslateFunction(std::string_view text,
                               mlir::MLIRContext* context,
                               const CompileOptions& options = {});

}  // namespace kiln

#endif  // KILN_BACKEND_HLO_TO_LHLO_H_
