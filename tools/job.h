#ifndef KILN_TOOLS_JOB_H_
#define KILN_TOOLS_JOB_H_

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/options.h"
#include "backend/report.h"
#include "base/literal.h"
#include "hlo/module.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "runtime/sim/sim_device.h"
#include "tools/command_line.h"

namespace kiln::cli {

// What `run` and `bench` start from: a program, its inputs and a device that
// has room for them.
struct Job {
  std::unique_ptr<Device> device;
  // The same device if it is the simulator, and else null.
  SimDevice* simulator = nullptr;
  Executable executable;
  std::vector<Literal> inputs;
  // A .kiln file gives neither.
  std::unique_ptr<HloModule> module;
  std::optional<CompileReport> report;
  CompileOptions options;
  // Of a program for several devices, whose `inputs` are those of each in turn.
  std::vector<std::unique_ptr<Device>> other_devices;
};

inline constexpr std::string_view kJobFileHelp =
    "HLO, StableHLO or a .kiln file; - is standard input";

// The flags that PrepareJob reads, with `flags` among them.
std::vector<Flag> WithJobFlags(const std::vector<Flag>& flags);

// Reads the program and its inputs, opens its devices and compiles for them.
// `sim_options` applies if that is the simulator, as it must be to count
// traffic.
absl::StatusOr<Job> PrepareJob(const Arguments& arguments,
                               SimOptions sim_options = {});

}  // namespace kiln::cli

#endif  // KILN_TOOLS_JOB_H_
