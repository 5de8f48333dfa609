// Compares a device with the evaluator on many random programs. See
// docs/testing.md.

#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/types/span.h"
#include "backend/compiler.h"
#include "backend/fallback.h"
#include "backend/kernel_cache.h"
#include "base/file.h"
#include "base/status.h"
#include "hlo/text/parser.h"
#include "hlo/text/printer.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/executable_file.h"
#include "runtime/vulkan/vulkan_device.h"
#include "tests/cases/case.h"
#include "tests/cases/case_files.h"
#include "tests/random/generator.h"
#include "tests/random/setting.h"
#include "tests/random/shrink.h"
#include "tests/simulate.h"

namespace kiln::tests {
namespace {

constexpr std::string_view kUsage =
    "usage: fuzz FIRST_SEED COUNT FOLDER [--export] [--cuda | --vulkan] "
    "[--no-shrink]\n";
constexpr unsigned kTimeLimitSeconds = 120;
constexpr uint64_t kSeedsPerReport = 100;
constexpr int kKeptHeapBytes = 32 << 20;
constexpr int64_t kKernelCacheBytes = int64_t{256} << 20;

// Runs `work` in a child process, so that a crash or a hang is an error that
// can be shrunk like any other.
absl::Status Isolated(absl::FunctionRef<absl::Status()> work) {
  int ends[2];
  if (pipe(ends) != 0) return absl::ErrnoToStatus(errno, "pipe");
  const pid_t child = fork();
  if (child == 0) {
    const absl::Status status = work();
    const std::string_view message = status.message();
    PCHECK(write(ends[1], message.data(), message.size()) >= 0);
    std::_Exit(status.raw_code());
  }
  const int fork_error = errno;
  close(ends[1]);
  std::string message;
  char buffer[4096];
  for (ssize_t size; (size = read(ends[0], buffer, sizeof(buffer))) > 0;) {
    message.append(buffer, size);
  }
  close(ends[0]);
  if (child < 0) return absl::ErrnoToStatus(fork_error, "fork");
  int outcome = 0;
  if (waitpid(child, &outcome, 0) < 0) {
    return absl::ErrnoToStatus(errno, "waitpid");
  }
  if (WIFSIGNALED(outcome)) {
    return absl::AbortedError(strsignal(WTERMSIG(outcome)));
  }
  return {static_cast<absl::StatusCode>(WEXITSTATUS(outcome)), message};
}

struct Request {
  uint64_t first_seed = 0;
  uint64_t count = 0;
  std::string folder;
  bool exports = false;
  bool on_cuda = false;
  bool on_vulkan = false;
  bool shrinks = true;
};

std::optional<Request> ParseRequest(const std::vector<std::string>& words) {
  Request request;
  if (words.size() < 3 || !absl::SimpleAtoi(words[0], &request.first_seed) ||
      !absl::SimpleAtoi(words[1], &request.count) || words[2].empty()) {
    return std::nullopt;
  }
  request.folder = words[2];
  for (const std::string& flag : absl::MakeSpan(words).subspan(3)) {
    if (flag == "--export") {
      request.exports = true;
    } else if (flag == "--cuda") {
      request.on_cuda = true;
    } else if (flag == "--vulkan") {
      request.on_vulkan = true;
    } else if (flag == "--no-shrink") {
      request.shrinks = false;
    } else {
      return std::nullopt;
    }
  }
  if (request.on_cuda && request.on_vulkan) return std::nullopt;
  return request;
}

// Compiles and runs programs, and keeps their kernels for the next. Only for a
// child process, since neither CUDA nor threads survive a fork.
class Bench {
 public:
  // Runs `work` on a new bench, in a process of its own.
  static absl::Status Isolate(const Request& request,
                              absl::FunctionRef<absl::Status(Bench&)> work) {
    return Isolated([&]() -> absl::Status {
      Bench bench;
      if (request.on_cuda) {
        KILN_ASSIGN_OR_RETURN(bench.device_, OpenCudaDevice());
      } else if (request.on_vulkan) {
        KILN_ASSIGN_OR_RETURN(bench.device_,
                              OpenVulkanDevice({.graphs = GraphUse::kAlways}));
      } else {
        bench.device_ = CreateStrictSimulator();
      }
      return work(bench);
    });
  }

  // Also restarts the time limit.
  absl::StatusOr<Executable> Compile(uint64_t seed, const HloModule& module) {
    alarm(kTimeLimitSeconds);
    const Setting setting = SettingFor(seed, device_->info().spec);
    KILN_ASSIGN_OR_RETURN(
        Compilation compiled,
        Compiler(setting.spec, setting.options, &cache_).Compile(module));
    KILN_ASSIGN_OR_RETURN(
        std::optional<Fallback> fallback,
        AvoidRefusedCalls(compiled.executable, *device_, setting.options));
    return std::move((fallback ? fallback->compilation : compiled).executable);
  }

  absl::Status Check(uint64_t seed, const Reference& program) {
    KILN_ASSIGN_OR_RETURN(const Executable executable,
                          Compile(seed, *program.module));
    return RunAndCompare(
        *device_, executable, program,
        /*shuffles=*/device_->info().spec.api != DeviceApi::kVulkan);
  }

 private:
  std::unique_ptr<Device> device_;
  KernelCache cache_{kKernelCacheBytes};
};

Case CaseOf(const Request& request, uint64_t seed) {
  return RandomCase(seed,
                    request.exports ? Semantics::kPortable : Semantics::kKiln);
}

absl::Status WriteProgram(const Reference& program, const std::string& folder) {
  return WriteFiles(CaseFiles(PrintHlo(*program.module), program, folder),
                    folder);
}

// No flag of `kiln` makes a device tiny, so a failure is also kept compiled.
absl::Status WriteCompiled(Bench& bench, uint64_t seed,
                           const std::string& folder) {
  KILN_ASSIGN_OR_RETURN(const std::string text,
                        ReadFile(folder + "/program.hlo"));
  KILN_ASSIGN_OR_RETURN(const auto module, ParseHlo(text));
  KILN_ASSIGN_OR_RETURN(const Executable executable,
                        bench.Compile(seed, *module));
  KILN_ASSIGN_OR_RETURN(std::string bytes, SerializeExecutable(executable));
  return WriteFiles({{folder + "/program.kiln", std::move(bytes)}}, folder);
}

// Returns the failure of the smallest program, or OK if the seed has none.
absl::Status ShrinkSeed(const Request& request, uint64_t seed,
                        const Reference& program, const std::string& folder) {
  // One process is the quickest, but a crash ends it, and a fault ends CUDA.
  if (!request.on_cuda) {
    absl::Status status = Bench::Isolate(request, [&](Bench& bench) {
      return CheckOrShrink(
          program,
          [&](const Reference& part) { return bench.Check(seed, part); },
          folder);
    });
    if (!absl::IsAborted(status)) return status;
  }
  return CheckOrShrink(
      program,
      [&](const Reference& part) {
        return Bench::Isolate(
            request, [&](Bench& bench) { return bench.Check(seed, part); });
      },
      folder);
}

// Writes the files of a seed that has failed, and returns what to tell of it.
absl::Status KeepFailure(const Request& request, uint64_t seed,
                         absl::Status failure) {
  KILN_ASSIGN_OR_RETURN(const Reference program,
                        CaseOf(request, seed).MakeReference());
  const std::string folder = absl::StrCat(request.folder, "/failed_", seed);
  KILN_RETURN_IF_ERROR(WriteProgram(program, folder));
  if (request.shrinks) {
    const absl::Status alone = ShrinkSeed(request, seed, program, folder);
    failure = alone.ok() ? WithContext(failure, "only after the seeds before")
                         : alone;
  }
  // The failure may be that it does not compile.
  Bench::Isolate(request, [&](Bench& bench) {
    return WriteCompiled(bench, seed, folder);
  }).IgnoreError();
  return failure;
}

// Is in memory that the child processes share.
struct Progress {
  void Count(bool is_right, const Request& request) {
    ++done;
    if (is_right) ++right;
    if (done % kSeedsPerReport == 0 || done == request.count) {
      std::cout << right << " of " << done << " programs are right\n";
    }
    std::cout.flush();
  }

  uint64_t done = 0;
  uint64_t right = 0;
};

// Takes the seeds that are left, up to the first that fails.
absl::Status RunSeeds(const Request& request, Bench& bench,
                      Progress& progress) {
  while (progress.done < request.count) {
    const uint64_t seed = request.first_seed + progress.done;
    const Case c = CaseOf(request, seed);
    KILN_ASSIGN_OR_RETURN(const Reference program, c.MakeReference());
    KILN_RETURN_IF_ERROR(bench.Check(seed, program));
    if (request.exports) {
      // The check has shown that these results are also the device's.
      KILN_RETURN_IF_ERROR(
          WriteProgram(program, absl::StrCat(request.folder, "/", c.name())));
    }
    progress.Count(/*is_right=*/true, request);
  }
  return absl::OkStatus();
}

int Main(const std::vector<std::string>& words) {
  const std::optional<Request> parsed = ParseRequest(words);
  if (!parsed) {
    std::cerr << kUsage;
    return 2;
  }
  const Request& request = *parsed;
  absl::Status usable =
      CheckWritable({request.folder + "/file"}, request.folder);
  usable.Update(
      Bench::Isolate(request, [](Bench&) { return absl::OkStatus(); }));
  if (!usable.ok()) {
    std::cerr << "fuzz: " << usable.message() << "\n";
    return 2;
  }
  // Memory that went back to the system would be faulted in for the next seed.
  mallopt(M_MMAP_THRESHOLD, kKeptHeapBytes);
  mallopt(M_TRIM_THRESHOLD, 8 * kKeptHeapBytes);
  void* shared = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, /*fd=*/-1, /*offset=*/0);
  PCHECK(shared != MAP_FAILED);
  Progress& progress = *new (shared) Progress();
  while (progress.done < request.count) {
    const absl::Status status = Bench::Isolate(request, [&](Bench& bench) {
      return RunSeeds(request, bench, progress);
    });
    if (status.ok()) continue;
    const uint64_t seed = request.first_seed + progress.done;
    const absl::Status failure = KeepFailure(request, seed, status);
    std::cout << absl::StreamFormat(
        "seed %d, with %s: %s\n", seed,
        SettingFor(seed, SimOptions().spec).ToString(), failure.message());
    progress.Count(/*is_right=*/false, request);
  }
  return progress.right == request.count ? 0 : 1;
}

}  // namespace
}  // namespace kiln::tests

int main(int argc, char** argv) {
  return kiln::tests::Main({argv + 1, argv + argc});
}
