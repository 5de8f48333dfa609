#ifndef KILN_HLO_ANALYSIS_REPLICAS_H_
#define KILN_HLO_ANALYSIS_REPLICAS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/collective.h"
#include "hlo/instruction.h"
#include "hlo/module.h"

namespace kiln {

// Refuses a collective, a send or a recv that involves another device. Any
// other instruction passes.
absl::Status CheckOneDevice(const HloInstruction& instruction);

// Whether a collective of one member gives zeros rather than its operands: a
// permute with no pairs.
bool ReceivesNothing(const HloInstruction& collective);

// Replicas times partitions.
inline int64_t DeviceCount(const ModuleConfig& config) {
  return config.replica_count * config.partition_count;
}

// A collective that has operands, and is not half of an asynchronous one.
bool IsCollective(const HloInstruction& instruction);

// What such an instruction exchanges, with the groups of its mode spelled out
// as devices. The reduction is kNone if its combiner is not a plain one.
absl::StatusOr<Collective> CollectiveOf(const HloInstruction& instruction);

}  // namespace kiln

#endif  // KILN_HLO_ANALYSIS_REPLICAS_H_
