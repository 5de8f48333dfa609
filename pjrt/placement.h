#ifndef KILN_PJRT_PLACEMENT_H_
#define KILN_PJRT_PLACEMENT_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/shape.h"
#include "pjrt/abi.h"
#include "pjrt/objects.h"

// Where a program runs, and where its arrays are.

namespace kiln::pjrt {

struct Placement {
  // On the first devices; or, for one, on this process's first.
  static absl::StatusOr<Placement> Default(const Client& client,
                                           int64_t replicas,
                                           int64_t partitions);
  // As the host's serialized compile options say, or else by default.
  static absl::StatusOr<Placement> Read(const Client& client,
                                        std::string_view options,
                                        int64_t replicas, int64_t partitions);

  // XLA's DeviceAssignmentProto.
  std::string Serialize() const;

  int64_t partition_count = 1;
  // By a device's number in the program.
  Dims ids;
  std::vector<bool> is_remote;
  // Those in this process, in that order.
  std::vector<DeviceEntry*> entries;
  std::vector<LogicalId> logical_ids;
};

// The shardings of several arrays, in the form that the host asks for.
class Shardings {
 public:
  Shardings() = default;
  Shardings(const Shardings&) = delete;
  Shardings& operator=(const Shardings&) = delete;

  // From HLO text.
  absl::Status Assign(absl::Span<const std::string> texts);
  // Null pointers if there are none.
  TextList list() const {
    return {pointers_.size(), pointers_.data(), sizes_.data()};
  }

 private:
  std::vector<std::string> messages_;
  std::vector<const char*> pointers_;
  std::vector<size_t> sizes_;
};

}  // namespace kiln::pjrt

#endif  // KILN_PJRT_PLACEMENT_H_
