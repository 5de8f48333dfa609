#include "runtime/run.h"

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/literal.h"
#include "base/shape.h"
#include "base/status.h"
#include "runtime/collective_stream.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "runtime/loaded_executable.h"

namespace kiln {
namespace {

absl::Status CheckArguments(absl::Span<const Shape> parameters,
                            absl::Span<const Literal> arguments) {
  if (arguments.size() != parameters.size()) {
    return InvalidArgument("the program takes %d arrays, but was given %d",
                           parameters.size(), arguments.size());
  }
  for (int64_t i = 0; i < parameters.size(); ++i) {
    if (!arguments[i].shape().IsCompatible(parameters[i])) {
      return InvalidArgument("argument %d is %v; expected %v", i,
                             arguments[i].shape(), parameters[i]);
    }
  }
  return absl::OkStatus();
}

// A row-major array, which may be most of the host's memory, is not copied.
absl::Status UploadArray(Stream& stream, const Literal& array,
                         const Shape& shape, DeviceSpan destination) {
  if (shape.IsRowMajor()) return stream.Upload(array.bytes(), destination);
  return stream.Upload(ToPhysicalBytes(array, shape), destination);
}

absl::StatusOr<Literal> DownloadArray(Stream& stream, DeviceSpan source,
                                      const Shape& shape) {
  Literal array(shape);
  KILN_RETURN_IF_ERROR(stream.Download(source, array.mutable_bytes()));
  if (shape.IsRowMajor()) return array;
  return FromPhysicalBytes(array.bytes(), shape);
}

}  // namespace

absl::Status CheckFitsInMemory(const Device& device,
                               const Executable& executable) {
  // A double cannot overflow, and is exact for any size that could fit.
  double needed_bytes = 0;
  for (const Allocation& allocation : executable.allocations) {
    needed_bytes += static_cast<double>(allocation.size_bytes);
  }
  const DeviceInfo& info = device.info();
  const auto memory_bytes = static_cast<double>(info.memory_bytes);
  if (needed_bytes <= memory_bytes) return absl::OkStatus();
  constexpr double kGiB = 1 << 30;
  return ResourceExhausted(
      "out of memory: the program needs %.0f bytes (%.1f GiB), but %s has "
      "%.0f (%.1f GiB)",
      needed_bytes, needed_bytes / kGiB, info.description, memory_bytes,
      memory_bytes / kGiB);
}

absl::StatusOr<std::vector<Literal>> Run(Device& device,
                                         const Executable& executable,
                                         absl::Span<const Literal> arguments,
                                         std::optional<uint64_t> shuffle_seed,
                                         const CustomCallRegistry& targets,
                                         HostChannels* host) {
  KILN_ASSIGN_OR_RETURN(
      Invocation call,
      Invocation::Create(device, executable, arguments, shuffle_seed, targets));
  KILN_RETURN_IF_ERROR(
      call.program().Enqueue(call.stream(), call.buffers(), host));
  return call.DownloadResults();
}

absl::StatusOr<std::vector<std::vector<Literal>>> RunOnDevices(
    absl::Span<Device* const> devices, const Executable& executable,
    absl::Span<const std::vector<Literal>> arguments,
    std::optional<uint64_t> shuffle_seed, std::chrono::milliseconds timeout) {
  if (arguments.size() != devices.size()) {
    return InvalidArgument("got %d lists of arguments for %d devices",
                           arguments.size(), devices.size());
  }
  Dims ids(devices.size());
  absl::c_iota(ids, 0);
  const auto team =
      std::make_shared<Team>(Team::Options{.ids = ids, .timeout = timeout});
  // A device may wait for all others when it frees memory, so all are ready
  // before one starts, and end before one is released.
  std::vector<std::unique_ptr<CollectiveStream>> collectives(devices.size());
  std::vector<Invocation> calls;
  for (const int64_t i : ids) {
    KILN_ASSIGN_OR_RETURN(collectives[i],
                          CollectiveStream::Create(*devices[i]));
    KILN_ASSIGN_OR_RETURN(Invocation call,
                          Invocation::Create(*devices[i], executable,
                                             arguments[i], shuffle_seed));
    calls.push_back(std::move(call));
  }
  std::vector<std::vector<Literal>> results(devices.size());
  auto run = [&](int64_t i) -> absl::Status {
    Member self(team, i);
    const Peers peers = {self, *collectives[i]};
    const absl::Status status =
        calls[i].program().Enqueue(calls[i].stream(), calls[i].buffers(),
                                   /*host=*/nullptr, {}, &peers);
    // Before `self` would fail it for no stated reason.
    team->Fail(status);
    KILN_RETURN_IF_ERROR(status);
    KILN_ASSIGN_OR_RETURN(results[i], calls[i].DownloadResults());
    return absl::OkStatus();
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(ids.size());
    for (const int64_t i : ids)
      threads.emplace_back([&, i] { team->Fail(run(i)); });
  }
  KILN_RETURN_IF_ERROR(team->status());
  return results;
}

absl::StatusOr<Invocation> Invocation::Create(
    Device& device, const Executable& executable,
    absl::Span<const Literal> arguments, std::optional<uint64_t> shuffle_seed,
    const CustomCallRegistry& targets) {
  KILN_RETURN_IF_ERROR(CheckFitsInMemory(device, executable));
  const std::vector<Shape> parameters = executable.ParameterArrays();
  KILN_RETURN_IF_ERROR(CheckArguments(parameters, arguments));
  KILN_ASSIGN_OR_RETURN(
      LoadedExecutable program,
      LoadedExecutable::Load(device, executable, shuffle_seed, targets));

  Invocation call(executable, std::move(program));
  KILN_ASSIGN_OR_RETURN(call.stream_, device.CreateStream());
  call.buffers_.resize(executable.allocations.size());
  call.spans_.resize(executable.allocations.size());
  for (int64_t i = 0; i < executable.allocations.size(); ++i) {
    const Allocation& allocation = executable.allocations[i];
    if (allocation.constant) continue;
    KILN_ASSIGN_OR_RETURN(call.buffers_[i],
                          device.Allocate(allocation.size_bytes));
    call.spans_[i] = call.buffers_[i]->span();
    if (const std::optional<int64_t>& ordinal = allocation.parameter) {
      KILN_RETURN_IF_ERROR(UploadArray(*call.stream_, arguments[*ordinal],
                                       parameters[*ordinal], call.spans_[i]));
    }
  }
  return call;
}

absl::StatusOr<std::vector<Literal>> Invocation::DownloadResults() {
  // A fault must surface even if there is nothing to download.
  KILN_RETURN_IF_ERROR(stream_->Synchronize());
  const std::vector<Shape> shapes = executable_->ResultArrays();
  std::vector<DeviceSpan> sources(shapes.size());
  for (int64_t i = 0; i < spans_.size(); ++i) {
    const std::optional<int64_t>& ordinal = executable_->allocations[i].result;
    if (ordinal) sources[*ordinal] = spans_[i];
  }
  std::vector<Literal> results;
  results.reserve(shapes.size());
  for (int64_t i = 0; i < shapes.size(); ++i) {
    KILN_ASSIGN_OR_RETURN(Literal result,
                          DownloadArray(*stream_, sources[i], shapes[i]));
    results.push_back(std::move(result));
  }
  return results;
}

}  // namespace kiln
