// One thread's work on one distance: it queues a tile's pairs by bin, then counts each queue.
#pragma once

#include "cpu/bin_totals.hpp"
#include "cpu/label_rows.hpp"

namespace flashmmd::cpu {

struct TilePlace {
  const LabelRows& labels;
  const Region& region;
  Tile tile;
};

// A count is its share of the totals plus its share of each thread's 16-bit counters.
class TileCounter {
 public:
  TileCounter(const Routines& routines, BinTotals& totals, int tile_edge);

  // The strip is as wide as its tile. Its codes come kStripColumns columns at a time.
  void add_strip(const TilePlace& place, const Strip& strip, const NearPairs& near, const uint32_t* codes);
  void finish_tile(const TilePlace& place);
  void hand_over_histogram();

  // `counter` is line * tallies + tally.
  void add_counts_to(int bin, int64_t counter, uint64_t* counts) const;

 private:
  uint64_t* counter_at(int bin, int64_t counter) const {
    return &counters_[(bin * counters_per_bin_ + counter) * kCounterWords];
  }
  void count_queues(const TilePlace& place, int begin, int end);
  void spill(int bin);

  const Routines& routines_;
  BinTotals& totals_;
  int64_t counters_per_bin_;
  int tiles_in_histogram_ = 0;
  PairQueues queues_;
  std::optional<Degrees::StripDegrees> degrees_;
  std::vector<int> busy_;  // the bins being counted
  Buffer<uint32_t> held_;  // pairs per bin in the counters
  Buffer<uint64_t> counters_;
};

}  // namespace flashmmd::cpu
