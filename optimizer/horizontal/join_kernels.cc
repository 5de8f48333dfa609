#include "optimizer/horizontal/join_kernels.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "hlo/analysis/alias_analysis.h"
#include "hlo/analysis/control_flow.h"
#include "optimizer/horizontal/initial_copies.h"
#include "optimizer/horizontal/kernel_kinds.h"
#include "optimizer/horizontal/timeline.h"
#include "optimizer/schedule/schedule.h"

namespace kiln {
namespace {

// These keep the pass near-linear. A round can halve the number of launches.
constexpr size_t kNeighbours = 8;
constexpr int kMaxRounds = 16;
// What may be added to the cost of compiling, for each launch that is saved.
constexpr int64_t kCompileCostPerLaunch = 100;

using Kernels = std::vector<HloInstruction*>;

// It has no parts once another has taken them.
struct Launch {
  Kernels parts;
  Recipe recipe;
};

Recipe Sum(Recipe a, const Recipe& b) {
  for (const auto& [kind, count] : b) a[kind] += count;
  return a;
}

Kernels PartsOf(const Launch& a, const Launch& b) {
  Kernels parts = a.parts;
  parts.insert(parts.end(), b.parts.begin(), b.parts.end());
  return parts;
}

// Decides which fusions of one computation share a launch, and when it runs.
class Joiner {
 public:
  Joiner(const KernelKinds& kinds, Timeline& timeline,
         std::vector<Launch>& launches)
      : kinds_(kinds), timeline_(timeline) {
    order_.reserve(launches.size());
    for (Launch& launch : launches) order_.push_back(&launch);
  }

  void Run() && {
    // Each sweep moves a kernel before it tries those that the kernel blocked.
    JoinEquals();
    absl::c_reverse(order_);
    JoinEquals();
    for (int round = 0; round < kMaxRounds; ++round) {
      if (!JoinNeighbours()) break;
    }
  }

 private:
  using Pair = std::pair<Launch*, Launch*>;
  // The numbers of two recipes, the lower first.
  using Pattern = std::pair<int, int>;

  int TimeOf(const Launch& launch) const {
    return timeline_.TimeOf(*launch.parts.front());
  }

  static void Absorb(Launch& host, Launch& guest) {
    host = {PartsOf(host, guest), Sum(std::move(host.recipe), guest.recipe)};
    guest = {};
  }

  void Tidy() {
    std::erase_if(order_, [](Launch* launch) { return launch->parts.empty(); });
    absl::c_stable_sort(
        order_, [&](Launch* a, Launch* b) { return TimeOf(*a) < TimeOf(*b); });
  }

  // Moves each launch, of one kind so far, to the last of that kind that
  // stayed.
  void JoinEquals() {
    absl::flat_hash_map<KernelKind, Launch*> hosts;
    for (Launch* launch : order_) {
      Launch*& host = hosts[launch->recipe.begin()->first];
      if (host && kinds_.CanShareLaunch(Sum(host->recipe, launch->recipe)) &&
          timeline_.TryMove(launch->parts, TimeOf(*host))) {
        Absorb(*host, *launch);
      } else {
        host = launch;
      }
    }
    Tidy();
  }

  int NumberOf(const Recipe& recipe) {
    return recipe_numbers_.try_emplace(recipe, recipe_numbers_.size())
        .first->second;
  }

  // Gives each launch at most one partner, the nearest that it could join.
  absl::btree_map<Pattern, std::vector<Pair>> Propose(
      const std::vector<int>& numbers) const {
    absl::btree_map<Pattern, std::vector<Pair>> proposals;
    std::vector<bool> is_paired(order_.size());
    for (size_t i = 0; i < order_.size(); ++i) {
      const size_t limit = std::min(order_.size(), i + 1 + kNeighbours);
      for (size_t j = i + 1; j < limit && !is_paired[i]; ++j) {
        Launch *a = order_[i], *b = order_[j];
        const Pattern pattern = std::minmax(numbers[i], numbers[j]);
        if (is_paired[j] || refused_patterns_.contains(pattern) ||
            refused_pairs_.contains(Pair(a, b)) ||
            timeline_.WindowOf(PartsOf(*a, *b)).empty() ||
            !kinds_.CanShareLaunch(Sum(a->recipe, b->recipe))) {
          continue;
        }
        proposals[pattern].emplace_back(a, b);
        is_paired[i] = is_paired[j] = true;
      }
    }
    return proposals;
  }

  void TryJoin(Launch& a, Launch& b) {
    const Kernels parts = PartsOf(a, b);
    for (const int time :
         {TimeOf(a), TimeOf(b), timeline_.WindowOf(parts).first}) {
      if (timeline_.TryMove(parts, time)) return Absorb(a, b);
    }
    refused_pairs_.emplace(&a, &b);
  }

  // Joins all the pairs of a pattern or none. Says whether there were any.
  bool JoinNeighbours() {
    std::vector<int> numbers;
    numbers.reserve(order_.size());
    absl::flat_hash_map<int, size_t> launch_counts;
    for (const Launch* launch : order_) {
      numbers.push_back(NumberOf(launch->recipe));
      ++launch_counts[numbers.back()];
    }
    const auto proposals = Propose(numbers);
    for (const auto& [pattern, pairs] : proposals) {
      const auto [first, second] = pairs.front();
      int64_t added = kinds_.CompileCost(Sum(first->recipe, second->recipe));
      // A kernel that loses all its launches is not compiled.
      for (const Launch* launch : {first, second}) {
        if (launch_counts[NumberOf(launch->recipe)] <= pairs.size()) {
          added -= kinds_.CompileCost(launch->recipe);
        }
      }
      if (added > std::ssize(pairs) * kCompileCostPerLaunch) {
        refused_patterns_.insert(pattern);
        continue;
      }
      launch_counts[pattern.first] -= pairs.size();
      launch_counts[pattern.second] -= pairs.size();
      for (const auto& [a, b] : pairs) TryJoin(*a, *b);
    }
    Tidy();
    return !proposals.empty();
  }

  const KernelKinds& kinds_;
  Timeline& timeline_;
  std::vector<Launch*> order_;
  absl::btree_map<Recipe, int> recipe_numbers_;
  absl::flat_hash_set<Pattern> refused_patterns_;
  absl::flat_hash_set<Pair> refused_pairs_;
};

// Adds a joint of copies of `parts`, which is named after the longest.
HloInstruction* AddJoint(const Kernels& parts, const Timeline::Plans& plans) {
  const HloInstruction& namesake =
      **absl::c_max_element(parts, [&](const auto* a, const auto* b) {
        return plans.at(a)->cost.seconds < plans.at(b)->cost.seconds;
      });
  const std::string name = absl::StrCat(
      namesake.name().substr(0, namesake.name().rfind("_fusion")), "_joint");
  HloComputation& computation = *namesake.parent();
  HloComputation* body = computation.parent()->AddComputation(name + "_body");
  std::vector<HloInstruction*> operands, copies;
  copies.reserve(parts.size());
  for (const HloInstruction* part : parts) {
    InstructionSpec spec = part->spec();
    for (HloInstruction*& operand : spec.operands) {
      operands.push_back(operand);
      operand = body->Add(
          ParameterSpec(std::ssize(operands) - 1, operands.back()->shape()));
    }
    copies.push_back(body->Add(std::move(spec)));
  }
  body->set_root(body->Add(TupleSpec(std::move(copies))));
  return computation.Add({HloOpcode::kFusion,
                          body->root()->shape(),
                          std::move(operands),
                          FusionAttrs{FusionKind::kCustom},
                          {body},
                          name,
                          namesake.metadata()});
}

// Replaces the parts of each launch by a joint, and follows the timeline.
void Materialize(HloComputation& computation, const std::vector<Launch>& joints,
                 const Timeline& timeline, const Timeline::Plans& plans) {
  std::vector<int> times(computation.id_limit());  // By id.
  for (const HloInstruction* instruction : computation.instructions()) {
    times[instruction->id()] = timeline.TimeOf(*instruction);
  }
  absl::flat_hash_map<const HloInstruction*, HloInstruction*> replacements;
  for (const Launch& launch : joints) {
    HloInstruction* joint = AddJoint(launch.parts, plans);
    for (int64_t i = 0; i < launch.parts.size(); ++i) {
      replacements[launch.parts[i]] =
          computation.Add(GetTupleElementSpec(joint, i));
    }
    times.resize(computation.id_limit(), timeline.TimeOf(*launch.parts[0]));
  }
  for (HloInstruction* user : computation.instructions()) {
    for (int i = 0; i < user->operand_count(); ++i) {
      const auto found = replacements.find(user->operand(i));
      if (found != replacements.end()) user->SetOperand(i, found->second);
    }
  }
  for (const Launch& launch : joints) {
    for (HloInstruction* part : launch.parts) {
      if (part->is_root()) computation.set_root(replacements.at(part));
      computation.Remove(part);
    }
  }

  Kernels order(computation.instructions().begin(),
                computation.instructions().end());
  absl::c_stable_sort(order, [&](const auto* a, const auto* b) {
    return times[a->id()] < times[b->id()];
  });
  computation.Reorder(order);
  // The elements of a joint have its time, and must follow it.
  computation.Reorder(computation.PostOrder());
}

// Returns the computation's peak of temporary memory.
absl::StatusOr<absl::int128> JoinIn(HloComputation& computation,
                                    Boundary boundary, KernelKinds& kinds,
                                    const Timeline::Peaks& callee_peaks,
                                    bool keeps_peak) {
  Kernels lone_copies = AddInitialCopies(computation, boundary);
  std::vector<Launch> launches;
  absl::flat_hash_map<const HloInstruction*, KernelKind> kind_of;
  Timeline::Plans plans;
  for (HloInstruction* instruction : computation.instructions()) {
    if (instruction->opcode() != HloOpcode::kFusion) continue;
    KILN_ASSIGN_OR_RETURN(const KernelKind kind, kinds.KindOf(*instruction));
    launches.push_back({{instruction}, {{kind, 1}}});
    kind_of[instruction] = kind;
    plans[instruction] = &kinds.PlanOf(kind);
  }
  Timeline timeline(AliasAnalysis(computation, std::move(boundary)), plans,
                    callee_peaks);
  if (keeps_peak) timeline.KeepPeak();
  Joiner(kinds, timeline, launches).Run();

  std::erase_if(launches,
                [](const Launch& launch) { return launch.parts.size() < 2; });
  // Parts of few blocks start first, so that the others hide their latency.
  auto rank = [&](const HloInstruction* part) {
    return std::pair(plans.at(part)->BlockCount(), kind_of.at(part));
  };
  for (Launch& launch : launches) {
    absl::c_stable_sort(launch.parts, [&](const auto* a, const auto* b) {
      return rank(a) < rank(b);
    });
  }
  absl::flat_hash_set<const HloInstruction*> joined;
  for (const Launch& launch : launches)
    joined.insert(launch.parts.begin(), launch.parts.end());
  std::erase_if(lone_copies,
                [&](const auto* copy) { return joined.contains(copy); });
  if (!launches.empty()) Materialize(computation, launches, timeline, plans);
  for (HloInstruction* copy : lone_copies) RemoveInitialCopy(*copy);
  return timeline.peak_bytes();
}

}  // namespace

absl::Status JoinKernels(HloModule& module, const DeviceSpec& device,
                         bool keeps_peak) {
  const std::vector<HloComputation*> computations =
      SequentialComputations(module);
  const auto boundaries = HopedBoundaries(module);
  KernelKinds kinds(device);
  Timeline::Peaks peaks;
  for (auto it = computations.rbegin(); it != computations.rend(); ++it) {
    KILN_ASSIGN_OR_RETURN(
        const absl::int128 peak_bytes,
        JoinIn(**it, boundaries.at(*it), kinds, peaks, keeps_peak));
    peaks[*it] = peak_bytes;
  }
  module.RemoveUncalledComputations();
  return absl::OkStatus();
}

}  // namespace kiln
