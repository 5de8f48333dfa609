#ifndef KILN_RUNTIME_VULKAN_GRAPH_H_
#define KILN_RUNTIME_VULKAN_GRAPH_H_

#include <memory>

#include "runtime/graph.h"
#include "runtime/vulkan/queue.h"

namespace kiln::vulkan {

// A graph is a command buffer that is recorded once. It has a barrier only
// where a node waits for another, and no loops or conditionals.
std::unique_ptr<GraphFactory> CreateGraphFactory(Queue& queue,
                                                 bool is_mandatory);

}  // namespace kiln::vulkan

#endif  // KILN_RUNTIME_VULKAN_GRAPH_H_
