#ifndef KILN_TESTS_AOT_EMBEDDER_H_
#define KILN_TESTS_AOT_EMBEDDER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/literal.h"
#include "base/shape.h"
#include "kiln_runtime.h"

namespace kiln::tests {

using Literals = std::vector<Literal>;

// A compiled function that takes its inputs, and then its outputs, as a list.
using Function = std::function<int32_t(const KilnContext*, KilnArray*)>;

template <typename... Arrays>
Function Wrap(int32_t (*function)(const KilnContext*, Arrays...)) {
  return [function](const KilnContext* context, KilnArray* arrays) {
    return [&]<size_t... kNumbers>(std::index_sequence<kNumbers...>) {
      return function(context, &arrays[kNumbers]...);
    }(std::index_sequence_for<Arrays...>());
  };
}

// Inputs, and the evaluator's results for them.
struct Example {
  Literals inputs, results;
};

// For a file of tests/aot/programs, with these sizes for `?/*a*/`, `?/*b*/` and
// so on. The inputs are random.
Example ExampleOf(const std::string& program, const Dims& sizes);
// For one that takes any rank, with inputs of these sizes. It broadcasts them
// itself.
Example BroadcastExample(const std::string& program,
                         const std::vector<Dims>& inputs);

// Expects the results to match, within what fusion may change.
void ExpectMatch(const Literals& got, const Literals& want);

// A framework that counts. It runs on a simulator that checks for races, unless
// it is given another device. It fails a test that leaks, or frees what it must
// not.
class Embedder {
 public:
  struct Request {
    int64_t count, element_bytes;
    int32_t output;
    std::vector<int64_t> forwardable;
    bool operator==(const Request&) const = default;
  };

  explicit Embedder(KilnDevice* device = nullptr);
  Embedder(const Embedder&) = delete;
  Embedder& operator=(const Embedder&) = delete;
  ~Embedder();

  // The buffer starts that far into an allocation, and lives as long as this.
  KilnArray Upload(const Literal& literal, int64_t offset_bytes = 0);
  Literal Download(const KilnArray& array, ElementType type);

  // Calls with arrays that are uploaded. An error is the one that was reported.
  // `like` gives the number of results, and their types.
  absl::StatusOr<Literals> Call(const Function& function,
                                std::vector<KilnArray> inputs,
                                const Literals& like);
  // Uploads the inputs, calls, and expects the example's results.
  void Check(const Function& function, const Example& example);

  KilnContext context;
  // Whether to hand back an input that is offered.
  bool forwards = false;
  // Which of the next call's requests gets no memory, or misaligned memory.
  std::optional<size_t> refuses, misaligns;

  // Of the latest call.
  std::vector<Request> requests;
  int allocations = 0;

 private:
  void* Alloc(Request request, const KilnForwardable* forwardable);
  void Dealloc(void* data);

  std::vector<void*> uploads_;
  // By the address that was handed out.
  std::map<void*, void*> lent_;
  std::vector<absl::Status> errors_;
};

}  // namespace kiln::tests

#endif  // KILN_TESTS_AOT_EMBEDDER_H_
