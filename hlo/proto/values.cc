#include "hlo/proto/values.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "base/element_type.h"
#include "base/literal.h"
#include "base/status.h"
#include "hlo/text/value_syntax.h"

namespace kiln::hlo_proto {
namespace {

using Wire = hlo_wire::Instruction;

template <typename Enum>
absl::StatusOr<Enum> EnumNamed(std::string_view field, std::string_view name,
                               absl::Span<const std::string_view> names) {
  const auto found = absl::c_find(names, name);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  return InvalidArgument("%s is '%s'; expected one of %s", field,
                         absl::CHexEscape(name), absl::StrJoin(names, ", "));
}

// Kiln's enumerators are in the order of the wire's, from `first` to `last`.
template <typename Enum>
absl::StatusOr<Enum> EnumNumbered(std::string_view field, int number, int first,
                                  int last) {
  if (number >= first && number <= last)
    return static_cast<Enum>(number - first);
  return InvalidArgument("%s is %d; expected %d to %d", field, number, first,
                         last);
}

absl::Status CheckLayout(const hlo_wire::Layout& layout, ElementType type) {
  const int64_t bits = layout.element_size_in_bits();
  if (layout.has_physical_shape() ||
      layout.tail_padding_alignment_in_elements() > 1 ||
      (bits != 0 && bits != BitWidth(type)) ||
      absl::c_count(layout.dim_level_types(), hlo_wire::Layout::DIM_DENSE) !=
          layout.dim_level_types_size()) {
    return Unimplemented(
        "a layout with sparse dimensions, a physical shape, tail padding or "
        "an element size other than its type's is not supported");
  }
  return absl::OkStatus();
}

template <typename Container>
std::vector<std::byte> BytesOf(const Container& values) {
  const auto* first = reinterpret_cast<const std::byte*>(values.data());
  return {first, first + values.size() * sizeof(*values.data())};
}

std::vector<std::byte> ElementBytes(const hlo_wire::Literal& wire,
                                    ElementType type) {
  using enum ElementType;
  if (type == kToken) return {std::byte{0}};
  if (type == kPred) return BytesOf(wire.preds());
  if (type == kS32) return BytesOf(wire.s32s());
  if (type == kS64) return BytesOf(wire.s64s());
  if (type == kU32) return BytesOf(wire.u32s());
  if (type == kU64) return BytesOf(wire.u64s());
  if (type == kF32) return BytesOf(wire.f32s());
  if (type == kF64) return BytesOf(wire.f64s());
  if (type == kC64) return BytesOf(wire.c64s());
  if (type == kC128) return BytesOf(wire.c128s());
  // Each of the other types has a field of bytes.
  std::vector<std::byte> bytes =
      BytesOf(hlo_wire::Literal::GetReflection()->GetString(
          wire, hlo_wire::Literal::descriptor()->FindFieldByName(
                    absl::StrCat(type, "s"))));
  const auto mask =
      static_cast<std::byte>((1U << std::min(BitWidth(type), 8)) - 1);
  for (std::byte& byte : bytes) byte &= mask;
  return bytes;
}

absl::Status AppendArrays(const hlo_wire::Literal& wire,
                          std::vector<Literal>& arrays) {
  if (wire.shape().element_type() == hlo_wire::Shape::TUPLE) {
    for (const hlo_wire::Literal& element : wire.tuple_literals()) {
      KILN_RETURN_IF_ERROR(AppendArrays(element, arrays));
    }
    return absl::OkStatus();
  }
  KILN_ASSIGN_OR_RETURN(const Shape shape, ReadShape(wire.shape()));
  if (!wire.dynamic_sizes().empty() &&
      !absl::c_equal(wire.dynamic_sizes(), shape.dims())) {
    return Unimplemented(
        "a constant that is smaller than its bounds is not supported");
  }
  const std::vector<std::byte> bytes = ElementBytes(wire, shape.type());
  if (bytes.size() != shape.size_bytes()) {
    return InvalidArgument("the literal has %d bytes; expected %d for %v",
                           bytes.size(), shape.size_bytes(), shape);
  }
  arrays.push_back(FromPhysicalBytes(bytes, shape));
  return absl::OkStatus();
}

absl::StatusOr<ConstantAttrs> ReadConstant(const Wire& wire) {
  if (!wire.has_literal())
    return InvalidArgument("the value of the constant was left out");
  auto arrays = std::make_shared<std::vector<Literal>>();
  KILN_RETURN_IF_ERROR(AppendArrays(wire.literal(), *arrays));
  return ConstantAttrs{std::move(arrays)};
}

absl::StatusOr<int64_t> OneDimension(const Wire& wire) {
  if (wire.dimensions_size() == 1) return wire.dimensions(0);
  return InvalidArgument("found %d dimensions; expected one",
                         wire.dimensions_size());
}

absl::StatusOr<HloAttributes> ReadElementwise(HloOpcode opcode,
                                              const Wire& wire) {
  if (opcode == HloOpcode::kCompare) {
    KILN_ASSIGN_OR_RETURN(
        const CompareDirection direction,
        EnumNamed<CompareDirection>("comparison_direction",
                                    wire.comparison_direction(),
                                    hlo_text::kDirections));
    return CompareAttrs{direction, wire.comparison_type() == "TOTALORDER"};
  }
  if (opcode == HloOpcode::kReducePrecision)
    return ReducePrecisionAttrs{wire.exponent_bits(), wire.mantissa_bits()};
  if (opcode == HloOpcode::kMap)
    return DimensionAttrs{ListOf(wire.dimensions())};
  return std::monostate();
}

SliceAttrs ReadSlice(const Wire& wire) {
  SliceAttrs slice;
  for (const hlo_wire::SliceDim& dim : wire.slice_dimensions()) {
    slice.dims.push_back({dim.start(), dim.limit(), dim.stride()});
  }
  return slice;
}

PadAttrs ReadPad(const Wire& wire) {
  PadAttrs padding;
  for (const hlo_wire::Padding::Dim& dim : wire.padding_config().dimensions()) {
    padding.dims.push_back({dim.edge_padding_low(), dim.edge_padding_high(),
                            dim.interior_padding()});
  }
  return padding;
}

WindowAttrs ReadWindow(const Wire& wire) {
  WindowAttrs window;
  for (const hlo_wire::Window::Dim& dim : wire.window().dimensions()) {
    window.dims.push_back({dim.size(), dim.stride(), dim.padding_low(),
                           dim.padding_high(), dim.window_dilation(),
                           dim.base_dilation(), dim.window_reversal()});
  }
  return window;
}

GatherAttrs ReadGather(const Wire& wire) {
  const hlo_wire::GatherDims& dims = wire.gather_dimension_numbers();
  return {ListOf(dims.offset_dims()),
          ListOf(dims.collapsed_slice_dims()),
          ListOf(dims.start_index_map()),
          ListOf(dims.operand_batching_dims()),
          ListOf(dims.start_indices_batching_dims()),
          dims.index_vector_dim(),
          ListOf(wire.gather_slice_sizes()),
          wire.indices_are_sorted()};
}

ScatterAttrs ReadScatter(const Wire& wire) {
  const hlo_wire::ScatterDims& dims = wire.scatter_dimension_numbers();
  return {ListOf(dims.update_window_dims()),
          ListOf(dims.inserted_window_dims()),
          ListOf(dims.scatter_dims_to_operand_dims()),
          ListOf(dims.input_batching_dims()),
          ListOf(dims.scatter_indices_batching_dims()),
          dims.index_vector_dim(),
          wire.indices_are_sorted(),
          wire.unique_indices()};
}

absl::StatusOr<PrecisionConfig> ReadPrecision(const Wire& wire) {
  using hlo_wire::Precisions;
  if (wire.sparsity_config().has_lhs() || wire.sparsity_config().has_rhs()) {
    return Unimplemented("sparsity_config is not supported");
  }
  const Precisions& config = wire.precision_config();
  auto of_operand = [&](int i) {
    return EnumNumbered<Precision>("operand_precision",
                                   i < config.operand_precision_size()
                                       ? config.operand_precision(i)
                                       : Precisions::DEFAULT,
                                   Precisions::DEFAULT, Precisions::HIGHEST);
  };
  PrecisionConfig precision;
  KILN_ASSIGN_OR_RETURN(precision.lhs, of_operand(0));
  KILN_ASSIGN_OR_RETURN(precision.rhs, of_operand(1));
  if (!Precisions::Algorithm_IsValid(config.algorithm())) {
    return Unimplemented("algorithm %d is not supported", config.algorithm());
  }
  if (config.algorithm() != Precisions::ALG_UNSET) {
    precision.algorithm = absl::AsciiStrToLower(absl::StripPrefix(
        Precisions::Algorithm_Name(config.algorithm()), "ALG_"));
  }
  return precision;
}

absl::StatusOr<DotAttrs> ReadDot(const Wire& wire) {
  const hlo_wire::DotDims& dims = wire.dot_dimension_numbers();
  KILN_ASSIGN_OR_RETURN(PrecisionConfig precision, ReadPrecision(wire));
  return DotAttrs{ListOf(dims.lhs_batch_dimensions()),
                  ListOf(dims.lhs_contracting_dimensions()),
                  ListOf(dims.rhs_batch_dimensions()),
                  ListOf(dims.rhs_contracting_dimensions()),
                  std::move(precision)};
}

absl::StatusOr<ConvolutionAttrs> ReadConvolution(const Wire& wire) {
  const hlo_wire::ConvolutionDims& dims = wire.convolution_dimension_numbers();
  KILN_ASSIGN_OR_RETURN(PrecisionConfig precision, ReadPrecision(wire));
  auto count = [](int64_t groups) { return groups == 0 ? 1 : groups; };
  return ConvolutionAttrs{
      ReadWindow(wire),
      {dims.input_batch_dimension(), dims.input_feature_dimension(),
       ListOf(dims.input_spatial_dimensions()),
       dims.kernel_input_feature_dimension(),
       dims.kernel_output_feature_dimension(),
       ListOf(dims.kernel_spatial_dimensions()), dims.output_batch_dimension(),
       dims.output_feature_dimension(),
       ListOf(dims.output_spatial_dimensions())},
      count(wire.feature_group_count()),
      count(wire.batch_group_count()),
      std::move(precision)};
}

absl::StatusOr<CustomCallAttrs> ReadCustomCall(
    const Wire& wire, std::string_view backend_config) {
  CustomCallAttrs call{.target = wire.custom_call_target(),
                       .backend_config = std::string(backend_config),
                       .has_side_effect = wire.custom_call_has_side_effect()};
  const Wire::ApiVersion version = wire.custom_call_api_version();
  if (!Wire::ApiVersion_IsValid(version))
    return Unimplemented("custom_call_api_version %d is not supported",
                         version);
  if (version > Wire::API_VERSION_ORIGINAL)
    call.api_version = Wire::ApiVersion_Name(version);
  for (const hlo_wire::OperandAlias& alias : wire.output_operand_aliasing()) {
    call.aliases.push_back({ListOf<ShapeIndex>(alias.output_shape_index()),
                            alias.operand_index(),
                            ListOf<ShapeIndex>(alias.operand_shape_index())});
  }
  for (const hlo_wire::Shape& shape : wire.operand_shapes_with_layout()) {
    KILN_ASSIGN_OR_RETURN(call.operand_layouts.emplace_back(),
                          ReadShape(shape));
  }
  if (wire.has_convolution_dimension_numbers()) {
    KILN_ASSIGN_OR_RETURN(call.convolution, ReadConvolution(wire));
  }
  return call;
}

std::optional<int64_t> ChannelId(const Wire& wire) {
  if (wire.channel_id() > 0) return wire.channel_id();
  return std::nullopt;
}

absl::StatusOr<CollectiveAttrs> ReadCollective(const Wire& wire) {
  if (wire.has_mesh_axes_replica_group_list())
    return Unimplemented("replica groups by mesh axes are not supported");
  if (!wire.dynamic_slice_sizes().empty())
    return Unimplemented("a permute in place is not supported");
  CollectiveAttrs collective{
      .channel_id = ChannelId(wire),
      .use_global_device_ids = wire.use_global_device_ids()};
  if (!wire.dimensions().empty()) {
    KILN_ASSIGN_OR_RETURN(collective.dimension, OneDimension(wire));
  }
  // The groups have moved from field to field over the versions of the format.
  const hlo_wire::DeviceList& list = wire.collective_device_list();
  if (wire.has_iota_collective_device_list() ||
      list.has_iota_replica_group_list()) {
    const hlo_wire::IotaGroups& iota = list.has_iota_replica_group_list()
                                           ? list.iota_replica_group_list()
                                           : wire.iota_collective_device_list();
    KILN_ASSIGN_OR_RETURN(
        collective.groups,
        hlo_text::IotaGroups(
            {iota.num_replica_groups(), iota.num_devices_per_group()},
            ListOf(iota.iota_reshape_dims()),
            ListOf(iota.iota_transpose_perm())));
    return collective;
  }
  for (const hlo_wire::Group& group : list.replica_groups().empty()
                                          ? wire.replica_groups()
                                          : list.replica_groups()) {
    collective.groups.push_back(ListOf(group.replica_ids()));
  }
  for (const hlo_wire::SourceTarget& pair : wire.source_target_pairs()) {
    collective.groups.push_back({pair.source(), pair.target()});
  }
  return collective;
}

absl::StatusOr<TriangularSolveAttrs> ReadTriangularSolve(const Wire& wire) {
  using Options = hlo_wire::TriangularSolveOptions;
  const Options& options = wire.triangular_solve_options();
  KILN_ASSIGN_OR_RETURN(
      const MatrixTranspose transpose,
      EnumNumbered<MatrixTranspose>("transpose_a", options.transpose_a(),
                                    Options::NO_TRANSPOSE, Options::ADJOINT));
  return TriangularSolveAttrs{options.left_side(), options.lower(),
                              options.unit_diagonal(), transpose};
}

// Attributes of a first member that may be an error, and the `rest`.
template <typename Attrs, typename First, typename... Rest>
absl::StatusOr<Attrs> Make(const absl::StatusOr<First>& first, Rest... rest) {
  if (!first.ok()) return first.status();
  return Attrs{*first, std::move(rest)...};
}

}  // namespace

absl::StatusOr<Shape> ReadShape(const hlo_wire::Shape& wire, bool* saw_tiles) {
  if (wire.element_type() == hlo_wire::Shape::TUPLE) {
    std::vector<Shape> elements;
    for (const hlo_wire::Shape& element : wire.tuple_shapes()) {
      KILN_ASSIGN_OR_RETURN(elements.emplace_back(),
                            ReadShape(element, saw_tiles));
    }
    Shape tuple = Shape::Tuple(std::move(elements));
    KILN_RETURN_IF_ERROR(tuple.Validate());
    return tuple;
  }
  if (wire.element_type() == hlo_wire::Shape::PRIMITIVE_TYPE_INVALID)
    return InvalidArgument("a shape has no element_type");
  const std::string name =
      absl::AsciiStrToLower(hlo_wire::Shape::Type_Name(wire.element_type()));
  const std::optional<ElementType> type = ElementTypeFromName(name);
  if (!type.has_value())
    return Unimplemented("element type %d (%s) is not supported",
                         wire.element_type(), name);
  KILN_RETURN_IF_ERROR(CheckLayout(wire.layout(), *type));
  if (saw_tiles != nullptr && !wire.layout().tiles().empty()) *saw_tiles = true;
  Dims dims = ListOf(wire.dimensions());
  Dims dynamic;
  for (int i = 0;
       i < std::min(wire.dimensions_size(), wire.is_dynamic_dimension_size());
       ++i) {
    if (!wire.is_dynamic_dimension(i) || dims[i] == 0) continue;
    dynamic.push_back(i);
    if (dims[i] == std::numeric_limits<int64_t>::min()) dims[i] = 0;
  }
  Shape shape =
      wire.layout().minor_to_major().empty()
          ? Shape(*type, dims)
          : Shape(*type, dims, ListOf(wire.layout().minor_to_major()));
  KILN_RETURN_IF_ERROR(shape.Validate());
  for (int64_t dim : dynamic) shape = shape.WithDynamic(dim);
  return shape;
}

absl::StatusOr<HloAttributes> ReadAttributes(HloOpcode opcode, const Wire& wire,
                                             std::string_view backend_config) {
  using enum HloOpcode;
  switch (opcode) {
    KILN_CASE_ELEMENTWISE
    return ReadElementwise(opcode, wire);
    case kConstant:
      return ReadConstant(wire);
    case kParameter:
      return ParameterAttrs{wire.parameter_number()};
    case kGetTupleElement:
      return TupleIndexAttrs{wire.tuple_index()};
    case kFusion:
      return Make<FusionAttrs>(EnumNamed<FusionKind>(
          "fusion_kind", wire.fusion_kind(), hlo_text::kFusionKinds));
    case kBroadcast:
    case kConcatenate:
    case kGetDimensionSize:
    case kIota:
    case kReduce:
    case kReverse:
    case kSetDimensionSize:
    case kTranspose:
      return DimensionAttrs{ListOf(wire.dimensions())};
    case kGather:
      return ReadGather(wire);
    case kPad:
      return ReadPad(wire);
    case kSlice:
      return ReadSlice(wire);
    case kReduceWindow:
    case kSelectAndScatter:
      return ReadWindow(wire);
    case kCumulative:
    case kSortByKey:
      return InvalidArgument("%s is Kiln's own, and has no proto",
                             wire.opcode());
    case kDot:
      return ReadDot(wire);
    case kScatter:
      return ReadScatter(wire);
    case kSort:
      return Make<SortAttrs>(OneDimension(wire), wire.is_stable());
    case kTopK:
      return TopKAttrs{wire.k(), wire.largest()};
    case kCholesky:
      return CholeskyAttrs{wire.cholesky_options().lower()};
    case kConvolution:
      return ReadConvolution(wire);
    case kCustomCall:
      return ReadCustomCall(wire, backend_config);
    case kFft:
      return Make<FftAttrs>(EnumNumbered<FftType>("fft_type", wire.fft_type(),
                                                  Wire::FFT, Wire::IRFFT),
                            ListOf(wire.fft_length()));
    case kTriangularSolve:
      return ReadTriangularSolve(wire);
    case kWhile:
      return WhileAttrs{hlo_text::KnownTripCount(backend_config)};
    case kInfeed:
      return FeedAttrs{wire.infeed_config()};
    case kOutfeed:
      return FeedAttrs{wire.outfeed_config()};
    case kRecv:
    case kRecvDone:
    case kSend:
    case kSendDone:
      return ChannelAttrs{ChannelId(wire), wire.is_host_transfer()};
    case kAllGather:
    case kAllGatherStart:
    case kAllReduce:
    case kAllReduceStart:
    case kAllToAll:
    case kCollectiveBroadcast:
    case kCollectivePermute:
    case kCollectivePermuteStart:
    case kReduceScatter:
      return ReadCollective(wire);
    case kBatchNormGrad:
    case kBatchNormInference:
    case kBatchNormTraining:
      return BatchNormAttrs{wire.epsilon(), wire.feature_index()};
    case kRng:
      return Make<RngAttrs>(
          EnumNumbered<RngDistribution>("distribution", wire.distribution(),
                                        Wire::RNG_UNIFORM, Wire::RNG_NORMAL));
    case kRngBitGenerator:
      return Make<RngBitGeneratorAttrs>(
          EnumNumbered<RngAlgorithm>("rng_algorithm", wire.rng_algorithm(),
                                     Wire::RNG_DEFAULT, Wire::RNG_PHILOX));
    case kRngGetAndUpdateState:
      return RngStateAttrs{wire.delta()};
    case kAddDependency:
    case kAfterAll:
    case kAllGatherDone:
    case kAllReduceDone:
    case kAsyncDone:
    case kAsyncStart:
    case kAsyncUpdate:
    case kBitcast:
    case kBitcastConvert:
    case kCall:
    case kCollectivePermuteDone:
    case kComplex:
    case kConditional:
    case kCopy:
    case kCopyDone:
    case kCopyStart:
    case kDomain:
    case kDynamicReshape:
    case kDynamicSlice:
    case kDynamicUpdateSlice:
    case kOptimizationBarrier:
    case kPartitionId:
    case kReplicaId:
    case kReshape:
    case kStochasticConvert:
    case kTuple:
      return std::monostate();
  }
}

}  // namespace kiln::hlo_proto
