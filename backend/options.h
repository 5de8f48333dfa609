#ifndef KILN_BACKEND_OPTIONS_H_
#define KILN_BACKEND_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "target/device_spec.h"

namespace kiln {

struct CompileOptions {
  std::string arch = std::string(kDefaultArchitecture);
  // At 0, nothing is simplified or fused.
  int opt = 1;
  // Results are row-major, as NumPy and JAX take them, unless this is set or a
  // result is in a donated parameter. The layout that a dump declares for a
  // result is often only that of its last instruction.
  bool declared_result_layouts = false;
  // Whether dots and convolutions may become calls to vendors' libraries.
  bool libraries = true;
  // Whether those may round f32 operands to TF32, below the highest precision.
  bool tf32 = true;
  // Calls that a device has refused, by LibraryCall::ToString.
  std::set<std::string> refused_calls = {};
  // The targets that users supply at load: CustomCallRegistry::names().
  std::set<std::string> custom_call_targets = {};
  // Where compiled kernels are kept for later processes; nowhere if it is
  // empty.
  std::string cache_folder = {};
  // Whether a large gemm or convolution, when it is loaded, takes the fastest
  // of its library's algorithms by timing them. Which one wins, and so the last
  // bits of its result, may differ from process to process.
  bool autotune = true;
  // By a kernel's name: which of its candidate plans to take instead of the
  // best.
  std::map<std::string, int> plan_choices = {};
  // Whether every run must give the same bits. It overrules `autotune`.
  bool deterministic = false;
  // The most temporary memory that the program may take. Values are computed
  // again to stay within it.
  std::optional<int64_t> memory_limit_bytes = std::nullopt;
  // Where each compilation saves its stages and a reproducer; nowhere if it is
  // empty.
  std::string dump_folder = {};
  // Whether a long compilation shows its stage, if standard error is a
  // terminal.
  bool progress = false;
  // Whether a program spans the replicas and partitions that it declares even
  // if it has no collective. Otherwise such a program runs whole, on one
  // device.
  bool partition = false;
};

// How users set one field of CompileOptions.
struct OptionDefinition {
  std::string_view name;
  // What stands for the value in help, such as "ARCH".
  std::string_view value_name;
  std::string_view help;
  absl::Status (*parse)(std::string_view text, CompileOptions& options);
};

absl::Span<const OptionDefinition> OptionDefinitions();

// Values as users write them, by the option's name.
using OptionValues = std::map<std::string, std::string, std::less<>>;

// Takes each option from `values`, or else from the environment, or else leaves
// its default, but for `cache_folder`, which is the user's own, and `progress`,
// which is on. An unknown name in `values` is an error. A name may have '_' for
// '-'.
absl::StatusOr<CompileOptions> ResolveOptions(const OptionValues& values);
// Takes each option from `values`, or else from `base`. The environment has no
// say.
absl::StatusOr<CompileOptions> ResolveOptions(const OptionValues& values,
                                              CompileOptions base);

// The values that give the same code as `options`.
OptionValues ValuesOf(const CompileOptions& options);

// "KILN_ARCH" for "arch".
std::string EnvironmentName(std::string_view option);
// That variable's value, unless it is unset or empty.
std::optional<std::string> EnvironmentValue(std::string_view option);

}  // namespace kiln

#endif  // KILN_BACKEND_OPTIONS_H_
