#ifndef KILN_OPTIMIZER_SCHEDULE_REMATERIALIZE_H_
#define KILN_OPTIMIZER_SCHEDULE_REMATERIALIZE_H_

#include <cstdint>
#include <string>

#include "hlo/instruction.h"
#include "hlo/module.h"

namespace kiln {

// Tries to lower the peak of temporary memory by `excess_bytes`, and returns
// how many launches that adds. An array that waits through the peak is dropped,
// and a copy of the kernel or library call that made it runs just before its
// next reader. The cheapest for each byte goes first.
//
// It does not know which arrays will share memory, so the caller must measure
// what it has gained.
//
// Needs: a scheduled module without joints.
// Guarantees: it is still scheduled.
int64_t Rematerialize(HloModule& module, int64_t excess_bytes);

// Why no copy of the instruction may run, for people; or nothing if one may.
std::string WhyNotRepeatable(const HloInstruction& instruction);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_SCHEDULE_REMATERIALIZE_H_
