#include "hlo/stablehlo/shardy.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/collective.h"
#include "base/status.h"

namespace kiln::stablehlo {
namespace {

using Kind = TileAssignment::Kind;

Fields FieldsOf(mlir::Attribute attribute) {
  return Fields(mlir::dyn_cast_or_null<mlir::DictionaryAttr>(attribute));
}

// An axis of a mesh, or a part of one. With the mesh's positions in row-major
// order, it is the digit whose more major digits count to `first`, and which
// counts to `limit` together with those.
struct Axis {
  int64_t size() const { return limit / first; }

  std::string name;
  int64_t first = 1;
  int64_t limit = 1;
};
using Axes = std::vector<Axis>;

struct Mesh {
  int64_t size() const { return axes.empty() ? 1 : axes.back().limit; }

  Axes axes;
  // By position; empty if they are in order.
  Dims devices;
};

absl::StatusOr<Mesh> ReadMesh(Fields fields) {
  Mesh mesh;
  for (const mlir::Attribute entry : fields.List("axes")) {
    Fields axis = FieldsOf(entry);
    const int64_t size = axis.Int("size");
    if (size < 1 || size > kMaxDevices / mesh.size()) {
      return InvalidArgument("a mesh has no devices, or more than %d",
                             kMaxDevices);
    }
    mesh.axes.push_back({axis.String("name"), mesh.size(), mesh.size() * size});
  }
  const auto devices =
      mlir::dyn_cast_or_null<mlir::DenseI64ArrayAttr>(fields.Find("devices"));
  if (!devices || (!devices.empty() && devices.size() != mesh.size()))
    return InvalidArgument("a sharding has no valid mesh");
  mesh.devices.assign(devices.asArrayRef().begin(), devices.asArrayRef().end());
  return mesh;
}

absl::StatusOr<Axis> ReadAxis(Fields reference, const Mesh& mesh) {
  const auto found =
      std::ranges::find(mesh.axes, reference.String("name"), &Axis::name);
  if (found == mesh.axes.end())
    return InvalidArgument("a sharding names an axis that its mesh lacks");
  if (!reference.Find("part")) return *found;
  Fields part = reference.Nested("part");
  const int64_t before = part.Int("pre_size");
  const int64_t size = part.Int("size");
  if (before < 1 || size < 1 || size > found->size() / before)
    return InvalidArgument("a sharding names more than an axis has");
  return Axis{found->name, found->first * before, found->first * before * size};
}

// Each list of axes becomes a dimension of the grid, and all other axes a last
// one that is replicated.
absl::StatusOr<TileAssignment> Tile(const Mesh& mesh,
                                    const std::vector<Axes>& lists,
                                    std::vector<Kind> subgroups) {
  // The iota keeps each axis of the mesh apart, so that it shows what they are.
  Dims cuts = {1};
  for (const Axis& axis : mesh.axes) cuts.push_back(axis.limit);
  for (const Axes& list : lists) {
    for (const Axis& axis : list)
      cuts.insert(cuts.end(), {axis.first, axis.limit});
  }
  absl::c_sort(cuts);
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());

  TileAssignment tiles = {.kind = Kind::kTiled,
                          .subgroups = std::move(subgroups)};
  for (size_t i = 1; i < cuts.size(); ++i)
    tiles.iota_dims.push_back(cuts[i] / cuts[i - 1]);
  int64_t tile_count = 1;
  for (const Axes& list : lists) {
    int64_t& extent = tiles.grid.emplace_back(1);
    for (const Axis& axis : list) {
      if (axis.size() == 1) continue;
      if (tile_count * axis.size() > mesh.size())
        return InvalidArgument("a sharding uses an axis twice");
      extent *= axis.size();
      tile_count *= axis.size();
      tiles.iota_order.push_back(absl::c_find(cuts, axis.first) - cuts.begin());
    }
  }
  if (tile_count == 1) return TileAssignment{Kind::kReplicated};
  for (int64_t i = 0; i < std::ssize(tiles.iota_dims); ++i) {
    if (!absl::c_contains(tiles.iota_order, i)) tiles.iota_order.push_back(i);
  }
  if (tile_count < mesh.size()) {
    tiles.grid.push_back(mesh.size() / tile_count);
    tiles.subgroups.push_back(Kind::kReplicated);
  }
  // This refuses axes that overlap.
  KILN_RETURN_IF_ERROR(ParseShardings(tiles.ToString()).status());
  if (mesh.devices.empty()) return tiles;
  tiles.devices = tiles.Devices();
  for (int64_t& device : tiles.devices) device = mesh.devices[device];
  tiles.iota_dims = tiles.iota_order = {};
  return tiles;
}

HloInstruction* Mark(std::string_view target, HloInstruction* value,
                     Shape shape, const TileAssignment& tiles, const Dims& open,
                     const OpBuilder& builder) {
  return builder.Add(
      {.opcode = HloOpcode::kCustomCall,
       .shape = std::move(shape),
       .operands = {value},
       .attributes =
           CustomCallAttrs{.target = std::string(target),
                           .backend_config = OpenDimensionsConfig(open)},
       .annotations = ShardingAnnotations(tiles.ToString())});
}

}  // namespace

struct Shardy::Sharding {
  TileAssignment tiles;
  Dims open_dimensions = {};
  // Of a manual computation: the same as its region sees it, and the number of
  // tiles that the manual axes make of each dimension.
  TileAssignment inner_tiles = {};
  Dims manual_tiles = {};
};

Shardy::Shardy(mlir::ModuleOp module) {
  for (mlir::Operation& op : *module.getBody()) {
    const auto name = op.getAttrOfType<mlir::StringAttr>("sym_name");
    if (name && op.getName().getStringRef() == "sdy.mesh")
      meshes_[name.getValue()] = op.getAttr("mesh");
  }
}

absl::StatusOr<Shardy::Sharding> Shardy::Read(
    mlir::Attribute sharding,
    llvm::ArrayRef<mlir::Attribute> manual_axes) const {
  Fields fields = FieldsOf(sharding);
  mlir::Attribute inline_mesh = fields.Find("mesh");
  if (auto symbol =
          mlir::dyn_cast_or_null<mlir::FlatSymbolRefAttr>(inline_mesh))
    inline_mesh = meshes_.lookup(symbol.getValue());
  KILN_ASSIGN_OR_RETURN(const Mesh mesh, ReadMesh(FieldsOf(inline_mesh)));
  if (mesh.axes.empty() && !mesh.devices.empty())
    return Sharding{{.kind = Kind::kMaximal, .devices = mesh.devices}};
  if (fields.Find("unreduced") && !fields.List("unreduced").empty())
    return Unimplemented("a sharding with unreduced axes is not supported");

  Axes manual;
  for (const Axis& axis : mesh.axes) {
    if (llvm::is_contained(manual_axes, mlir::StringAttr::get(
                                            sharding.getContext(), axis.name)))
      manual.push_back(axis);
  }
  Sharding read;
  std::vector<Axes> all, inner;
  for (const mlir::Attribute entry : fields.List("dimensions")) {
    Fields dimension = FieldsOf(entry);
    if (!dimension.Bool("closed"))
      read.open_dimensions.push_back(std::ssize(all));
    all.emplace_back();
    inner.emplace_back();
    read.manual_tiles.push_back(1);
    for (const mlir::Attribute reference : dimension.List("axes")) {
      KILN_ASSIGN_OR_RETURN(const Axis axis,
                            ReadAxis(FieldsOf(reference), mesh));
      all.back().push_back(axis);
      if (std::ranges::count(manual, axis.name, &Axis::name) == 0) {
        inner.back().push_back(axis);
      } else if (read.manual_tiles.back() <= kMaxDevices) {
        read.manual_tiles.back() *= axis.size();
      }
    }
  }
  KILN_RETURN_IF_ERROR(fields.status());
  KILN_ASSIGN_OR_RETURN(read.tiles, Tile(mesh, all, {}));
  inner.push_back(std::move(manual));
  KILN_ASSIGN_OR_RETURN(read.inner_tiles, Tile(mesh, inner, {Kind::kManual}));
  return read;
}

absl::StatusOr<std::string> Shardy::TextIn(const Fields& attributes) const {
  if (auto text = mlir::dyn_cast_or_null<mlir::StringAttr>(
          attributes.Find("mhlo.sharding"))) {
    KILN_RETURN_IF_ERROR(ParseShardings(text.getValue()).status());
    return text.str();
  }
  mlir::Attribute sharding = attributes.Find("sdy.sharding");
  // An op has one for each result.
  if (auto list = mlir::dyn_cast_or_null<mlir::ArrayAttr>(sharding))
    sharding = list.empty() ? nullptr : list[0];
  if (!sharding) return "";
  KILN_ASSIGN_OR_RETURN(const Sharding read, Read(sharding));
  return read.tiles.ToString();
}

absl::StatusOr<HloInstruction*> Shardy::Constrain(
    HloInstruction* value, mlir::Attribute sharding,
    const OpBuilder& builder) const {
  KILN_ASSIGN_OR_RETURN(const Sharding read, Read(sharding));
  return Mark(kShardingTarget, value, value->shape(), read.tiles,
              read.open_dimensions, builder);
}

absl::StatusOr<Instructions> Shardy::Enter(mlir::Operation& manual,
                                           Instructions values,
                                           const OpBuilder& builder) const {
  return Cross(manual, /*enters=*/true, std::move(values), builder);
}

absl::StatusOr<Instructions> Shardy::Leave(mlir::Operation& manual,
                                           Instructions values,
                                           const OpBuilder& builder) const {
  return Cross(manual, /*enters=*/false, std::move(values), builder);
}

absl::StatusOr<Instructions> Shardy::Cross(mlir::Operation& manual, bool enters,
                                           Instructions values,
                                           const OpBuilder& builder) const {
  Fields fields(manual.getAttrDictionary());
  const llvm::ArrayRef<mlir::Attribute> shardings =
      fields.List(enters ? "in_shardings" : "out_shardings");
  if (shardings.size() != values.size()) {
    return InvalidArgument("it has %d shardings for %d values",
                           shardings.size(), values.size());
  }
  for (size_t i = 0; i < values.size(); ++i) {
    KILN_ASSIGN_OR_RETURN(const Sharding read,
                          Read(shardings[i], fields.List("manual_axes")));
    const Shape shape = values[i]->shape();
    if (shape.is_tuple() || shape.rank() != read.manual_tiles.size())
      return InvalidArgument("the sharding of %v has another rank", shape);
    Dims dims(shape.dims().begin(), shape.dims().end());
    for (size_t d = 0; d < dims.size(); ++d) {
      const int64_t tiles = read.manual_tiles[d];
      if (enters ? dims[d] % tiles != 0 : dims[d] > kMaxArrayBytes / tiles)
        return InvalidArgument("dimension %d of %v cannot have %d tiles", d,
                               shape, tiles);
      dims[d] = enters ? dims[d] / tiles : dims[d] * tiles;
    }
    HloInstruction* constrained = Mark(kShardingTarget, values[i], shape,
                                       enters ? read.tiles : read.inner_tiles,
                                       read.open_dimensions, builder);
    values[i] =
        Mark(enters ? kFullToShardTarget : kShardToFullTarget, constrained,
             Shape(shape.type(), dims), enters ? read.inner_tiles : read.tiles,
             read.open_dimensions, builder);
  }
  return values;
}

std::vector<Annotation> ShardingAnnotations(std::string text) {
  if (text.empty()) return {};
  return {{std::string(kShardingAnnotation), std::move(text)}};
}

}  // namespace kiln::stablehlo
