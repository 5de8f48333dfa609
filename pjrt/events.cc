// Errors and events.

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "pjrt/table.h"

namespace kiln::pjrt {
namespace {

constexpr ErrorTable kErrorTable = {
    .struct_size = sizeof(ErrorTable),
    .instance_size = sizeof(void*),
    .extensions = nullptr,
    .destroy = [](Error* error) { delete error; },
    .message =
        [](const Error* error, const char** data, size_t* size) {
          *data = error->status.message().data();
          *size = error->status.message().size();
        },
    .code = [](const Error* error) { return error->status.raw_code(); },
    .for_each_payload = [](const Error*, void*, void*) {},
};

}  // namespace

Error* MakeHostError(ErrorCode code, const char* message, size_t size) {
  return MakeError({static_cast<absl::StatusCode>(code), {message, size}});
}

Error* MakeError(absl::Status status) {
  return status.ok() ? nullptr : new Error{&kErrorTable, std::move(status)};
}

OwnedBytes Lend(std::string bytes) {
  auto* owner = new std::string(std::move(bytes));
  return {{*owner}, owner, [](void* text) {
            delete static_cast<std::string*>(text);
          }};
}

void BindErrorsAndEvents(Api& api) {
  using enum Slot;
  Bind(api, kErrorDestroy, [](On<Error>& a) { delete a.self; });
  Bind(api, kErrorMessage,
       [](Get<Error, Text>& a) { a.out = a.self->status.message(); });
  Bind(api, kErrorGetCode,
       [](Get<Error, ErrorCode>& a) { a.out = a.self->status.raw_code(); });
  Bind(api, kErrorForEachPayload, [](On<Error>&) {});

  Bind(api, kEventCreate, [](On<Future>& a) {
    a.self = new Future{std::make_shared<Completion>()};
  });
  Bind(api, kEventSet, [](EventSetArgs& a) {
    // A callback may destroy the event.
    const std::shared_ptr<Completion> completion = a.self->completion;
    completion->End({static_cast<absl::StatusCode>(a.code), a.message.view()});
  });
  Bind(api, kEventDestroy, [](On<Future>& a) { delete a.self; });
  Bind(api, kEventIsReady, [](Get<Future, bool>& a) {
    a.out = a.self->completion->Poll().has_value();
  });
  for (Slot slot : {kEventAwait, kEventError}) {
    Bind(api, slot, [](On<Future>& a) { return a.self->completion->Await(); });
  }
  Bind(api, kEventOnReady, [](OnReadyArgs& a) {
    const std::shared_ptr<Completion> completion = a.self->completion;
    completion->OnEnd([callback = a.callback,
                       context = a.context](const absl::Status& outcome) {
      callback(MakeError(outcome), context);
    });
  });
}

}  // namespace kiln::pjrt
