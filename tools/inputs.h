#ifndef KILN_TOOLS_INPUTS_H_
#define KILN_TOOLS_INPUTS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/literal.h"
#include "base/shape.h"

namespace kiln::cli {

// One array for each among the parameters. A path is a .npy file, or a .npz
// archive that stands for its members in their order.
absl::StatusOr<std::vector<Literal>> ReadInputs(
    absl::Span<const std::string> paths,
    const std::vector<Shape>& parameter_shapes);

}  // namespace kiln::cli

#endif  // KILN_TOOLS_INPUTS_H_
