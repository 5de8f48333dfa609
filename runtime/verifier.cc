#include "runtime/verifier.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "absl/types/span.h"
#include "base/library/fields.h"
#include "base/shape.h"
#include "base/status.h"
#include "runtime/executable.h"
#include "target/device_spec.h"

namespace kiln {
namespace {

// The same on every architecture.
constexpr int64_t kMaxBlockZ = 64;
constexpr int64_t kPointerBytes = 8;

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

absl::Status VerifyRange(std::string_view what, int64_t value, int64_t lowest,
                         int64_t highest) {
  if (value >= lowest && value <= highest) return absl::OkStatus();
  return InvalidArgument("%s is %d; expected %d to %d", what, value, lowest,
                         highest);
}

absl::Status VerifyIndex(std::string_view what, int64_t index, size_t count) {
  if (index >= 0 && index < count) return absl::OkStatus();
  return InvalidArgument("refers to %s %d, but there are %d", what, index,
                         count);
}

// Checks that `role` pairs each of `arrays` with one allocation of its size.
absl::Status VerifyArrays(std::string_view what, absl::Span<const Shape> arrays,
                          absl::Span<const Allocation> allocations,
                          std::optional<int64_t> Allocation::* role) {
  std::vector<int64_t> owners(arrays.size());
  for (const Allocation& allocation : allocations) {
    const std::optional<int64_t>& ordinal = allocation.*role;
    if (!ordinal) continue;
    KILN_RETURN_IF_ERROR(WithContext(VerifyIndex(what, *ordinal, arrays.size()),
                                     "an allocation"));
    const Shape& shape = arrays[*ordinal];
    if (allocation.size_bytes != shape.size_bytes()) {
      return InvalidArgument("%s %d is %v, of %d bytes, but is allocated %d",
                             what, *ordinal, shape, shape.size_bytes(),
                             allocation.size_bytes);
    }
    ++owners[*ordinal];
  }
  for (int64_t i = 0; i < owners.size(); ++i) {
    if (owners[i] != 1) {
      return InvalidArgument("%s %d has %d allocations; expected 1", what, i,
                             owners[i]);
    }
  }
  return absl::OkStatus();
}

absl::Status VerifyAllocation(const Allocation& allocation) {
  KILN_RETURN_IF_ERROR(
      VerifyRange("its size", allocation.size_bytes, 0, kUnlimited));
  if (allocation.is_state && !allocation.constant) {
    return InvalidArgument("it is state, but has no first contents");
  }
  if (!allocation.constant) return absl::OkStatus();
  if (allocation.parameter || allocation.result) {
    return InvalidArgument("a constant cannot be a parameter or a result");
  }
  if (allocation.constant->size() != allocation.size_bytes) {
    return InvalidArgument("its constant has %d bytes; expected %d",
                           allocation.constant->size(), allocation.size_bytes);
  }
  return absl::OkStatus();
}

absl::Status VerifySpirv(const Kernel& kernel, const DeviceSpec& architecture) {
  if (kernel.spirv.empty() || kernel.spirv.size() % sizeof(uint32_t) != 0) {
    return InvalidArgument("its SPIR-V has %d bytes; expected whole words",
                           kernel.spirv.size());
  }
  KILN_RETURN_IF_ERROR(
      VerifyRange("the number of bindings", std::ssize(kernel.bindings),
                  kernel.argument_count, kernel.argument_count));
  for (const int64_t binding : kernel.bindings)
    KILN_RETURN_IF_ERROR(
        VerifyIndex("binding", binding, kernel.bindings.size()));
  return VerifyRange("the number of scalars", std::ssize(kernel.scalars), 0,
                     architecture.max_scalars);
}

absl::Status VerifyKernel(const Kernel& kernel,
                          const DeviceSpec& architecture) {
  if (kernel.name.empty()) return InvalidArgument("it has no name");
  if (architecture.api == DeviceApi::kVulkan) {
    KILN_RETURN_IF_ERROR(VerifySpirv(kernel, architecture));
  } else if (kernel.cubin.empty() && kernel.ptx.empty() &&
             kernel.bitcode.empty()) {
    return InvalidArgument("it has no image");
  }
  KILN_RETURN_IF_ERROR(
      VerifyRange("spilled bytes", kernel.spill_bytes, 0, kUnlimited));
  return VerifyLaunchLimits(kernel, architecture);
}

absl::Status VerifyUse(const SliceUse& use, const Executable& executable) {
  const BufferSlice& slice = use.slice;
  KILN_RETURN_IF_ERROR(VerifyIndex("allocation", slice.allocation,
                                   executable.allocations.size()));
  const Allocation& allocation = executable.allocations[slice.allocation];
  if (slice.offset_bytes < 0 || slice.size_bytes < 0 ||
      slice.size_bytes > allocation.size_bytes - slice.offset_bytes) {
    return InvalidArgument(
        "%d bytes at offset %d lie outside allocation %d, which has %d",
        slice.size_bytes, slice.offset_bytes, slice.allocation,
        allocation.size_bytes);
  }
  if (slice.size_bytes == 0) return absl::OkStatus();
  if (slice.offset_bytes % kSliceAlignmentBytes != 0) {
    return InvalidArgument("offset %d is not a multiple of %d",
                           slice.offset_bytes, kSliceAlignmentBytes);
  }
  if (use.written && !allocation.is_writable()) {
    return InvalidArgument(
        "writes to allocation %d, which is a %s", slice.allocation,
        allocation.constant ? "constant" : "parameter that is not donated");
  }
  return absl::OkStatus();
}

absl::Status VerifyOp(const LaunchThunk& launch, const Executable& executable) {
  KILN_RETURN_IF_ERROR(
      VerifyIndex("kernel", launch.kernel, executable.kernels.size()));
  const Kernel& kernel = executable.kernels[launch.kernel];
  if (launch.arguments.size() != kernel.argument_count) {
    return InvalidArgument("passes %d arguments to %s, which takes %d",
                           launch.arguments.size(), kernel.name,
                           kernel.argument_count);
  }
  return absl::OkStatus();
}

absl::Status VerifyOp(const CopyThunk& copy, const Executable&) {
  const auto& [source, destination] = copy;
  if (source.size_bytes != destination.size_bytes) {
    return InvalidArgument("copies %d bytes to a slice of %d",
                           source.size_bytes, destination.size_bytes);
  }
  if (source.allocation == destination.allocation &&
      std::abs(source.offset_bytes - destination.offset_bytes) <
          source.size_bytes) {
    return InvalidArgument("copies between slices that overlap");
  }
  return absl::OkStatus();
}

absl::Status VerifyOp(const LibraryThunk& library, const Executable&) {
  const auto& [call, buffers] = library;
  Dims sizes_bytes;
  for (const BufferSlice& slice : buffers) {
    sizes_bytes.push_back(slice.size_bytes);
  }
  KILN_RETURN_IF_ERROR(call.CheckBuffers(sizes_bytes));
  for (int64_t i = call.input_count(); i < buffers.size(); ++i) {
    for (int64_t j = 0; j < i; ++j) {
      const BufferSlice& a = buffers[i];
      const BufferSlice& b = buffers[j];
      const bool overwrites = std::ranges::any_of(
          call.signature().overwrites, [&](CallSignature::Overwrite pair) {
            return pair.input == j && call.input_count() + pair.output == i;
          });
      const bool overlap = a.allocation == b.allocation &&
                           std::max(a.offset_bytes, b.offset_bytes) <
                               std::min(a.offset_bytes + a.size_bytes,
                                        b.offset_bytes + b.size_bytes);
      if (overwrites ? a != b && a.size_bytes > 0 : overlap) {
        return InvalidArgument("buffers %d and %d of %s must %s", j, i,
                               call.kind(),
                               overwrites ? "be one slice" : "not overlap");
      }
    }
  }
  return absl::OkStatus();
}

absl::Status VerifyShapes(absl::Span<const ArraySlice> arrays) {
  for (const auto& [slice, shape] : arrays) {
    KILN_RETURN_IF_ERROR(shape.Validate());
    if (shape.is_tuple() || !shape.IsRowMajor() ||
        shape.size_bytes() != slice.size_bytes) {
      return InvalidArgument(
          "has %s in a slice of %d bytes; expected a row-major array that "
          "fills it",
          shape.ToStringWithLayout(), slice.size_bytes);
    }
  }
  return absl::OkStatus();
}

absl::Status VerifyOp(const TransferThunk& transfer, const Executable&) {
  return VerifyShapes(transfer.arrays);
}

absl::Status VerifyOp(const CustomCallThunk& call, const Executable&) {
  KILN_RETURN_IF_ERROR(VerifyShapes(call.operands));
  return VerifyShapes(call.results);
}

absl::Status VerifyOp(const CollectiveThunk& exchange,
                      const Executable& executable) {
  const auto& [collective, inputs, outputs] = exchange;
  KILN_RETURN_IF_ERROR(collective.CheckGroups(executable.device_count()));
  KILN_RETURN_IF_ERROR(VerifyShapes(inputs));
  KILN_RETURN_IF_ERROR(VerifyShapes(outputs));
  KILN_RETURN_IF_ERROR(VerifyRange("the number of outputs", std::ssize(outputs),
                                   std::ssize(inputs), std::ssize(inputs)));
  using enum CollectiveKind;
  const bool gathers = collective.kind == kAllGather;
  const bool resizes = gathers || collective.kind == kReduceScatter;
  const int64_t blocks =
      resizes || collective.kind == kAllToAll ? collective.group_size() : 1;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& from = inputs[i].shape;
    const Shape& to = outputs[i].shape;
    const int64_t whole = (gathers ? to : from).element_count();
    if (from.type() != to.type() || whole % blocks != 0 ||
        (gathers ? from : to).element_count() !=
            (resizes ? whole / blocks : whole) ||
        (collective.reduces() &&
         !IsNativeReduction(collective.reduction, from.type()))) {
      return InvalidArgument("this %s cannot take %v to %v", collective.name(),
                             from, to);
    }
  }
  return absl::OkStatus();
}

absl::Status VerifyOp(const DeviceIdThunk& id, const Executable&) {
  return VerifyRange("its size", id.destination.size_bytes, sizeof(uint32_t),
                     sizeof(uint32_t));
}

absl::Status VerifyOp(const WhileThunk& loop, const Executable&) {
  KILN_RETURN_IF_ERROR(
      VerifyRange("its predicate's size", loop.predicate.size_bytes, 1, 1));
  return VerifyRange("its trip count", loop.trip_count.value_or(0), 0,
                     kUnlimited);
}

absl::Status VerifyOp(const ConditionalThunk& conditional, const Executable&) {
  const int64_t size_bytes = conditional.selector.size_bytes;
  const size_t count = conditional.branches.size();
  if ((size_bytes == 1 && count == 2) || (size_bytes == 4 && count > 0)) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "picks one of %d branches by %d bytes; expected a pred for two, or an "
      "s32 for one or more",
      count, size_bytes);
}

absl::Status VerifyDevices(const Executable& executable) {
  KILN_RETURN_IF_ERROR(VerifyRange("the number of replicas",
                                   executable.replica_count, 1, kMaxDevices));
  KILN_RETURN_IF_ERROR(VerifyRange("the number of partitions",
                                   executable.partition_count, 1,
                                   kMaxDevices / executable.replica_count));
  const size_t parameters = executable.parameter_shardings.size();
  const size_t results = executable.result_shardings.size();
  if (parameters + results == 0 ||
      (parameters == executable.ParameterArrays().size() &&
       results == executable.ResultArrays().size())) {
    return absl::OkStatus();
  }
  return InvalidArgument("it has shardings for only some of its arrays");
}

int DepthOf(const std::vector<Thunk>& thunks) {
  int depth = 0;
  for (const Thunk& thunk : thunks) {
    for (const std::vector<Thunk>* sequence : thunk.Sequences()) {
      depth = std::max(depth, 1 + DepthOf(*sequence));
    }
  }
  return depth;
}

absl::Status VerifyThunk(const Thunk& thunk, const Executable& executable) {
  for (const SliceUse& use : thunk.Uses()) {
    KILN_RETURN_IF_ERROR(VerifyUse(use, executable));
  }
  return std::visit([&](const auto& op) { return VerifyOp(op, executable); },
                    thunk.op);
}

}  // namespace

absl::Status VerifyLaunchLimits(const Kernel& kernel,
                                const DeviceSpec& architecture) {
  const int64_t threads = architecture.max_threads_per_block;
  const struct {
    std::string_view what;
    int64_t value, lowest, highest;
  } limits[] = {
      {"grid x", kernel.grid.x, 0, architecture.max_grid_x},
      {"grid y", kernel.grid.y, 0, architecture.max_grid_yz},
      {"grid z", kernel.grid.z, 0, architecture.max_grid_yz},
      {"block x", kernel.block.x, 1, threads},
      {"block y", kernel.block.y, 1, threads},
      {"block z", kernel.block.z, 1, kMaxBlockZ},
      {"blocks per cluster", kernel.cluster_blocks, 1,
       architecture.max_blocks_per_cluster},
      {"static shared memory", kernel.static_shared_bytes, 0,
       architecture.static_shared_bytes_per_block},
      {"registers per thread", kernel.registers, 0,
       architecture.max_registers_per_thread},
      {"the number of arguments", kernel.argument_count, 0,
       architecture.max_parameter_bytes / kPointerBytes -
           std::ssize(kernel.scalars)},
  };
  for (const auto& [what, value, lowest, highest] : limits) {
    KILN_RETURN_IF_ERROR(VerifyRange(what, value, lowest, highest));
  }
  // The limits above keep the arithmetic below from overflowing.
  if (kernel.grid.x % kernel.cluster_blocks != 0) {
    return InvalidArgument(
        "grid x is %d; expected a multiple of the %d blocks of a cluster",
        kernel.grid.x, kernel.cluster_blocks);
  }
  KILN_RETURN_IF_ERROR(
      VerifyRange("threads per block", kernel.block.count(), 1, threads));
  KILN_RETURN_IF_ERROR(VerifyRange("registers per block",
                                   kernel.registers * kernel.block.count(), 0,
                                   architecture.registers_per_core));
  return VerifyRange(
      "dynamic shared memory", kernel.dynamic_shared_bytes, 0,
      architecture.max_shared_bytes_per_block - kernel.static_shared_bytes);
}

absl::Status VerifyExecutable(const Executable& executable) {
  KILN_ASSIGN_OR_RETURN(DeviceSpec architecture,
                        FindArchitecture(executable.architecture));
  for (const Shape& shape : executable.parameter_shapes) {
    KILN_RETURN_IF_ERROR(WithContext(shape.Validate(), "a parameter"));
  }
  KILN_RETURN_IF_ERROR(
      WithContext(executable.result_shape.Validate(), "the result"));
  KILN_RETURN_IF_ERROR(VerifyDevices(executable));

  for (int64_t i = 0; i < executable.allocations.size(); ++i) {
    KILN_RETURN_IF_ERROR(
        WithContext(VerifyAllocation(executable.allocations[i]),
                    absl::StrFormat("allocation %d", i)));
  }
  KILN_RETURN_IF_ERROR(VerifyArrays("parameter", executable.ParameterArrays(),
                                    executable.allocations,
                                    &Allocation::parameter));
  KILN_RETURN_IF_ERROR(VerifyArrays("result", executable.ResultArrays(),
                                    executable.allocations,
                                    &Allocation::result));

  for (const Kernel& kernel : executable.kernels) {
    KILN_RETURN_IF_ERROR(
        WithContext(VerifyKernel(kernel, architecture),
                    absl::StrFormat("kernel %s", kernel.name)));
  }
  KILN_RETURN_IF_ERROR(VerifyRange(
      "the nesting of thunks", DepthOf(executable.thunks), 0, kMaxThunkDepth));
  for (const Thunk* thunk : AllThunks(executable.thunks)) {
    KILN_RETURN_IF_ERROR(WithContext(VerifyThunk(*thunk, executable),
                                     absl::StrFormat("thunk %s", thunk->name)));
  }
  return absl::OkStatus();
}

}  // namespace kiln
