// The plugin, its client, and the client's device and memory.

#include <iostream>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "backend/open_device.h"
#include "backend/options.h"
#include "backend/version.h"
#include "base/status.h"
#include "hlo/stablehlo/reader.h"
#include "pjrt/table.h"

namespace kiln::pjrt {
namespace {

constexpr std::string_view kPlatformName = "kiln";
constexpr std::string_view kDeviceName = "KilnDevice(id=0)";
constexpr std::string_view kMemoryName = "KilnMemory(id=0)";

// The exported functions other than GetPjrtApi have no client to start from.
struct Latest {
  std::mutex mutex;
  std::weak_ptr<AsyncDevice> device;
};

Latest& GetLatest() {
  static auto* const latest = new Latest;
  return *latest;
}

constexpr MemoryTable kMemoryTable = {
    {sizeof(MemoryTable), nullptr},
    sizeof(void*),
    [](Memory* memory, const void* key) -> void* {
      const std::lock_guard lock(memory->mutex);
      const auto it = memory->user_data.find(key);
      return it == memory->user_data.end() ? nullptr : it->second.get();
    },
    [](Memory* memory, const void* key, void* data, void (*destroy)(void*)) {
      const std::lock_guard lock(memory->mutex);
      memory->user_data[key] = {data,
                                destroy != nullptr ? destroy : [](void*) {}};
    },
};

std::string VersionFor(const DeviceInfo& device) {
  std::string version = absl::StrCat("Kiln ", kVersion, " (build ", BuildId(),
                                     ") for ", device.spec.name);
  for (const OptionDefinition& option : OptionDefinitions()) {
    if (const std::optional<std::string> value = EnvironmentValue(option.name);
        value && option.name != "cache" && option.name != "progress") {
      absl::StrAppend(&version, " ", option.name, "=", *value);
    }
  }
  return version;
}

absl::StatusOr<std::unique_ptr<Client>> CreateClient() {
  KILN_ASSIGN_OR_RETURN(const CompileOptions options, ResolveOptions({}));
  KILN_ASSIGN_OR_RETURN(const DeviceChoice choice, ChooseDevice(std::nullopt));
  SimOptions sim_options;
  KILN_ASSIGN_OR_RETURN(sim_options.spec, SimulatedArchitecture(options.arch));
  KILN_ASSIGN_OR_RETURN(OpenedDevice opened, OpenDevice(choice, sim_options));
  if (choice == DeviceChoice::kAuto && opened.simulator != nullptr) {
    static std::once_flag told;
    std::call_once(told,
                   [] { std::cerr << "kiln: " << kUsingSimulator << '\n'; });
  }

  auto client = std::make_unique<Client>();
  client->options = options;
  client->version = VersionFor(opened.device->info());
  KILN_ASSIGN_OR_RETURN(client->device,
                        AsyncDevice::Create(std::move(opened.device)));
  client->entry.client = client->memory.client = client.get();
  client->memory.table = &kMemoryTable;
  const std::lock_guard lock(GetLatest().mutex);
  GetLatest().device = client->device;
  return client;
}

absl::Span<const NamedValue> PluginAttributes() {
  static const NamedValue kAttributes[] = {
      {{sizeof(NamedValue), nullptr},
       std::string_view("stablehlo_current_version"),
       ValueType::kInt64List,
       {.int64_list = kStablehloVersion.data()},
       kStablehloVersion.size()}};
  return kAttributes;
}

void ReportMemory(MemoryStatsArgs& a) {
  ClearLaterFields(a);
  const AsyncDevice& device = *a.self->client->device;
  const MemoryStats stats = device.memory_stats();
  a.bytes_in_use = stats.bytes_in_use;
  a.peak_bytes_in_use = {stats.peak_bytes_in_use, true};
  a.allocation_count = {stats.allocation_count, true};
  a.largest_allocation_bytes = {stats.largest_allocation_bytes, true};
  a.bytes_limit = {device.device().info().memory_bytes, true};
  a.bytes_reserved = a.peak_bytes_reserved = a.bytes_reservable_limit = {};
  a.largest_free_bytes = {stats.largest_free_bytes, true};
  a.pool_bytes = {stats.pool_bytes, true};
  a.peak_pool_bytes = {stats.peak_pool_bytes, true};
}

void BindDevice(Api& api) {
  using enum Slot;
  Bind(api, kDeviceGetDescription,
       [](Get<DeviceEntry, DeviceEntry*>& a) { a.out = a.self; });
  for (Slot slot : {kDeviceDescriptionId, kDeviceDescriptionProcessIndex,
                    kDeviceLocalHardwareId}) {
    Bind(api, slot, [](Get<DeviceEntry, int>& a) { a.out = 0; });
  }
  Bind(api, kDeviceDescriptionKind, [](Get<DeviceEntry, Text>& a) {
    a.out = {a.self->client->device->device().info().description};
  });
  for (Slot slot :
       {kDeviceDescriptionDebugString, kDeviceDescriptionToString}) {
    Bind(api, slot, [](Get<DeviceEntry, Text>& a) { a.out = kDeviceName; });
  }
  Bind(api, kDeviceDescriptionAttributes,
       [](Get<DeviceEntry, CountedList<NamedValue>>& a) { a.out = {}; });
  Bind(api, kDeviceGetAttributes, [](Get<DeviceEntry, DeviceAttributes>& a) {
    a.out = {.deleter = [](void*) {}};
  });
  Bind(api, kDeviceIsAddressable,
       [](Get<DeviceEntry, bool>& a) { a.out = true; });
  Bind(api, kDeviceAddressableMemories, [](Get<DeviceEntry, List<Memory*>>& a) {
    a.out = {a.self->client->memories};
  });
  Bind(api, kDeviceDefaultMemory,
       [](Get<DeviceEntry, Memory*>& a) { a.out = &a.self->client->memory; });
  Bind(api, kDeviceMemoryStats, [](MemoryStatsArgs& a) { ReportMemory(a); });

  for (Slot slot : {kMemoryId, kMemoryKindId}) {
    Bind(api, slot, [](Get<Memory, int>& a) { a.out = 0; });
  }
  Bind(api, kMemoryKind, [](Get<Memory, Text>& a) { a.out = kDeviceMemory; });
  for (Slot slot : {kMemoryDebugString, kMemoryToString}) {
    Bind(api, slot, [](Get<Memory, Text>& a) { a.out = kMemoryName; });
  }
  Bind(api, kMemoryAddressableByDevices,
       [](Get<Memory, List<DeviceEntry*>>& a) {
         a.out = {a.self->client->entries};
       });
}

}  // namespace

std::shared_ptr<AsyncDevice> LatestDevice() {
  const std::lock_guard lock(GetLatest().mutex);
  return GetLatest().device.lock();
}

void BindClient(Api& api) {
  using enum Slot;
  Bind(api, kPluginInitialize, [](Head&) {});
  Bind(api, kPluginAttributes,
       [](PluginAttributesArgs& a) { a.attributes = PluginAttributes(); });
  Bind(api, kClientCreate, [](ClientCreateArgs& a) -> absl::Status {
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<Client> client, CreateClient());
    a.client = client.release();
    return absl::OkStatus();
  });
  Bind(api, kClientDestroy, [](On<Client>& a) { delete a.self; });
  Bind(api, kClientPlatformName,
       [](Get<Client, Text>& a) { a.out = kPlatformName; });
  Bind(api, kClientPlatformVersion,
       [](Get<Client, Text>& a) { a.out = {a.self->version}; });
  Bind(api, kClientProcessIndex, [](Get<Client, int>& a) { a.out = 0; });
  Bind(api, kClientUpdateGlobalProcessInfo, [](On<Client>&) {});
  for (Slot slot : {kClientDevices, kClientAddressableDevices}) {
    Bind(api, slot,
         [](Get<Client, List<DeviceEntry*>>& a) { a.out = {a.self->entries}; });
  }
  for (Slot slot : {kClientLookupDevice, kClientLookupAddressableDevice}) {
    Bind(api, slot, [](Find<Client, int, DeviceEntry*>& a) {
      a.out = &a.self->entry;
      return a.key == 0
                 ? absl::OkStatus()
                 : InvalidArgument("there is no device %d; expected 0", a.key);
    });
  }
  Bind(api, kClientAddressableMemories,
       [](Get<Client, List<Memory*>>& a) { a.out = {a.self->memories}; });
  Bind(api, kClientDefaultDeviceAssignment, [](DefaultAssignmentArgs& a) {
    if (a.replicas != 1 || a.partitions != 1 || a.size == 0) {
      return Unimplemented("programs for several devices are not supported");
    }
    a.device_ids[0] = 0;
    return absl::OkStatus();
  });
  BindDevice(api);
}

}  // namespace kiln::pjrt
