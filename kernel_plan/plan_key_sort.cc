#include "kernel_plan/plan_key_sort.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/arithmetic.h"
#include "base/shape.h"
#include "base/status.h"
#include "hlo/attributes.h"
#include "hlo/computation.h"

namespace kiln {
namespace {

using Home = SortBuffer::Home;

constexpr int64_t kRegisterBits = 32;
constexpr int64_t kCounterBytes = 4;
// On chip, where no row has 2^16 columns.
constexpr int64_t kPlaceBytes = 2;
// Room for the few scalars that a kernel shares besides its arrays.
constexpr int64_t kSpareSharedBytes = 512;
// Small enough for a core to hold several blocks, which overlap their phases.
constexpr int64_t kUsualThreads = 256;

constexpr int64_t kMaxNetworkItems = 8;

// Ranking takes a thread for each value of a digit. Either width divides a key.
constexpr int64_t kDigitBits = 8;
constexpr int64_t kNarrowDigitBits = 4;
// A subgroup's counters cost as much as ranking a few elements in each thread.
constexpr int64_t kMinRadixItems = 4;
constexpr int64_t kRadixItems = 16;
// What ranking takes besides the items.
constexpr int64_t kRankingRegisters = 28;
// The largest block sorts this many in the time that a sweep's launches take.
constexpr int64_t kMaxLoneBlockItems = 12;

// Selection pays where it drops most of a row that is not short.
constexpr int64_t kMinSelectColumns = 129;
constexpr int64_t kMinSelectRatio = 4;
// The more words beyond the limit may stay, the sooner thinning can stop.
constexpr int64_t kMinKept = 16;
constexpr int64_t kMaxKept = 2048;
// Loads in flight for each thread, which together must cover memory's latency.
constexpr int64_t kLoadBytes = 32;
// A further launch takes as long as the largest block does for this many items.
constexpr int64_t kMaxUnsplitItems = 16;
// A part of a row is at least so many times what it leaves.
constexpr int64_t kMinPartRatio = 16;

int64_t BitCeil(int64_t n) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(n)));
}
int64_t BitsOf(int64_t n) {
  return static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(n)));
}

// Each subgroup has a counter for each value of a digit, and those must leave
// room for the keys.
int64_t DigitBitsFor(int64_t threads, const DeviceSpec& device) {
  const int64_t counter_bytes = threads / device.subgroup_size * kCounterBytes
                                << kDigitBits;
  return threads >> kDigitBits > 0 &&
                 2 * counter_bytes <= device.max_shared_bytes_per_block
             ? kDigitBits
             : kNarrowDigitBits;
}

class Planner {
 public:
  Planner(const InstructionSpec& sort, const DeviceSpec& device)
      : device_(device),
        attrs_(std::get<SortByKeyAttrs>(sort.attributes)),
        key_bits_(
            BitWidth(sort.called_computations[0]->root()->shape().type())),
        columns_(sort.operands[0]->shape().dims().back()),
        rows_(sort.operands[0]->shape().element_count() / columns_),
        most_threads_(device.max_threads_per_block),
        usual_threads_(std::min(kUsualThreads, most_threads_)),
        digit_bits_(DigitBitsFor(usual_threads_, device)),
        plan_{rows_, columns_, device.subgroup_size} {
    types_.reserve(sort.operands.size());
    for (const HloInstruction* operand : sort.operands) {
      types_.push_back(operand->shape().type());
      widest_bytes_ = std::max(widest_bytes_, BytesOf(types_.size() - 1));
      all_bytes_ += BytesOf(types_.size() - 1);
    }
  }

  absl::StatusOr<KeySortPlan> Run() && {
    if (!device_.has_int64) return Unimplemented("a row's start takes 64 bits");
    if (!TrySelection() && !TryNetwork() && !TryRadixOnChip()) {
      if (!device_.blocks_may_wait)
        return Unimplemented("a sweep's blocks would wait for each other");
      Sweep();
    }
    for (const KeySortLaunch& launch : plan_.launches) {
      if (launch.word_bits > 2 * kRegisterBits &&
          device_.api == DeviceApi::kVulkan) {
        return Unimplemented("a key and its column take %d bits",
                             launch.word_bits);
      }
    }
    return std::move(plan_);
  }

 private:
  int64_t BytesOf(size_t array) const { return ByteWidth(types_[array]); }
  int64_t elements() const { return rows_ * columns_; }
  int64_t digit_values() const { return int64_t{1} << digit_bits_; }
  // For keys above columns up to `largest`.
  int64_t WordBits(int64_t largest) const {
    return std::max(kRegisterBits, BitCeil(key_bits_ + BitsOf(largest)));
  }
  bool Fits(int64_t shared_bytes) const {
    return shared_bytes + kSpareSharedBytes <=
           device_.max_shared_bytes_per_block;
  }

  SortBuffer Allocate(int64_t count, int64_t element_bytes,
                      std::optional<ElementType> type = {}) {
    const int64_t offset = RoundUp(plan_.workspace_bytes, device_.line_bytes);
    plan_.workspace_bytes = offset + count * element_bytes;
    return {Home::kWorkspace, offset, count, type};
  }

  std::vector<SortBuffer> Operands() const {
    std::vector<SortBuffer> operands(types_.size(), {Home::kOperand});
    for (int64_t i = 0; i < std::ssize(operands); ++i) operands[i].where = i;
    return operands;
  }

  // Makes `launch` the one that writes the results.
  void Finish(KeySortLaunch& launch) const {
    launch.limit = attrs_.limit;
    launch.keeps_keys = attrs_.keeps_keys;
    launch.gives_places = attrs_.gives_places;
    const int64_t dropped = attrs_.keeps_keys ? 0 : 1;
    const int64_t places = attrs_.gives_places ? 1 : 0;
    launch.outputs.assign(types_.size() - dropped + places, {Home::kResult});
    for (int64_t i = 0; i < std::ssize(launch.outputs); ++i) {
      launch.outputs[i].where = i;
    }
    launch.bytes_written = rows_ * attrs_.limit *
                           (all_bytes_ - dropped * BytesOf(0) +
                            places * ByteWidth(ElementType::kS32));
  }

  void AddOnChip(KeySortLaunch launch) {
    launch.inputs = Operands();
    launch.bytes_read = elements() * all_bytes_;
    Finish(launch);
    plan_.launches.push_back(std::move(launch));
    plan_.in_place = attrs_.limit == columns_;
  }

  // A network's work on an element grows as the square of the row's logarithm.
  // At about the size of the largest block, ranking four digits does better.
  bool TryNetwork() {
    const int64_t run = BitCeil(columns_);
    if (run > most_threads_) return false;
    // Few rows are done soonest by many threads.
    const int64_t busy_items =
        BitCeil(CeilDiv(rows_ * run, device_.core_count * usual_threads_));
    const int64_t items =
        std::min(run, std::clamp<int64_t>(busy_items, 2, kMaxNetworkItems));
    const int64_t team = run / items;
    const int64_t word_bits = WordBits(run - 1);
    const int64_t slot_bytes = widest_bytes_ + kPlaceBytes + word_bits / 8;
    int64_t threads = std::max(
        team, std::clamp<int64_t>(BitCeil(rows_ * team), device_.subgroup_size,
                                  usual_threads_));
    while (!Fits(threads * items * slot_bytes)) {
      threads /= 2;
      if (threads < std::max<int64_t>(team, device_.subgroup_size))
        return false;
    }
    AddOnChip({.step = "network",
               .blocks = CeilDiv(rows_, threads / team),
               .threads = threads,
               .items = items,
               .word_bits = word_bits});
    return true;
  }

  int64_t CounterBytes(int64_t threads) const {
    return threads / device_.subgroup_size * digit_values() * kCounterBytes;
  }

  // Whether a core can hold so many blocks that each sort a row.
  bool RadixFits(int64_t threads, int64_t blocks) const {
    const int64_t items = CeilDiv(columns_, threads);
    // Lone keys move themselves; else they stay, and their places move.
    const bool moves_places = types_.size() > 1 || attrs_.gives_places;
    const int64_t registers =
        items * CeilDiv(widest_bytes_ * 8, kRegisterBits) + kRankingRegisters;
    const int64_t slot_bytes = widest_bytes_ + (moves_places ? kPlaceBytes : 0);
    return blocks * threads * registers <= device_.registers_per_core &&
           Fits(blocks *
                (threads * items * slot_bytes + CounterBytes(threads)));
  }

  bool TryRadixOnChip() {
    constexpr int64_t kIdleRatio = 8;
    if (device_.blocks_may_wait &&
        columns_ > kMaxLoneBlockItems * most_threads_ &&
        rows_ * kIdleRatio < device_.core_count) {
      return false;
    }
    const bool has_many_rows = rows_ > device_.core_count;
    const int64_t wanted_items = has_many_rows ? kRadixItems : kMinRadixItems;
    int64_t threads = std::clamp<int64_t>(
        RoundUp(CeilDiv(columns_, wanted_items), device_.subgroup_size),
        usual_threads_, most_threads_);
    // With two blocks on a core, one ranks while the other waits for memory.
    const int64_t half = std::max(usual_threads_, most_threads_ / 2);
    if (has_many_rows && threads > half && RadixFits(half, /*blocks=*/2))
      threads = half;
    if (!RadixFits(threads, /*blocks=*/1)) return false;
    const int64_t items = CeilDiv(columns_, threads);
    AddOnChip({.step = "radix",
               .blocks = rows_,
               .threads = threads,
               .items = items,
               .digit_bits = digit_bits_});
    return true;
  }

  // The tiling of a sweep. Large tiles write long runs of each digit, but there
  // must be enough of them for all cores.
  KeySortLaunch TileSweep() const {
    int64_t most_items =
        widest_bytes_ * 8 > kRegisterBits ? kRadixItems * 3 / 4 : kRadixItems;
    const int64_t slot_bytes = std::max(widest_bytes_, kCounterBytes);
    const int64_t other_bytes =
        CounterBytes(usual_threads_) + digit_values() * kCounterBytes;
    while (most_items > kMinRadixItems &&
           !Fits(usual_threads_ * most_items * slot_bytes + other_bytes)) {
      --most_items;
    }
    const int64_t tile = std::clamp(elements() / device_.core_count,
                                    usual_threads_ * kMinRadixItems,
                                    usual_threads_ * most_items);
    const int64_t items =
        CeilDiv(CeilDiv(columns_, CeilDiv(columns_, tile)), usual_threads_);
    const int64_t row_blocks = CeilDiv(columns_, usual_threads_ * items);
    return {.step = "scatter",
            .limit = columns_,
            .blocks = rows_ * row_blocks,
            .row_blocks = row_blocks,
            .threads = usual_threads_,
            .items = items,
            .digit_bits = digit_bits_};
  }

  // Adds the launches that prepare the counters, and returns those.
  SortBuffer CountDigits(int64_t digits, int64_t sweep_blocks) {
    constexpr int64_t kItems = 8;
    const int64_t threads = std::min(2 * usual_threads_, most_threads_);
    const int64_t count =
        (1 + digits * (rows_ + sweep_blocks)) * digit_values();
    const SortBuffer counters =
        Allocate(count, kCounterBytes, ElementType::kU32);
    plan_.launches.push_back({.step = "clear",
                              .limit = columns_,
                              .blocks = CeilDiv(count, threads * kItems),
                              .threads = threads,
                              .items = kItems,
                              .outputs = {counters},
                              .bytes_written = count * kCounterBytes});

    const int64_t resident_blocks =
        device_.core_count * (device_.max_threads_per_core / threads);
    const int64_t row_blocks = std::min(CeilDiv(resident_blocks, rows_),
                                        CeilDiv(columns_, threads * kItems));
    const int64_t total_bytes = rows_ * digits * digit_values() * kCounterBytes;
    plan_.launches.push_back(
        {.step = "count",
         .limit = columns_,
         .blocks = rows_ * row_blocks,
         .row_blocks = row_blocks,
         .threads = threads,
         .items = kItems,
         .digit_bits = digit_bits_,
         .inputs = {{Home::kOperand}, counters},
         .outputs = {counters},
         .bytes_read = elements() * BytesOf(0) + total_bytes,
         .bytes_written = total_bytes});
    return counters;
  }

  void Sweep() {
    const KeySortLaunch tiling = TileSweep();
    const int64_t digits = key_bits_ / digit_bits_;
    const SortBuffer counters = CountDigits(digits, tiling.blocks);

    // The sweeps go back and forth between two sets of arrays. The second set
    // is the results, where those are whole.
    std::vector<ElementType> carried = types_;
    if (attrs_.gives_places) carried.push_back(ElementType::kS32);
    std::vector<SortBuffer> sets[2];
    int64_t carried_bytes = 0;
    for (int64_t i = 0; i < std::ssize(carried); ++i) {
      const int64_t bytes = ByteWidth(carried[i]);
      const int64_t result = attrs_.keeps_keys ? i : i - 1;
      carried_bytes += bytes;
      if (digits > 1)
        sets[0].push_back(Allocate(elements(), bytes, carried[i]));
      if (digits <= 2) continue;
      sets[1].push_back(result >= 0 && attrs_.limit == columns_
                            ? SortBuffer{Home::kResult, result}
                            : Allocate(elements(), bytes, carried[i]));
    }
    plan_.in_place = digits > 1 && attrs_.limit == columns_;

    const int64_t line_bytes = digit_values() * kCounterBytes;
    for (int64_t digit = 0; digit < digits; ++digit) {
      KeySortLaunch launch = tiling;
      launch.inputs = digit == 0 ? Operands() : sets[(digit - 1) % 2];
      launch.bytes_read =
          elements() * (digit == 0 ? all_bytes_ : carried_bytes);
      if (digit + 1 == digits) {
        Finish(launch);
      } else {
        launch.keeps_keys = true;
        launch.outputs = sets[digit % 2];
        launch.bytes_written = elements() * carried_bytes;
      }
      // After the first sweep, the places are an array like any other.
      launch.gives_places = attrs_.gives_places && digit == 0;
      launch.inputs.push_back(counters);
      launch.outputs.push_back(counters);
      launch.bytes_read += launch.blocks * line_bytes + kCounterBytes;
      launch.bytes_written += launch.blocks * line_bytes + kCounterBytes;
      plan_.launches.push_back(std::move(launch));
    }
  }

  // The tiling of a selection from `length` elements, or words, in each row.
  KeySortLaunch TileSelection(int64_t kept, int64_t length,
                              bool reads_words) const {
    // No word is all ones, which stands for none.
    const int64_t word_bits = WordBits(columns_);
    const int64_t bytes = reads_words ? word_bits / 8 : BytesOf(0);
    const int64_t lanes =
        reads_words ? 1 : std::gcd(elements(), device_.vector_bytes / bytes);
    const int64_t items = std::clamp<int64_t>(
        kLoadBytes / bytes, 4, std::max<int64_t>(4, device_.vector_bytes));

    const int64_t resident_threads =
        int64_t{device_.core_count} * device_.max_threads_per_core * 3 / 4;
    const int64_t parts =
        length <= kMaxUnsplitItems * most_threads_
            ? 1
            : std::clamp<int64_t>(
                  length / std::max(kMaxUnsplitItems * usual_threads_,
                                    kMinPartRatio * kept),
                  1,
                  std::max<int64_t>(1,
                                    resident_threads / usual_threads_ / rows_));
    const int64_t part = RoundUp(CeilDiv(length, parts), lanes);
    const int64_t row_blocks = CeilDiv(length, part);
    const int64_t blocks = rows_ * row_blocks;

    // The first round keeps all that it loads, so with many blocks it is short.
    const bool is_crowded = blocks * usual_threads_ * 2 > resident_threads;
    int64_t threads =
        is_crowded ? std::min(usual_threads_, BitCeil(CeilDiv(part, 4 * items)))
                   : std::min(BitCeil(CeilDiv(part, items)),
                              BitCeil(resident_threads / blocks) / 2);
    threads = std::clamp<int64_t>(std::max(threads, kept / kMaxNetworkItems),
                                  device_.subgroup_size, most_threads_);
    // Thinning is rare if it waits for several times the words that it leaves.
    const int64_t backlog = std::min(4 * kept, kept + kMaxKept);
    KeySortLaunch launch = {.step = "select",
                            .limit = attrs_.limit,
                            .blocks = blocks,
                            .row_blocks = row_blocks,
                            .threads = threads,
                            .items = items,
                            .word_bits = word_bits,
                            .lanes = lanes,
                            .capacity = threads * items + backlog,
                            .kept = kept,
                            .candidates = reads_words ? length : 0,
                            .bytes_read = rows_ * length * bytes};
    while (!SelectionFits(launch) && launch.threads > usual_threads_) {
      launch.threads /= 2;
      launch.capacity -= launch.threads * items;
    }
    return launch;
  }

  // Besides its list, it needs room to thin that, to sort it, and for bins.
  bool SelectionFits(const KeySortLaunch& launch) const {
    const int64_t words =
        launch.capacity + launch.kept + std::max(launch.kept, launch.threads);
    return launch.kept <= launch.threads * kMaxNetworkItems &&
           Fits(words * launch.word_bits / 8 + launch.threads * kCounterBytes);
  }

  // Blocks that share a row leave candidates, which the next launch selects
  // from, until one block is enough.
  bool TrySelection() {
    const int64_t kept = std::max(kMinKept, BitCeil(attrs_.limit));
    if (columns_ < std::max(kMinSelectColumns, kMinSelectRatio * kept) ||
        kept > kMaxKept) {
      return false;
    }
    std::vector<KeySortLaunch> launches = {
        TileSelection(kept, columns_, /*reads_words=*/false)};
    while (launches.back().row_blocks > 1) {
      launches.push_back(TileSelection(kept, launches.back().row_blocks * kept,
                                       /*reads_words=*/true));
    }
    for (const KeySortLaunch& launch : launches) {
      if (!SelectionFits(launch)) return false;
    }

    launches[0].inputs = {{Home::kOperand}};
    for (size_t i = 0; i + 1 < launches.size(); ++i) {
      const int64_t count = launches[i].blocks * kept;
      const int64_t word_bytes = launches[i].word_bits / 8;
      launches[i].outputs = {Allocate(count, word_bytes)};
      launches[i].bytes_written = count * word_bytes;
      launches[i + 1].inputs = launches[i].outputs;
    }
    KeySortLaunch& launch = launches.back();
    if (launch.candidates == 0) launch.inputs.clear();
    // The results are gathered from the operands.
    const std::vector<SortBuffer> operands = Operands();
    launch.inputs.insert(launch.inputs.begin(), operands.begin(),
                         operands.end());
    const bool reads_keys_anew = launch.candidates > 0 && attrs_.keeps_keys;
    launch.bytes_read += rows_ * attrs_.limit *
                         (all_bytes_ - (reads_keys_anew ? 0 : BytesOf(0)));
    Finish(launch);
    plan_.launches = std::move(launches);
    return true;
  }

  const DeviceSpec& device_;
  const SortByKeyAttrs attrs_;
  const int64_t key_bits_;
  const int64_t columns_;
  const int64_t rows_;
  const int64_t most_threads_;
  const int64_t usual_threads_;
  const int64_t digit_bits_;
  KeySortPlan plan_;
  std::vector<ElementType> types_;
  // Of one element of the operands.
  int64_t widest_bytes_ = 0;
  int64_t all_bytes_ = 0;
};

}  // namespace

std::string KeySortPlan::ToString() const {
  std::string text =
      absl::StrFormat("  sort %d rows of %d by key, keeping %d\n", rows,
                      columns, launches.back().limit);
  for (const KeySortLaunch& launch : launches) {
    absl::StrAppendFormat(&text,
                          "  %s: %d blocks of %d threads with %d items each; "
                          "read %d and write %d bytes\n",
                          launch.step, launch.blocks, launch.threads,
                          launch.items, launch.bytes_read,
                          launch.bytes_written);
  }
  return text;
}

absl::StatusOr<KeySortPlan> PlanKeySort(const InstructionSpec& sort,
                                        const DeviceSpec& device) {
  const Shape& shape = sort.operands[0]->shape();
  // With fewer, no count of bytes overflows.
  constexpr int64_t kMaxElements = int64_t{1} << 48;
  if (shape.element_count() > kMaxElements) {
    return ResourceExhausted("sorts %v; the limit is %d elements", shape,
                             kMaxElements);
  }
  KILN_ASSIGN_OR_RETURN(KeySortPlan plan, Planner(sort, device).Run());
  int64_t blocks = 0;
  for (const KeySortLaunch& launch : plan.launches) blocks += launch.blocks;
  if (blocks > device.max_grid_x) {
    return ResourceExhausted("sorting %v takes %d blocks; the limit is %d",
                             shape, blocks, device.max_grid_x);
  }
  return plan;
}

}  // namespace kiln
