#include "runtime/executable_file.h"

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/crc/crc32c.h"
#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "base/element_type.h"
#include "base/library/library_call.h"
#include "base/shape.h"
#include "base/status.h"
#include "google/protobuf/io/coded_stream.h"
#include "runtime/executable.h"
#include "runtime/executable.pb.h"
#include "runtime/verifier.h"

namespace kiln {
namespace {

// The first byte starts no UTF-8 text, and the line ends show up a transfer
// that converted them.
constexpr std::string_view kMagic = "\x89KILN\r\n\n";
// Each version only adds to the one before, so one reader serves them all.
constexpr uint32_t kFormatVersion = 3;
// Protobuf's limit.
constexpr uint64_t kMaxBodyBytes = std::numeric_limits<int32_t>::max();
// A conditional takes three levels of messages.
constexpr int kMaxMessageDepth = 4 * kMaxThunkDepth;

// What lies between the magic number and the body.
struct Header {
  uint32_t version;
  uint32_t body_crc32c;
  uint64_t body_bytes;
};
static_assert(sizeof(Header) == 16);
static_assert(std::endian::native == std::endian::little);

uint32_t Checksum(std::string_view bytes) {
  return static_cast<uint32_t>(absl::ComputeCrc32c(bytes));
}

void Write(const Shape& shape, wire::Shape* out) {
  if (shape.is_tuple()) {
    for (const Shape& part : shape.elements()) Write(part, out->add_elements());
    return;
  }
  out->set_element_type(ElementTypeName(shape.type()));
  for (int64_t extent : shape.dims()) out->add_dims(extent);
  for (int64_t dim : shape.minor_to_major()) out->add_minor_to_major(dim);
}

// Protobuf's parser bounds the depth of this recursion.
absl::StatusOr<Shape> Read(const wire::Shape& in) {
  if (in.element_type().empty()) {
    std::vector<Shape> elements(in.elements_size());
    for (int i = 0; i < in.elements_size(); ++i) {
      KILN_ASSIGN_OR_RETURN(elements[i], Read(in.elements(i)));
    }
    return Shape::Tuple(std::move(elements));
  }
  std::optional<ElementType> type = ElementTypeFromName(in.element_type());
  if (!type) {
    return InvalidArgument("unknown element type '%s'",
                           absl::CHexEscape(in.element_type()));
  }
  return Shape(*type, in.dims(), in.minor_to_major());
}

void Write(const Allocation& allocation, wire::Allocation* out) {
  out->set_size_bytes(allocation.size_bytes);
  out->set_is_state(allocation.is_state);
  if (allocation.parameter) out->set_parameter(*allocation.parameter);
  if (allocation.result) out->set_result(*allocation.result);
  if (const auto& bytes = allocation.constant) {
    out->set_constant(std::string_view(
        reinterpret_cast<const char*>(bytes->data()), bytes->size()));
  }
}

Allocation Read(const wire::Allocation& in) {
  Allocation allocation = {.size_bytes = in.size_bytes(),
                           .is_state = in.is_state()};
  if (in.has_parameter()) allocation.parameter = in.parameter();
  if (in.has_result()) allocation.result = in.result();
  if (in.has_constant()) {
    auto bytes = std::as_bytes(std::span(in.constant()));
    allocation.constant.emplace(bytes.begin(), bytes.end());
  }
  return allocation;
}

void Write(const BufferSlice& slice, wire::BufferSlice* out) {
  out->set_allocation(slice.allocation);
  out->set_offset_bytes(slice.offset_bytes);
  out->set_size_bytes(slice.size_bytes);
}

BufferSlice Read(const wire::BufferSlice& in) {
  return {in.allocation(), in.offset_bytes(), in.size_bytes()};
}

void Write(const Dim3& extents, wire::Dim3* out) {
  out->set_x(extents.x);
  out->set_y(extents.y);
  out->set_z(extents.z);
}

Dim3 Read(const wire::Dim3& in) { return {in.x(), in.y(), in.z()}; }

void Write(const Kernel& kernel, wire::Kernel* out) {
  out->set_name(kernel.name);
  Write(kernel.grid, out->mutable_grid());
  Write(kernel.block, out->mutable_block());
  out->set_static_shared_bytes(kernel.static_shared_bytes);
  out->set_dynamic_shared_bytes(kernel.dynamic_shared_bytes);
  out->set_argument_count(kernel.argument_count);
  out->set_registers(kernel.registers);
  out->set_spill_bytes(kernel.spill_bytes);
  out->set_cubin(kernel.cubin);
  out->set_ptx(kernel.ptx);
  out->set_bitcode(kernel.bitcode);
  if (kernel.cluster_blocks != 1)
    out->set_cluster_blocks(kernel.cluster_blocks);
  out->mutable_scalars()->Assign(kernel.scalars.begin(), kernel.scalars.end());
  out->set_spirv(kernel.spirv);
  out->mutable_bindings()->Assign(kernel.bindings.begin(),
                                  kernel.bindings.end());
}

Kernel Read(const wire::Kernel& in) {
  return {
      .name = in.name(),
      .grid = Read(in.grid()),
      .block = Read(in.block()),
      .static_shared_bytes = in.static_shared_bytes(),
      .dynamic_shared_bytes = in.dynamic_shared_bytes(),
      .argument_count = in.argument_count(),
      .registers = in.registers(),
      .spill_bytes = in.spill_bytes(),
      .cubin = in.cubin(),
      .ptx = in.ptx(),
      .bitcode = in.bitcode(),
      .cluster_blocks = in.has_cluster_blocks() ? in.cluster_blocks() : 1,
      .scalars = {in.scalars().begin(), in.scalars().end()},
      .spirv = in.spirv(),
      .bindings = {in.bindings().begin(), in.bindings().end()},
  };
}

void Write(const LaunchThunk& launch, wire::Thunk* out) {
  out->mutable_launch()->set_kernel(launch.kernel);
  for (const SliceUse& use : launch.arguments) {
    wire::SliceUse* argument = out->mutable_launch()->add_arguments();
    Write(use.slice, argument->mutable_slice());
    argument->set_read(use.read);
    argument->set_written(use.written);
  }
}

LaunchThunk Read(const wire::LaunchThunk& in) {
  LaunchThunk launch = {.kernel = in.kernel()};
  launch.arguments.reserve(in.arguments_size());
  for (const wire::SliceUse& use : in.arguments()) {
    launch.arguments.push_back({Read(use.slice()), use.read(), use.written()});
  }
  return launch;
}

void Write(const CopyThunk& copy, wire::Thunk* out) {
  Write(copy.source, out->mutable_copy()->mutable_source());
  Write(copy.destination, out->mutable_copy()->mutable_destination());
}

CopyThunk Read(const wire::CopyThunk& in) {
  return {Read(in.source()), Read(in.destination())};
}

void Write(const LibraryThunk& library, wire::Thunk* out) {
  out->mutable_library()->set_kind(library.call.kind());
  out->mutable_library()->set_config(library.call.config());
  for (const BufferSlice& slice : library.buffers) {
    Write(slice, out->mutable_library()->add_buffers());
  }
}

absl::StatusOr<LibraryThunk> Read(const wire::LibraryThunk& in) {
  KILN_ASSIGN_OR_RETURN(LibraryCall call,
                        LibraryCall::Parse(in.kind(), in.config()));
  LibraryThunk library = {.call = std::move(call)};
  library.buffers.reserve(in.buffers_size());
  for (const wire::BufferSlice& slice : in.buffers()) {
    library.buffers.push_back(Read(slice));
  }
  return library;
}

void Write(const ArraySlice& array, wire::ArraySlice* out) {
  Write(array.slice, out->mutable_slice());
  Write(array.shape, out->mutable_shape());
}

absl::StatusOr<ArraySlice> Read(const wire::ArraySlice& in) {
  KILN_ASSIGN_OR_RETURN(Shape shape, Read(in.shape()));
  return ArraySlice{Read(in.slice()), std::move(shape)};
}

void Write(const Thunk& thunk, wire::Thunk* out);
absl::StatusOr<Thunk> Read(const wire::Thunk& in);

template <typename T, typename Message>
void WriteAll(const std::vector<T>& items,
              google::protobuf::RepeatedPtrField<Message>* out) {
  for (const T& item : items) Write(item, out->Add());
}

template <typename T, typename Message>
absl::Status ReadAll(const google::protobuf::RepeatedPtrField<Message>& in,
                     std::vector<T>& items) {
  items.resize(in.size());
  for (int i = 0; i < in.size(); ++i) {
    KILN_ASSIGN_OR_RETURN(items[i], absl::StatusOr<T>(Read(in[i])));
  }
  return absl::OkStatus();
}

void Write(const TransferThunk& transfer, wire::Thunk* out) {
  wire::TransferThunk* message = out->mutable_transfer();
  message->set_to_host(transfer.to_host);
  if (transfer.channel) message->set_channel(*transfer.channel);
  WriteAll(transfer.arrays, message->mutable_arrays());
}

absl::StatusOr<TransferThunk> Read(const wire::TransferThunk& in) {
  TransferThunk transfer = {.to_host = in.to_host()};
  if (in.has_channel()) transfer.channel = in.channel();
  KILN_RETURN_IF_ERROR(ReadAll(in.arrays(), transfer.arrays));
  return transfer;
}

void Write(const CustomCallThunk& call, wire::Thunk* out) {
  wire::CustomCallThunk* message = out->mutable_custom_call();
  message->set_target(call.target);
  message->set_config(call.config);
  WriteAll(call.operands, message->mutable_operands());
  WriteAll(call.results, message->mutable_results());
}

absl::StatusOr<CustomCallThunk> Read(const wire::CustomCallThunk& in) {
  CustomCallThunk call = {.target = in.target(), .config = in.config()};
  KILN_RETURN_IF_ERROR(ReadAll(in.operands(), call.operands));
  KILN_RETURN_IF_ERROR(ReadAll(in.results(), call.results));
  return call;
}

void Write(const CollectiveThunk& exchange, wire::Thunk* out) {
  wire::CollectiveThunk* message = out->mutable_collective();
  const Collective& collective = exchange.collective;
  message->set_kind(collective.name());
  message->set_reduction(
      kReductionNames[static_cast<int>(collective.reduction)]);
  for (const Dims& group : collective.groups)
    message->add_groups()->mutable_devices()->Assign(group.begin(),
                                                     group.end());
  WriteAll(exchange.inputs, message->mutable_inputs());
  WriteAll(exchange.outputs, message->mutable_outputs());
}

absl::StatusOr<CollectiveThunk> Read(const wire::CollectiveThunk& in) {
  CollectiveThunk exchange;
  KILN_ASSIGN_OR_RETURN(exchange.collective,
                        Collective::Named(in.kind(), in.reduction()));
  for (const wire::CollectiveThunk::Group& group : in.groups())
    exchange.collective.groups.emplace_back(group.devices().begin(),
                                            group.devices().end());
  KILN_RETURN_IF_ERROR(ReadAll(in.inputs(), exchange.inputs));
  KILN_RETURN_IF_ERROR(ReadAll(in.outputs(), exchange.outputs));
  return exchange;
}

void Write(const DeviceIdThunk& id, wire::Thunk* out) {
  out->mutable_device_id()->set_of_partition(id.of_partition);
  Write(id.destination, out->mutable_device_id()->mutable_destination());
}

DeviceIdThunk Read(const wire::DeviceIdThunk& in) {
  return {in.of_partition(), Read(in.destination())};
}

void Write(const WhileThunk& loop, wire::Thunk* out) {
  wire::WhileThunk* message = out->mutable_loop();
  Write(loop.predicate, message->mutable_predicate());
  if (loop.trip_count) message->set_trip_count(*loop.trip_count);
  WriteAll(loop.condition, message->mutable_condition());
  WriteAll(loop.body, message->mutable_body());
}

absl::StatusOr<WhileThunk> Read(const wire::WhileThunk& in) {
  WhileThunk loop = {.predicate = Read(in.predicate())};
  if (in.has_trip_count()) loop.trip_count = in.trip_count();
  KILN_RETURN_IF_ERROR(ReadAll(in.condition(), loop.condition));
  KILN_RETURN_IF_ERROR(ReadAll(in.body(), loop.body));
  return loop;
}

void Write(const ConditionalThunk& conditional, wire::Thunk* out) {
  wire::ConditionalThunk* message = out->mutable_conditional();
  Write(conditional.selector, message->mutable_selector());
  for (const std::vector<Thunk>& branch : conditional.branches) {
    WriteAll(branch, message->add_branches()->mutable_thunks());
  }
}

absl::StatusOr<ConditionalThunk> Read(const wire::ConditionalThunk& in) {
  ConditionalThunk conditional = {.selector = Read(in.selector())};
  for (const wire::ConditionalThunk::Branch& branch : in.branches()) {
    KILN_RETURN_IF_ERROR(
        ReadAll(branch.thunks(), conditional.branches.emplace_back()));
  }
  return conditional;
}

void Write(const Thunk& thunk, wire::Thunk* out) {
  out->set_name(thunk.name);
  std::visit([&](const auto& op) { Write(op, out); }, thunk.op);
}

absl::StatusOr<Thunk> Read(const wire::Thunk& in) {
  auto named =
      [&]<typename Op>(absl::StatusOr<Op> op) -> absl::StatusOr<Thunk> {
    KILN_RETURN_IF_ERROR(op.status());
    return Thunk{in.name(), *std::move(op)};
  };
  switch (in.op_case()) {
    case wire::Thunk::kLaunch:
      return Thunk{in.name(), Read(in.launch())};
    case wire::Thunk::kCopy:
      return Thunk{in.name(), Read(in.copy())};
    case wire::Thunk::kLibrary:
      return named(Read(in.library()));
    case wire::Thunk::kTransfer:
      return named(Read(in.transfer()));
    case wire::Thunk::kCustomCall:
      return named(Read(in.custom_call()));
    case wire::Thunk::kCollective:
      return named(Read(in.collective()));
    case wire::Thunk::kDeviceId:
      return Thunk{in.name(), Read(in.device_id())};
    case wire::Thunk::kLoop:
      return named(Read(in.loop()));
    case wire::Thunk::kConditional:
      return named(Read(in.conditional()));
    case wire::Thunk::OP_NOT_SET:
      break;
  }
  return InvalidArgument("thunk %s is of an unknown kind", in.name());
}

void Write(const Executable& executable, wire::Executable* out) {
  out->set_name(executable.name);
  out->set_architecture(executable.architecture);
  WriteAll(executable.parameter_shapes, out->mutable_parameter_shapes());
  Write(executable.result_shape, out->mutable_result_shape());
  WriteAll(executable.allocations, out->mutable_allocations());
  WriteAll(executable.kernels, out->mutable_kernels());
  WriteAll(executable.thunks, out->mutable_thunks());
  out->set_input_program(executable.input_program);
  for (const auto& [name, value] : executable.kept_options) {
    wire::Executable::Option* option = out->add_kept_options();
    option->set_name(name);
    option->set_value(value);
  }
  if (executable.replica_count != 1)
    out->set_replica_count(executable.replica_count);
  if (executable.partition_count != 1)
    out->set_partition_count(executable.partition_count);
  for (const std::string& text : executable.parameter_shardings)
    out->add_parameter_shardings(text);
  for (const std::string& text : executable.result_shardings)
    out->add_result_shardings(text);
}

absl::StatusOr<Executable> Read(const wire::Executable& in) {
  Executable out = {
      .name = in.name(),
      .architecture = in.architecture(),
      .input_program = in.input_program(),
      .replica_count = in.has_replica_count() ? in.replica_count() : 1,
      .partition_count = in.has_partition_count() ? in.partition_count() : 1,
      .parameter_shardings = {in.parameter_shardings().begin(),
                              in.parameter_shardings().end()},
      .result_shardings = {in.result_shardings().begin(),
                           in.result_shardings().end()}};
  for (const wire::Executable::Option& option : in.kept_options())
    out.kept_options.emplace(option.name(), option.value());
  KILN_RETURN_IF_ERROR(ReadAll(in.parameter_shapes(), out.parameter_shapes));
  KILN_ASSIGN_OR_RETURN(out.result_shape, Read(in.result_shape()));
  KILN_RETURN_IF_ERROR(ReadAll(in.allocations(), out.allocations));
  KILN_RETURN_IF_ERROR(ReadAll(in.kernels(), out.kernels));
  KILN_RETURN_IF_ERROR(ReadAll(in.thunks(), out.thunks));
  KILN_RETURN_IF_ERROR(VerifyExecutable(out));
  return out;
}

absl::Status CheckBodySize(uint64_t size_bytes) {
  if (size_bytes <= kMaxBodyBytes) return absl::OkStatus();
  return ResourceExhausted(
      "the executable takes %d bytes, but a .kiln file holds less than 2 GiB; "
      "pass large constants as parameters",
      size_bytes);
}

// Checks all that surrounds the body of a file, and returns the body.
absl::StatusOr<std::string_view> Unwrap(std::string_view bytes) {
  if (!LooksLikeExecutable(bytes)) {
    return InvalidArgument("not a .kiln file: %s",
                           bytes.empty() ? "it is empty" : "bad magic number");
  }
  bytes.remove_prefix(kMagic.size());
  Header header;
  if (bytes.size() < sizeof(header)) {
    return InvalidArgument("the file is truncated inside its header");
  }
  std::memcpy(&header, bytes.data(), sizeof(header));
  bytes.remove_prefix(sizeof(header));
  if (header.version < 1 || header.version > kFormatVersion) {
    return Unimplemented(
        "the file has format version %d, but this Kiln reads versions 1 to %d; "
        "upgrade Kiln or compile the program again",
        header.version, kFormatVersion);
  }
  if (header.body_bytes != bytes.size()) {
    return InvalidArgument(
        "the file is %s: its header promises %d bytes, but %d follow",
        bytes.size() < header.body_bytes ? "truncated" : "damaged",
        header.body_bytes, bytes.size());
  }
  KILN_RETURN_IF_ERROR(CheckBodySize(bytes.size()));
  if (Checksum(bytes) != header.body_crc32c) {
    return InvalidArgument("the file is damaged: its checksum does not match");
  }
  return bytes;
}

}  // namespace

absl::StatusOr<std::string> SerializeExecutable(const Executable& executable) {
  KILN_RETURN_IF_ERROR(VerifyExecutable(executable));
  wire::Executable message;
  Write(executable, &message);
  KILN_RETURN_IF_ERROR(CheckBodySize(message.ByteSizeLong()));
  // The schema has no maps, the only fields whose order may vary.
  const std::string body = message.SerializeAsString();
  const Header header = {kFormatVersion, Checksum(body), body.size()};
  std::string bytes(kMagic);
  bytes.append(reinterpret_cast<const char*>(&header), sizeof(header));
  bytes.append(body);
  return bytes;
}

absl::StatusOr<Executable> ParseExecutable(std::string_view bytes) {
  KILN_ASSIGN_OR_RETURN(std::string_view body, Unwrap(bytes));
  wire::Executable message;
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const uint8_t*>(body.data()),
      static_cast<int>(body.size()));
  stream.SetRecursionLimit(kMaxMessageDepth);
  if (!message.ParseFromCodedStream(&stream) ||
      !stream.ConsumedEntireMessage()) {
    return InvalidArgument("the file is damaged: its body does not parse");
  }
  absl::StatusOr<Executable> executable = Read(message);
  KILN_RETURN_IF_ERROR(
      WithContext(executable.status(), "not a valid executable"));
  return executable;
}

bool LooksLikeExecutable(std::string_view bytes) {
  return bytes.starts_with(kMagic);
}

}  // namespace kiln
