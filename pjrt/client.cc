// The plugin, its client, and the client's devices and memories.

#include <cstddef>
#include <cstdint>
#include <iostream>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backend/open_device.h"
#include "backend/options.h"
#include "backend/version.h"
#include "base/status.h"
#include "hlo/stablehlo/reader.h"
#include "pjrt/placement.h"
#include "pjrt/table.h"

namespace kiln::pjrt {
namespace {

constexpr std::string_view kPlatformName = "kiln";

// The exported functions other than GetPjrtApi have no client to start from.
struct Latest {
  std::mutex mutex;
  std::vector<std::weak_ptr<AsyncDevice>> devices;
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

// The GPUs that `jax.distributed` has given this process; empty for all.
std::vector<int> VisibleOrdinals(const ClientCreateArgs& arguments) {
  const NamedValue* list =
      FindOption(arguments, "visible_devices", ValueType::kInt64List);
  if (list == nullptr) return {};
  return {list->int64_list, list->int64_list + list->value_size};
}

// Numbers the devices of all processes, in their order.
absl::Status AddDevices(std::vector<OpenedDevice> opened, Client& client) {
  std::vector<std::string> own(opened.size());
  for (size_t i = 0; i < own.size(); ++i)
    own[i] = opened[i].device->info().description;
  KILN_ASSIGN_OR_RETURN(const auto all, client.job->ShareDevices(own));
  for (int process = 0; process < all.size(); ++process) {
    for (int ordinal = 0; ordinal < all[process].size(); ++ordinal) {
      DeviceEntry& entry = client.storage.emplace_back();
      entry.id = static_cast<int>(client.entries.size());
      entry.process = process;
      entry.ordinal = ordinal;
      entry.kind = all[process][ordinal];
      entry.name = absl::StrCat("KilnDevice(id=", entry.id, ")");
      entry.memory.table = &kMemoryTable;
      entry.memory.device = &entry;
      entry.memory.name = absl::StrCat("KilnMemory(id=", entry.id, ")");
      client.entries.push_back(&entry);
      if (process != client.job->process()) continue;
      KILN_ASSIGN_OR_RETURN(
          entry.device, AsyncDevice::Create(std::move(opened[ordinal].device)));
      client.own_entries.push_back(&entry);
      client.own_memories.push_back(&entry.memory);
    }
  }
  return absl::OkStatus();
}

absl::Status Pick(absl::Span<DeviceEntry* const> entries,
                  Find<Client, int, DeviceEntry*>& a) {
  if (static_cast<size_t>(a.key) >= entries.size())
    return InvalidArgument("there is no device %d; found %d", a.key,
                           entries.size());
  a.out = entries[a.key];
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Client>> CreateClient(
    const ClientCreateArgs& arguments) {
  KILN_ASSIGN_OR_RETURN(const CompileOptions options, ResolveOptions({}));
  KILN_ASSIGN_OR_RETURN(const DeviceChoice choice, ChooseDevice(std::nullopt));
  SimOptions sim_options;
  KILN_ASSIGN_OR_RETURN(sim_options.spec, SimulatedArchitecture(options.arch));
  KILN_ASSIGN_OR_RETURN(const int64_t sim_count, SimDeviceCount());
  KILN_ASSIGN_OR_RETURN(
      std::vector<OpenedDevice> opened,
      OpenDevices(choice, sim_options, sim_count, VisibleOrdinals(arguments)));
  if (choice == DeviceChoice::kAuto && opened[0].simulator != nullptr) {
    static std::once_flag told;
    std::call_once(told,
                   [] { std::cerr << "kiln: " << kUsingSimulator << '\n'; });
  }

  auto client = std::make_unique<Client>();
  client->options = options;
  client->version = VersionFor(opened[0].device->info());
  KILN_ASSIGN_OR_RETURN(client->job, Job::Create(arguments));
  KILN_RETURN_IF_ERROR(AddDevices(std::move(opened), *client));
  const std::lock_guard lock(GetLatest().mutex);
  GetLatest().devices.clear();
  for (const DeviceEntry* entry : client->own_entries)
    GetLatest().devices.push_back(entry->device);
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

absl::Status ReportMemory(MemoryStatsArgs& a) {
  if (!a.self->device)
    return Unimplemented("%s is in another process", a.self->name);
  ClearLaterFields(a);
  const AsyncDevice& device = *a.self->device;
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
  return absl::OkStatus();
}

void BindDevice(Api& api) {
  using enum Slot;
  Bind(api, kDeviceGetDescription,
       [](Get<DeviceEntry, DeviceEntry*>& a) { a.out = a.self; });
  Bind(api, kDeviceDescriptionId,
       [](Get<DeviceEntry, int>& a) { a.out = a.self->id; });
  Bind(api, kDeviceDescriptionProcessIndex,
       [](Get<DeviceEntry, int>& a) { a.out = a.self->process; });
  Bind(api, kDeviceLocalHardwareId,
       [](Get<DeviceEntry, int>& a) { a.out = a.self->ordinal; });
  Bind(api, kDeviceDescriptionKind,
       [](Get<DeviceEntry, Text>& a) { a.out = {a.self->kind}; });
  for (Slot slot :
       {kDeviceDescriptionDebugString, kDeviceDescriptionToString}) {
    Bind(api, slot, [](Get<DeviceEntry, Text>& a) { a.out = {a.self->name}; });
  }
  Bind(api, kDeviceDescriptionAttributes,
       [](Get<DeviceEntry, CountedList<NamedValue>>& a) { a.out = {}; });
  Bind(api, kDeviceGetAttributes, [](Get<DeviceEntry, DeviceAttributes>& a) {
    a.out = {.deleter = [](void*) {}};
  });
  Bind(api, kDeviceIsAddressable,
       [](Get<DeviceEntry, bool>& a) { a.out = a.self->device != nullptr; });
  Bind(api, kDeviceAddressableMemories,
       [](Get<DeviceEntry, List<Memory*>>& a) { a.out = {a.self->memories}; });
  Bind(api, kDeviceDefaultMemory,
       [](Get<DeviceEntry, Memory*>& a) { a.out = &a.self->memory; });
  Bind(api, kDeviceMemoryStats,
       [](MemoryStatsArgs& a) { return ReportMemory(a); });

  Bind(api, kMemoryId, [](Get<Memory, int>& a) { a.out = a.self->device->id; });
  Bind(api, kMemoryKindId, [](Get<Memory, int>& a) { a.out = 0; });
  Bind(api, kMemoryKind, [](Get<Memory, Text>& a) { a.out = kDeviceMemory; });
  for (Slot slot : {kMemoryDebugString, kMemoryToString}) {
    Bind(api, slot, [](Get<Memory, Text>& a) { a.out = {a.self->name}; });
  }
  Bind(api, kMemoryAddressableByDevices,
       [](Get<Memory, List<DeviceEntry*>>& a) {
         a.out = {a.self->device->entries};
       });
}

}  // namespace

std::vector<std::shared_ptr<AsyncDevice>> LatestDevices() {
  const std::lock_guard lock(GetLatest().mutex);
  std::vector<std::shared_ptr<AsyncDevice>> devices;
  for (const std::weak_ptr<AsyncDevice>& weak : GetLatest().devices) {
    if (std::shared_ptr<AsyncDevice> device = weak.lock())
      devices.push_back(std::move(device));
  }
  return devices;
}

void BindClient(Api& api) {
  using enum Slot;
  Bind(api, kPluginInitialize, [](Head&) {});
  Bind(api, kPluginAttributes,
       [](PluginAttributesArgs& a) { a.attributes = PluginAttributes(); });
  Bind(api, kClientCreate, [](ClientCreateArgs& a) -> absl::Status {
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<Client> client, CreateClient(a));
    a.client = client.release();
    return absl::OkStatus();
  });
  Bind(api, kClientDestroy, [](On<Client>& a) { delete a.self; });
  Bind(api, kClientPlatformName,
       [](Get<Client, Text>& a) { a.out = kPlatformName; });
  Bind(api, kClientPlatformVersion,
       [](Get<Client, Text>& a) { a.out = {a.self->version}; });
  Bind(api, kClientProcessIndex,
       [](Get<Client, int>& a) { a.out = a.self->job->process(); });
  Bind(api, kClientUpdateGlobalProcessInfo, [](On<Client>&) {});
  Bind(api, kClientDevices,
       [](Get<Client, List<DeviceEntry*>>& a) { a.out = {a.self->entries}; });
  Bind(api, kClientAddressableDevices, [](Get<Client, List<DeviceEntry*>>& a) {
    a.out = {a.self->own_entries};
  });
  Bind(api, kClientLookupDevice, [](Find<Client, int, DeviceEntry*>& a) {
    return Pick(a.self->entries, a);
  });
  Bind(api, kClientLookupAddressableDevice,
       [](Find<Client, int, DeviceEntry*>& a) {
         return Pick(a.self->own_entries, a);
       });
  Bind(api, kClientAddressableMemories,
       [](Get<Client, List<Memory*>>& a) { a.out = {a.self->own_memories}; });
  Bind(api, kClientDefaultDeviceAssignment,
       [](DefaultAssignmentArgs& a) -> absl::Status {
         KILN_ASSIGN_OR_RETURN(
             const Placement placement,
             Placement::Default(*a.self, a.replicas, a.partitions));
         for (size_t i = 0; i < placement.ids.size() && i < a.size; ++i)
           a.device_ids[i] = static_cast<int>(placement.ids[i]);
         return absl::OkStatus();
       });
  BindDevice(api);
}

}  // namespace kiln::pjrt
