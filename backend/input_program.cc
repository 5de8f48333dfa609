#include "backend/input_program.h"

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "hlo/proto/reader.h"
#include "hlo/stablehlo/reader.h"
#include "hlo/text/parser.h"

namespace kiln {
namespace {

// `like` may have the extents of tiles.
Shape WithLayoutsOf(const Shape& shape, const Shape& like) {
  if (shape.is_array()) {
    return like.is_array() && like.rank() == shape.rank()
               ? Shape(shape.type(), shape.dims(), like.minor_to_major())
               : shape;
  }
  std::vector<Shape> elements(shape.elements().begin(), shape.elements().end());
  for (size_t i = 0; i < elements.size() && i < like.elements().size(); ++i)
    elements[i] = WithLayoutsOf(elements[i], like.elements()[i]);
  return Shape::Tuple(std::move(elements));
}

}  // namespace

absl::StatusOr<std::unique_ptr<HloModule>> ParseInputProgram(
    std::string_view bytes, std::string_view file_name) {
  if (LooksLikeStablehlo(bytes)) {
    absl::StatusOr<std::unique_ptr<HloModule>> module = ParseStablehlo(bytes);
    if (module.ok() || file_name.empty()) return module;
    return WithContext(module.status(), file_name);
  }
  if (file_name.empty()) file_name = "<hlo>";
  if (const std::optional<ProtoFormat> format = DetectHloProto(bytes))
    return ParseHloProto(bytes, *format, file_name);
  return ParseHlo(bytes, file_name);
}

absl::StatusOr<std::unique_ptr<HloModule>> InputProgramOf(
    const Executable& executable) {
  absl::StatusOr<std::unique_ptr<HloModule>> module =
      ParseInputProgram(executable.input_program);
  KILN_RETURN_IF_ERROR(WithContext(module.status(), "the stored program"));
  ModuleConfig& config = (*module)->mutable_config();
  config.replica_count = executable.replica_count;
  config.partition_count = executable.partition_count;
  config.result_shape =
      WithLayoutsOf(config.result_shape, executable.result_shape);
  return module;
}

}  // namespace kiln
