#ifndef KILN_BACKEND_REPORT_H_
#define KILN_BACKEND_REPORT_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace kiln {

// What the compiler predicts of one run.
struct CompileReport {
  struct KernelUsage {
    // That of the first instruction that it serves.
    std::string name;
    // What a GPU's profiler shows.
    std::string symbol;
    int64_t registers = 0;
    int64_t spill_bytes = 0;
    bool cached = false;
  };

  // An instruction that could not work on the tiles of its arrays.
  struct Gathered {
    std::string name;
    std::string reason;
  };

  // Kernel launches, library calls, collectives and device-to-device copies.
  int64_t launches = 0;
  // The distinct bytes that each launch reads, or writes, summed.
  int64_t bytes_read = 0;
  int64_t bytes_written = 0;
  int64_t temp_bytes = 0;
  std::vector<KernelUsage> kernels;
  // The most of the temporaries that is live at once, below which `temp_bytes`
  // cannot be.
  int64_t live_bytes = 0;
  // The bytes that are read and written, by the name of a thunk.
  std::map<std::string, int64_t> thunk_bytes;
  // All figures are those of one device among these.
  int64_t devices = 1;
  int64_t collectives = 0;
  // What it sends in those, on a ring.
  int64_t bytes_communicated = 0;
  // All of its allocations.
  int64_t device_bytes = 0;
  std::vector<Gathered> gathered = {};
};

// The file that `kiln compile --report` writes; see docs/cli.md.
std::string ReportToJson(const CompileReport& report, double compile_seconds);

}  // namespace kiln

#endif  // KILN_BACKEND_REPORT_H_
