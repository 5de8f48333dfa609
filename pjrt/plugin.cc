// What the shared library exports; see exports.lds.

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <memory>
#include <utility>

#include "base/status.h"
#include "pjrt/table.h"

namespace kiln::pjrt {
namespace {

// The host calls any slot without looking, so none is left null.
template <size_t... kSlots>
void RefuseAll(Api& api, std::index_sequence<kSlots...> /*slots*/) {
  ((api.slots[kSlots] =
        [](void*) {
          return MakeError(Unimplemented("Kiln does not support PJRT's %s",
                                         kSlotNames[kSlots]));
        }),
   ...);
}

Api MakeApi() {
  Api api = {{sizeof(Api), Extensions()},
             {sizeof(Head) + 2 * sizeof(int), nullptr},
             kMajorVersion,
             kMinorVersion,
             {}};
  RefuseAll(api, std::make_index_sequence<std::size(kSlotNames)>());
  BindErrorsAndEvents(api);
  BindClient(api);
  BindBuffers(api);
  BindPrograms(api);
  BindExecution(api);
  return api;
}

}  // namespace

extern "C" const Api* GetPjrtApi() {
  static const Api kApi = MakeApi();
  return &kApi;
}

// Returns when the devices have no work left.
extern "C" void KilnWaitUntilIdle() {
  for (const auto& device : LatestDevices()) device->WaitUntilIdle();
}

extern "C" bool KilnIsIdle() {
  return std::ranges::all_of(LatestDevices(), &AsyncDevice::IsIdle);
}

// Ends the programs that are pending with an error.
extern "C" void KilnCancel() {
  for (const auto& device : LatestDevices()) device->Cancel();
}

// Gives the devices back the memory that holds no array.
extern "C" void KilnReleaseMemory() {
  for (const auto& device : LatestDevices()) device->ReleaseMemory();
}

}  // namespace kiln::pjrt
