#ifndef KILN_RUNTIME_VULKAN_STREAM_H_
#define KILN_RUNTIME_VULKAN_STREAM_H_

#include <memory>

#include "absl/status/statusor.h"
#include "runtime/device.h"
#include "runtime/vulkan/queue.h"

// All streams are the one queue, and so keep more order than they promise.

namespace kiln::vulkan {

std::unique_ptr<Stream> CreateStream(Queue& queue);

absl::StatusOr<std::unique_ptr<Event>> CreateEvent(Queue& queue, bool is_timed);

}  // namespace kiln::vulkan

#endif  // KILN_RUNTIME_VULKAN_STREAM_H_
