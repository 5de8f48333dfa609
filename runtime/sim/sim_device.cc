#include "runtime/sim/sim_device.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/arithmetic.h"
#include "base/lru_cache.h"
#include "base/status.h"
#include "runtime/sim/cluster_runner.h"
#include "runtime/sim/communicator.h"
#include "runtime/sim/kernel_runner.h"
#include "runtime/sim/launch.h"
#include "runtime/sim/library/execute.h"
#include "runtime/sim/memory.h"

namespace kiln {
namespace sim {
namespace {

// From this many threads on, faster code repays its compile time.
constexpr int64_t kOptimizeFromThreads = int64_t{1} << 16;
// For programs that may be loaded again. One is taken to cost a JIT's tables
// and pages, and a multiple of its bitcode.
constexpr int64_t kProgramCacheBytes = int64_t{8} << 20;
constexpr int64_t kBytesPerProgram = int64_t{24} << 10;
constexpr int64_t kBytesPerBitcodeByte = 4;
// These hold for every NVIDIA architecture.
constexpr int64_t kMaxBlockZ = 64;
constexpr int64_t kRegistersPerThreadGranule = 8;

absl::Status CheckLimits(const Kernel& kernel, const DeviceSpec& spec) {
  const Dim3& grid = kernel.grid;
  const Dim3& block = kernel.block;
  const int64_t max_threads = spec.max_threads_per_block;
  KILN_RETURN_IF_ERROR(CheckLimit("grid x", grid.x, 0, spec.max_grid_x));
  KILN_RETURN_IF_ERROR(CheckLimit("grid y", grid.y, 0, spec.max_grid_yz));
  KILN_RETURN_IF_ERROR(CheckLimit("grid z", grid.z, 0, spec.max_grid_yz));
  KILN_RETURN_IF_ERROR(CheckLimit("block x", block.x, 1, max_threads));
  KILN_RETURN_IF_ERROR(CheckLimit("block y", block.y, 1, max_threads));
  KILN_RETURN_IF_ERROR(CheckLimit("block z", block.z, 1, kMaxBlockZ));
  KILN_RETURN_IF_ERROR(
      CheckLimit("threads per block", block.count(), 1, max_threads));
  KILN_RETURN_IF_ERROR(CheckLimit("blocks per cluster", kernel.cluster_blocks,
                                  1, spec.max_blocks_per_cluster));
  if (grid.x % kernel.cluster_blocks != 0) {
    return InvalidArgument(
        "grid x is %d; expected a multiple of the %d blocks per cluster",
        grid.x, kernel.cluster_blocks);
  }
  KILN_RETURN_IF_ERROR(CheckLimit("registers per thread", kernel.registers, 0,
                                  spec.max_registers_per_thread));
  KILN_RETURN_IF_ERROR(
      CheckLimit("registers per block",
                 RoundUp(kernel.registers, kRegistersPerThreadGranule) *
                     RoundUp(block.count(), kWarpSize),
                 0, spec.registers_per_core));
  KILN_RETURN_IF_ERROR(CheckLimit("bytes of static shared memory",
                                  kernel.static_shared_bytes, 0,
                                  spec.static_shared_bytes_per_block));
  KILN_RETURN_IF_ERROR(CheckLimit(
      "bytes of dynamic shared memory", kernel.dynamic_shared_bytes, 0,
      spec.max_shared_bytes_per_block - kernel.static_shared_bytes));
  return CheckLimit("the number of arguments", kernel.argument_count, 0,
                    spec.max_parameter_bytes / int64_t{sizeof(uint64_t)} -
                        std::ssize(kernel.scalars));
}

// Host code, made at the first launch and shared by all loads of one bitcode.
struct LazyProgram {
  std::string bitcode;
  bool optimize = false;
  std::once_flag compiled;
  absl::StatusOr<Program> program;
};

struct SimKernel final : LoadedKernel {
  std::string name;
  Dim3 grid;
  Dim3 block;
  int64_t cluster_blocks = 1;
  int64_t dynamic_shared_bytes = 0;
  std::vector<int64_t> scalars;
  std::shared_ptr<LazyProgram> code;
};

struct SimCall final : LoadedCall {
  explicit SimCall(LibraryCall call) : call(std::move(call)) {}
  LibraryCall call;
};

class SimEvent final : public Event {
 public:
  void Record() { time_ = Clock::now(); }

  absl::Status Wait() const override { return absl::OkStatus(); }

  absl::StatusOr<double> SecondsSince(const Event& start) const override {
    const Clock::time_point from = static_cast<const SimEvent&>(start).time_;
    const Clock::time_point to = time_;
    if (from == kNever || to == kNever) {
      return InvalidArgument("an event was timed before it was recorded");
    }
    return std::chrono::duration<double>(to - from).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::time_point kNever = Clock::time_point::min();
  std::atomic<Clock::time_point> time_ = kNever;
};

using ProgramCache = LruCache<LazyProgram>;

class Simulator final : public SimDevice {
 public:
  Simulator(const SimOptions& options, Compiler compiler,
            std::shared_ptr<ProgramCache> programs)
      : compiler_(std::move(compiler)),
        info_{
            .description = absl::StrFormat(
                "Simulator (checks %s kernels on the CPU; its times are not a "
                "GPU's)",
                options.spec.name),
            .spec = options.spec,
            .memory_bytes = options.memory_bytes.value_or(host_bytes_),
        },
        memory_(info_.memory_bytes),
        programs_(std::move(programs)),
        runner_({options.count_traffic, options.check_races, options.seed}) {}

  const DeviceInfo& info() const override { return info_; }

  SimStats stats() const override { return runner_.stats(); }

  absl::StatusOr<std::unique_ptr<DeviceBuffer>> Allocate(
      int64_t size_bytes) override {
    return memory_.Allocate(size_bytes);
  }

  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override {
    return std::make_unique<SimStream>(*this);
  }

  absl::StatusOr<std::unique_ptr<Event>> CreateEvent() override {
    return std::make_unique<SimEvent>();
  }

  absl::StatusOr<std::unique_ptr<LoadedKernel>> LoadKernel(
      const Kernel& kernel, const DeviceSpec& architecture) override {
    if (architecture.api != DeviceApi::kCuda)
      return InvalidArgument("code for %s cannot run on the simulator",
                             architecture.name);
    KILN_RETURN_IF_ERROR(WithContext(
        CheckLimits(kernel, architecture),
        absl::StrFormat("kernel '%s' on %s", kernel.name, architecture.name)));
    auto loaded = std::make_unique<SimKernel>();
    loaded->name = kernel.name;
    loaded->grid = kernel.grid;
    loaded->block = kernel.block;
    loaded->cluster_blocks = kernel.cluster_blocks;
    loaded->dynamic_shared_bytes = kernel.dynamic_shared_bytes;
    loaded->scalars = kernel.scalars;
    loaded->code = FindProgram(
        kernel.bitcode,
        kernel.grid.count() >= kOptimizeFromThreads / kernel.block.count());
    return loaded;
  }

  absl::StatusOr<std::unique_ptr<LoadedCall>> LoadCall(
      const LibraryCall& call) override {
    return std::make_unique<SimCall>(call);
  }

  absl::StatusOr<std::unique_ptr<Communicator>> CreateCommunicator() override {
    return sim::CreateCommunicator();
  }

 private:
  class SimStream final : public Stream {
   public:
    explicit SimStream(Simulator& device) : device_(device) {}

    absl::Status Upload(absl::Span<const std::byte> source,
                        DeviceSpan destination) override {
      KILN_ASSIGN_OR_RETURN(std::byte * to,
                            Side(destination, std::ssize(source)));
      absl::c_copy(source, to);
      return absl::OkStatus();
    }

    absl::Status Download(DeviceSpan source,
                          absl::Span<std::byte> destination) override {
      KILN_ASSIGN_OR_RETURN(const std::byte* from,
                            Side(source, std::ssize(destination)));
      std::copy_n(from, source.size_bytes, destination.data());
      return absl::OkStatus();
    }

    absl::Status Copy(DeviceSpan source, DeviceSpan destination) override {
      const int64_t size_bytes = source.size_bytes;
      KILN_ASSIGN_OR_RETURN(const std::byte* from, Side(source, size_bytes));
      KILN_ASSIGN_OR_RETURN(std::byte * to, Side(destination, size_bytes));
      if (Overlap(source, destination))
        return InvalidArgument("the destination of a copy overlaps its source");
      std::copy_n(from, size_bytes, to);
      if (size_bytes > 0) device_.runner_.CountBulk(size_bytes, size_bytes);
      return absl::OkStatus();
    }

    absl::Status Launch(const LoadedKernel& loaded,
                        absl::Span<const KernelArgument> arguments) override {
      const auto& kernel = static_cast<const SimKernel&>(loaded);
      if (kernel.grid.count() == 0) return absl::OkStatus();
      return WithContext(device_.Run(kernel, arguments),
                         absl::StrCat("kernel '", kernel.name, "'"));
    }

    absl::Status Call(const LoadedCall& loaded,
                      absl::Span<const DeviceSpan> buffers) override {
      const LibraryCall& call = static_cast<const SimCall&>(loaded).call;
      std::vector<int64_t> sizes_bytes;
      std::vector<absl::Span<std::byte>> memory;
      for (const DeviceSpan& span : buffers) {
        KILN_ASSIGN_OR_RETURN(std::byte * first, device_.memory_.Resolve(span));
        sizes_bytes.push_back(span.size_bytes);
        memory.emplace_back(first, span.size_bytes);
      }
      KILN_RETURN_IF_ERROR(call.CheckBuffers(sizes_bytes));
      KILN_RETURN_IF_ERROR(ExecuteCall(call, memory));
      device_.runner_.CountBulk(call.bytes_read(), call.bytes_written());
      return absl::OkStatus();
    }

    absl::Status Record(Event& event) override {
      static_cast<SimEvent&>(event).Record();
      return absl::OkStatus();
    }

    // Nothing is ever pending.
    absl::Status WaitFor(const Event&) override { return absl::OkStatus(); }
    absl::Status Synchronize() override { return absl::OkStatus(); }

    void* native_handle() const override { return nullptr; }

   private:
    // One side of a copy whose other side has `size_bytes`.
    absl::StatusOr<std::byte*> Side(DeviceSpan span, int64_t size_bytes) const {
      if (span.size_bytes != size_bytes) {
        return InvalidArgument("the sides of a copy have %d and %d bytes",
                               span.size_bytes, size_bytes);
      }
      return device_.memory_.Resolve(span);
    }

    Simulator& device_;
  };

  std::shared_ptr<LazyProgram> FindProgram(const std::string& bitcode,
                                           bool optimize) {
    std::string key = absl::StrCat(optimize, bitcode);
    if (auto found = programs_->Find(key)) return found;
    auto program = std::make_shared<LazyProgram>();
    program->bitcode = bitcode;
    program->optimize = optimize;
    programs_->Insert(
        std::move(key), program,
        kBytesPerProgram + kBytesPerBitcodeByte * std::ssize(bitcode));
    return program;
  }

  absl::Status Run(const SimKernel& kernel,
                   absl::Span<const KernelArgument> arguments) {
    LazyProgram& code = *kernel.code;
    std::call_once(code.compiled, [&] {
      code.program =
          compiler_(code.bitcode, ClusterRunner::hooks(), code.optimize);
    });
    KILN_RETURN_IF_ERROR(code.program.status());
    for (size_t i = 0; i < arguments.size(); ++i) {
      KILN_RETURN_IF_ERROR(
          WithContext(memory_.Resolve(arguments[i].memory).status(),
                      absl::StrCat("argument ", i)));
    }
    return runner_.Run(
        {
            .program = &*code.program,
            .grid = kernel.grid,
            .block = kernel.block,
            .cluster_blocks = kernel.cluster_blocks,
            .dynamic_shared_bytes = kernel.dynamic_shared_bytes,
            .arguments = arguments,
            .scalars = kernel.scalars,
        },
        host_bytes_ - memory_.used_bytes());
  }

  const Compiler compiler_;
  const int64_t host_bytes_ = DefaultCapacityBytes();
  const DeviceInfo info_;
  DeviceMemory memory_;

  // A loaded kernel keeps its own program alive.
  const std::shared_ptr<ProgramCache> programs_;

  KernelRunner runner_;
};

}  // namespace
}  // namespace sim

std::unique_ptr<SimDevice> SimDevice::Create(const SimOptions& options,
                                             sim::Compiler compiler) {
  return std::make_unique<sim::Simulator>(
      options, std::move(compiler),
      std::make_shared<sim::ProgramCache>(sim::kProgramCacheBytes));
}

std::vector<std::unique_ptr<SimDevice>> SimDevice::CreateSeveral(
    int64_t count, SimOptions options, const sim::Compiler& compiler) {
  if (!options.memory_bytes)
    options.memory_bytes = sim::DefaultCapacityBytes() / count;
  const auto programs =
      std::make_shared<sim::ProgramCache>(sim::kProgramCacheBytes);
  std::vector<std::unique_ptr<SimDevice>> devices(count);
  for (std::unique_ptr<SimDevice>& device : devices)
    device = std::make_unique<sim::Simulator>(options, compiler, programs);
  return devices;
}

}  // namespace kiln
