#ifndef KILN_BUFFER_ASSIGNMENT_PACKING_CSV_H_
#define KILN_BUFFER_ASSIGNMENT_PACKING_CSV_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "buffer_assignment/packer.h"

// MiniMalloc's files: a header, and then an id, a lower and an upper time and a
// size for each buffer.

namespace kiln {

struct PackingProblem {
  std::vector<std::string> ids;
  std::vector<PackItem> items;
};

// Columns go by their names, in any order and case. Errors start with
// `file_name` and the line.
absl::StatusOr<PackingProblem> ParsePackingCsv(std::string_view text,
                                               std::string_view file_name);

// With a further column, of the offsets.
std::string ToPackingCsv(const PackingProblem& problem,
                         absl::Span<const int64_t> offsets_bytes);

}  // namespace kiln

#endif  // KILN_BUFFER_ASSIGNMENT_PACKING_CSV_H_
