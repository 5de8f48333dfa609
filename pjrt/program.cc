// Compiling, storing and inspecting programs.

#include "pjrt/program.h"

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "backend/compiler.h"
#include "backend/fallback.h"
#include "backend/input_program.h"
#include "base/collective.h"
#include "base/status.h"
#include "hlo/analysis/flops.h"
#include "hlo/proto/writer.h"
#include "optimizer/effects/synchronous.h"
#include "optimizer/spmd/partition.h"
#include "pjrt/table.h"
#include "pjrt/wire.pb.h"
#include "runtime/executable_file.h"

namespace kiln::pjrt {
namespace {

std::string ToText(const wire::CompileOptions::Value& value) {
  if (value.has_flag()) return value.flag() ? "on" : "off";
  if (value.has_integer()) return absl::StrCat(value.integer());
  return value.has_real() ? absl::StrCat(value.real()) : value.text();
}

// What JAX expects of every platform.
const CustomCallRegistry& Targets() {
  static const CustomCallRegistry* const kTargets = [] {
    auto* targets = new CustomCallRegistry;
    // It only keeps its operand from being dead.
    targets
        ->Register("dce_sink",
                   [](const CustomCall&) { return absl::OkStatus(); })
        .IgnoreError();
    return targets;
  }();
  return *kTargets;
}

absl::StatusOr<CompileOptions> ReadOptions(const Client& client,
                                           std::string_view host_options) {
  wire::CompileOptions message;
  if (!message.ParseFromString(host_options))
    return InvalidArgument("the compile options do not parse");
  OptionValues values;
  for (const wire::CompileOptions::Option& option : message.options()) {
    // These tune another compiler, and must not stop code that was written for
    // it.
    if (option.name().starts_with("xla_")) continue;
    values.emplace(absl::StripPrefix(option.name(), "kiln_"),
                   ToText(option.value()));
  }
  KILN_ASSIGN_OR_RETURN(CompileOptions options,
                        ResolveOptions(values, client.options));
  // JAX declares a layout only where the user has asked for it.
  options.declared_result_layouts = true;
  options.partition = true;
  options.custom_call_targets = Targets().names();
  return options;
}

absl::StatusOr<std::optional<Fallback>> FindFallback(
    Client& client, AsyncDevice& device, const Executable& executable,
    const CompileOptions& options) {
  auto offer_calls = [&] {
    return AvoidRefusedCalls(executable, device.device(), options,
                             &client.kernels);
  };
  absl::StatusOr<std::optional<Fallback>> offered = offer_calls();
  // Libraries take their workspace from the device, and not from the pool.
  if (absl::IsResourceExhausted(offered.status())) {
    device.ReleaseMemory();
    offered = offer_calls();
  }
  KILN_ASSIGN_OR_RETURN(std::optional<Fallback> fallback, std::move(offered));
  if (fallback) {
    static std::once_flag told;
    std::call_once(told, [&] {
      std::cerr << "kiln: " << fallback->reason
                << "; using generated kernels instead\n";
    });
  }
  return fallback;
}

// The device to compile for.
AsyncDevice& FirstDevice(const Client& client, const Placement& placement) {
  return *(placement.entries.empty() ? client.own_entries
                                     : placement.entries)[0]
              ->device;
}

absl::StatusOr<Program*> Load(Client& client, Placement placement,
                              Compilation compilation,
                              const CompileOptions& options,
                              std::string_view host_options) {
  auto executable =
      std::make_shared<const Executable>(std::move(compilation.executable));
  AsyncDevice& first = FirstDevice(client, placement);
  auto loaded = first.Load(executable, Targets());
  std::shared_ptr<const Executable> refused;
  if (absl::IsUnavailable(loaded.status())) {
    KILN_ASSIGN_OR_RETURN(std::optional<Fallback> fallback,
                          FindFallback(client, first, *executable, options));
    if (fallback) {
      refused = std::move(executable);
      compilation = std::move(fallback->compilation);
      executable =
          std::make_shared<const Executable>(std::move(compilation.executable));
      loaded = first.Load(executable, Targets());
    }
  }
  KILN_RETURN_IF_ERROR(loaded.status());
  auto compiled = std::make_shared<Compiled>(*std::move(loaded), options,
                                             std::string(host_options));
  compiled->refused = std::move(refused);
  compiled->launches = compilation.report.launches;
  compiled->bytes_accessed =
      compilation.report.bytes_read + compilation.report.bytes_written;
  compiled->bytes_communicated = compilation.report.bytes_communicated;
  compiled->gathered_ops = std::ssize(compilation.report.gathered);
  compiled->copies = {compiled->loaded};
  for (size_t i = 1; i < placement.entries.size(); ++i) {
    KILN_ASSIGN_OR_RETURN(
        compiled->copies.emplace_back(),
        placement.entries[i]->device->Load(executable, Targets()));
  }
  compiled->placement = std::move(placement);
  compiled->has_collectives = executable->HasCollectives();
  KILN_RETURN_IF_ERROR(
      compiled->parameter_shardings.Assign(executable->parameter_shardings));
  KILN_RETURN_IF_ERROR(
      compiled->result_shardings.Assign(executable->result_shardings));
  return new Program{&client, std::move(compiled)};
}

// A module need not say.
absl::Status ApplyDeviceCounts(std::string_view host_options,
                               HloModule& module) {
  wire::CompileOptions message;
  if (!message.ParseFromString(host_options))
    return InvalidArgument("the compile options do not parse");
  const int64_t replicas =
      std::max<int64_t>(message.build().replica_count(), 1);
  const int64_t partitions =
      std::max<int64_t>(message.build().partition_count(), 1);
  if (replicas > kMaxDevices / partitions)
    return ResourceExhausted("a program may span at most %d devices",
                             kMaxDevices);
  ModuleConfig& config = module.mutable_config();
  if (config.replica_count * config.partition_count > 1)
    return absl::OkStatus();
  config.replica_count = replicas;
  config.partition_count = partitions;
  return absl::OkStatus();
}

absl::Status Compile(CompileArgs& a) {
  if (const std::string_view format = a.code->format.view();
      format != "mlir" && format != "hlo") {
    return Unimplemented(
        "the format '%s' is not supported; expected mlir or hlo",
        absl::CHexEscape(format));
  }
  KILN_ASSIGN_OR_RETURN(const CompileOptions options,
                        ReadOptions(*a.self, a.options.view()));
  const std::string_view source(a.code->bytes, a.code->size);
  KILN_ASSIGN_OR_RETURN(const auto module, ParseInputProgram(source));
  KILN_RETURN_IF_ERROR(ApplyDeviceCounts(a.options.view(), *module));
  const ModuleConfig& config = module->config();
  KILN_ASSIGN_OR_RETURN(
      Placement placement,
      Placement::Read(*a.self, a.options.view(), config.replica_count,
                      config.partition_count));
  KILN_ASSIGN_OR_RETURN(
      Compilation compilation,
      Compiler(FirstDevice(*a.self, placement).device().info().spec, options,
               &a.self->kernels)
          .Compile(*module, source));
  KILN_ASSIGN_OR_RETURN(
      a.program, Load(*a.self, std::move(placement), std::move(compilation),
                      options, a.options.view()));
  return absl::OkStatus();
}

absl::StatusOr<std::string> Serialize(const Compiled& compiled) {
  wire::StoredProgram message;
  KILN_ASSIGN_OR_RETURN(
      *message.mutable_executable(),
      SerializeExecutable(compiled.refused ? *compiled.refused
                                           : compiled.loaded->executable()));
  message.set_compile_options(compiled.host_options);
  message.set_launches(compiled.launches);
  message.set_bytes_accessed(compiled.bytes_accessed);
  message.set_bytes_communicated(compiled.bytes_communicated);
  message.set_gathered_ops(compiled.gathered_ops);
  return message.SerializeAsString();
}

absl::Status Deserialize(DeserializeArgs& a) {
  wire::StoredProgram message;
  if (!message.ParseFromString(a.bytes.view()))
    return InvalidArgument(
        "these bytes are not a program that Kiln has serialized");
  Compilation compilation = {
      .report = {.launches = message.launches(),
                 .bytes_read = message.bytes_accessed(),
                 .bytes_communicated = message.bytes_communicated()}};
  KILN_ASSIGN_OR_RETURN(compilation.executable,
                        ParseExecutable(message.executable()));
  KILN_ASSIGN_OR_RETURN(const CompileOptions options,
                        ReadOptions(*a.self, message.compile_options()));
  // The caller may want it on other devices.
  const std::string_view host_options =
      a.options.data ? a.options.view() : message.compile_options();
  KILN_ASSIGN_OR_RETURN(
      Placement placement,
      Placement::Read(*a.self, host_options,
                      compilation.executable.replica_count,
                      compilation.executable.partition_count));
  KILN_ASSIGN_OR_RETURN(
      a.program, Load(*a.self, std::move(placement), std::move(compilation),
                      options, message.compile_options()));
  a.program->compiled->gathered_ops = message.gathered_ops();
  return absl::OkStatus();
}

// Few callers ask, so the optimizer runs again for those who do.
absl::Status GiveOptimizedHlo(Compiled& compiled, Code& code) {
  const std::lock_guard lock(compiled.mutex);
  if (compiled.optimized_hlo.empty()) {
    const Executable& executable = compiled.loaded->executable();
    KILN_ASSIGN_OR_RETURN(const auto input, InputProgramOf(executable));
    KILN_ASSIGN_OR_RETURN(DeviceSpec spec,
                          FindArchitecture(executable.architecture));
    KILN_ASSIGN_OR_RETURN(
        const auto optimized,
        Compiler(std::move(spec), compiled.options).Optimize(*input));
    KILN_ASSIGN_OR_RETURN(compiled.optimized_hlo,
                          SerializeHloProtoWithConfig(*optimized));
  }
  code.format = std::string_view("hlo_with_config");
  if (code.bytes != nullptr) compiled.optimized_hlo.copy(code.bytes, code.size);
  code.size = compiled.optimized_hlo.size();
  return absl::OkStatus();
}

absl::Status GiveCosts(Compiled& compiled, CountedList<NamedValue>& out) {
  const std::lock_guard lock(compiled.mutex);
  if (compiled.costs.empty()) {
    KILN_ASSIGN_OR_RETURN(const auto input,
                          InputProgramOf(compiled.loaded->executable()));
    // As in XLA, the figures are those of one device.
    if (input->config().partition_count > 1) {
      KILN_RETURN_IF_ERROR(MakeSynchronous(*input));
      KILN_RETURN_IF_ERROR(PartitionModule(*input).status());
    }
    const FlopCount count = CountFlops(*input);
    auto add = [&](std::string_view name, auto value) {
      compiled.costs.push_back({{sizeof(NamedValue), nullptr},
                                name,
                                ValueType::kFloat,
                                {.float_value = static_cast<float>(value)},
                                1});
    };
    add("flops", count.flops);
    add("transcendentals", count.transcendentals);
    add("bytes accessed", compiled.bytes_accessed);
    add("launches", compiled.launches);
    add("bytes communicated", compiled.bytes_communicated);
    add("gathered ops", compiled.gathered_ops);
  }
  out = {compiled.costs.size(), compiled.costs.data()};
  return absl::OkStatus();
}

// Constants count as code, as they do in XLA.
MemoryUse MemoryUseOf(const Executable& executable) {
  MemoryUse use = {};
  for (const Kernel& kernel : executable.kernels)
    use.code_bytes += std::ssize(kernel.cubin) + std::ssize(kernel.spirv);
  for (const Allocation& allocation : executable.allocations) {
    if (allocation.constant) use.code_bytes += allocation.size_bytes;
    if (allocation.parameter) use.argument_bytes += allocation.size_bytes;
    if (allocation.result) use.output_bytes += allocation.size_bytes;
    if (allocation.is_donated()) use.alias_bytes += allocation.size_bytes;
    if (allocation.is_temporary()) use.temp_bytes += allocation.size_bytes;
  }
  return use;
}

void BindSignature(Api& api) {
  using enum Slot;
  Bind(api, kExecutableName, [](Get<Program, Text>& a) {
    a.out = {a.self->compiled->loaded->executable().name};
  });
  Bind(api, kExecutableNumOutputs, [](Get<Program, size_t>& a) {
    a.out = a.self->compiled->result_types.size();
  });
  Bind(api, kExecutableOutputElementTypes,
       [](Get<Program, List<BufferType>>& a) {
         a.out = {a.self->compiled->result_types};
       });
  Bind(api, kExecutableOutputDimensions, [](Get<Program, OutputDimensions>& a) {
    const Compiled& c = *a.self->compiled;
    a.out = {c.result_ranks.size(), c.result_dims.data(),
             c.result_ranks.data()};
  });
  Bind(api, kExecutableOutputMemoryKinds, [](Get<Program, TextList>& a) {
    const Compiled& c = *a.self->compiled;
    a.out = {c.loaded->results().size(), c.memory_kinds.data(),
             c.memory_kind_sizes.data()};
  });
  Bind(api, kExecutableParameterMemoryKinds, [](Get<Program, TextList>& a) {
    const Compiled& c = *a.self->compiled;
    a.out = {c.loaded->parameters().size(), c.memory_kinds.data(),
             c.memory_kind_sizes.data()};
  });
}

void BindPlacement(Api& api) {
  using enum Slot;
  Bind(api, kExecutableNumReplicas, [](Get<Program, size_t>& a) {
    a.out = a.self->compiled->loaded->executable().replica_count;
  });
  Bind(api, kExecutableNumPartitions, [](Get<Program, size_t>& a) {
    a.out = a.self->compiled->loaded->executable().partition_count;
  });
  Bind(api, kLoadedExecutableAddressableDevices,
       [](Get<Program, List<DeviceEntry*>>& a) {
         a.out = {a.self->compiled->placement.entries};
       });
  Bind(api, kLoadedExecutableAddressableDeviceLogicalIds,
       [](Get<Program, List<LogicalId>>& a) {
         a.out = {a.self->compiled->placement.logical_ids};
       });
  Bind(api, kLoadedExecutableGetDeviceAssignment,
       [](Get<Program, OwnedBytes>& a) {
         a.out = Lend(a.self->compiled->placement.Serialize());
       });
}

}  // namespace

Layouts::Layouts(absl::Span<const Shape> shapes)
    : layouts_(shapes.begin(), shapes.end()) {
  pointers_.reserve(layouts_.size());
  for (const Layout& layout : layouts_) pointers_.push_back(&layout);
}

Compiled::Compiled(std::shared_ptr<const AsyncProgram> program,
                   CompileOptions options, std::string host_options)
    : loaded(std::move(program)),
      options(std::move(options)),
      host_options(std::move(host_options)),
      parameter_layouts(loaded->parameters()),
      result_layouts(loaded->results()) {
  for (const Shape& shape : loaded->results()) {
    result_types.push_back(BufferTypeOf(shape.type()));
    result_dims.insert(result_dims.end(), shape.dims().begin(),
                       shape.dims().end());
    result_ranks.push_back(shape.rank());
  }
  const size_t count =
      std::max(loaded->parameters().size(), loaded->results().size());
  memory_kinds.assign(count, kDeviceMemory.data());
  memory_kind_sizes.assign(count, kDeviceMemory.size());
}

void BindPrograms(Api& api) {
  using enum Slot;
  Bind(api, kClientCompile, [](CompileArgs& a) { return Compile(a); });
  Bind(api, kExecutableDeserializeAndLoad,
       [](DeserializeArgs& a) { return Deserialize(a); });
  Bind(api, kExecutableSerialize,
       [](Get<Program, OwnedBytes>& a) -> absl::Status {
         KILN_ASSIGN_OR_RETURN(std::string bytes, Serialize(*a.self->compiled));
         a.out = Lend(std::move(bytes));
         return absl::OkStatus();
       });
  Bind(api, kLoadedExecutableGetExecutable, [](Get<Program, Program*>& a) {
    a.out = new Program{a.self->client, a.self->compiled};
  });
  for (Slot slot : {kExecutableDestroy, kLoadedExecutableDestroy}) {
    Bind(api, slot, [](On<Program>& a) { delete a.self; });
  }
  Bind(api, kLoadedExecutableDelete,
       [](On<Program>& a) { a.self->is_deleted = true; });
  Bind(api, kLoadedExecutableIsDeleted,
       [](Get<Program, bool>& a) { a.out = a.self->is_deleted; });

  Bind(api, kExecutableGetCompileOptions, [](Get<Program, OwnedBytes>& a) {
    a.out = Lend(a.self->compiled->host_options);
  });
  Bind(api, kExecutableOptimizedProgram, [](Get<Program, Code*>& a) {
    return GiveOptimizedHlo(*a.self->compiled, *a.out);
  });
  Bind(api, kExecutableGetCostAnalysis,
       [](Get<Program, CountedList<NamedValue>>& a) {
         return GiveCosts(*a.self->compiled, a.out);
       });
  Bind(api, kExecutableSizeOfGeneratedCodeInBytes,
       [](Get<Program, int64_t>& a) {
         a.out = MemoryUseOf(a.self->compiled->loaded->executable()).code_bytes;
       });
  Bind(api, kExecutableGetCompiledMemoryStats, [](CompiledMemoryArgs& a) {
    const MemoryUse use = a.device =
        MemoryUseOf(a.self->compiled->loaded->executable());
    ClearLaterFields(a);
    a.host = {};
    a.peak_bytes = a.total_bytes = use.argument_bytes + use.output_bytes -
                                   use.alias_bytes + use.temp_bytes;
  });
  BindSignature(api);
  BindPlacement(api);
}

}  // namespace kiln::pjrt
