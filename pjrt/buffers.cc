// Arrays on the device, and their transfers.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "pjrt/table.h"
#include "runtime/async/strided_copy.h"

namespace kiln::pjrt {
namespace {

// HLO's names, by BufferType.
constexpr std::string_view kBufferTypes[] = {
    "invalid",    "pred",   "s8",       "s16",           "s32",
    "s64",        "u8",     "u16",      "u32",           "u64",
    "f16",        "f32",    "f64",      "bf16",          "c64",
    "c128",       "f8e5m2", "f8e4m3fn", "f8e4m3b11fnuz", "f8e5m2fnuz",
    "f8e4m3fnuz", "s4",     "u4",       "token",         "s2",
    "u2",         "f8e4m3", "f8e3m4",   "f8e8m0fnu",     "f4e2m1fn",
    "s1",         "u1",     "f6e2m3fn", "f6e3m2fn"};

absl::StatusOr<ElementType> ElementTypeOf(BufferType type) {
  const std::string_view name =
      static_cast<size_t>(type) < std::size(kBufferTypes) ? kBufferTypes[type]
                                                          : "unknown";
  const std::optional<ElementType> known = ElementTypeFromName(name);
  if (!known)
    return Unimplemented("the element type %s is not supported", name);
  return *known;
}

// Row-major if there is no layout.
absl::StatusOr<Shape> ShapeWith(ElementType type,
                                absl::Span<const int64_t> dims,
                                const MemoryLayout* layout) {
  if (layout != nullptr &&
      (layout->kind != LayoutKind::kTiled || layout->tile_count > 0)) {
    return Unimplemented(
        "a layout with tiles or strides is not supported; expected only an "
        "order of dimensions");
  }
  Shape shape = layout == nullptr
                    ? Shape(type, dims)
                    : Shape(type, dims, layout->minor_to_major.span());
  KILN_RETURN_IF_ERROR(shape.Validate());
  return shape;
}

absl::Status CheckAddressable(const DeviceEntry& entry) {
  return entry.device ? absl::OkStatus()
                      : InvalidArgument("%s is in another process", entry.name);
}

absl::Status CopyTo(DeviceEntry& entry, const Buffer& buffer, Buffer*& copy) {
  KILN_RETURN_IF_ERROR(CheckAddressable(entry));
  KILN_ASSIGN_OR_RETURN(
      auto array, entry.device->CopyFrom(*buffer.entry->device, *buffer.array));
  copy = new Buffer{&entry, std::move(array)};
  return absl::OkStatus();
}

absl::Status FromHost(FromHostArgs& a) {
  DeviceEntry* entry = a.memory != nullptr ? a.memory->device : a.device;
  KILN_RETURN_IF_ERROR(CheckAddressable(*entry));
  KILN_ASSIGN_OR_RETURN(const ElementType type, ElementTypeOf(a.type));
  KILN_ASSIGN_OR_RETURN(const Shape shape,
                        ShapeWith(type, a.dims.span(), a.layout));
  const Dims dense = ByteStrides(shape.WithRowMajorLayout());
  if (a.byte_strides.size != 0 && a.byte_strides.size != dense.size()) {
    return InvalidArgument("got %d strides for %v", a.byte_strides.size, shape);
  }
  KILN_ASSIGN_OR_RETURN(
      AsyncDevice::Uploaded uploaded,
      entry->device->Upload(
          a.data,
          a.byte_strides.size == 0 ? absl::MakeSpan(dense)
                                   : a.byte_strides.span(),
          shape,
          /*is_lent=*/a.semantics != HostSemantics::kOnlyDuringCall));
  a.done_with_data = new Future{std::move(uploaded.source_released)};
  a.buffer = new Buffer{entry, std::move(uploaded.array)};
  return absl::OkStatus();
}

absl::Status ToHost(ToHostArgs& a) {
  const AsyncArray& array = *a.self->array;
  const Shape& seen = HostShape(array.shape());
  const auto size_bytes = static_cast<size_t>(seen.size_bytes());
  if (a.destination == nullptr) {
    a.size_bytes = size_bytes;
    return absl::OkStatus();
  }
  if (a.size_bytes < size_bytes) {
    return InvalidArgument("%v does not fit in %d bytes", seen, a.size_bytes);
  }
  KILN_ASSIGN_OR_RETURN(const Shape shape,
                        a.layout == nullptr
                            ? seen
                            : ShapeWith(seen.type(), seen.dims(), a.layout));
  a.done = new Future{size_bytes == 0 ? array.ready()
                                      : a.self->entry->device->Download(
                                            array, shape, a.destination)};
  return absl::OkStatus();
}

}  // namespace

const Shape& HostShape(const Shape& shape) {
  static const auto* const kNoPreds = new Shape(ElementType::kPred, {0});
  return shape.type() == ElementType::kToken ? *kNoPreds : shape;
}

BufferType BufferTypeOf(ElementType type) {
  return static_cast<BufferType>(
      std::ranges::find(kBufferTypes, ElementTypeName(type)) - kBufferTypes);
}

Layout::Layout(const Shape& shape)
    : text(absl::StrCat("{", absl::StrJoin(shape.minor_to_major(), ","), "}")) {
}

void BindBuffers(Api& api) {
  using enum Slot;
  Bind(api, kClientBufferFromHostBuffer,
       [](FromHostArgs& a) { return FromHost(a); });
  Bind(api, kBufferToHostBuffer, [](ToHostArgs& a) { return ToHost(a); });
  Bind(api, kBufferCopyToDevice, [](Find<Buffer, DeviceEntry*, Buffer*>& a) {
    return CopyTo(*a.key, *a.self, a.out);
  });
  Bind(api, kBufferCopyToMemory, [](Find<Buffer, Memory*, Buffer*>& a) {
    return CopyTo(*a.key->device, *a.self, a.out);
  });
  Bind(api, kBufferDestroy, [](On<Buffer>& a) { delete a.self; });
  Bind(api, kBufferDelete, [](On<Buffer>& a) { a.self->array->Delete(); });
  Bind(api, kBufferIsDeleted,
       [](Get<Buffer, bool>& a) { a.out = a.self->array->IsDeleted(); });
  Bind(api, kBufferReadyEvent, [](Get<Buffer, Future*>& a) {
    a.out = new Future{a.self->array->ready()};
  });
  Bind(api, kBufferElementType, [](Get<Buffer, BufferType>& a) {
    a.out = BufferTypeOf(HostShape(a.self->array->shape()).type());
  });
  for (Slot slot : {kBufferDimensions, kBufferUnpaddedDimensions}) {
    Bind(api, slot, [](Get<Buffer, List<int64_t>>& a) {
      a.out = HostShape(a.self->array->shape()).dims();
    });
  }
  Bind(api, kBufferDynamicDimensionIndices,
       [](Get<Buffer, List<size_t>>& a) { a.out = {}; });
  Bind(api, kBufferOnDeviceSizeInBytes, [](Get<Buffer, size_t>& a) {
    a.out = HostShape(a.self->array->shape()).size_bytes();
  });
  Bind(api, kBufferDevice,
       [](Get<Buffer, DeviceEntry*>& a) { a.out = a.self->entry; });
  Bind(api, kBufferMemory,
       [](Get<Buffer, Memory*>& a) { a.out = &a.self->entry->memory; });
  Bind(api, kBufferIsOnCpu, [](Get<Buffer, bool>& a) { a.out = false; });
  Bind(api, kBufferUnsafePointer,
       [](Get<Buffer, uintptr_t>& a) -> absl::Status {
         KILN_ASSIGN_OR_RETURN(const MemoryPool::Block memory,
                               a.self->array->memory());
         a.out = memory->address;
         return absl::OkStatus();
       });
}

}  // namespace kiln::pjrt
