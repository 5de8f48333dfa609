#include "tools/job.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "backend/compiler.h"
#include "backend/fallback.h"
#include "backend/open_device.h"
#include "backend/options.h"
#include "base/literal.h"
#include "base/random_literal.h"
#include "base/shape.h"
#include "base/status.h"
#include "hlo/analysis/replicas.h"
#include "hlo/module.h"
#include "optimizer/spmd/partition.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "runtime/run.h"
#include "runtime/sim/sim_device.h"
#include "target/device_spec.h"
#include "target/vulkan.h"
#include "tools/command_line.h"
#include "tools/inputs.h"
#include "tools/output.h"
#include "tools/program.h"

namespace kiln::cli {
namespace {

absl::Status CheckInputFlags(const Arguments& arguments) {
  const absl::Span<const std::string> paths = arguments.GetAll("input");
  if (!paths.empty() && arguments.Has("seed")) {
    return InvalidArgument("--seed draws random inputs; it excludes --input");
  }
  if (std::ranges::count(paths, kStandardStream) >
      (arguments.file() == kStandardStream ? 0 : 1)) {
    return InvalidArgument("only one file can come from standard input");
  }
  return absl::OkStatus();
}

std::vector<Literal> RandomInputs(absl::Span<const Shape> shapes,
                                  uint64_t seed) {
  std::mt19937_64 seeds(seed);
  std::vector<Literal> inputs;
  inputs.reserve(shapes.size());
  for (const Shape& shape : shapes) {
    inputs.push_back(RandomLiteral(shape, seeds()));
  }
  return inputs;
}

std::vector<Shape> Repeated(const std::vector<Shape>& shapes, int64_t count) {
  std::vector<Shape> all;
  for (int64_t i = 0; i < count; ++i)
    all.insert(all.end(), shapes.begin(), shapes.end());
  return all;
}

absl::Status OpenAll(DeviceChoice choice, const SimOptions& sim_options,
                     int64_t count, Job& job) {
  KILN_ASSIGN_OR_RETURN(
      std::vector<OpenedDevice> opened,
      OpenDevices(choice, sim_options, count,
                  count == 1 ? std::vector{0} : std::vector<int>()));
  if (opened.size() < count) {
    return InvalidArgument(
        "the program is for %d devices, but found %d; --device sim has any "
        "number",
        count, opened.size());
  }
  job.device = std::move(opened[0].device);
  job.simulator = opened[0].simulator;
  for (int64_t i = 1; i < count; ++i)
    job.other_devices.push_back(std::move(opened[i].device));
  return absl::OkStatus();
}

absl::Status CompileForDevice(const Arguments& arguments,
                              const CompileOptions& options, Job& job) {
  const DeviceInfo& device = job.device->info();
  DeviceSpec spec = device.spec;
  if (arguments.Has("arch") && options.arch != spec.name) {
    KILN_ASSIGN_OR_RETURN(spec, FindArchitecture(options.arch));
    if (device.spec.api != DeviceApi::kVulkan) {
      return InvalidArgument(
          "--arch is %s, but HLO is compiled for the GPU that runs it: %s",
          options.arch, device.description);
    }
    KILN_RETURN_IF_ERROR(
        WithContext(CheckVulkanRuns(device.spec, spec),
                    absl::StrCat("--arch is ", options.arch,
                                 ", but the device is ", device.spec.name)));
  }
  absl::StatusOr<Compilation> compiled =
      Compiler(std::move(spec), options).Compile(*job.module);
  KILN_RETURN_IF_ERROR(
      WithContext(compiled.status(), InputName(arguments.file())));
  job.executable = std::move(compiled->executable);
  job.report = std::move(compiled->report);
  return absl::OkStatus();
}

}  // namespace

std::vector<Flag> WithJobFlags(const std::vector<Flag>& flags) {
  std::vector<Flag> all = {
      {.name = "input",
       .value_name = "A.npy",
       .help = "once for each parameter array, in order, or a .npz of\n"
               "several; without any, the inputs are random",
       .repeatable = true},
      {"seed", "N", "the seed of random inputs; 0 by default"},
      {"device", "NAME",
       "cuda, vulkan, sim, or auto (the default): cuda if there is\n"
       "such a GPU, and else sim (also KILN_DEVICE)"},
  };
  all.insert(all.end(), flags.begin(), flags.end());
  return WithOptionFlags(std::move(all));
}

absl::StatusOr<Job> PrepareJob(const Arguments& arguments,
                               SimOptions sim_options) {
  const OptionValues given = GivenOptions(arguments);
  KILN_ASSIGN_OR_RETURN(CompileOptions options, ResolveOptions(given));
  KILN_ASSIGN_OR_RETURN(DeviceChoice choice,
                        ChooseDevice(arguments.Get("device")));
  KILN_ASSIGN_OR_RETURN(auto seed, arguments.GetNumber("seed"));
  KILN_RETURN_IF_ERROR(CheckInputFlags(arguments));

  Job job;
  KILN_ASSIGN_OR_RETURN(Program program, ReadProgram(arguments.file()));
  if (auto* executable = std::get_if<Executable>(&program)) {
    if (!given.empty()) {
      return InvalidArgument(
          "%s: --%s cannot apply to a compiled program",
          InputName(arguments.file()),
          arguments.Has("replicas") ? "replicas" : given.begin()->first);
    }
    job.executable = std::move(*executable);
    options.arch = job.executable.architecture;
  } else {
    job.module = std::get<std::unique_ptr<HloModule>>(std::move(program));
    KILN_RETURN_IF_ERROR(ApplyReplicas(arguments, *job.module));
  }
  int64_t device_count = job.executable.device_count();
  if (job.module && (options.partition || NeedsItsDevices(*job.module)))
    device_count = DeviceCount(job.module->config());
  // Before compiling, which takes longer than finding a wrong input.
  if (arguments.Has("input") && device_count == 1) {
    KILN_ASSIGN_OR_RETURN(
        job.inputs,
        ReadInputs(arguments.GetAll("input"),
                   job.module ? job.module->config().parameter_shapes
                              : job.executable.parameter_shapes));
  }

  KILN_ASSIGN_OR_RETURN(sim_options.spec, SimulatedArchitecture(options.arch));
  KILN_RETURN_IF_ERROR(OpenAll(choice, sim_options, device_count, job));
  if (job.module) {
    KILN_RETURN_IF_ERROR(CompileForDevice(arguments, options, job));
  }
  KILN_ASSIGN_OR_RETURN(
      std::optional<Fallback> fallback,
      AvoidRefusedCalls(job.executable, *job.device, options));
  if (fallback) {
    Tell(absl::StrCat(fallback->reason,
                      fallback->options.refused_calls.empty()
                          ? "; compiled it again"
                          : "; using generated kernels instead"));
    job.executable = std::move(fallback->compilation.executable);
    job.report = std::move(fallback->compilation.report);
    options = std::move(fallback->options);
  }
  job.options = std::move(options);
  KILN_RETURN_IF_ERROR(CheckFitsInMemory(*job.device, job.executable));
  if (!arguments.Has("input")) {
    job.inputs =
        RandomInputs(Repeated(job.executable.ParameterArrays(), device_count),
                     seed.value_or(0));
  } else if (device_count > 1) {
    // Only the compiler knows the shapes of tiles.
    absl::StatusOr<std::vector<Literal>> inputs =
        ReadInputs(arguments.GetAll("input"),
                   Repeated(job.executable.parameter_shapes, device_count));
    KILN_RETURN_IF_ERROR(
        WithContext(inputs.status(),
                    absl::StrCat("for ", device_count, " devices in turn")));
    job.inputs = *std::move(inputs);
  }
  if (choice == DeviceChoice::kAuto && job.simulator != nullptr) {
    Tell(kUsingSimulator);
  }
  return job;
}

}  // namespace kiln::cli
