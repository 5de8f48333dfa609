#ifndef KILN_PJRT_ABI_H_
#define KILN_PJRT_ABI_H_

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>

#include "absl/types/span.h"
#include "pjrt/slots.h"

// The layout of PJRT's C interface, version 0.112, as far as Kiln uses it. A
// caller's struct may be longer than the one here, and is never shorter.

namespace kiln::pjrt {

inline constexpr int kMajorVersion = 0;
inline constexpr int kMinorVersion = 112;

// Kiln's own objects, to which the host holds pointers; see objects.h.
struct Buffer;
struct Client;
struct DeviceEntry;
struct Error;
struct Future;
struct Layout;
struct Memory;
struct Program;
struct ReceiveStream;

// A pointer and then a length.
template <typename T>
struct List {
  List() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): it stands for a span.
  List(absl::Span<const T> span) : data(span.data()), size(span.size()) {}
  absl::Span<const T> span() const { return {data, size}; }

  const T* data = nullptr;
  size_t size = 0;
};

struct Text {
  Text() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): it stands for a view.
  Text(std::string_view view) : data(view.data()), size(view.size()) {}
  std::string_view view() const { return {data, size}; }

  const char* data = nullptr;
  size_t size = 0;
};

// NOLINTBEGIN(performance-enum-size): the interface fixes their sizes.
enum class ExtensionType : int { kLayouts = 4, kShardings = 19 };
enum class ValueType : int { kString, kInt64, kInt64List, kFloat, kBool };
enum class HostSemantics : int { kOnlyDuringCall };
enum class LayoutKind : int { kTiled, kStrides };
// NOLINTEND(performance-enum-size)

// An absl::StatusCode, and an index into kBufferTypes.
using ErrorCode = int;
using BufferType = int;

struct Extension {
  size_t struct_size;
  ExtensionType type;
  const Extension* next;
};

// What nearly every struct starts with.
struct Head {
  size_t struct_size;
  const Extension* extensions;
};

// Takes a pointer to its arguments.
using Function = Error* (*)(void*);

struct Api : Head {
  Head version_head;
  int major_version;
  int minor_version;
  Function slots[std::size(kSlotNames)];
};

template <size_t kCount>
struct ExtensionTable : Extension {
  Function slots[kCount];
};

struct NamedValue : Head {
  Text name;
  ValueType type;
  union {
    int64_t int64_value;
    const int64_t* int64_list;
    float float_value;
  };
  size_t value_size;
};

// The arguments of the many functions that take one object and give one value.
template <typename Object>
struct On : Head {
  Object* self;
};

template <typename Object, typename Value>
struct Get : On<Object> {
  Value out;
};

template <typename Object, typename Key, typename Value>
struct Find : On<Object> {
  Key key;
  Value out;
};

template <typename T>
struct CountedList {
  size_t size;
  const T* data;
};

// Bytes that the host gives back through `deleter`.
struct OwnedBytes {
  Text bytes;
  void* owner;
  void (*deleter)(void* owner);
};

// A list of strings, as two lists.
struct TextList {
  size_t size;
  const char* const* texts;
  const size_t* sizes;
};

// Errors and memories start with a pointer to a table of their own.
struct ErrorTable {
  size_t struct_size;
  size_t instance_size;
  const Extension* extensions;
  void (*destroy)(Error*);
  void (*message)(const Error*, const char** data, size_t* size);
  ErrorCode (*code)(const Error*);
  void (*for_each_payload)(const Error*, void* visitor, void* context);
};

struct MemoryTable : Head {
  size_t instance_size;
  void* (*get_user_data)(Memory*, const void* key);
  void (*set_user_data)(Memory*, const void* key, void* data,
                        void (*destroy)(void*));
};

struct PluginAttributesArgs : Head {
  List<NamedValue> attributes;
};

struct OnReadyArgs : On<Future> {
  void (*callback)(Error* error, void* context);
  void* context;
};

struct EventSetArgs : On<Future> {
  ErrorCode code;
  Text message;
};

using ErrorMaker = Error* (*)(ErrorCode code, const char* message, size_t size);

struct StoreGetArgs : Head {
  Text key;
  int timeout_ms;
  ErrorMaker* make_error;
  void* context;
  char* value;
  size_t value_size;
  void (*deleter)(char* value);
};

struct StorePutArgs : Head {
  Text key;
  Text value;
  ErrorMaker* make_error;
  void* context;
};

struct StoreCallbacks {
  Error* (*get)(StoreGetArgs*);
  void* get_context;
  Error* (*put)(StorePutArgs*);
  void* put_context;
};

struct ClientCreateArgs : Head {
  List<NamedValue> options;
  StoreCallbacks store;
  Client* client;
};

struct DefaultAssignmentArgs : On<Client> {
  int replicas;
  int partitions;
  size_t size;
  int* device_ids;
};

struct DeviceAttributes {
  List<NamedValue> attributes;
  void* owner;
  void (*deleter)(void* owner);
};

struct Statistic {
  int64_t value;
  bool is_set;
};

struct MemoryStatsArgs : On<DeviceEntry> {
  int64_t bytes_in_use;
  Statistic peak_bytes_in_use;
  Statistic allocation_count;
  Statistic largest_allocation_bytes;
  Statistic bytes_limit;
  Statistic bytes_reserved;
  Statistic peak_bytes_reserved;
  Statistic bytes_reservable_limit;
  Statistic largest_free_bytes;
  Statistic pool_bytes;
  Statistic peak_pool_bytes;
};

// The members between the head and `kind` are those of a tiled layout.
struct MemoryLayout : Head {
  Head tiled_head;
  List<int64_t> minor_to_major;
  const int64_t* tile_dims;
  const size_t* tile_ranks;
  size_t tile_count;
  LayoutKind kind;
};

struct FromHostArgs : On<Client> {
  const std::byte* data;
  BufferType type;
  List<int64_t> dims;
  List<int64_t> byte_strides;
  HostSemantics semantics;
  DeviceEntry* device;
  Memory* memory;
  const MemoryLayout* layout;
  Future* done_with_data;
  Buffer* buffer;
};

struct ToHostArgs : On<Buffer> {
  const MemoryLayout* layout;
  // Null to ask for the size.
  std::byte* destination;
  size_t size_bytes;
  Future* done;
};

struct DefaultLayoutArgs : On<Client> {
  BufferType type;
  List<int64_t> dims;
  Layout* layout;
};

struct Code : Head {
  // Null to ask for the size.
  char* bytes;
  size_t size;
  Text format;
};

struct CompileArgs : On<Client> {
  const Code* code;
  Text options;
  Program* program;
};

struct DeserializeArgs : On<Client> {
  Text bytes;
  Program* program;
  // Null to keep those that were stored.
  Text options;
};

struct LogicalId {
  int replica;
  int partition;
};

struct OutputDimensions {
  size_t count;
  const int64_t* dims;
  const size_t* ranks;
};

struct MemoryUse {
  int64_t code_bytes;
  int64_t argument_bytes;
  int64_t output_bytes;
  int64_t alias_bytes;
  int64_t temp_bytes;
};

struct CompiledMemoryArgs : On<Program> {
  MemoryUse device;
  MemoryUse host;
  int64_t peak_bytes;
  int64_t total_bytes;
};

struct Chunk {
  void* data;
  size_t size;
  void (*deleter)(void* data, void* context);
  void* context;
};

template <typename Callback>
struct ChannelCallback {
  int64_t channel;
  void* context;
  Callback* function;
};
using SendCallback =
    ChannelCallback<Error*(Chunk* chunk, ErrorMaker* make_error,
                           size_t total_bytes, bool is_last, void* context)>;
using ReceiveCallback =
    ChannelCallback<void(ReceiveStream* stream, void* context)>;

// The outer lists are by device.
struct ExecuteOptions : Head {
  const SendCallback* const* sends;
  const ReceiveCallback* const* receives;
  size_t send_count;
  size_t receive_count;
  int launch_id;
  List<int64_t> not_donatable;
};

struct ExecuteArgs : On<Program> {
  const ExecuteOptions* options;
  Buffer* const* const* arguments;
  size_t device_count;
  size_t argument_count;
  Buffer** const* results;
  // May be null.
  Future** done;
  // Null for all of the program's.
  DeviceEntry* device;
};

}  // namespace kiln::pjrt

#endif  // KILN_PJRT_ABI_H_
