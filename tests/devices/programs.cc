#include "tests/devices/programs.h"

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "backend/sim_device/create_sim_device.h"
#include "base/literal.h"
#include "base/status.h"
#include "hlo/text/parser.h"
#include "runtime/executable_file.h"
#include "runtime/run.h"

namespace kiln::tests {

absl::StatusOr<Compilation> CompileForDevices(std::string_view header,
                                              std::string_view body, int opt) {
  std::string text = absl::StrCat("HloModule m, ", header, R"(
    digits {
      a = f32[] parameter(0)
      b = f32[] parameter(1)
      ten = f32[] constant(10)
      shifted = f32[] multiply(a, ten)
      ROOT c = f32[] add(shifted, b)
    }
  )");
  for (const auto& [name, opcode] : {std::pair{"sum", "add"},
                                     {"most", "maximum"},
                                     {"least", "minimum"},
                                     {"product", "multiply"}}) {
    for (const auto& [suffix, type] : {std::pair{"", "f32"}, {".s32", "s32"}}) {
      absl::SubstituteAndAppend(&text,
                                "$0$1 {\n a = $2[] parameter(0)\n b = $2[] "
                                "parameter(1)\n ROOT c = $2[] $3(a, b)\n}\n",
                                name, suffix, type, opcode);
    }
  }
  KILN_ASSIGN_OR_RETURN(
      const auto module,
      ParseHlo(absl::StrCat(text, "ENTRY main {\n", body, "\n}")));
  KILN_ASSIGN_OR_RETURN(const Compiler compiler,
                        Compiler::Create({.opt = opt, .partition = true}));
  KILN_ASSIGN_OR_RETURN(Compilation compilation, compiler.Compile(*module));
  KILN_ASSIGN_OR_RETURN(const std::string file,
                        SerializeExecutable(compilation.executable));
  KILN_ASSIGN_OR_RETURN(const Executable stored, ParseExecutable(file));
  if (stored != compilation.executable)
    return Internal("the file has lost something");
  return compilation;
}

absl::StatusOr<Values> RunOn(absl::Span<Device* const> devices,
                             const Executable& executable) {
  std::vector<std::vector<Literal>> arguments(devices.size());
  for (size_t device = 0; device < devices.size(); ++device) {
    auto value = static_cast<double>(10 * device);
    for (const Shape& shape : executable.ParameterArrays()) {
      Literal& array = arguments[device].emplace_back(shape);
      for (int64_t i = 0; i < array.element_count(); ++i)
        array.SetDouble(i, ++value);
    }
  }
  KILN_ASSIGN_OR_RETURN(const auto results,
                        RunOnDevices(devices, executable, arguments));
  Values values(devices.size());
  for (size_t device = 0; device < devices.size(); ++device) {
    for (const Literal& array : results[device])
      absl::c_copy(array.ToDoubles(), std::back_inserter(values[device]));
  }
  return values;
}

absl::StatusOr<Values> RunOnSim(const Executable& executable) {
  const auto owned =
      CreateSimDevices(executable.device_count(), {.check_races = true});
  std::vector<Device*> devices(owned.size());
  absl::c_transform(owned, devices.begin(),
                    [](const auto& device) { return device.get(); });
  return RunOn(devices, executable);
}

}  // namespace kiln::tests
