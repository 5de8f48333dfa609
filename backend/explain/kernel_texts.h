#ifndef KILN_BACKEND_EXPLAIN_KERNEL_TEXTS_H_
#define KILN_BACKEND_EXPLAIN_KERNEL_TEXTS_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/decisions.h"

namespace kiln {

// The name of each stage from LHLO down, and one kernel's code there.
using KernelTexts = std::vector<std::pair<std::string, std::string>>;

// For each of the executable's kernels.
absl::StatusOr<std::vector<KernelTexts>> TextsOfKernels(
    const Decisions& decisions);

}  // namespace kiln

#endif  // KILN_BACKEND_EXPLAIN_KERNEL_TEXTS_H_
