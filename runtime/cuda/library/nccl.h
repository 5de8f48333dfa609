#ifndef KILN_RUNTIME_CUDA_LIBRARY_NCCL_H_
#define KILN_RUNTIME_CUDA_LIBRARY_NCCL_H_

#include <memory>

#include "runtime/communicator.h"
#include "runtime/cuda/library/libraries.h"

namespace kiln::cuda {

// It loads NCCL for its first exchange, and makes one of NCCL's communicators
// for each group that it meets. A thread watches what it has queued: if that
// fails, or waits too long for a peer, it aborts them all and the GPU is lost.
std::unique_ptr<Communicator> CreateNcclCommunicator(Libraries& libraries);

}  // namespace kiln::cuda

#endif  // KILN_RUNTIME_CUDA_LIBRARY_NCCL_H_
