#include "backend/report.h"

#include <string>
#include <utility>

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace kiln {

std::string ReportToJson(const CompileReport& report, double compile_seconds) {
  llvm::json::Array kernels;
  kernels.reserve(report.kernels.size());
  for (const CompileReport::KernelUsage& kernel : report.kernels) {
    kernels.push_back(llvm::json::Object{{"name", kernel.name},
                                         {"symbol", kernel.symbol},
                                         {"registers", kernel.registers},
                                         {"spill_bytes", kernel.spill_bytes},
                                         {"cached", kernel.cached}});
  }
  llvm::json::Array gathered;
  gathered.reserve(report.gathered.size());
  for (const auto& [name, reason] : report.gathered) {
    // A name has the path of the user's file.
    gathered.push_back(llvm::json::Object{
        {"name", llvm::json::isUTF8(name) ? name : llvm::json::fixUTF8(name)},
        {"reason", reason}});
  }
  const llvm::json::Value json = llvm::json::Object{
      {"launches", report.launches},
      {"bytes_read", report.bytes_read},
      {"bytes_written", report.bytes_written},
      {"temp_bytes", report.temp_bytes},
      {"live_bytes", report.live_bytes},
      {"device_bytes", report.device_bytes},
      {"devices", report.devices},
      {"collectives", report.collectives},
      {"bytes_communicated", report.bytes_communicated},
      {"gathered", std::move(gathered)},
      {"kernels", std::move(kernels)},
      {"compile_seconds", compile_seconds},
  };
  return llvm::formatv("{0:2}\n", json);
}

}  // namespace kiln
