#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <mutex>

#include "base/status.h"
#include "runtime/aot/device.h"
#include "runtime/sim/cluster_runner.h"
#include "runtime/sim/host_memory.h"
#include "runtime/sim/kernel_runner.h"
#include "runtime/sim/memory.h"
#include "target/sim_abi.h"
#include "target/sim_functions.h"

namespace kiln::aot {
namespace {

// An object has one table, whatever the number of devices.
absl::Status BindImports(const Object& object) {
  static auto* const mutex = new std::mutex;
  const std::lock_guard lock(*mutex);
  for (int64_t i = 0; i < object.import_count; ++i) {
    uintptr_t& address = object.imports[i];
    if (address != 0) continue;
    address =
        sim::FindImport(object.import_names[i], sim::ClusterRunner::hooks());
    if (address == 0) {
      return absl::FailedPreconditionError(absl::StrFormat(
          "this runtime lacks '%s'; link the one that came with the compiler",
          object.import_names[i]));
    }
  }
  return absl::OkStatus();
}

// Its memory is any of the host's, and its work is never pending.
class SimDevice final : public KilnDevice {
 public:
  explicit SimDevice(uint32_t flags)
      : runner_({.count_traffic = (flags & KILN_COUNT_BYTES) != 0,
                 .check_races = (flags & KILN_CHECK_RACES) != 0}) {}
  ~SimDevice() override { FreeConstants(); }

  const char* kind() const override { return "sim"; }

  absl::StatusOr<int64_t> SelectTarget(
      absl::Span<const Target> targets) const override {
    for (int64_t i = 0; i < std::ssize(targets); ++i) {
      if (targets[i].on_sim) return i;
    }
    return NoCodeFor(kind(), targets);
  }

  absl::StatusOr<void*> Allocate(int64_t size_bytes) override {
    if (size_bytes > capacity_bytes_) {
      return ResourceExhausted("out of memory: the simulator has %d bytes",
                               capacity_bytes_);
    }
    KILN_ASSIGN_OR_RETURN(sim::HostMemory memory,
                          sim::AllocateHostMemory(size_bytes));
    return std::memset(memory.release(), sim::kPoisonByte, size_bytes);
  }

  void Free(void* data) override { sim::Free()(data); }

  absl::Status Upload(void* to, const void* from, int64_t size_bytes) override {
    std::memcpy(to, from, size_bytes);
    return absl::OkStatus();
  }

  absl::Status Download(void* to, const void* from,
                        int64_t size_bytes) override {
    return Upload(to, from, size_bytes);
  }

  absl::Status Copy(void* /*stream*/, void* to, const void* from,
                    int64_t size_bytes) override {
    runner_.CountBulk(size_bytes, size_bytes);
    return Upload(to, from, size_bytes);
  }

  absl::Status Launch(void* /*stream*/, const Kernel& kernel, int64_t blocks,
                      absl::Span<const KernelArgument> arguments,
                      absl::Span<const int64_t> scalars) override {
    KILN_RETURN_IF_ERROR(BindImports(*kernel.object));
    sim::Program program = sim::ReadProgram(kernel.sim_program);
    program.entry = kernel.sim_entry;
    program.stack_bytes = *kernel.object->stack_bytes;
    return runner_.Run({.program = &program,
                        .grid = {.x = blocks},
                        .block = {.x = kernel.block_threads},
                        .cluster_blocks = kernel.cluster_blocks,
                        .dynamic_shared_bytes = kernel.dynamic_shared_bytes,
                        .arguments = arguments,
                        .scalars = scalars},
                       capacity_bytes_ / 2);
  }

  absl::Status Synchronize(void* /*stream*/) override {
    return absl::OkStatus();
  }

  KilnSimStats stats() const override {
    const auto [launches, read, written, reread, wide, coalesced] =
        runner_.stats();
    return {launches, read, written, reread, wide, coalesced};
  }

 private:
  const int64_t capacity_bytes_ = sim::DefaultCapacityBytes();
  sim::KernelRunner runner_;
};

}  // namespace

std::unique_ptr<KilnDevice> OpenSim(uint32_t flags) {
  return std::make_unique<SimDevice>(flags);
}

}  // namespace kiln::aot
