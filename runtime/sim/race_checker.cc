#include "runtime/sim/race_checker.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>
#include <optional>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/arithmetic.h"
#include "base/status.h"

namespace kiln::sim {
namespace {

// What fits the fields of a record.
constexpr int64_t kMaxAccesses = int64_t{1} << 22;
constexpr int64_t kMaxBlocks = std::numeric_limits<uint32_t>::max();
constexpr int64_t kMaxBudgetBytes = int64_t{32} << 30;

int LogOfAlignment(int64_t bytes) {
  return std::countr_zero(static_cast<uint64_t>(bytes));
}

}  // namespace

RaceChecker::RaceChecker(const Launch& launch)
    : program_(launch.program),
      rules_(program_->regions.size()),
      arguments_(launch.arguments.size()) {}

absl::StatusOr<RaceChecker> RaceChecker::Create(const Launch& launch,
                                                int64_t budget_bytes) {
  if (launch.grid.count() > kMaxBlocks ||
      launch.program->accesses.size() > kMaxAccesses) {
    return ResourceExhausted("it is too large to check for races");
  }
  RaceChecker checker(launch);
  checker.FindRules(launch);
  int64_t needed_bytes = 0;
  for (size_t i = 0; i < launch.arguments.size(); ++i) {
    const Rules& rules = checker.rules_[i];
    const int64_t lists = kKinds - absl::c_count(rules.rivals, 0);
    needed_bytes += rules.cells * lists *
                    int64_t{sizeof(uint32_t) + sizeof(History::Record)};
  }
  budget_bytes = std::min(budget_bytes, kMaxBudgetBytes);
  if (needed_bytes > budget_bytes) {
    return ResourceExhausted(
        "out of memory: checking it for races needs %d bytes, and %d are left",
        needed_bytes, budget_bytes);
  }
  for (size_t i = 0; i < launch.arguments.size(); ++i) {
    checker.arguments_[i].Reset(checker.rules_[i]);
  }
  return checker;
}

RaceChecker::Kind RaceChecker::KindOf(const Access& access,
                                      const Rules& rules) {
  if (access.scope < rules.scope) return access.stores ? kStore : kLoad;
  return access.stores ? kAtomicStore : kAtomicLoad;
}

void RaceChecker::FindRules(const Launch& launch) {
  const std::vector<Region>& regions = program_->regions;
  std::optional<int32_t> first_dynamic;
  for (int32_t i = 0; i < std::ssize(regions); ++i) {
    Rules& rules = rules_[i];
    const Region::Kind kind = regions[i].kind;
    rules.home = i;
    if (kind == Region::Kind::kDynamicShared) {
      first_dynamic = rules.home = first_dynamic.value_or(i);
    }
    if (kind == Region::Kind::kArgument) {
      for (int32_t earlier = i; earlier-- > 0;) {
        if (launch.Coincide(earlier, i)) rules.home = earlier;
      }
    }
    rules.is_shared =
        kind == Region::Kind::kShared || kind == Region::Kind::kDynamicShared;
    if (kind == Region::Kind::kArgument) rules.scope = Scope::kDevice;
    rules.log_cell_bytes = LogOfAlignment(regions[i].alignment_bytes);
  }

  const auto for_each_use = [&](auto visit) {
    for (const Access& access : program_->accesses) {
      for (int32_t region : access.regions) visit(access, rules_[region].home);
    }
  };
  std::vector<bool> is_loaded(regions.size());
  for_each_use([&](const Access& access, int32_t home) {
    Rules& rules = rules_[home];
    rules.log_cell_bytes =
        std::min(rules.log_cell_bytes,
                 LogOfAlignment(access.size_bytes | access.alignment_bytes));
    if (access.is_atomic() && access.is_remote) {
      rules.scope = std::max(rules.scope, Scope::kCluster);
    }
    if (access.loads) is_loaded[home] = true;
  });
  std::vector<Kinds> used(regions.size());
  for_each_use([&](const Access& access, int32_t home) {
    used[home] |= 1 << KindOf(access, rules_[home]);
  });

  constexpr Kinds kConflicts[kKinds] = {
      1 << kStore | 1 << kAtomicStore,
      1 << kLoad | 1 << kStore | 1 << kAtomicLoad | 1 << kAtomicStore,
      1 << kStore,
      1 << kLoad | 1 << kStore,
  };
  for (size_t i = 0; i < regions.size(); ++i) {
    if (regions[i].kind == Region::Kind::kPrivate) continue;
    Rules& rules = rules_[i];
    for (int kind = 0; kind < kKinds; ++kind) {
      if (used[i] >> kind & 1) rules.rivals[kind] = kConflicts[kind] & used[i];
    }
    int64_t size_bytes = regions[i].size_bytes;
    if (regions[i].kind == Region::Kind::kDynamicShared) {
      size_bytes = launch.dynamic_shared_bytes;
    } else if (regions[i].kind == Region::Kind::kArgument) {
      size_bytes = launch.arguments[i].memory.size_bytes;
      // Contents that matter and are never loaded are those of a scatter that
      // replaces. Its indices may be equal, and then any one store wins.
      if (launch.arguments[i].readable && !is_loaded[i]) {
        rules.rivals[kStore] &= ~(1 << kStore);
      }
    }
    rules.cells = CeilDiv(size_bytes, int64_t{1} << rules.log_cell_bytes);
  }
}

void RaceChecker::StartBlock(int slot) {
  if (slot >= shared_.size()) shared_.resize(slot + 1);
  shared_[slot].resize(rules_.size());
  for (size_t i = 0; i < rules_.size(); ++i) {
    if (rules_[i].is_shared) shared_[slot][i].Reset(rules_[i]);
  }
}

std::optional<RaceChecker::Rival> RaceChecker::Check(int32_t index,
                                                     int32_t region, int slot,
                                                     uint64_t offset_bytes,
                                                     ThreadClock& clock) {
  const Access& access = program_->accesses[index];
  const int32_t home = rules_[region].home;
  const Rules& rules = rules_[home];
  const Kind kind = KindOf(access, rules);
  const Kinds rivals = rules.rivals[kind];
  const bool signals = kind >= kAtomicLoad && program_->signals;
  if (rivals == 0 && !signals) return std::nullopt;
  History& history = rules.is_shared ? shared_[slot][home] : arguments_[home];

  if (signals && access.loads) {
    if (const auto signal = history.signals.find(offset_bytes);
        signal != history.signals.end()) {
      order_.Receive(clock, signal->second, rules.scope, access.acquires);
    }
  }

  const uint64_t end =
      (offset_bytes + access.size_bytes) >> rules.log_cell_bytes;
  for (uint64_t cell = offset_bytes >> rules.log_cell_bytes;
       rivals != 0 && cell < end; ++cell) {
    for (Kinds left = rivals; left != 0; left &= left - 1) {
      uint32_t& list = history.lists[std::countr_zero(left)][cell];
      for (uint32_t i = list; i != 0; i = history.records[i].next) {
        const History::Record& record = history.records[i];
        if (!order_.Precedes(record.stamp(), clock)) {
          return Rival{static_cast<int32_t>(record.access), record.stamp()};
        }
      }
      // Whatever would race with these races with this store too.
      while (kind == kStore && list != 0) history.Pop(list);
    }
    // The same holds for those of its own kind that precede it.
    uint32_t& list = history.lists[kind][cell];
    while (list != 0 && HappensBefore::PrecedesInBlock(
                            history.records[list].stamp(), clock)) {
      history.Pop(list);
    }
    history.Push(list, index, order_.Now(clock));
  }

  if (signals && access.stores) {
    const Past sent = order_.Send(clock, rules.scope, access.releases);
    Past& signal = history.signals[offset_bytes];
    // An update passes on what it found, and a store does not.
    signal = access.loads ? order_.Union(signal, sent) : sent;
  }
  return std::nullopt;
}

void RaceChecker::History::Reset(const Rules& rules) {
  for (int kind = 0; kind < kKinds; ++kind) {
    if (rules.rivals[kind] == 0) continue;
    lists[kind].assign(rules.cells, 0);
    records.reserve(rules.cells + 1);
  }
  records.resize(1);
  unused = 0;
  signals.clear();
}

void RaceChecker::History::Push(uint32_t& list, int32_t access,
                                const Stamp& stamp) {
  const Record record = {list, stamp.block, stamp.time, stamp.thread,
                         static_cast<uint32_t>(access)};
  if (unused == 0) {
    list = static_cast<uint32_t>(records.size());
    records.push_back(record);
  } else {
    list = unused;
    unused = records[list].next;
    records[list] = record;
  }
}

void RaceChecker::History::Pop(uint32_t& list) {
  const uint32_t first = list;
  list = records[first].next;
  records[first].next = unused;
  unused = first;
}

}  // namespace kiln::sim
