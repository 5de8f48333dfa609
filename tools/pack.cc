#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "base/file.h"
#include "base/status.h"
#include "buffer_assignment/packer.h"
#include "buffer_assignment/packing_csv.h"
#include "tools/command_line.h"
#include "tools/commands.h"
#include "tools/output.h"
#include "tools/program.h"

namespace kiln::cli {
namespace {

constexpr uint64_t kDefaultSeconds = 60;
constexpr uint64_t kLargest = std::numeric_limits<int64_t>::max();

absl::Status PackFile(const Arguments& arguments) {
  KILN_ASSIGN_OR_RETURN(const auto capacity,
                        arguments.GetNumber("capacity", 0, kLargest));
  KILN_ASSIGN_OR_RETURN(const auto seconds,
                        arguments.GetNumber("seconds", 0, kLargest));
  KILN_RETURN_IF_ERROR(CheckOutputs(arguments, {"output"}));
  const std::string name = InputName(arguments.file());
  KILN_ASSIGN_OR_RETURN(const std::string text, ReadFile(arguments.file()));
  KILN_ASSIGN_OR_RETURN(const PackingProblem problem,
                        ParsePackingCsv(text, name));

  const absl::Time deadline =
      absl::Now() +
      absl::Seconds(static_cast<int64_t>(seconds.value_or(kDefaultSeconds)));
  const absl::StatusOr<Packing> packing =
      capacity ? PackWithin(problem.items, static_cast<int64_t>(*capacity),
                            [&] { return absl::Now() < deadline; })
               : Pack(problem.items, /*alignment_bytes=*/1);
  KILN_RETURN_IF_ERROR(WithContext(packing.status(), name));
  return WriteFiles({{arguments.Get("output").value_or("-"),
                      ToPackingCsv(problem, packing->offsets_bytes)}});
}

}  // namespace

Command PackCommand() {
  return {
      .name = "pack",
      .summary = "Give buffers offsets, as the compiler gives its temporaries",
      .file_help = "CSV with id, lower, upper and size; - is standard input",
      .flags =
          {
              {"capacity", "N", "search until every buffer ends within N"},
              {"seconds", "N",
               "give that search up after N seconds; 60 by default"},
              {"output", "OUT.csv",
               "where to write; standard output by default", 'o'},
          },
      .run = PackFile,
  };
}

}  // namespace kiln::cli
