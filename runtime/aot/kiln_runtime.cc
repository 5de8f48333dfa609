#include "runtime/aot/kiln_runtime.h"

#include <algorithm>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "base/status.h"
#include "runtime/aot/context.h"
#include "runtime/aot/device.h"

namespace kiln::aot {
namespace {

using Transfer = absl::Status (KilnDevice::*)(void*, const void*, int64_t);

int32_t WaitAndTransfer(const KilnContext* given, const char* where,
                        Transfer transfer, void* to, const void* from,
                        int64_t size_bytes) {
  return RunIn(given, where, [&](const KilnContext& context) {
    if (size_bytes < 0 ||
        (size_bytes > 0 && (to == nullptr || from == nullptr)))
      return InvalidArgument("cannot copy %d bytes from %p to %p", size_bytes,
                             from, to);
    KILN_RETURN_IF_ERROR(context.device->Synchronize(context.stream));
    return size_bytes == 0 ? absl::OkStatus()
                           : (context.device->*transfer)(to, from, size_bytes);
  });
}

}  // namespace

extern "C" {

int32_t KilnOpenDevice(const char* kind, int32_t ordinal, uint32_t flags,
                       KilnDevice** device) {
  absl::StatusOr<std::unique_ptr<KilnDevice>> opened =
      OpenDevice(kind, ordinal, flags);
  *device = opened.ok() ? opened->release() : nullptr;
  return Report(nullptr, opened.status());
}

void KilnCloseDevice(KilnDevice* device) { delete device; }

const char* KilnDeviceKind(const KilnDevice* device) { return device->kind(); }

// An `alloc` hook may call this, and its failure is reported by its caller.
void* KilnAllocate(const KilnContext* given, int64_t size_bytes) {
  const absl::StatusOr<KilnContext> context = Resolve(given);
  absl::StatusOr<void*> data =
      InvalidArgument("cannot allocate %d bytes", size_bytes);
  if (!context.ok()) {
    data = context.status();
  } else if (size_bytes >= 0) {
    data = context->device->Allocate(std::max<int64_t>(size_bytes, 1));
  }
  Report(nullptr, data.status());
  return data.value_or(nullptr);
}

void KilnFree(const KilnContext* given, void* data) {
  const absl::StatusOr<KilnContext> context = Resolve(given);
  if (data == nullptr || !context.ok()) return;
  // A fault stays with the device, and the next call reports it.
  context->device->Synchronize(context->stream).IgnoreError();
  context->device->Free(data);
}

int32_t KilnUpload(const KilnContext* context, void* device_data,
                   const void* host_data, int64_t size_bytes) {
  return WaitAndTransfer(context, __func__, &KilnDevice::Upload, device_data,
                         host_data, size_bytes);
}

int32_t KilnDownload(const KilnContext* context, void* host_data,
                     const void* device_data, int64_t size_bytes) {
  return WaitAndTransfer(context, __func__, &KilnDevice::Download, host_data,
                         device_data, size_bytes);
}

int32_t KilnSynchronize(const KilnContext* given) {
  return RunIn(given, __func__, [](const KilnContext& context) {
    return context.device->Synchronize(context.stream);
  });
}

const char* KilnLastError() { return LastError(); }

KilnSimStats KilnGetSimStats(const KilnDevice* device) {
  return device->stats();
}

}  // extern "C"
}  // namespace kiln::aot
