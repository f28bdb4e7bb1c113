#include "cpu/tile_counter.hpp"

namespace flashmmd::cpu {

static_assert((kLargestTile + 1) * kMostBandLines * kLineBytes / 8 <= UINT16_MAX,
              "PairOffsets would overflow");

TileCounter::TileCounter(const Routines& routines, BinTotals& totals, int tile_edge)
    : routines_(routines),
      totals_(totals),
      counters_per_bin_(totals.lines * totals.tallies),
      queues_(totals.bin_of_slot, totals.bins, tile_edge),
      held_(totals.bins),
      counters_(totals.bins * counters_per_bin_ * kCounterWords) {
  if (totals.degrees) degrees_.emplace(totals.bins);
}

void TileCounter::add_strip(const TilePlace& place, const Strip& strip, const NearPairs& near,
                            const uint32_t* codes) {
  const uint32_t row_words = place.labels.row_words();
  const auto in_strip = [&](int64_t column) {
    return int(std::clamp<int64_t>(column - strip.column, 0, strip.columns));
  };
  for (int r = 0; r < strip.rows; ++r) {
    const int first = in_strip(near.first_partner(strip.row + r));
    const int end = in_strip(near.partners_end(strip.row + r));
    if (end <= first) continue;
    queues_.make_room(end - first, [&](int bin) { count_queues(place, bin, bin + 1); });
    if (degrees_) degrees_->begin_row(queues_);
    for (int c = first, stop; c < end; c = stop) {
      stop = std::min(end, round_up(c + 1, kStripColumns));
      const PairOffsets pair{uint16_t((strip.row - place.tile.row + r) * row_words),
                             uint16_t((strip.column - place.tile.column + c) * row_words)};
      const uint32_t* own = codes + c / kStripColumns * kStripSize + r * kStripStride + c % kStripColumns;
      queues_.add_row(own, stop - c, pair, row_words);
    }
    if (degrees_) degrees_->end_row(r, queues_);
  }
  if (degrees_) totals_.degrees->add_rows(place.region, strip, *degrees_);
}

void TileCounter::finish_tile(const TilePlace& place) {
  count_queues(place, 0, totals_.bins);
  if (++tiles_in_histogram_ == PairQueues::kMostTiles) hand_over_histogram();
}

void TileCounter::hand_over_histogram() {
  const std::lock_guard lock(totals_.histogram_lock);
  queues_.move_histogram_to(totals_.histogram);
  tiles_in_histogram_ = 0;
}

void TileCounter::add_counts_to(int bin, int64_t counter, uint64_t* counts) const {
  if (held_[bin] > 0) routines_.unslice(counter_at(bin, counter), counts);
}

void TileCounter::count_queues(const TilePlace& place, int begin, int end) {
  const auto& [labels, region, tile] = place;
  busy_.clear();
  for (int bin = begin; bin < end; ++bin) {
    const int size = queues_.size(bin);
    if (size == 0) continue;
    std::fill_n(queues_.pairs(bin) + size, kPairGroup, PairOffsets{labels.zero_row(), labels.zero_row()});
    if (held_[bin] + size > kCounterLimit) spill(bin);
    held_[bin] += size;
    busy_.push_back(bin);
  }
  for (int band = 0; band < labels.bands(); ++band) {
    const uint64_t *rows = labels.tile(tile.row, band), *columns = labels.tile(tile.column, band);
    const int counter = labels.first_line(band) * totals_.tallies;
    for (size_t i = 0; i < busy_.size(); ++i) {
      const int bin = busy_[i], next = busy_[std::min(i + 1, busy_.size() - 1)];
      const int depth = 32 - __builtin_clz(held_[bin]);
      for (int p = 0; p < depth; ++p) __builtin_prefetch(counter_at(next, counter) + p * 8);
      routines_.add_pairs({queues_.pairs(bin), queues_.pairs(next), ceil_div(queues_.size(bin), kPairGroup),
                           rows, columns, labels.lines_in(band), counter_at(bin, counter), totals_.tallies,
                           depth});
    }
  }
  if (totals_.degrees) totals_.degrees->add_columns(region, tile, queues_, busy_);
  for (int bin : busy_) queues_.clear(bin);
}

// Empties a bin's 16-bit counters into the shared 64-bit ones.
void TileCounter::spill(int bin) {
  const std::lock_guard lock(totals_.bin_locks[bin]);
  uint64_t* counts = totals_.counts_of(bin);
  for (int c = 0; c < counters_per_bin_; ++c) add_counts_to(bin, c, &counts[c * kLineBits]);
  std::fill_n(counter_at(bin, 0), counters_per_bin_ * kCounterWords, 0);
  held_[bin] = 0;
}

}  // namespace flashmmd::cpu
