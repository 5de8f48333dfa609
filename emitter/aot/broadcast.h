#ifndef KILN_EMITTER_AOT_BROADCAST_H_
#define KILN_EMITTER_AOT_BROADCAST_H_

#include "emitter/aot/host_builder.h"

namespace kiln {

struct Broadcast {
  // A memref of the result's sizes.
  mlir::Value sizes;
  // The value of each of the BroadcastSymbols.
  HostBuilder::Values symbols;
};

// Emits NumPy's broadcasting of arrays whose sizes are in these memrefs, and
// are valid. The code leaves the function if they do not go together.
Broadcast EmitBroadcast(HostBuilder& b, mlir::ValueRange inputs);

}  // namespace kiln

#endif  // KILN_EMITTER_AOT_BROADCAST_H_
