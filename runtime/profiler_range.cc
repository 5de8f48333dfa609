#include "runtime/profiler_range.h"

#include <mutex>
#include <string>

#include "nvtx3/nvToolsExt.h"

namespace kiln {

ProfilerRange::ProfilerRange(const std::string& name) {
  // NVTX would start itself on first use, without a lock.
  static std::once_flag started;
  std::call_once(started, nvtxInitialize, nullptr);
  nvtxRangePushA(name.c_str());
}

ProfilerRange::~ProfilerRange() { nvtxRangePop(); }

}  // namespace kiln
