#include "base/npz.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/escaping.h"
#include "base/status.h"

#define MINIZ_NO_ZLIB_COMPATIBLE_NAMES
#include "miniz/miniz.h"

namespace kiln {

struct NpzArchive::Zip {
  ~Zip() { mz_zip_end(&archive); }

  absl::Status Error() {
    return InvalidArgument(
        "the archive is damaged, or is no .npz file: %s",
        mz_zip_get_error_string(mz_zip_get_last_error(&archive)));
  }

  mz_zip_archive archive = {};
};

NpzArchive::NpzArchive(std::unique_ptr<Zip> zip) : zip_(std::move(zip)) {}
NpzArchive::NpzArchive(NpzArchive&&) noexcept = default;
NpzArchive::~NpzArchive() = default;

absl::StatusOr<NpzArchive> NpzArchive::Open(std::string_view bytes) {
  auto zip = std::make_unique<Zip>();
  if (!mz_zip_reader_init_mem(&zip->archive, bytes.data(), bytes.size(),
                              MZ_ZIP_FLAG_DO_NOT_SORT_CENTRAL_DIRECTORY))
    return zip->Error();
  return NpzArchive(std::move(zip));
}

size_t NpzArchive::size() const {
  return mz_zip_reader_get_num_files(&zip_->archive);
}

std::string NpzArchive::NameOf(size_t member) const {
  std::array<char, 80> name = {};
  mz_zip_reader_get_filename(&zip_->archive, member, name.data(), name.size());
  return absl::CHexEscape(name.data());
}

absl::StatusOr<std::string> NpzArchive::Read(size_t member,
                                             int64_t max_bytes) const {
  mz_zip_archive_file_stat file;
  if (!mz_zip_reader_file_stat(&zip_->archive, member, &file))
    return zip_->Error();
  // Deflate shrinks nothing by more.
  constexpr uint64_t kMaxRatio = 1032;
  if (file.m_uncomp_size / kMaxRatio > zip_->archive.m_archive_size)
    return InvalidArgument("the archive is damaged: it cannot hold %d bytes",
                           file.m_uncomp_size);
  if (file.m_uncomp_size > max_bytes)
    return InvalidArgument("it has %d bytes; expected at most %d",
                           file.m_uncomp_size, max_bytes);
  std::string bytes(file.m_uncomp_size, '\0');
  if (!mz_zip_reader_extract_to_mem(&zip_->archive, member, bytes.data(),
                                    bytes.size(), /*flags=*/0))
    return zip_->Error();
  return bytes;
}

}  // namespace kiln
