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

  // Kernel launches and device-to-device copies.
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
};

// The file that `kiln compile --report` writes; see docs/cli.md.
std::string ReportToJson(const CompileReport& report, double compile_seconds);

}  // namespace kiln

#endif  // KILN_BACKEND_REPORT_H_
