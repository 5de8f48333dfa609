#include "runtime/device.h"

#include <cstddef>
#include <memory>
#include <vector>

#include "base/status.h"
#include "runtime/communicator.h"

namespace kiln {

absl::StatusOr<std::unique_ptr<Communicator>> Device::CreateCommunicator() {
  return Unimplemented("%s cannot take part in collectives",
                       info().description);
}

absl::Status Device::CopyFrom(Device& peer, DeviceSpan source,
                              DeviceSpan destination, Stream& stream) {
  KILN_ASSIGN_OR_RETURN(const std::unique_ptr<Stream> theirs,
                        peer.CreateStream());
  std::vector<std::byte> staged(source.size_bytes);
  KILN_RETURN_IF_ERROR(theirs->Download(source, absl::MakeSpan(staged)));
  return stream.Upload(staged, destination);
}

}  // namespace kiln
