#include "cpu/count.hpp"

#include <algorithm>
#include <stdexcept>

#include "cpu/duplicates.hpp"
#include "cpu/small_integers.hpp"
#include "cpu/strips.hpp"
#include "cpu/tile_counter.hpp"

namespace flashmmd::cpu {
namespace {

constexpr int64_t kMostListedRows = 1 << 18;  // in a region without degrees, whose tiles are listed

// Large tiles put more pairs in each bin. But their queues should stay in the cache, every thread needs
// tiles, and Ctrl-C waits for one.
TileGrid choose_grid(const PointsView& points, int64_t distances, int threads) {
  constexpr int64_t kMostTileTerms = int64_t(1) << 31;
  TileGrid grid{points.rows, kLargestTile};
  const int64_t queued_bytes = threads * distances * grid.edge * grid.edge * int64_t(sizeof(PairOffsets));
  if (2 * queued_bytes > last_cache_bytes() || grid.size() < 32 * threads) grid.edge /= 2;
  while (grid.edge > kStripRows &&
         (2 * grid.size() < 3 * threads || points.dims * grid.edge * grid.edge > kMostTileTerms)) {
    grid.edge /= 2;
  }
  return grid;
}

// Whether the second tally is cheaper from degrees. Near pairs are not cut into regions.
bool prefers_degrees(const Routines& routines, const TileGrid& grid, const std::optional<NearPairs>& near,
                     int bins, int64_t labellings) {
  auto partners = double(Regions(grid, Degrees::most_rows(bins)).edge());
  if (near) {
    if (grid.rows > Degrees::most_rows(bins)) return false;
    const int64_t pairs = std::min(grid.rows, near->partners_end(0)) - near->first_partner(0);
    partners = std::min(partners, 2.0 * double(pairs * std::min(grid.rows, near->leading_rows)) / partners);
  }
  const double counting = routines.tally_cycles * double(ceil_div(labellings, kLineBits));
  return partners >= 1 && Degrees::cycles(bins, labellings, partners) < counting;
}

}  // namespace

PairCounts::PairCounts(const Context& context, const PointsView& points, const Binnings& binnings,
                       const LabelsView& labels, int tallies, const std::optional<NearPairs>& near,
                       bool may_merge)
    : labellings_(labels.count), tallies_(tallies) {
  DistanceTotals totals{};
  for (int d = 0; d < kDistances; ++d) {
    if (!binnings[d]) continue;
    totals[d] = &totals_[d].emplace(*binnings[d]);
    totals[d]->lines = ceil_div(labels.count, kLineBits);
    totals[d]->tallies = tallies;
  }
  shortcuts_.merged_rows = may_merge && !near && count_by_distinct_rows(context, points, labels, totals);
  if (!shortcuts_.merged_rows) count_tiles(context, points, labels, near);
}

void PairCounts::count_tiles(const Context& context, const PointsView& points, const LabelsView& labels,
                             const std::optional<NearPairs>& near) {
  Buffer<int16_t> packed;
  const CountedPoints counted = pack_small_integers(part_of(context, 0, 0), points, packed);
  shortcuts_.packed_rows = bool(packed);
  SlotMap maps[kDistances] = {};
  std::vector<int> distances;
  int most_bins = 1;
  for (int d = 0; d < kDistances; ++d) {
    if (!totals_[d]) continue;
    distances.push_back(d);
    maps[d] = totals_[d]->slots;
    most_bins = std::max(most_bins, totals_[d]->bins);
    by_thread_[d].resize(context.threads);
  }
  const TileGrid grid = choose_grid(points, int64_t(distances.size()), context.threads);
  const LabelRows label_rows(context, grid, labels);
  shortcuts_.degrees =
      tallies_ == 2 && prefers_degrees(context.routines, grid, near, most_bins, labels.count);
  const int64_t region_rows = shortcuts_.degrees ? Degrees::most_rows(most_bins) : kMostListedRows;
  const Regions regions(grid, near ? grid.rows : region_rows);
  for (int d : distances) {
    if (!shortcuts_.degrees) break;
    totals_[d]->tallies = 1;
    totals_[d]->degrees.emplace(labels, totals_[d]->bins, grid.edge, regions.widest(),
                                label_rows.row_words());
  }

  struct Workspace {
    Buffer<double> scratch;
    Buffer<uint32_t> codes;
  };
  std::vector<Workspace> workspaces(context.threads);
  const NearPairs pairs = near.value_or(NearPairs{points.rows, 0, 0, points.rows});
  const int codes_size = ceil_div(grid.edge, kStripColumns) * kStripSize;
  const auto count_tile = [&](const TilePlace& place, int worker) {
    Workspace& own = workspaces[worker];
    if (!own.codes) {
      own = {Buffer<double>(kDistances * kStripSize), Buffer<uint32_t>(kDistances * codes_size)};
      for (int d : distances) {
        by_thread_[d][worker] = std::make_unique<TileCounter>(context.routines, *totals_[d], grid.edge);
      }
    }
    for_each_strip(grid, place.tile, [&](Strip strip) {
      strip.rows = int(std::min<int64_t>(strip.rows, pairs.leading_rows - strip.row));
      if (strip.rows <= 0) return;
      const int64_t end = pairs.partners_end(strip.row + strip.rows - 1);
      strip.columns = int(std::min<int64_t>(strip.columns, end - strip.column));
      if (strip.columns <= 0) return;
      for (int c = 0; c < strip.columns; c += kStripColumns) {
        StripOutputs<uint32_t> codes{};
        for (int d : distances) codes.of[d] = &own.codes[d * codes_size + c / kStripColumns * kStripSize];
        const Strip part{strip.row, strip.column + c, strip.rows, std::min(kStripColumns, strip.columns - c)};
        context.routines.measure_slots(counted, part, own.scratch.data(), maps, codes);
      }
      for (int d : distances)
        by_thread_[d][worker]->add_strip(place, strip, pairs, &own.codes[d * codes_size]);
    });
    for (int d : distances) by_thread_[d][worker]->finish_tile(place);
  };

  double done = 0;
  for (int64_t index = 0; index < regions.size(); ++index) {
    const Region region = regions[index];
    const std::vector<Tile> tiles = region.tiles(grid.edge, pairs);
    const double share = region.share_of(grid.rows);
    parallel_for(part_of(context, done, share), int64_t(tiles.size()),
                 [&](int64_t item, int worker) { count_tile({label_rows, region, tiles[item]}, worker); });
    done += share;
    for (int d : distances) {
      if (shortcuts_.degrees) totals_[d]->degrees->finish(part_of(context, done, 0), region);
    }
    if (context.monitor && index + 1 < regions.size()) context.monitor(done);
  }

  for (int d : distances) {
    auto& counters = by_thread_[d];
    counters.erase(std::remove(counters.begin(), counters.end(), nullptr), counters.end());
    for (auto& counter : counters) counter->hand_over_histogram();
  }
}

PairCounts::~PairCounts() = default;

const BinTotals& PairCounts::totals(Measure distance) const {
  if (int(distance) < 0 || int(distance) >= kDistances || !totals_[int(distance)]) {
    throw std::invalid_argument("this distance was not counted");
  }
  return *totals_[int(distance)];
}

int PairCounts::bins(Measure distance) const { return totals(distance).bins; }

const SlotHistogram& PairCounts::histogram(Measure distance) const { return totals(distance).histogram; }

void PairCounts::read_line(Measure distance, Tally tally, int bin, int64_t line, uint64_t* counts) const {
  const BinTotals& counted = totals(distance);
  const int64_t counter = line * counted.tallies + (counted.degrees ? 0 : int(tally));
  if (counted.counts[bin]) {
    std::copy_n(&counted.counts[bin][counter * kLineBits], kLineBits, counts);
  } else {
    std::fill_n(counts, kLineBits, 0);
  }
  for (const auto& own : by_thread_[int(distance)]) own->add_counts_to(bin, counter, counts);
  if (counted.degrees && tally == Tally::both) counted.degrees->split_to_both(bin, line, counts);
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
