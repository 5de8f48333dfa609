#include "runtime/profiler_range.h"

#include <string>

#include "nvtx3/nvToolsExt.h"

namespace kiln {

ProfilerRange::ProfilerRange(const std::string& name) {
  nvtxRangePushA(name.c_str());
}

ProfilerRange::~ProfilerRange() { nvtxRangePop(); }

}  // namespace kiln
