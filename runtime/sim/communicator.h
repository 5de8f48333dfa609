#ifndef KILN_RUNTIME_SIM_COMMUNICATOR_H_
#define KILN_RUNTIME_SIM_COMMUNICATOR_H_

#include <memory>

#include "runtime/communicator.h"

namespace kiln::sim {

// Stands in for NCCL. Each member hands its inputs to the team, and makes its
// own outputs of those that it receives. It reduces in the order of the ranks,
// and rounds at each step.
std::unique_ptr<Communicator> CreateCommunicator();

}  // namespace kiln::sim

#endif  // KILN_RUNTIME_SIM_COMMUNICATOR_H_
