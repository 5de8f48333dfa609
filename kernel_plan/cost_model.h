#ifndef KILN_KERNEL_PLAN_COST_MODEL_H_
#define KILN_KERNEL_PLAN_COST_MODEL_H_

#include <cstdint>

#include "hlo/instruction.h"
#include "kernel_plan/fusion.h"
#include "kernel_plan/plan.h"
#include "llvm/ADT/ArrayRef.h"
#include "target/device_spec.h"

namespace kiln {

// Registers for addresses, masks and the arithmetic in flight.
inline constexpr int64_t kWorkingRegisters = 32;

// The most registers that a thread of such a block can have.
int64_t RegisterLimit(const Tiling& tiling, const DeviceSpec& device);

// Those of them that the plan is expected to leave free.
int64_t FreeRegisters(const KernelPlan& plan, const DeviceSpec& device);
// How many another plan should leave free, after this one has spilled.
int64_t FreeRegistersAfterSpill(const KernelPlan& plan, int64_t spill_bytes,
                                const DeviceSpec& device);

// About how many machine instructions one element of an elementwise
// instruction takes.
int64_t InstructionCount(const HloInstruction& instruction,
                         bool approximate = false);

// The most bytes that one stage streams for a vector.
// Needs: accesses.
int64_t ReadBytesPerChunk(const KernelPlan& plan, llvm::ArrayRef<Stage> stages);

// How many such blocks a core holds at once. The registers are a thread's.
int64_t ResidentBlocks(const DeviceSpec& device, int64_t threads,
                       int64_t registers, int64_t shared_bytes);

// Prices the tilings of one plan. Time is the launch, and the slowest of four:
// the bytes at the rate of memory, the instructions at the rate of the cores,
// the starts of the blocks, and their lives, as many at once as a core has room
// for.
class CostModel {
 public:
  // Needs: accesses. The arguments must outlive this.
  CostModel(const KernelPlan& plan, bool keeps_elements, const Fusion& fusion,
            const DeviceSpec& device);

  // What one vector costs a thread, over all stages.
  int64_t chunk_instructions() const { return chunk_instructions_; }
  int64_t chunk_read_bytes() const { return chunk_read_bytes_; }
  // What one vector holds from stage to stage, and from row to row.
  int64_t chunk_registers() const { return chunk_registers_; }

  // Its shared bytes are no less than what lowering allocates.
  KernelCost Estimate(const Tiling& tiling) const;

 private:
  void CountInstructions(llvm::ArrayRef<Stage> stages);
  void CountBytes(llvm::ArrayRef<Stage> stages, const Fusion& fusion);
  int64_t ThreadsPerLine(const Tiling& tiling) const;
  int64_t SharedBytes(const Tiling& tiling) const;
  double LineWaste(const Tiling& tiling) const;
  // From its start to its end, if it had the device to itself.
  double BlockSeconds(const Tiling& tiling, const KernelCost& cost) const;

  const KernelPlan& plan_;
  const DeviceSpec& device_;
  int64_t element_bytes_;
  int64_t bytes_read_ = 0, bytes_written_ = 0;
  // With rereads, and the unwanted parts of sectors.
  double bus_bytes_ = 0;
  int64_t chunk_instructions_ = 0, chunk_read_bytes_ = 0, chunk_registers_ = 0;
  // Once for a line, and for each halving of its threads.
  int64_t line_instructions_ = 0, step_instructions_ = 0;
  // The stages that wait for memory, and those that end in an exchange.
  int64_t loading_stages_ = 0, exchanges_ = 0;
  int64_t scans_ = 0;
  // Trips to memory that a thread makes however many chunks it has.
  int64_t line_trips_ = 0;
};

}  // namespace kiln

#endif  // KILN_KERNEL_PLAN_COST_MODEL_H_
