#include "buffer_assignment/placement.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "buffer_assignment/packer.h"
#include "hlo/analysis/liveness.h"
#include "hlo/computation.h"
#include "hlo/instruction.h"
#include "hlo/opcode.h"

namespace kiln {
namespace {

// The whole of an allocation, or an item that is packed into the temporary one.
struct Home {
  int index = 0;
  bool is_packed = false;
};

// What the computations of a module share.
struct Memory {
  // Returns the time of the step.
  int64_t Tick(const HloInstruction* instruction = nullptr) {
    steps.push_back(instruction);
    return std::ssize(steps) - 1;
  }

  std::vector<BufferAllocation> allocations;
  std::vector<PackItem> items;
  // The first value of each item.
  std::vector<const HloValue*> item_values;
  // The clock runs through a condition, a body and each branch once, inside the
  // step of their caller. That is enough, because nothing but a carry, which is
  // the caller's, lives from one trip to the next.
  std::vector<const HloInstruction*> steps;
  // By computation and buffer.
  std::vector<std::pair<const HloComputation*, std::vector<Home>>> homes;
};

// Finds a home for each buffer of one computation, and of those that it runs.
class Placer {
 public:
  Placer(const HloComputation& computation, const Frames& frames,
         Memory& memory)
      : computation_(computation),
        frames_(frames),
        aliases_(frames.at(&computation).aliases),
        buffers_(frames.at(&computation).buffers),
        memory_(memory),
        allocations_(memory.allocations),
        homes_(buffers_.buffers().size()),
        placed_(buffers_.buffers().size()) {}

  void PlaceEntry() && {
    PlaceParameters();
    PlaceResultsInParameters();
    PlaceResultsInDonors();
    PlaceOtherResults();
    PlaceLocals();
  }

  // The caller has chosen where the arguments and the results are.
  void PlaceCallee(absl::Span<const Home> arguments,
                   absl::Span<const Home> results) && {
    for (int i = 0; i < arguments.size(); ++i) {
      Place(buffers_.BufferOf(aliases_.arguments()[i]), arguments[i]);
    }
    for (int i = 0; i < buffers_.results().size(); ++i) {
      const Result& result = buffers_.results()[i];
      PlaceResult(result, results[i], result.destination);
    }
    PlaceLocals();
  }

 private:
  // Adds an allocation that one buffer fills.
  BufferAllocation& AddAllocationFor(BufferId id) {
    const int index = static_cast<int>(allocations_.size());
    Place(id, {index});
    return allocations_.emplace_back(
        BufferAllocation{index, buffers_.buffer(id).size_bytes});
  }

  void Place(BufferId id, Home home) {
    homes_[id] = home;
    placed_[id] = true;
  }

  void PlaceOutput(const Result& result, int allocation,
                   std::optional<BufferId> parameter) {
    allocations_[allocation].output = result.index;
    PlaceResult(result, {allocation}, parameter);
  }

  // Puts a result in `home`. The temporaries that it can be computed in
  // place from go there too, back to the end of `parameter` if that was there.
  void PlaceResult(const Result& result, Home home,
                   std::optional<BufferId> parameter) {
    CHECK(!result.needs_copy) << ShapeIndexToString(result.index);
    for (BufferId id = result.buffer;;) {
      Place(id, home);
      const std::vector<BufferId>& sources = buffers_.buffer(id).may_replace;
      const auto source = absl::c_find_if(sources, [&](BufferId candidate) {
        return !placed_[candidate] &&
               (!parameter || buffers_.MayFollow(*parameter, candidate));
      });
      if (source == sources.end()) return;
      id = *source;
    }
  }

  void PlaceParameters() {
    for (const HloInstruction* parameter : computation_.Parameters()) {
      for (ValueId value : aliases_.ValuesOf(*parameter)) {
        AddAllocationFor(buffers_.BufferOf(value)).parameter = {
            parameter->parameter_number(), aliases_.value(value).index};
      }
    }
  }

  // Those that are aliased, and those that are a donor or an update of one.
  void PlaceResultsInParameters() {
    for (const Result& result : buffers_.results()) {
      const BufferId home = result.destination.value_or(result.buffer);
      if (buffers_.buffer(home).is_input) {
        PlaceOutput(result, homes_[home].index, home);
      }
    }
  }

  // Takes the results from the earliest, since that has the fewest donors to
  // choose from.
  void PlaceResultsInDonors() {
    using Donor = std::tuple<int64_t, int64_t, BufferId>;
    auto donor_of = [&](BufferId id) {
      const Buffer& buffer = buffers_.buffer(id);
      return Donor(buffer.size_bytes, buffer.range.last, id);
    };
    std::set<Donor> donors;
    for (const ParameterPart& part : computation_.parent()->config().donors) {
      const BufferId id = buffers_.BufferOf(aliases_.ValueAt(part));
      if (!allocations_[homes_[id].index].output) {
        donors.insert(donor_of(id));
      }
    }

    std::vector<Result> results(buffers_.results().begin(),
                                buffers_.results().end());
    absl::c_sort(results, [](const Result& a, const Result& b) {
      return a.buffer < b.buffer;
    });
    for (const Result& result : results) {
      if (placed_[result.buffer]) continue;
      // A donor that the producer overwrites, or else the first to be free.
      const Buffer& buffer = buffers_.buffer(result.buffer);
      auto choice = donors.lower_bound({buffer.size_bytes, 0, 0});
      for (BufferId id : buffer.may_replace) {
        if (donors.contains(donor_of(id))) choice = donors.find(donor_of(id));
      }
      if (choice == donors.end()) continue;
      const auto [size_bytes, last_step, donor] = *choice;
      if (size_bytes == buffer.size_bytes &&
          buffers_.MayFollow(donor, result.buffer)) {
        PlaceOutput(result, homes_[donor].index, donor);
        donors.erase(choice);
      }
    }
  }

  void PlaceOtherResults() {
    for (const Result& result : buffers_.results()) {
      if (placed_[result.buffer]) continue;
      PlaceOutput(result, AddAllocationFor(result.buffer).index, std::nullopt);
    }
  }

  void PlaceConstants() {
    for (BufferId id = 0; id < placed_.size(); ++id) {
      const HloValue& value = aliases_.value(buffers_.buffer(id).first_value);
      if (value.instruction->opcode() != HloOpcode::kConstant) continue;
      BufferAllocation& allocation = AddAllocationFor(id);
      allocation.constant = value.instruction;
      allocation.constant_index = value.index;
    }
  }

  // Buffers that replace one another in place are packed as one item. Its times
  // are steps of this computation for now.
  void PlaceTemporaries() {
    std::vector<PackItem>& items = memory_.items;
    // Whether a buffer is the last so far of an item made here.
    std::vector<bool> ends_item(placed_.size());
    for (BufferId id = 0; id < placed_.size(); ++id) {
      if (placed_[id]) continue;
      const Buffer& buffer = buffers_.buffer(id);
      const auto source = absl::c_find_if(
          buffer.may_replace, [&](BufferId c) -> bool { return ends_item[c]; });
      if (source == buffer.may_replace.end()) {
        Place(id, {static_cast<int>(items.size()), true});
        items.push_back(
            {buffer.range.first, buffer.range.last + 1, buffer.size_bytes});
        memory_.item_values.push_back(&aliases_.value(buffer.first_value));
      } else {
        ends_item[*source] = false;
        Place(id, homes_[*source]);
        items[homes_[id].index].upper = buffer.range.last + 1;
      }
      ends_item[id] = true;
    }
  }

  // A collective runs beside the steps that follow it, until one needs its
  // results. To reuse its operands' memory before then would be to wait for it.
  void HoldOperandsOfCollectives(size_t first_item) {
    const Liveness liveness(aliases_);
    for (const HloInstruction* op : computation_.instructions()) {
      if (ClassOf(op->opcode()) != OpClass::kCollective) continue;
      int64_t needed = std::ssize(computation_.instructions()) + 1;
      for (const ValueId result : aliases_.ValuesOf(*op)) {
        for (const HloUse& use : aliases_.value(result).uses)
          needed = std::min(needed, liveness.StepOf(*use.user));
      }
      for (const ValueId operand : aliases_.InputsOf(*op)) {
        const auto [index, is_packed] = homes_[buffers_.BufferOf(operand)];
        if (!is_packed || index < first_item) continue;
        memory_.items[index].upper =
            std::max(memory_.items[index].upper, needed);
      }
    }
  }

  std::vector<Home> HomesOf(const HloInstruction& instruction) const {
    const std::vector<ValueId> values = aliases_.ValuesOf(instruction);
    std::vector<Home> homes;
    homes.reserve(values.size());
    for (ValueId value : values) {
      homes.push_back(homes_[buffers_.BufferOf(value)]);
    }
    return homes;
  }

  void PlaceCallees(const HloInstruction& caller) {
    const std::vector<Home> results = HomesOf(caller);
    for (int i = 0; i < caller.called_computations().size(); ++i) {
      const int operand = caller.opcode() == HloOpcode::kWhile ? 0 : i + 1;
      Placer(*caller.called_computations()[i], frames_, memory_)
          .PlaceCallee(HomesOf(*caller.operand(operand)), results);
    }
  }

  // Places all that is neither an argument nor a result.
  void PlaceLocals() {
    PlaceConstants();
    const size_t first_item = memory_.items.size();
    PlaceTemporaries();
    HoldOperandsOfCollectives(first_item);
    const size_t item_limit = memory_.items.size();

    // When each step starts.
    std::vector<int64_t> times = {memory_.Tick()};
    times.reserve(computation_.instructions().size() + 3);
    for (const HloInstruction* instruction : computation_.instructions()) {
      times.push_back(memory_.Tick(instruction));
      if (MemoryRoleOf(*instruction) == MemoryRole::kControl) {
        PlaceCallees(*instruction);
      }
    }
    times.push_back(memory_.Tick());
    times.push_back(std::ssize(memory_.steps));
    for (size_t i = first_item; i < item_limit; ++i) {
      PackItem& item = memory_.items[i];
      item = {times[item.lower], times[item.upper], item.size_bytes};
    }
    memory_.homes.emplace_back(&computation_, std::move(homes_));
  }

  const HloComputation& computation_;
  const Frames& frames_;
  const AliasAnalysis& aliases_;
  const BufferSet& buffers_;
  Memory& memory_;
  std::vector<BufferAllocation>& allocations_;
  // By buffer.
  std::vector<Home> homes_;
  std::vector<bool> placed_;
};

}  // namespace

absl::StatusOr<Placement> PlaceBuffers(const HloModule& module,
                                       const Frames& frames) {
  Memory memory;
  Placer(*module.entry(), frames, memory).PlaceEntry();
  KILN_ASSIGN_OR_RETURN(const Packing packing,
                        Pack(memory.items, kPackingAlignmentBytes));
  Placement placement = {std::move(memory.allocations),
                         {},
                         {.steps = std::move(memory.steps),
                          .size_bytes = packing.size_bytes,
                          .bound_bytes = packing.bound_bytes,
                          .peak_time = packing.peak_time}};
  placement.temporaries.buffers.reserve(memory.items.size());
  for (size_t i = 0; i < memory.items.size(); ++i) {
    const auto& [lower, upper, size_bytes] = memory.items[i];
    placement.temporaries.buffers.push_back(
        {memory.item_values[i]->instruction, memory.item_values[i]->index,
         lower, upper, packing.offsets_bytes[i], size_bytes});
  }
  const int temporary = static_cast<int>(placement.allocations.size());
  if (!memory.items.empty()) {
    placement.allocations.push_back({.index = temporary,
                                     .size_bytes = packing.size_bytes,
                                     .is_temporary = true});
  }
  for (const auto& [computation, homes] : memory.homes) {
    const BufferSet& buffers = frames.at(computation).buffers;
    std::vector<AllocationSlice>& slices = placement.slices[computation];
    slices.reserve(homes.size());
    for (BufferId id = 0; id < homes.size(); ++id) {
      const auto [index, is_packed] = homes[id];
      slices.push_back({is_packed ? temporary : index,
                        is_packed ? packing.offsets_bytes[index] : 0,
                        buffers.buffer(id).size_bytes});
    }
  }
  return placement;
}

}  // namespace kiln
