#include "optimizer/schedule/rematerialize.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "hlo/analysis/alias_analysis.h"
#include "hlo/analysis/control_flow.h"
#include "hlo/computation.h"
#include "hlo/library_call.h"
#include "hlo/opcode.h"
#include "optimizer/clone.h"
#include "optimizer/dead_code.h"
#include "optimizer/schedule/schedule.h"

namespace kiln {
namespace {

// A cost is counted in bytes moved. A launch takes as long as this many, and a
// library's arithmetic several times as long as its traffic.
constexpr double kLaunchBytes = 4e6;
constexpr double kLibraryFactor = 4;

using Boundaries = absl::flat_hash_map<const HloComputation*, Boundary>;

bool IsView(const HloInstruction& instruction) {
  return instruction.opcode() == HloOpcode::kBitcast ||
         instruction.opcode() == HloOpcode::kGetTupleElement;
}

double CostOf(const HloInstruction& instruction) {
  auto bytes = static_cast<double>(instruction.shape().size_bytes());
  for (const HloInstruction* operand : instruction.operands())
    bytes += static_cast<double>(operand->shape().size_bytes());
  return kLaunchBytes +
         bytes * (IsLibraryCall(instruction) ? kLibraryFactor : 1);
}

// Goes through one computation's steps, and keeps each under a target where it
// can. A copy has the time of the reader that it precedes.
class Sweep {
 public:
  Sweep(HloComputation& computation, const Boundaries& boundaries)
      : computation_(computation),
        boundaries_(boundaries),
        steps_(computation.instructions().begin(),
               computation.instructions().end()),
        starts_(steps_.size() + 1) {
    const AliasAnalysis aliases(computation, boundaries.at(&computation));
    absl::flat_hash_map<const HloInstruction*, int> times;
    for (HloInstruction* step : steps_) times.try_emplace(step, times.size());
    for (const HloValue& value : aliases.values()) {
      const int time = times.at(value.instruction);
      Array& array = AddArray(steps_[time], time, value.size_bytes);
      // The memory of an argument or a result is the caller's.
      if (value.is_result || value.argument || value.is_read_only)
        array.size_bytes = 0;
      if (value.argument) array.argument_bytes = value.size_bytes;
      array.is_always_there = value.is_read_only || value.is_result;
      for (const HloUse& use : value.uses) {
        HloInstruction* reader = steps_[times.at(use.user)];
        array.reads.emplace(times.at(use.user), Read{reader, use.operand});
        inputs_[reader].push_back(static_cast<int>(arrays_.size()) - 1);
        const HloInstruction* source = reader->operand(use.operand);
        while (source != array.maker && IsView(*source))
          source = source->operand(0);
        array.can_move &= source == array.maker;
      }
    }
  }

  double PeakBytes() const {
    std::vector<double> changes(steps_.size() + 1);
    for (const Array& array : arrays_) {
      changes[array.first] += static_cast<double>(array.size_bytes);
      changes[array.last() + 1] -= static_cast<double>(array.size_bytes);
    }
    double peak = 0, live = 0;
    for (size_t time = 0; time < steps_.size(); ++time) {
      live += changes[time];
      peak = std::max(peak, live + InnerPeakBytes(*steps_[time]));
    }
    return peak;
  }

  int64_t Run(double target_bytes) && {
    int64_t copies = 0;
    for (now_ = 0; now_ < std::ssize(steps_); ++now_) {
      for (const int id : starts_[now_]) Refresh(id);
      for (auto it = live_.begin(); it != live_.end();) Refresh(*it++);
      const double inner = InnerPeakBytes(*steps_[now_]);
      while (live_bytes_ + inner > target_bytes) {
        const std::optional<int> best = Cheapest();
        if (!best) break;
        Recompute(*best);
        ++copies;
      }
      if (live_bytes_ + inner <= target_bytes) continue;
      for (HloComputation* callee : CalleesOf(*steps_[now_]))
        copies += Sweep(*callee, boundaries_).Run(target_bytes - live_bytes_);
    }
    if (copies > 0) RemoveDeadInstructions(computation_);
    return copies;
  }

 private:
  struct Read {
    HloInstruction* reader;
    int operand;
  };

  struct Array {
    int last() const { return reads.empty() ? first : reads.rbegin()->first; }

    HloInstruction* maker;
    int first;
    // Zero unless it is a temporary.
    int64_t size_bytes;
    // By time.
    std::multimap<int, Read> reads = {};
    int64_t argument_bytes = 0;
    bool is_always_there = false;
    // Whether each reader has it straight from its maker, and not through a
    // tuple.
    bool can_move = true;
  };

  static absl::Span<HloComputation* const> CalleesOf(
      const HloInstruction& step) {
    return IsControlFlow(step) ? step.called_computations()
                               : absl::Span<HloComputation* const>();
  }

  double InnerPeakBytes(const HloInstruction& step) const {
    double peak = 0;
    for (HloComputation* callee : CalleesOf(step))
      peak = std::max(peak, Sweep(*callee, boundaries_).PeakBytes());
    return peak;
  }

  Array& AddArray(HloInstruction* maker, int time, int64_t size_bytes) {
    starts_[time].push_back(static_cast<int>(arrays_.size()));
    outputs_[maker].push_back(static_cast<int>(arrays_.size()));
    return arrays_.emplace_back(Array{maker, time, size_bytes});
  }

  // Keeps `live_` true to an array.
  void Refresh(int id) {
    const Array& array = arrays_[id];
    const auto bytes = static_cast<double>(array.size_bytes);
    if (array.size_bytes > 0 && array.first <= now_ && now_ <= array.last()) {
      if (live_.insert(id).second) live_bytes_ += bytes;
    } else if (live_.erase(id) > 0) {
      live_bytes_ -= bytes;
    }
  }

  // The bytes that are free now if the array is made again, or nothing if it
  // cannot be.
  std::optional<double> GainOf(const Array& array) {
    const auto next = array.reads.lower_bound(now_);
    if (array.first == now_ || next->first == now_ || !array.can_move)
      return std::nullopt;
    const auto [verdict, is_new] = is_repeatable_.try_emplace(array.maker);
    if (is_new) verdict->second = WhyNotRepeatable(*array.maker).empty();
    if (!verdict->second) return std::nullopt;
    auto gain = static_cast<double>(array.size_bytes);
    const std::vector<int>& inputs = inputs_[array.maker];
    for (const int id : std::set(inputs.begin(), inputs.end())) {
      const Array& input = arrays_[id];
      if (input.is_always_there || input.last() >= next->first) continue;
      // An argument that is overwritten by then will be copied.
      gain -= static_cast<double>(input.argument_bytes);
      if (input.last() < now_) gain -= static_cast<double>(input.size_bytes);
    }
    return gain;
  }

  std::optional<int> Cheapest() {
    std::optional<int> best;
    double best_worth = 0;
    for (const int id : live_) {
      const double worth =
          GainOf(arrays_[id]).value_or(0) / CostOf(*arrays_[id].maker);
      if (worth <= best_worth) continue;
      best = id;
      best_worth = worth;
    }
    return best;
  }

  HloInstruction* CopyBefore(HloInstruction* reader,
                             const HloInstruction& maker) {
    InstructionSpec spec = maker.spec();
    if (maker.opcode() == HloOpcode::kFusion) {
      HloComputation* body =
          computation_.parent()->AddComputation(maker.callee()->name());
      body->set_root(CloneInstructions(
          *maker.callee(), [&](const HloInstruction&, InstructionSpec member) {
            return body->Add(std::move(member));
          }));
      spec.called_computations = {body};
    }
    return computation_.AddBefore(reader, std::move(spec));
  }

  // The same view of `copy` as `view` is of its maker.
  HloInstruction* ViewOf(const HloInstruction& view, HloInstruction* copy,
                         HloInstruction* reader) {
    if (!IsView(view)) return copy;
    InstructionSpec spec = view.spec();
    spec.operands = {ViewOf(*view.operand(0), copy, reader)};
    return computation_.AddBefore(reader, std::move(spec));
  }

  void Recompute(int wanted) {
    const int time = arrays_[wanted].reads.lower_bound(now_)->first;
    HloInstruction* maker = arrays_[wanted].maker;
    // Copies that are already there may be its readers, and so it goes before
    // them.
    HloInstruction*& front =
        fronts_.try_emplace(time, steps_[time]).first->second;
    HloInstruction* copy = front = CopyBefore(front, *maker);
    const std::vector<int> inputs = inputs_[maker], outputs = outputs_[maker];
    inputs_[copy] = inputs;
    for (int i = 0; i < copy->operand_count(); ++i) {
      const auto is_read_here = [&](const auto& read) {
        return read.second.reader == maker && read.second.operand == i;
      };
      for (const int id : inputs) {
        if (absl::c_none_of(arrays_[id].reads, is_read_here)) continue;
        arrays_[id].reads.emplace(time, Read{copy, i});
        Refresh(id);
        break;
      }
    }
    for (const int old_id : outputs) {
      const auto new_id = static_cast<int>(arrays_.size());
      Array& fresh = AddArray(copy, time, arrays_[old_id].size_bytes);
      Array& old = arrays_[old_id];
      if (!old.can_move || old.size_bytes == 0) continue;
      while (!old.reads.empty() && old.last() >= time) {
        const auto [reader, operand] =
            fresh.reads.insert(old.reads.extract(std::prev(old.reads.end())))
                ->second;
        reader->SetOperand(operand,
                           ViewOf(*reader->operand(operand), copy, reader));
        absl::c_replace(inputs_[reader], old_id, new_id);
      }
      Refresh(old_id);
    }
  }

  HloComputation& computation_;
  const Boundaries& boundaries_;
  const std::vector<HloInstruction*> steps_;
  std::vector<Array> arrays_;
  // The ids of arrays: by the time of their making, and by instruction.
  std::vector<std::vector<int>> starts_;
  absl::flat_hash_map<const HloInstruction*, std::vector<int>> inputs_,
      outputs_;
  absl::flat_hash_map<const HloInstruction*, bool> is_repeatable_;
  // By time, the first of its copies.
  absl::flat_hash_map<int, HloInstruction*> fronts_;
  int now_ = 0;
  std::set<int> live_;
  double live_bytes_ = 0;
};

}  // namespace

std::string WhyNotRepeatable(const HloInstruction& instruction) {
  auto updates = [](const HloInstruction* step) {
    return step->opcode() == HloOpcode::kScatter ||
           step->opcode() == HloOpcode::kDynamicUpdateSlice;
  };
  if (IsControlFlow(instruction))
    return "it comes from a loop or a conditional";
  if (HasSideEffects(instruction)) return "making it has side effects";
  if (updates(&instruction) ||
      (instruction.opcode() == HloOpcode::kFusion &&
       absl::c_any_of(instruction.callee()->instructions(), updates)) ||
      (IsLibraryCall(instruction) &&
       !instruction.attrs<CustomCallAttrs>().aliases.empty())) {
    return "it is made in place of another array";
  }
  if (IsLibraryCall(instruction) ||
      instruction.opcode() == HloOpcode::kFusion ||
      IsElementwise(instruction.opcode()))
    return "";
  return "only fusions and library calls are repeated";
}

int64_t Rematerialize(HloModule& module, int64_t excess_bytes) {
  const Boundaries boundaries = HopedBoundaries(module);
  Sweep sweep(*module.entry(), boundaries);
  const double target_bytes =
      sweep.PeakBytes() - static_cast<double>(excess_bytes);
  const int64_t copies = std::move(sweep).Run(target_bytes);
  module.RemoveUncalledComputations();
  return copies;
}

}  // namespace kiln
