#include "tools/inputs.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/npz.h"
#include "base/status.h"
#include "tools/program.h"

namespace kiln::cli {
namespace {

// What a member may have besides its elements.
constexpr int64_t kMaxHeaderBytes = int64_t{1} << 20;
// One of another type should be named as such, and not as too large.
constexpr int64_t kMaxElementBytes = 16;

}  // namespace

absl::StatusOr<std::vector<Literal>> ReadInputs(
    absl::Span<const std::string> paths,
    const std::vector<Shape>& parameter_shapes) {
  const Shape parameters = Shape::Tuple(parameter_shapes);
  const std::vector<ShapeIndex> arrays = parameters.LeafIndices();
  std::vector<Literal> inputs;
  // A wrong count explains any other mismatch, and so it goes first.
  absl::Status mismatch;
  size_t count = 0;
  auto add = [&](const std::string& name, auto read) {
    if (count++ >= arrays.size() || !mismatch.ok()) return;
    const ShapeIndex& index = arrays[inputs.size()];
    const Shape& expected = parameters.Subshape(index);
    const absl::StatusOr<std::string> bytes = read(expected);
    mismatch = WithContext(bytes.status(), name);
    if (!mismatch.ok()) return;
    absl::StatusOr<Literal> array = ParseArray(
        *bytes, name, expected, absl::StrCat("parameter ", index.front()));
    mismatch = array.status();
    if (array.ok()) inputs.push_back(*std::move(array));
  };
  bool has_archive = false;
  for (const std::string& path : paths) {
    KILN_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path));
    if (!LooksLikeNpz(bytes) && !path.ends_with(".npz")) {
      add(InputName(path), [&](const Shape&) { return std::move(bytes); });
      continue;
    }
    has_archive = true;
    const absl::StatusOr<NpzArchive> archive = NpzArchive::Open(bytes);
    KILN_RETURN_IF_ERROR(WithContext(archive.status(), InputName(path)));
    for (size_t member = 0; member < archive->size(); ++member) {
      add(absl::StrCat(InputName(path), ": ", archive->NameOf(member)),
          [&](const Shape& expected) {
            return archive->Read(
                member,
                kMaxHeaderBytes + kMaxElementBytes * expected.element_count());
          });
    }
  }
  if (count != arrays.size()) {
    return InvalidArgument(
        "found %d %s--input; expected %d, one for each array among the "
        "program's parameters",
        count, has_archive ? "arrays in " : "", arrays.size());
  }
  KILN_RETURN_IF_ERROR(mismatch);
  return inputs;
}

}  // namespace kiln::cli
