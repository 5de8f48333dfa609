#ifndef KILN_OPTIMIZER_LIBRARY_POLICY_H_
#define KILN_OPTIMIZER_LIBRARY_POLICY_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/library/library_call.h"
#include "base/shape.h"
#include "hlo/attributes.h"
#include "hlo/instruction.h"
#include "optimizer/builder.h"
#include "target/libraries.h"

namespace kiln {

// Which library calls the optimizer may make.
struct LibraryPolicy {
  LibrarySpec spec;
  bool enabled = true;
  bool tf32 = true;
  // By LibraryCall::ToString.
  std::set<std::string> refused_calls = {};
  bool autotune = false;
  bool deterministic = false;

  bool AllowsTf32(const PrecisionConfig& precision) const;
  // Whether a dot or a convolution of so many multiplies is worth some trouble.
  bool IsLarge(const HloInstruction& product, double multiplies) const;
  // Nothing if the call is invalid, refused or turned off.
  std::optional<LibraryCall> Admit(LibraryDescriptor descriptor) const;
};

// Adds a call that has one output besides its workspace, and returns that.
// Reshapes of the operands are bypassed, since a call sees only bytes.
HloInstruction* AddLibraryCall(HloBuilder& builder, const LibraryCall& call,
                               std::vector<HloInstruction*> operands,
                               const Shape& result);

}  // namespace kiln

#endif  // KILN_OPTIMIZER_LIBRARY_POLICY_H_
