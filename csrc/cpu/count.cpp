#include "cpu/count.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <stdexcept>

#include "cpu/buffer.hpp"
#include "cpu/label_rows.hpp"
#include "cpu/strips.hpp"

namespace flashmmd::cpu {
namespace {

// A thread's histogram keeps a count above this bit and the keys' low bits below it: one addition per pair.
constexpr int kPairCountShift = 40;
constexpr int kTilesPerHistogram = 32;
static_assert(kTilesPerHistogram * kStripColumns * kStripColumns < 1 << (64 - kPairCountShift));

// Large tiles put more pairs in each bin, but every thread needs one and Ctrl-C waits for one.
TileGrid choose_grid(const PointsView& points, int threads) {
  constexpr int64_t kMostTileTerms = int64_t(1) << 31;
  TileGrid grid{points.rows, kStripColumns};
  while (grid.edge > kStripRows &&
         (2 * grid.size() < 3 * threads || points.dims * grid.edge * grid.edge > kMostTileTerms)) {
    grid.edge /= 2;
  }
  return grid;
}

// The tiles that hold near pairs, row by row.
std::vector<Tile> near_tiles(const TileGrid& grid, const NearPairs& near) {
  std::vector<Tile> tiles;
  for (int64_t row = 0; row < std::min(grid.rows, near.leading_rows); row += grid.edge) {
    const int64_t end = std::min(grid.rows, near.partners_end(row + grid.extent(row) - 1));
    const int64_t start = near.first_partner(row) / grid.edge * grid.edge;
    for (int64_t column = start; column < end; column += grid.edge) tiles.push_back({row, column});
  }
  return tiles;
}

}  // namespace

// One distance's results. A count is its share of `spilled` plus its share of each thread's counter.
struct PairCounts::Totals {
  Totals(const Binning& binning, int counters, int threads)
      : bins(int(binning.first_slots.size())),
        counters_per_bin(counters),
        bin_of_slot(binning.slots.size()),
        histogram{std::vector<uint64_t>(bin_of_slot.size()), std::vector<uint64_t>(bin_of_slot.size())},
        spilled(bins),
        bin_locks(bins),
        by_thread(threads) {
    for (int bin = 0; bin < bins; ++bin) {
      const size_t end = bin + 1 < bins ? binning.first_slots[bin + 1] : bin_of_slot.size();
      std::fill(bin_of_slot.begin() + binning.first_slots[bin], bin_of_slot.begin() + end, uint16_t(bin));
    }
  }

  int bins, counters_per_bin;  // a counter per line and tally
  std::vector<uint16_t> bin_of_slot;
  SlotHistogram histogram;
  std::mutex histogram_lock;
  std::vector<Buffer<uint64_t>> spilled;  // [bin][counter][position], allocated on first use
  std::vector<std::mutex> bin_locks;
  std::vector<std::unique_ptr<Counter>> by_thread;
};

// One thread's work on one distance: it queues a tile's pairs by bin, then counts each queue.
class PairCounts::Counter {
 public:
  Counter(const Routines& routines, Totals& totals, int tallies)
      : routines_(routines),
        totals_(totals),
        tallies_(tallies),
        histogram_(int64_t(totals.bin_of_slot.size())),
        queues_(totals.bins * kQueueStride),
        queued_(totals.bins),
        held_(totals.bins),
        counters_(int64_t(totals.bins) * totals.counters_per_bin * kCounterWords) {}

  void add_strip(const LabelRows& labels, const TileGrid& grid, const Tile& tile, const Strip& strip,
                 const NearPairs& near, const uint32_t* codes) {
    const uint32_t row_words = labels.row_words();
    for (int r = 0; r < strip.rows; ++r) {
      const auto clamped = [&](int64_t column) {
        return std::clamp<int64_t>(column - strip.column, 0, strip.columns);
      };
      const uint32_t* const row_codes = codes + r * kStripStride;
      const uint32_t* code = row_codes + clamped(near.first_partner(strip.row + r));
      const uint32_t* const end = row_codes + clamped(near.partners_end(strip.row + r));
      while (code < end) {
        const auto column = uint32_t(strip.column - tile.column + (code - row_codes));
        const uint32_t pair = uint32_t(strip.row - tile.row + r) * row_words | column * row_words << 16;
        if (const int full = enqueue(code, end, pair, row_words << 16); full >= 0) {
          count_queues(labels, grid, tile, full, full + 1);
        }
      }
    }
  }

  void finish_tile(const LabelRows& labels, const TileGrid& grid, const Tile& tile) {
    count_queues(labels, grid, tile, 0, totals_.bins);
    if (++tiles_in_histogram_ == kTilesPerHistogram) hand_over_histogram();
  }

  void hand_over_histogram() {
    const std::lock_guard lock(totals_.histogram_lock);
    for (size_t slot = 0; slot < totals_.bin_of_slot.size(); ++slot) {
      if (histogram_[slot] == 0) continue;
      totals_.histogram.pairs[slot] += histogram_[slot] >> kPairCountShift;
      totals_.histogram.low_bits[slot] += histogram_[slot] & ((uint64_t(1) << kPairCountShift) - 1);
      histogram_[slot] = 0;
    }
    tiles_in_histogram_ = 0;
  }

  void add_counts_to(int bin, int counter, uint64_t* counts) const {
    if (held_[bin] > 0) routines_.unslice(counter_at(bin, counter), counts);
  }

 private:
  uint64_t* counter_at(int bin, int counter) const {
    return &counters_[(int64_t(bin) * totals_.counters_per_bin + counter) * kCounterWords];
  }

  // Moves `code` on until `end` or until a queue fills, and returns that queue's bin or -1.
  __attribute__((noinline)) int enqueue(const uint32_t*& code, const uint32_t* end, uint32_t pair,
                                        uint32_t step) {
    static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "`pair` is stored as a PairOffsets");
    uint64_t* __restrict histogram = histogram_.data();
    const uint16_t* __restrict bin_of_slot = totals_.bin_of_slot.data();
    PairOffsets* __restrict queues = queues_.data();
    uint32_t* __restrict queued = queued_.data();
#pragma GCC unroll 4
    for (const uint32_t* next = code; next < end; ++next, pair += step) {
      const uint32_t slot = *next >> kCellShift, bin = bin_of_slot[slot], position = queued[bin]++;
      histogram[slot] += (uint64_t(1) << kPairCountShift) + (*next & kCellMask);
      std::memcpy(queues + (bin * kQueueStride + position), &pair, sizeof(pair));
      if (__builtin_expect(position == kQueuePairs - 1, 0)) {
        code = next + 1;
        return int(bin);
      }
    }
    code = end;
    return -1;
  }

  void count_queues(const LabelRows& labels, const TileGrid& grid, const Tile& tile, int begin, int end) {
    const auto zero_row = uint16_t(grid.edge * labels.row_words());
    for (int bin = begin; bin < end; ++bin) {
      if (queued_[bin] == 0) continue;
      std::fill_n(&queues_[bin * kQueueStride + queued_[bin]], kPairGroup, PairOffsets{zero_row, zero_row});
      if (held_[bin] + queued_[bin] > kCounterLimit) spill(bin);
      held_[bin] += queued_[bin];
    }
    for (int band = 0; band < labels.bands(); ++band) {
      const uint64_t *rows = labels.tile(tile.row, band), *columns = labels.tile(tile.column, band);
      for (int bin = begin; bin < end; ++bin) {
        if (queued_[bin] == 0) continue;
        routines_.add_pairs({&queues_[bin * kQueueStride], int(ceil_div(queued_[bin], kPairGroup)), rows,
                             columns, labels.lines_in(band),
                             counter_at(bin, labels.first_line(band) * tallies_), tallies_,
                             32 - __builtin_clz(held_[bin])});
      }
    }
    std::fill(&queued_[begin], &queued_[end], 0);
  }

  // Empties a bin's 16-bit counters into the shared 64-bit ones.
  void spill(int bin) {
    const std::lock_guard lock(totals_.bin_locks[bin]);
    Buffer<uint64_t>& counts = totals_.spilled[bin];
    if (!counts) counts = Buffer<uint64_t>(totals_.counters_per_bin * kLineBits);
    for (int c = 0; c < totals_.counters_per_bin; ++c) add_counts_to(bin, c, &counts[c * kLineBits]);
    std::fill_n(counter_at(bin, 0), totals_.counters_per_bin * kCounterWords, 0);
    held_[bin] = 0;
  }

  const Routines& routines_;
  Totals& totals_;
  int tallies_, tiles_in_histogram_ = 0;
  Buffer<uint64_t> histogram_;
  Buffer<PairOffsets> queues_;
  Buffer<uint32_t> queued_, held_;  // pairs per bin: waiting, and in the counters
  Buffer<uint64_t> counters_;
};

PairCounts::PairCounts(const Context& context, const PointsView& points, const Binnings& binnings,
                       const LabelsView& labels, int tallies, const std::optional<NearPairs>& near)
    : labellings_(labels.count), tallies_(tallies) {
  const TileGrid grid = choose_grid(points, context.threads);
  const LabelRows label_rows(context, grid, labels);
  SlotMap maps[kDistances] = {};
  std::vector<int> distances;
  for (int d = 0; d < kDistances; ++d) {
    if (!binnings[d]) continue;
    distances.push_back(d);
    maps[d] = binnings[d]->slots;
    totals_[d] = std::make_unique<Totals>(*binnings[d], label_rows.lines() * tallies, context.threads);
  }

  struct Workspace {
    Buffer<double> scratch;
    Buffer<uint32_t> codes;
  };
  std::vector<Workspace> workspaces(context.threads);
  const NearPairs pairs = near.value_or(NearPairs{points.rows, 0, 0, points.rows});
  const std::vector<Tile> listed = near ? near_tiles(grid, *near) : std::vector<Tile>{};
  parallel_for(context, near ? int64_t(listed.size()) : grid.size(), [&](int64_t index, int worker) {
    Workspace& own = workspaces[worker];
    if (!own.codes) {
      own = {Buffer<double>(kDistances * kStripSize), Buffer<uint32_t>(kDistances * kStripSize)};
      for (int d : distances) {
        totals_[d]->by_thread[worker] = std::make_unique<Counter>(context.routines, *totals_[d], tallies);
      }
    }
    StripOutputs<uint32_t> codes{};
    for (int d : distances) codes.of[d] = &own.codes[d * kStripSize];
    const Tile tile = near ? listed[index] : grid[index];
    for_each_strip(grid, tile, [&](Strip strip) {
      strip.rows = int(std::min<int64_t>(strip.rows, pairs.leading_rows - strip.row));
      if (strip.rows <= 0) return;
      const int64_t end = pairs.partners_end(strip.row + strip.rows - 1);
      strip.columns = int(std::min<int64_t>(strip.columns, end - strip.column));
      if (strip.columns <= 0) return;
      context.routines.measure_slots(points, strip, own.scratch.data(), maps, codes);
      for (int d : distances)
        totals_[d]->by_thread[worker]->add_strip(label_rows, grid, tile, strip, pairs, codes.of[d]);
    });
    for (int d : distances) totals_[d]->by_thread[worker]->finish_tile(label_rows, grid, tile);
  });

  for (int d : distances) {
    auto& counters = totals_[d]->by_thread;
    counters.erase(std::remove(counters.begin(), counters.end(), nullptr), counters.end());
    for (auto& counter : counters) counter->hand_over_histogram();
  }
}

PairCounts::~PairCounts() = default;

const PairCounts::Totals& PairCounts::totals(Measure distance) const {
  if (int(distance) < 0 || int(distance) >= kDistances || !totals_[int(distance)]) {
    throw std::invalid_argument("this distance was not counted");
  }
  return *totals_[int(distance)];
}

int PairCounts::bins(Measure distance) const { return totals(distance).bins; }

const SlotHistogram& PairCounts::histogram(Measure distance) const { return totals(distance).histogram; }

void PairCounts::read_line(Measure distance, Tally tally, int bin, int64_t line, uint64_t* counts) const {
  const Totals& counted = totals(distance);
  const int counter = int(line) * tallies_ + int(tally);
  if (counted.spilled[bin]) {
    std::copy_n(&counted.spilled[bin][counter * kLineBits], kLineBits, counts);
  } else {
    std::fill_n(counts, kLineBits, 0);
  }
  for (const auto& own : counted.by_thread) own->add_counts_to(bin, counter, counts);
}

void weigh_counts(const Context& context, const LineReader& read_line, int bins, int64_t labellings,
                  const double* table, int64_t kernels, double* out) {
  parallel_for(context, ceil_div(labellings, kLineBits), [&](int64_t line, int) {
    const Buffer<uint64_t> counts(kBinGroup * kLineBits);
    const Buffer<double> weights(kernels * kBinGroup), sums(kernels * kWeighedStride);
    for (int first = 0; first < bins; first += kBinGroup) {
      const int group = std::min(kBinGroup, bins - first);
      std::fill_n(counts.data() + group * kLineBits, (kBinGroup - group) * kLineBits, 0);
      for (int g = 0; g < group; ++g) {
        read_line(first + g, line, &counts[g * kLineBits]);
        for (int64_t k = 0; k < kernels; ++k) weights[k * kBinGroup + g] = table[k * bins + first + g];
      }
      context.routines.weigh_counts(counts.data(), weights.data(), kernels, sums.data());
    }
    for (int position = 0; position < kLineBits; ++position) {
      const int64_t b = line * kLineBits + labelling_at(position);
      if (b >= labellings) continue;
      for (int64_t k = 0; k < kernels; ++k) out[k * labellings + b] = sums[k * kWeighedStride + position];
    }
  });
}

void PairCounts::weigh(const Context& context, Measure distance, Tally tally, const double* table,
                       int64_t kernels, double* out) const {
  const auto read = [&](int bin, int64_t line, uint64_t* counts) {
    read_line(distance, tally, bin, line, counts);
  };
  weigh_counts(context, read, bins(distance), labellings_, table, kernels, out);
}

}  // namespace flashmmd::cpu
