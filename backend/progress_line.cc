#include "backend/progress_line.h"

#include <unistd.h>

#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"

namespace kiln {
namespace {

constexpr absl::Duration kInterval = absl::Milliseconds(250);
constexpr std::string_view kEraseLine = "\r\033[K";

}  // namespace

ProgressLine::ProgressLine(std::FILE* terminal, std::string_view subject,
                           absl::Duration delay) {
  if (terminal == nullptr || isatty(fileno(terminal)) == 0) return;
  painter_ = std::jthread([=, this, name = absl::CHexEscape(subject),
                           start = absl::Now()](const std::stop_token& stop) {
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex_);
    auto goes_on = [&](absl::Duration wait) {
      return !stopped.wait_for(lock, stop, absl::ToChronoMilliseconds(wait),
                               [&] { return stop.stop_requested(); });
    };
    if (!goes_on(delay)) return;
    do {
      // A line that wraps could not be erased.
      absl::FPrintF(terminal, "%skiln: compiling %.24s: %s (%d s)", kEraseLine,
                    name, stage_, absl::ToInt64Seconds(absl::Now() - start));
      std::fflush(terminal);
    } while (goes_on(kInterval));
    absl::FPrintF(terminal, "%s", kEraseLine);
    std::fflush(terminal);
  });
}

void ProgressLine::Show(std::string stage) {
  const std::lock_guard lock(mutex_);
  stage_ = std::move(stage);
}

}  // namespace kiln
