#include "runtime/sim/communicator.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "base/literal.h"
#include "base/status.h"

namespace kiln::sim {
namespace {

using enum CollectiveKind;

Literal ToLiteral(ElementType type, std::string_view bytes) {
  Literal array(Shape(type, {std::ssize(bytes) / ByteWidth(type)}));
  std::memcpy(array.mutable_bytes().data(), bytes.data(), bytes.size());
  return array;
}

void Accumulate(Reduction reduction, const Literal& next, Literal& total) {
  const bool adds = reduction == Reduction::kSum;
  for (int64_t i = 0; i < total.element_count(); ++i) {
    if (IsFloat(total.type())) {
      const double a = total.GetDouble(i), b = next.GetDouble(i);
      total.SetDouble(i, adds ? a + b : a * b);
    } else if (adds || reduction == Reduction::kProduct) {
      const uint64_t a = total.GetBits(i), b = next.GetBits(i);
      total.SetBits(i, adds ? a + b : a * b);
    } else {
      const bool is_less = IsSigned(total.type())
                               ? next.GetInt(i) < total.GetInt(i)
                               : next.GetBits(i) < total.GetBits(i);
      if (is_less == (reduction == Reduction::kMin))
        total.SetBits(i, next.GetBits(i));
    }
  }
}

// The positions of the members whose inputs this one needs.
Dims SendersOf(const Exchange& exchange) {
  if (exchange.kind == kBroadcast) return {0};
  if (exchange.kind == kPermute)
    return exchange.source ? Dims{*exchange.source} : Dims();
  Dims all(exchange.members.size());
  absl::c_iota(all, 0);
  return all;
}

// What a message starts with, so that members who disagree find out.
std::string Heading(const Exchange& exchange) {
  std::string heading(kCollectiveNames[static_cast<int>(exchange.kind)]);
  for (const Exchange::Array& array : exchange.arrays)
    absl::StrAppend(&heading, " ", array.type, "[",
                    array.input.size_bytes / ByteWidth(array.type), "]");
  return heading + "\n";
}

// `inputs` are one array of each sender.
absl::Status Receive(const Exchange& exchange, const Exchange::Array& array,
                     std::vector<std::string_view> inputs, Stream& stream) {
  if (exchange.kind == kAllToAll || exchange.kind == kReduceScatter) {
    const size_t block_bytes = array.input.size_bytes / inputs.size();
    for (std::string_view& input : inputs)
      input = input.substr(exchange.rank * block_bytes, block_bytes);
  }
  if (exchange.kind == kAllReduce || exchange.kind == kReduceScatter) {
    Literal total = ToLiteral(array.type, inputs[0]);
    for (size_t i = 1; i < inputs.size(); ++i)
      Accumulate(exchange.reduction, ToLiteral(array.type, inputs[i]), total);
    return stream.Upload(total.bytes(), array.output);
  }
  int64_t offset_bytes = 0;
  for (const std::string_view input : inputs) {
    KILN_RETURN_IF_ERROR(stream.Upload(
        {reinterpret_cast<const std::byte*>(input.data()), input.size()},
        array.output.Subspan(offset_bytes, std::ssize(input))));
    offset_bytes += std::ssize(input);
  }
  return absl::OkStatus();
}

class SimCommunicator final : public Communicator {
 public:
  absl::Status Enqueue(const Exchange& exchange, const Member& self,
                       Stream& stream) override {
    const std::string heading = Heading(exchange);
    std::string message = heading;
    for (const Exchange::Array& array : exchange.arrays) {
      const size_t start = message.size();
      message.resize(start + array.input.size_bytes);
      KILN_RETURN_IF_ERROR(stream.Download(
          array.input, {reinterpret_cast<std::byte*>(&message[start]),
                        message.size() - start}));
    }
    const size_t size_bytes = message.size();
    KILN_ASSIGN_OR_RETURN(
        const std::vector<Team::Message> received,
        self.team()->Meet(self.number(), exchange.members, std::move(message),
                          SendersOf(exchange)));
    for (const Team::Message& other : received) {
      if (other->starts_with(heading) && other->size() == size_bytes) continue;
      return absl::FailedPreconditionError(
          absl::StrCat("the devices disagree on their next collective: ",
                       heading.substr(0, heading.size() - 1), " meets ",
                       other->substr(0, other->find('\n'))));
    }
    size_t start = heading.size();
    for (const Exchange::Array& array : exchange.arrays) {
      std::vector<std::string_view> inputs(received.size());
      for (size_t i = 0; i < inputs.size(); ++i)
        inputs[i] = std::string_view(*received[i])
                        .substr(start, array.input.size_bytes);
      KILN_RETURN_IF_ERROR(Receive(exchange, array, std::move(inputs), stream));
      start += array.input.size_bytes;
    }
    return absl::OkStatus();
  }
};

}  // namespace

std::unique_ptr<Communicator> CreateCommunicator() {
  return std::make_unique<SimCommunicator>();
}

}  // namespace kiln::sim
