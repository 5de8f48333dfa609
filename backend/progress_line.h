#ifndef KILN_BACKEND_PROGRESS_LINE_H_
#define KILN_BACKEND_PROGRESS_LINE_H_

#include <cstdio>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "absl/time/time.h"

namespace kiln {

// While it lives, keeps one line of a terminal up to date with a stage and the
// seconds so far. Work that ends before `delay` shows nothing, and so does a
// file that is no terminal. The line is erased at the end.
class ProgressLine {
 public:
  ProgressLine(std::FILE* terminal, std::string_view subject,
               absl::Duration delay = absl::Seconds(2));

  void Show(std::string stage);

 private:
  std::mutex mutex_;
  std::string stage_;
  // Last, so that it ends first.
  std::jthread painter_;
};

}  // namespace kiln

#endif  // KILN_BACKEND_PROGRESS_LINE_H_
