#ifndef KILN_PJRT_OBJECTS_H_
#define KILN_PJRT_OBJECTS_H_

#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/kernel_cache.h"
#include "backend/options.h"
#include "base/shape.h"
#include "pjrt/abi.h"
#include "pjrt/job.h"
#include "runtime/async/async_device.h"
#include "runtime/async/completion.h"

// What the host holds pointers to. It destroys each through the table.

namespace kiln::pjrt {

struct Error {
  const ErrorTable* table;
  absl::Status status;
};

// Null if the status is OK.
Error* MakeError(absl::Status status);
// What the host's callbacks make their errors with.
Error* MakeHostError(ErrorCode code, const char* message, size_t size);

// PJRT's event.
struct Future {
  std::shared_ptr<Completion> completion;
};

// The one kind of memory.
inline constexpr std::string_view kDeviceMemory = "device";

struct Memory {
  const MemoryTable* table = nullptr;
  DeviceEntry* device = nullptr;
  std::string name;
  std::mutex mutex;
  // What the host attaches, by its key.
  std::map<const void*, std::shared_ptr<void>> user_data;
};

// Both a device and its description.
struct DeviceEntry {
  // Among those of all processes.
  int id = 0;
  int process = 0;
  // Among those of its process.
  int ordinal = 0;
  std::string kind;
  std::string name;
  // Null if it is in another process.
  std::shared_ptr<AsyncDevice> device;
  Memory memory;
  // As lists of one.
  DeviceEntry* entries[1] = {this};
  Memory* memories[1] = {&memory};
};

struct Client {
  // From the environment as it was at the start, like the version.
  CompileOptions options;
  // Differs wherever a compiled program would, since caches key on it.
  std::string version;
  KernelCache kernels;
  std::unique_ptr<Job> job;

  // By id.
  std::deque<DeviceEntry> storage;
  std::vector<DeviceEntry*> entries;
  // Those of this process, of which there is at least one.
  std::vector<DeviceEntry*> own_entries;
  std::vector<Memory*> own_memories;
};

// Those of the client that was made last, if they still exist.
std::vector<std::shared_ptr<AsyncDevice>> LatestDevices();

struct Buffer {
  DeviceEntry* entry;
  std::unique_ptr<AsyncArray> array;
};

// A token is a `pred[0]` to the host.
const Shape& HostShape(const Shape& shape);
BufferType BufferTypeOf(ElementType type);

// In XLA's notation, such as "{1,0}".
struct Layout {
  explicit Layout(const Shape& shape);
  std::string text;
};

// A copy that the host will delete.
OwnedBytes Lend(std::string bytes);

}  // namespace kiln::pjrt

#endif  // KILN_PJRT_OBJECTS_H_
