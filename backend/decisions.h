#ifndef KILN_BACKEND_DECISIONS_H_
#define KILN_BACKEND_DECISIONS_H_

#include "backend/compiler.h"
#include "buffer_assignment/buffer_assignment.h"
#include "hlo/module.h"
#include "kernel_plan/kernel_planner.h"
#include "optimizer/fusion/fuse.h"

namespace kiln {

// What the stages of one compilation have decided, for Compiler::Inspect.
struct Decisions {
  const HloModule& optimized;
  const FusionNotes& fusion_notes;
  KernelPlanner& planner;
  const BufferAssignment& buffers;
  const Compilation& compilation;
};

}  // namespace kiln

#endif  // KILN_BACKEND_DECISIONS_H_
