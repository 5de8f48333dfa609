#ifndef KILN_BASE_NPZ_H_
#define KILN_BASE_NPZ_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln {

// NumPy's .npz: a zip archive of .npy files, stored or deflated. Errors do not
// name the archive.
class NpzArchive {
 public:
  // The bytes must outlive the result.
  static absl::StatusOr<NpzArchive> Open(std::string_view bytes);
  NpzArchive(NpzArchive&&) noexcept;
  ~NpzArchive();

  // Members are numbered in the archive's order.
  size_t size() const;
  // Escaped, for a message.
  std::string NameOf(size_t member) const;
  // Checks the member's checksum. One that is larger than the limit is refused
  // before it is unpacked.
  absl::StatusOr<std::string> Read(size_t member, int64_t max_bytes) const;

 private:
  struct Zip;
  explicit NpzArchive(std::unique_ptr<Zip> zip);

  std::unique_ptr<Zip> zip_;
};

inline bool LooksLikeNpz(std::string_view bytes) {
  return bytes.starts_with("PK");
}

}  // namespace kiln

#endif  // KILN_BASE_NPZ_H_
