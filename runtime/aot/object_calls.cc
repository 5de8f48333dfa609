// What the ops of the `framework` dialect are lowered to. `where` says which op
// of the user's program is calling.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/shape.h"
#include "base/status.h"
#include "runtime/aot/context.h"
#include "runtime/aot/device.h"
#include "runtime/aot/kiln_runtime.h"
#include "target/aot_abi.h"

namespace kiln::aot {

static_assert(KILN_MAX_RANK == kMaxRank &&
              KILN_ALIGNMENT_BYTES == kAlignmentBytes);
static_assert(offsetof(KilnArray, data) == kDataWord * sizeof(int64_t) &&
              offsetof(KilnArray, rank) == kRankWord * sizeof(int64_t) &&
              offsetof(KilnArray, sizes) == kFirstSizeWord * sizeof(int64_t));

extern "C" {

// A host function calls this first, so the others have a valid context.
int32_t KilnAotSelectTarget(const KilnContext* given, const char* where,
                            const Object* object, int64_t* target) {
  return RunIn(given, where, [&](const KilnContext& context) -> absl::Status {
    if (object->version != kObjectVersion) {
      return absl::FailedPreconditionError(absl::StrFormat(
          "the object has version %d, but this runtime takes %d; link the one "
          "that came with the compiler",
          object->version, kObjectVersion));
    }
    KILN_ASSIGN_OR_RETURN(*target, context.device->SelectTarget(absl::MakeSpan(
                                       object->targets, object->target_count)));
    return absl::OkStatus();
  });
}

// Candidates with null data are none.
void* KilnAotAlloc(const KilnContext* context, int64_t count,
                   int64_t element_bytes, int64_t output,
                   KilnForwardable* candidates, int64_t candidate_count) {
  if (context == nullptr || context->alloc == nullptr)
    return KilnAllocate(context, count * element_bytes);
  const auto forwardable_count = static_cast<int32_t>(
      std::remove_if(
          candidates, candidates + candidate_count,
          [](KilnForwardable input) { return input.data == nullptr; }) -
      candidates);
  return context->alloc(
      context->user, count, element_bytes, static_cast<int32_t>(output),
      forwardable_count > 0 ? candidates : nullptr, forwardable_count);
}

void KilnAotDealloc(const KilnContext* context, void* data) {
  if (context == nullptr || context->dealloc == nullptr)
    return KilnFree(context, data);
  if (data != nullptr) context->dealloc(context->user, data);
}

void KilnAotReportError(const KilnContext* context, const char* where,
                        int64_t code, const char* format,
                        const int64_t* values) {
  std::string message = absl::StrCat(where, ": ");
  bool is_first = true;
  for (const std::string_view text : absl::StrSplit(format, "{}")) {
    if (!std::exchange(is_first, false)) absl::StrAppend(&message, *values++);
    message += text;
  }
  Report(context, {static_cast<absl::StatusCode>(code), message});
}

int32_t KilnAotConstant(const KilnContext* given, const char* where,
                        uint64_t id, const void* bytes, int64_t size_bytes,
                        void** data) {
  if (size_bytes == 0) return KILN_OK;
  return RunIn(given, where, [&](const KilnContext& context) -> absl::Status {
    KILN_ASSIGN_OR_RETURN(*data,
                          context.device->Constant(id, bytes, size_bytes));
    return absl::OkStatus();
  });
}

int32_t KilnAotCopy(const KilnContext* given, const char* where,
                    const void* from, void* to, int64_t size_bytes) {
  if (size_bytes == 0) return KILN_OK;
  return RunIn(given, where, [&](const KilnContext& context) {
    return context.device->Copy(context.stream, to, from, size_bytes);
  });
}

int32_t KilnAotLaunch(const KilnContext* given, const char* where,
                      const Kernel* kernel, int64_t blocks,
                      const Buffer* buffers, const int64_t* scalars) {
  if (blocks == 0) return KILN_OK;
  absl::InlinedVector<KernelArgument, 16> arguments;
  for (const auto& [number, is_read, is_written] :
       absl::MakeSpan(kernel->arguments, kernel->argument_count)) {
    const auto [data, size_bytes] = buffers[number];
    arguments.push_back({.memory = {std::bit_cast<uint64_t>(data), size_bytes},
                         .writable = is_written != 0,
                         .readable = is_read != 0});
  }
  return RunIn(given, where, [&](const KilnContext& context) {
    return context.device->Launch(
        context.stream, *kernel, blocks, arguments,
        absl::MakeSpan(scalars, kernel->scalar_count));
  });
}

}  // extern "C"
}  // namespace kiln::aot
