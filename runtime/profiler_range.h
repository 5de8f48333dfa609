#ifndef KILN_RUNTIME_PROFILER_RANGE_H_
#define KILN_RUNTIME_PROFILER_RANGE_H_

#include <string>

namespace kiln {

// Names the work that this thread queues while it lives, for a profiler that
// reads NVTX, such as Nsight Systems. Without one it costs a test of a pointer.
class ProfilerRange {
 public:
  explicit ProfilerRange(const std::string& name);
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange();
};

}  // namespace kiln

#endif  // KILN_RUNTIME_PROFILER_RANGE_H_
