#include "hlo/proto/writer.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/types/span.h"
#include "base/element_type.h"
#include "base/literal.h"
#include "base/status.h"
#include "hlo/name_table.h"
#include "hlo/proto/hlo.pb.h"
#include "hlo/text/printer.h"
#include "hlo/text/value_syntax.h"

namespace kiln {
namespace {

using ::google::protobuf::RepeatedField;
using Wire = hlo_wire::Instruction;

// A message holds less than 2 GiB, and an s32 can take ten bytes of it.
constexpr int64_t kMaxConstantBytes = int64_t{1} << 29;

void Set(RepeatedField<int64_t>* field, absl::Span<const int64_t> values) {
  field->Assign(values.begin(), values.end());
}

// Kiln's enumerators are in the order of the wire's, from `first` on.
template <typename WireEnum, typename Enum>
WireEnum Numbered(Enum value, WireEnum first) {
  return static_cast<WireEnum>(first + static_cast<int>(value));
}

void WriteShape(const Shape& shape, hlo_wire::Shape& wire) {
  if (shape.is_tuple()) {
    wire.set_element_type(hlo_wire::Shape::TUPLE);
    for (const Shape& element : shape.elements()) {
      WriteShape(element, *wire.add_tuple_shapes());
    }
    return;
  }
  hlo_wire::Shape::Type type = {};
  hlo_wire::Shape::Type_Parse(
      absl::AsciiStrToUpper(ElementTypeName(shape.type())), &type);
  wire.set_element_type(type);
  if (shape.type() == ElementType::kToken) return;
  Set(wire.mutable_dimensions(), shape.dims());
  for (int i = 0; i < shape.rank(); ++i) {
    wire.add_is_dynamic_dimension(shape.is_dynamic(i));
    if (shape.is_dynamic(i) && shape.dim(i) == 0)
      wire.set_dimensions(i, std::numeric_limits<int64_t>::min());
  }
  Set(wire.mutable_layout()->mutable_minor_to_major(), shape.minor_to_major());
  wire.mutable_layout()->set_tail_padding_alignment_in_elements(1);
}

void WriteElements(absl::Span<const std::byte> bytes, ElementType type,
                   hlo_wire::Literal& wire) {
  if (bytes.empty() || type == ElementType::kToken) return;
  auto fill = [&]<typename T>(RepeatedField<T>* field) {
    field->Resize(static_cast<int>(bytes.size() / sizeof(T)), T());
    std::memcpy(field->mutable_data(), bytes.data(), bytes.size());
  };
  using enum ElementType;
  if (type == kPred) return fill(wire.mutable_preds());
  if (type == kS32) return fill(wire.mutable_s32s());
  if (type == kS64) return fill(wire.mutable_s64s());
  if (type == kU32) return fill(wire.mutable_u32s());
  if (type == kU64) return fill(wire.mutable_u64s());
  if (type == kF32) return fill(wire.mutable_f32s());
  if (type == kF64) return fill(wire.mutable_f64s());
  if (type == kC64) return fill(wire.mutable_c64s());
  if (type == kC128) return fill(wire.mutable_c128s());
  // Each of the other types has a field of bytes.
  hlo_wire::Literal::GetReflection()->SetString(
      &wire,
      hlo_wire::Literal::descriptor()->FindFieldByName(absl::StrCat(type, "s")),
      std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
}

// Takes what it needs from the front of `arrays`.
void WriteLiteral(const Shape& shape, absl::Span<const Literal>& arrays,
                  hlo_wire::Literal& wire) {
  WriteShape(shape, *wire.mutable_shape());
  if (shape.is_array()) {
    WriteElements(ToPhysicalBytes(arrays.front(), shape), shape.type(), wire);
    arrays.remove_prefix(1);
  }
  for (const Shape& element : shape.elements()) {
    WriteLiteral(element, arrays, *wire.add_tuple_literals());
  }
}

// Visits an instruction's attributes, and sets the fields that hold them.
struct AttributeWriter {
  const HloInstruction& instruction;
  Wire& wire;
  // What is left of kMaxConstantBytes.
  int64_t& constant_bytes;

  void operator()(std::monostate) const {
    if (instruction.opcode() == HloOpcode::kDynamicSlice) {
      Set(wire.mutable_dynamic_slice_sizes(), instruction.shape().dims());
    }
  }

  void operator()(const ParameterAttrs& attrs) const {
    wire.set_parameter_number(attrs.number);
  }

  void operator()(const ConstantAttrs& attrs) const {
    if (instruction.shape().size_bytes() > constant_bytes) return;
    constant_bytes -= instruction.shape().size_bytes();
    absl::Span<const Literal> arrays = *attrs.arrays;
    WriteLiteral(instruction.shape(), arrays, *wire.mutable_literal());
  }

  void operator()(const TupleIndexAttrs& attrs) const {
    wire.set_tuple_index(attrs.index);
  }

  void operator()(const DimensionAttrs& attrs) const {
    Set(wire.mutable_dimensions(), attrs.dimensions);
  }

  void operator()(const CompareAttrs& attrs) const {
    wire.set_comparison_direction(
        hlo_text::kDirections[static_cast<int>(attrs.direction)]);
    if (attrs.total_order) wire.set_comparison_type("TOTALORDER");
  }

  void operator()(const ReducePrecisionAttrs& attrs) const {
    wire.set_exponent_bits(static_cast<int32_t>(attrs.exponent_bits));
    wire.set_mantissa_bits(static_cast<int32_t>(attrs.mantissa_bits));
  }

  void operator()(const SliceAttrs& attrs) const {
    for (const SliceDim& dim : attrs.dims) {
      hlo_wire::SliceDim& out = *wire.add_slice_dimensions();
      out.set_start(dim.start);
      out.set_limit(dim.limit);
      out.set_stride(dim.stride);
    }
  }

  void operator()(const PadAttrs& attrs) const {
    hlo_wire::Padding& padding = *wire.mutable_padding_config();
    for (const PadDim& dim : attrs.dims) {
      hlo_wire::Padding::Dim& out = *padding.add_dimensions();
      out.set_edge_padding_low(dim.low);
      out.set_edge_padding_high(dim.high);
      out.set_interior_padding(dim.interior);
    }
  }

  void operator()(const GatherAttrs& attrs) const {
    hlo_wire::GatherDims& dims = *wire.mutable_gather_dimension_numbers();
    Set(dims.mutable_offset_dims(), attrs.offset_dims);
    Set(dims.mutable_collapsed_slice_dims(), attrs.collapsed_slice_dims);
    Set(dims.mutable_start_index_map(), attrs.start_index_map);
    Set(dims.mutable_operand_batching_dims(), attrs.operand_batching_dims);
    Set(dims.mutable_start_indices_batching_dims(),
        attrs.start_indices_batching_dims);
    dims.set_index_vector_dim(attrs.index_vector_dim);
    Set(wire.mutable_gather_slice_sizes(), attrs.slice_sizes);
    wire.set_indices_are_sorted(attrs.indices_are_sorted);
  }

  void operator()(const FusionAttrs& attrs) const {
    wire.set_fusion_kind(hlo_text::kFusionKinds[static_cast<int>(attrs.kind)]);
  }

  void operator()(const WindowAttrs& attrs) const {
    hlo_wire::Window& window = *wire.mutable_window();
    for (const WindowDim& dim : attrs.dims) {
      hlo_wire::Window::Dim& out = *window.add_dimensions();
      out.set_size(dim.size);
      out.set_stride(dim.stride);
      out.set_padding_low(dim.pad_low);
      out.set_padding_high(dim.pad_high);
      out.set_window_dilation(dim.window_dilation);
      out.set_base_dilation(dim.base_dilation);
      out.set_window_reversal(dim.reversed);
    }
  }

  void operator()(const CumulativeAttrs& attrs) const {
    wire.set_opcode(OpcodeName(HloOpcode::kCustomCall));
    (*this)(CustomCallAttrs{
        .target = "kiln-cumulative",
        .backend_config = absl::StrFormat(R"({"dimension":%d,"reverse":%v})",
                                          attrs.dimension, attrs.reverse)});
  }

  void operator()(const SortByKeyAttrs& attrs) const {
    wire.set_opcode(OpcodeName(HloOpcode::kCustomCall));
    (*this)(CustomCallAttrs{
        .target = "kiln-sort-by-key",
        .backend_config = absl::StrFormat(
            R"({"limit":%d,"keeps_keys":%v,"gives_places":%v})", attrs.limit,
            attrs.keeps_keys, attrs.gives_places)});
  }

  void operator()(const ScatterAttrs& attrs) const {
    hlo_wire::ScatterDims& dims = *wire.mutable_scatter_dimension_numbers();
    Set(dims.mutable_update_window_dims(), attrs.update_window_dims);
    Set(dims.mutable_inserted_window_dims(), attrs.inserted_window_dims);
    Set(dims.mutable_scatter_dims_to_operand_dims(),
        attrs.scatter_dims_to_operand_dims);
    Set(dims.mutable_input_batching_dims(), attrs.input_batching_dims);
    Set(dims.mutable_scatter_indices_batching_dims(),
        attrs.scatter_indices_batching_dims);
    dims.set_index_vector_dim(attrs.index_vector_dim);
    wire.set_indices_are_sorted(attrs.indices_are_sorted);
    wire.set_unique_indices(attrs.unique_indices);
  }

  void operator()(const SortAttrs& attrs) const {
    wire.add_dimensions(attrs.dimension);
    wire.set_is_stable(attrs.is_stable);
  }

  void operator()(const TopKAttrs& attrs) const {
    wire.set_k(attrs.k);
    wire.set_largest(attrs.largest);
  }

  void operator()(const PrecisionConfig& precision) const {
    using hlo_wire::Precisions;
    Precisions& config = *wire.mutable_precision_config();
    config.add_operand_precision(Numbered(precision.lhs, Precisions::DEFAULT));
    config.add_operand_precision(Numbered(precision.rhs, Precisions::DEFAULT));
    if (Precisions::Algorithm algorithm = {}; Precisions::Algorithm_Parse(
            "ALG_" + absl::AsciiStrToUpper(precision.algorithm), &algorithm)) {
      config.set_algorithm(algorithm);
    }
  }

  void operator()(const DotAttrs& attrs) const {
    hlo_wire::DotDims& dims = *wire.mutable_dot_dimension_numbers();
    Set(dims.mutable_lhs_batch_dimensions(), attrs.lhs_batch_dims);
    Set(dims.mutable_lhs_contracting_dimensions(), attrs.lhs_contracting_dims);
    Set(dims.mutable_rhs_batch_dimensions(), attrs.rhs_batch_dims);
    Set(dims.mutable_rhs_contracting_dimensions(), attrs.rhs_contracting_dims);
    (*this)(attrs.precision);
  }

  void operator()(const ConvolutionAttrs& attrs) const {
    hlo_wire::ConvolutionDims& dims =
        *wire.mutable_convolution_dimension_numbers();
    dims.set_input_batch_dimension(attrs.dims.input_batch);
    dims.set_input_feature_dimension(attrs.dims.input_feature);
    Set(dims.mutable_input_spatial_dimensions(), attrs.dims.input_spatial);
    dims.set_kernel_input_feature_dimension(attrs.dims.kernel_input_feature);
    dims.set_kernel_output_feature_dimension(attrs.dims.kernel_output_feature);
    Set(dims.mutable_kernel_spatial_dimensions(), attrs.dims.kernel_spatial);
    dims.set_output_batch_dimension(attrs.dims.output_batch);
    dims.set_output_feature_dimension(attrs.dims.output_feature);
    Set(dims.mutable_output_spatial_dimensions(), attrs.dims.output_spatial);
    wire.set_feature_group_count(attrs.feature_group_count);
    wire.set_batch_group_count(attrs.batch_group_count);
    (*this)(attrs.window);
    (*this)(attrs.precision);
  }

  void operator()(const FftAttrs& attrs) const {
    wire.set_fft_type(Numbered(attrs.type, Wire::FFT));
    Set(wire.mutable_fft_length(), attrs.lengths);
  }

  void operator()(const CholeskyAttrs& attrs) const {
    wire.mutable_cholesky_options()->set_lower(attrs.lower);
  }

  void operator()(const TriangularSolveAttrs& attrs) const {
    using Options = hlo_wire::TriangularSolveOptions;
    Options& options = *wire.mutable_triangular_solve_options();
    options.set_left_side(attrs.left_side);
    options.set_lower(attrs.lower);
    options.set_unit_diagonal(attrs.unit_diagonal);
    options.set_transpose_a(Numbered(attrs.transpose_a, Options::NO_TRANSPOSE));
  }

  void operator()(const BatchNormAttrs& attrs) const {
    wire.set_epsilon(static_cast<float>(attrs.epsilon));
    wire.set_feature_index(attrs.feature_index);
  }

  void operator()(const RngAttrs& attrs) const {
    wire.set_distribution(Numbered(attrs.distribution, Wire::RNG_UNIFORM));
  }

  void operator()(const RngBitGeneratorAttrs& attrs) const {
    wire.set_rng_algorithm(Numbered(attrs.algorithm, Wire::RNG_DEFAULT));
  }

  void operator()(const RngStateAttrs& attrs) const {
    wire.set_delta(attrs.delta);
  }

  void operator()(const CustomCallAttrs& attrs) const {
    wire.set_custom_call_target(attrs.target);
    wire.set_backend_config(attrs.backend_config);
    wire.set_custom_call_has_side_effect(attrs.has_side_effect);
    Wire::ApiVersion version = {};
    const bool is_set = Wire::ApiVersion_Parse(attrs.api_version, &version);
    wire.set_custom_call_api_version(is_set ? version
                                            : Wire::API_VERSION_ORIGINAL);
    for (const OperandAlias& alias : attrs.aliases) {
      hlo_wire::OperandAlias& out = *wire.add_output_operand_aliasing();
      Set(out.mutable_output_shape_index(), alias.output);
      out.set_operand_index(alias.operand);
      Set(out.mutable_operand_shape_index(), alias.operand_index);
    }
    wire.set_constrain_layout(!attrs.operand_layouts.empty());
    for (const Shape& shape : attrs.operand_layouts) {
      WriteShape(shape, *wire.add_operand_shapes_with_layout());
    }
    if (attrs.convolution) (*this)(*attrs.convolution);
  }

  void operator()(const WhileAttrs& attrs) const {
    wire.set_backend_config(hlo_text::ValueText(&attrs));
    // A proto has the body first.
    absl::c_reverse(*wire.mutable_called_computation_ids());
  }

  void operator()(const FeedAttrs& attrs) const {
    if (instruction.opcode() == HloOpcode::kInfeed) {
      wire.set_infeed_config(attrs.config);
    } else {
      wire.set_outfeed_config(attrs.config);
      WriteShape(instruction.operand(0)->shape(),
                 *wire.mutable_outfeed_shape());
    }
  }

  void operator()(const ChannelAttrs& attrs) const {
    wire.set_channel_id(attrs.channel_id.value_or(0));
    wire.set_is_host_transfer(attrs.is_host_transfer);
  }

  void operator()(const CollectiveAttrs& attrs) const {
    wire.set_channel_id(attrs.channel_id.value_or(0));
    wire.set_use_global_device_ids(attrs.use_global_device_ids);
    if (attrs.dimension) wire.add_dimensions(*attrs.dimension);
    for (const Dims& group : attrs.groups) {
      if (instruction.opcode() == HloOpcode::kCollectivePermute ||
          instruction.opcode() == HloOpcode::kCollectivePermuteStart) {
        hlo_wire::SourceTarget& pair = *wire.add_source_target_pairs();
        pair.set_source(group[0]);
        pair.set_target(group[1]);
      } else {
        Set(wire.add_replica_groups()->mutable_replica_ids(), group);
      }
    }
  }
};

void WriteSignature(const ModuleConfig& config, hlo_wire::Signature& wire) {
  for (const Shape& shape : config.parameter_shapes) {
    wire.add_parameter_names(absl::StrCat("p", wire.parameters_size()));
    WriteShape(shape, *wire.add_parameters());
  }
  WriteShape(config.result_shape, *wire.mutable_result());
}

void WriteDonations(const ModuleConfig& config,
                    hlo_wire::HloModuleProto& wire) {
  auto write = [](const ParameterPart& part, auto& entry) {
    entry.set_parameter_number(part.number);
    Set(entry.mutable_parameter_shape_index(), part.index);
  };
  for (const InputOutputAlias& alias : config.aliases) {
    hlo_wire::Aliases::Entry& entry =
        *wire.mutable_input_output_alias()->add_entries();
    write(alias.parameter, entry);
    Set(entry.mutable_output_shape_index(), alias.output);
    entry.set_kind(alias.must_alias ? hlo_wire::Aliases::MUST_ALIAS
                                    : hlo_wire::Aliases::MAY_ALIAS);
  }
  for (const ParameterPart& donor : config.donors) {
    write(donor, *wire.mutable_buffer_donor()->add_entries());
  }
}

class Writer {
 public:
  Writer(const HloModule& module, hlo_wire::HloModuleProto& wire)
      : module_(module), wire_(wire) {}

  void Write() && {
    const std::vector<HloComputation*> computations = module_.PostOrder();
    for (const HloComputation* computation : computations) {
      hlo_wire::Computation* wire = wire_.add_computations();
      wire->set_id(wire_.computations_size());
      computations_[computation] = wire;
    }
    // Callers come first, so that it is they who keep their names.
    for (auto it = computations.rbegin(); it != computations.rend(); ++it) {
      WriteComputation(**it, *computations_.at(*it));
    }
    wire_.set_name(LegalHloName(module_.name()));
    wire_.set_entry_computation_id(computations_.at(module_.entry())->id());
    WriteSignature(module_.config(), *wire_.mutable_host_program_shape());
    WriteDonations(module_.config(), wire_);
  }

 private:
  void WriteComputation(const HloComputation& computation,
                        hlo_wire::Computation& wire) {
    wire.set_name(computation_names_.Claim(LegalHloName(computation.name())));
    // The high half of an instruction's id is its computation's.
    std::vector<int64_t> ids(computation.id_limit());
    for (const HloInstruction* instruction : computation.PostOrder()) {
      ids[instruction->id()] = (wire.id() << 32) + wire.instructions_size();
      WriteInstruction(*instruction, ids, *wire.add_instructions());
    }
    wire.set_root_id(ids[computation.root()->id()]);

    if (!module_.config().is_scheduled || fused_.contains(&computation)) return;
    hlo_wire::Schedule::Entry& sequence =
        *wire_.mutable_schedule()->add_sequences();
    sequence.set_key(wire.id());
    for (const Wire& instruction : wire.instructions()) {
      sequence.mutable_value()->add_instruction_ids(instruction.id());
    }
  }

  void WriteInstruction(const HloInstruction& instruction,
                        absl::Span<const int64_t> ids, Wire& wire) {
    wire.set_id(ids[instruction.id()]);
    wire.set_name(instruction_names_.Claim(LegalHloName(instruction.name())));
    wire.set_opcode(OpcodeName(instruction.opcode()));
    WriteShape(instruction.shape(), *wire.mutable_shape());
    for (const HloInstruction* operand : instruction.operands()) {
      wire.add_operand_ids(ids[operand->id()]);
    }
    for (const HloComputation* callee : instruction.called_computations()) {
      wire.add_called_computation_ids(computations_.at(callee)->id());
      if (instruction.opcode() == HloOpcode::kFusion) fused_.insert(callee);
    }
    hlo_wire::Metadata& metadata = *wire.mutable_metadata();
    metadata.set_op_name(instruction.metadata().op_name);
    metadata.set_source_file(instruction.metadata().source_file);
    metadata.set_source_line(
        static_cast<int32_t>(instruction.metadata().source_line));
    std::visit(AttributeWriter{instruction, wire, constant_bytes_},
               instruction.attributes());
  }

  const HloModule& module_;
  hlo_wire::HloModuleProto& wire_;
  absl::flat_hash_map<const HloComputation*, hlo_wire::Computation*>
      computations_;
  absl::flat_hash_set<const HloComputation*> fused_;
  NameTable computation_names_;
  NameTable instruction_names_;
  int64_t constant_bytes_ = kMaxConstantBytes;
};

}  // namespace

absl::StatusOr<std::string> SerializeHloProtoWithConfig(
    const HloModule& module) {
  hlo_wire::HloModuleProtoWithConfig proto;
  Writer(module, *proto.mutable_hlo_module()).Write();
  hlo_wire::ModuleConfig& config = *proto.mutable_config();
  *config.mutable_entry_computation_layout() =
      proto.hlo_module().host_program_shape();
  config.set_replica_count(module.config().replica_count);
  config.set_num_partitions(module.config().partition_count);
  std::string bytes;
  if (!proto.SerializeToString(&bytes)) {
    return ResourceExhausted("%s is too large for a proto, which holds 2 GiB",
                             module.name());
  }
  return bytes;
}

}  // namespace kiln
