#ifndef KILN_RUNTIME_SIM_RACE_CHECKER_H_
#define KILN_RUNTIME_SIM_RACE_CHECKER_H_

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "runtime/sim/happens_before.h"
#include "runtime/sim/launch.h"
#include "target/sim_abi.h"

namespace kiln::sim {

// Finds the data races of one launch: two accesses to a byte, of which one
// stores and one is not atomic, where neither happens before the other. What it
// finds does not depend on which of them ran first. For one host thread.
class RaceChecker {
 public:
  // Fails if it would need more than `budget_bytes` for the arguments.
  static absl::StatusOr<RaceChecker> Create(const Launch& launch,
                                            int64_t budget_bytes);

  HappensBefore& order() { return order_; }

  // Gives a block fresh shared memory. Blocks that run at once have different
  // slots, which are small numbers.
  void StartBlock(int slot);

  // An earlier access.
  struct Rival {
    int32_t access = 0;
    Stamp stamp;
  };
  // Notes that a thread makes an access, which is within bounds, and returns
  // one that it races with. For a shared variable, `slot` is its owner's.
  std::optional<Rival> Check(int32_t access, int32_t region, int slot,
                             uint64_t offset_bytes, ThreadClock& clock);

 private:
  enum Kind : uint8_t { kLoad, kStore, kAtomicLoad, kAtomicStore, kKinds };
  // A bit for each kind.
  using Kinds = uint8_t;

  // What the code alone says of a region.
  struct Rules {
    // The region that holds its history. All dynamic shared variables are one,
    // and so are arguments that coincide.
    int32_t home = 0;
    bool is_shared = false;
    // An atomic of a narrower scope than this counts as a plain access.
    Scope scope = Scope::kBlock;
    // Every access covers whole cells.
    int log_cell_bytes = 0;
    int64_t cells = 0;
    // For each kind, those in the code that it can race with. There are none
    // for most regions, which are only loaded.
    std::array<Kinds, kKinds> rivals = {};
  };

  // The accesses to one region that a later one could race with: for each kind
  // and cell a list of records, the newest first. Record 0 ends a list.
  struct History {
    struct Record {
      uint32_t next;
      uint32_t block;
      uint32_t time;
      uint32_t thread : 10;
      uint32_t access : 22;

      Stamp stamp() const { return {block, thread, time}; }
    };

    void Reset(const Rules& rules);
    void Push(uint32_t& list, int32_t access, const Stamp& stamp);
    void Pop(uint32_t& list);

    std::array<std::vector<uint32_t>, kKinds> lists;
    std::vector<Record> records;
    uint32_t unused = 0;
    // What the atomic store or updates at an offset have released.
    absl::flat_hash_map<uint64_t, Past> signals;
  };

  explicit RaceChecker(const Launch& launch);
  static Kind KindOf(const Access& access, const Rules& rules);
  void FindRules(const Launch& launch);

  const Program* program_;
  HappensBefore order_;
  // By region.
  std::vector<Rules> rules_;
  std::vector<History> arguments_;
  // By slot, then region.
  std::vector<std::vector<History>> shared_;
};

}  // namespace kiln::sim

#endif  // KILN_RUNTIME_SIM_RACE_CHECKER_H_
