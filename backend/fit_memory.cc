#include "backend/fit_memory.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "backend/hlo_to_lhlo.h"
#include "base/status.h"
#include "kernel_plan/kernel_planner.h"
#include "mlir/IR/MLIRContext.h"
#include "optimizer/horizontal/join_kernels.h"
#include "optimizer/schedule/rematerialize.h"

namespace kiln {
namespace {

constexpr int kMaxRounds = 12;
constexpr size_t kListedArrays = 8;

// From the fewest launches to the least memory.
enum class Joining : uint8_t { kUsual, kUnderPeak, kNone };

absl::Status Join(HloModule& module, const DeviceSpec& device,
                  Joining joining) {
  if (joining == Joining::kNone) return absl::OkStatus();
  return JoinKernels(module, device,
                     /*keeps_peak=*/joining == Joining::kUnderPeak);
}

// Only buffer assignment knows which arrays share memory.
absl::StatusOr<int64_t> TemporaryBytes(const HloModule& module,
                                       const DeviceSpec& device,
                                       Joining joining) {
  const std::unique_ptr<HloModule> trial = module.Clone();
  KILN_RETURN_IF_ERROR(Join(*trial, device, joining));
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  KernelPlanner planner(device, &context);
  KILN_ASSIGN_OR_RETURN(const BufferAssignment buffers,
                        AssignPlannedBuffers(*trial, planner));
  return buffers.temporaries().size_bytes;
}

bool Reads(const HloInstruction& step, const HloInstruction* maker) {
  return absl::c_any_of(step.operands(), [&](const HloInstruction* operand) {
    while (operand->opcode() == HloOpcode::kBitcast ||
           operand->opcode() == HloOpcode::kGetTupleElement)
      operand = operand->operand(0);
    return operand == maker;
  });
}

std::string WhyLive(const HloInstruction& maker, const HloInstruction* step) {
  if (&maker == step) return "that step writes it";
  if (step != nullptr && Reads(*step, &maker)) return "that step reads it";
  const std::string reason = WhyNotRepeatable(maker);
  return "it waits for a later reader, and " +
         (reason.empty() ? "computing it again would free no memory" : reason);
}

}  // namespace

absl::Status FitMemory(HloModule& module, const DeviceSpec& device,
                       int64_t limit_bytes, bool joins) {
  const Joining careful = joins ? Joining::kUnderPeak : Joining::kNone;
  if (joins) {
    KILN_ASSIGN_OR_RETURN(const int64_t bytes,
                          TemporaryBytes(module, device, Joining::kUsual));
    if (bytes <= limit_bytes) return Join(module, device, Joining::kUsual);
  }
  for (int round = 0;; ++round) {
    KILN_ASSIGN_OR_RETURN(const int64_t bytes,
                          TemporaryBytes(module, device, careful));
    if (bytes <= limit_bytes) return Join(module, device, careful);
    // Each round asks for a little more than is missing, since a packing has
    // gaps.
    const int64_t excess_bytes =
        bytes - limit_bytes + limit_bytes / 200 * round;
    if (round == kMaxRounds || Rematerialize(module, excess_bytes) == 0)
      return absl::OkStatus();
  }
}

absl::Status CheckMemoryLimit(const TemporaryMemory& memory,
                              int64_t limit_bytes) {
  using Buffer = TemporaryMemory::Buffer;
  if (memory.size_bytes <= limit_bytes) return absl::OkStatus();
  std::vector<Buffer> live = memory.buffers;
  std::erase_if(live, [&](const Buffer& buffer) {
    return memory.peak_time < buffer.first_time ||
           buffer.time_limit <= memory.peak_time;
  });
  std::ranges::stable_sort(live, std::greater(), &Buffer::size_bytes);
  const HloInstruction* step = memory.steps[memory.peak_time];
  std::string message = absl::StrFormat(
      "the temporaries take %d bytes, and the memory limit is %d. At %s, %d "
      "bytes are live:",
      memory.size_bytes, limit_bytes,
      step ? step->Describe() : "the edge of a computation",
      memory.bound_bytes);
  for (const Buffer& buffer : absl::MakeSpan(live).subspan(0, kListedArrays)) {
    absl::StrAppendFormat(
        &message, "\n  %d bytes, %v from %s: %s", buffer.size_bytes,
        buffer.instruction->shape().Subshape(buffer.index),
        buffer.instruction->Describe(), WhyLive(*buffer.instruction, step));
  }
  if (live.size() > kListedArrays)
    absl::StrAppendFormat(&message, "\n  and %d more arrays",
                          live.size() - kListedArrays);
  return absl::ResourceExhaustedError(message);
}

}  // namespace kiln
