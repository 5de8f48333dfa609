#include "runtime/executable.h"

#include <iterator>
#include <string>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "base/shape.h"

namespace kiln {
namespace {

std::vector<SliceUse> UsesOf(const LaunchThunk& launch) {
  return launch.arguments;
}

std::vector<SliceUse> UsesOf(const CopyThunk& copy) {
  return {{.slice = copy.source, .read = true},
          {.slice = copy.destination, .written = true}};
}

std::vector<SliceUse> UsesOf(const LibraryThunk& library) {
  std::vector<SliceUse> uses;
  uses.reserve(library.buffers.size());
  for (const BufferSlice& slice : library.buffers) {
    const bool is_input = std::ssize(uses) < library.call.input_count();
    uses.push_back({.slice = slice, .read = is_input, .written = !is_input});
  }
  return uses;
}

std::vector<SliceUse> UsesOf(const WhileThunk& loop) {
  return {{.slice = loop.predicate, .read = true}};
}

std::vector<SliceUse> UsesOf(const ConditionalThunk& conditional) {
  return {{.slice = conditional.selector, .read = true}};
}

void AppendUses(const std::vector<ArraySlice>& arrays, bool read,
                std::vector<SliceUse>& uses) {
  for (const ArraySlice& array : arrays) {
    uses.push_back({.slice = array.slice, .read = read, .written = !read});
  }
}

std::vector<SliceUse> UsesOf(const TransferThunk& transfer) {
  std::vector<SliceUse> uses;
  AppendUses(transfer.arrays, /*read=*/transfer.to_host, uses);
  return uses;
}

std::vector<SliceUse> UsesOf(const CustomCallThunk& call) {
  std::vector<SliceUse> uses;
  AppendUses(call.operands, /*read=*/true, uses);
  AppendUses(call.results, /*read=*/false, uses);
  return uses;
}

std::vector<SliceUse> UsesOf(const CollectiveThunk& exchange) {
  std::vector<SliceUse> uses;
  AppendUses(exchange.inputs, /*read=*/true, uses);
  AppendUses(exchange.outputs, /*read=*/false, uses);
  return uses;
}

std::vector<SliceUse> UsesOf(const DeviceIdThunk& id) {
  return {{.slice = id.destination, .written = true}};
}

void AppendThunks(const Thunk& thunk, std::vector<const Thunk*>& all) {
  all.push_back(&thunk);
  for (const std::vector<Thunk>* sequence : thunk.Sequences()) {
    for (const Thunk& inner : *sequence) AppendThunks(inner, all);
  }
}

void AppendArrays(const Shape& shape, std::vector<Shape>& arrays) {
  for (const ShapeIndex& index : shape.LeafIndices()) {
    arrays.push_back(shape.Subshape(index));
  }
}

}  // namespace

std::vector<SliceUse> Thunk::Uses() const {
  std::vector<const Thunk*> all;
  AppendThunks(*this, all);
  std::vector<SliceUse> uses;
  for (const Thunk* thunk : all) {
    const std::vector<SliceUse> own =
        std::visit([](const auto& kind) { return UsesOf(kind); }, thunk->op);
    uses.insert(uses.end(), own.begin(), own.end());
  }
  return uses;
}

bool Thunk::IsExternal() const {
  std::vector<const Thunk*> all;
  AppendThunks(*this, all);
  return absl::c_any_of(all, [](const Thunk* thunk) {
    return std::holds_alternative<TransferThunk>(thunk->op) ||
           std::holds_alternative<CustomCallThunk>(thunk->op) ||
           std::holds_alternative<CollectiveThunk>(thunk->op);
  });
}

std::vector<const std::vector<Thunk>*> Thunk::Sequences() const {
  if (const auto* loop = std::get_if<WhileThunk>(&op)) {
    return {&loop->condition, &loop->body};
  }
  std::vector<const std::vector<Thunk>*> sequences;
  if (const auto* conditional = std::get_if<ConditionalThunk>(&op)) {
    sequences.reserve(conditional->branches.size());
    for (const std::vector<Thunk>& branch : conditional->branches) {
      sequences.push_back(&branch);
    }
  }
  return sequences;
}

std::vector<const Thunk*> AllThunks(const std::vector<Thunk>& thunks) {
  std::vector<const Thunk*> all;
  for (const Thunk& thunk : thunks) AppendThunks(thunk, all);
  return all;
}

bool Executable::HasCollectives() const {
  return absl::c_any_of(AllThunks(thunks), [](const Thunk* thunk) {
    return std::holds_alternative<CollectiveThunk>(thunk->op);
  });
}

std::vector<Shape> Executable::ParameterArrays() const {
  std::vector<Shape> arrays;
  for (const Shape& shape : parameter_shapes) AppendArrays(shape, arrays);
  return arrays;
}

std::vector<Shape> Executable::ResultArrays() const {
  std::vector<Shape> arrays;
  AppendArrays(result_shape, arrays);
  return arrays;
}

std::vector<LibraryCall> Executable::LibraryCalls() const {
  std::vector<LibraryCall> calls;
  absl::flat_hash_set<std::string> seen;
  for (const Thunk* thunk : AllThunks(thunks)) {
    const auto* library = std::get_if<LibraryThunk>(&thunk->op);
    if (library != nullptr && seen.insert(library->call.ToString()).second) {
      calls.push_back(library->call);
    }
  }
  return calls;
}

}  // namespace kiln
