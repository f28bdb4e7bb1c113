#include "cpu/duplicates.hpp"

#include <cstring>
#include <string>
#include <unordered_map>
#include <utility>

namespace flashmmd::cpu {
namespace {

constexpr int64_t kMostDistinct = 4096, kFewestCopies = 16;  // on average
constexpr int64_t kMostMergedRows = 1 << 24;                 // a slot's sum of low bits then fits in 64 bits
constexpr int64_t kFirstRepeat = 384;
constexpr int kLanes = 32;  // labellings at a time

struct DistinctRows {
  std::vector<uint16_t> of_row;
  std::vector<uint32_t> copies;
  std::vector<char> panels;

  int64_t size() const { return int64_t(copies.size()); }
};

template <size_t kBytes>
std::optional<DistinctRows> find_distinct(const Context& context, const PointsView& points) {
  const int64_t most = std::min(kMostDistinct, points.rows / kFewestCopies);
  const auto at = [&](int64_t row, int64_t k) { return panel_index(points.dims, row, k) * kBytes; };
  const auto* data = static_cast<const char*>(points.data);
  DistinctRows found;
  std::unordered_map<std::string, uint16_t> numbers;
  std::string bytes(points.dims * kBytes, 0);
  const Context in_order{context.routines, 1, part_of(context, 0, 0).monitor};
  bool has_too_many = false;
  parallel_for(in_order, ceil_div(points.rows, kStripColumns), [&](int64_t item, int) {
    const int64_t end = std::min(points.rows, (item + 1) * kStripColumns);
    for (int64_t row = item * kStripColumns; row < end && !has_too_many; ++row) {
      for (int64_t k = 0; k < points.dims; ++k) std::memcpy(&bytes[k * kBytes], data + at(row, k), kBytes);
      const auto [entry, is_new] = numbers.try_emplace(bytes, uint16_t(found.size()));
      if (is_new) found.copies.push_back(0);
      ++found.copies[entry->second];
      found.of_row.push_back(entry->second);
      // Among so few distinct rows, shuffled ones would have repeated by now.
      has_too_many = found.size() > most || (found.size() == kFirstRepeat && row + 1 == kFirstRepeat);
    }
  });
  if (has_too_many) return std::nullopt;
  found.panels.resize(round_up(found.size(), kPanelRows) * points.dims * kBytes);
  for (const auto& [row, number] : numbers) {
    for (int64_t k = 0; k < points.dims; ++k)
      std::memcpy(&found.panels[at(number, k)], &row[k * kBytes], kBytes);
  }
  return found;
}

// The bin of each pair of distinct rows u <= v, at index(u, v).
struct PairBins {
  int64_t size;
  std::array<std::vector<uint16_t>, kDistances> of;

  int64_t index(int64_t u, int64_t v) const { return u * size - u * (u + 1) / 2 + v; }
};

// Also fills the histograms, and allocates the counts of every bin that has pairs.
PairBins measure_pairs(const Context& context, const PointsView& points, const DistinctRows& rows,
                       const DistanceTotals& totals) {
  const int64_t size = rows.size();
  const CountedPoints distinct{{rows.panels.data(), points.is_float32, size, points.dims}, 0};
  PairBins bins{size, {}};
  SlotMap maps[kDistances] = {};
  for (int d = 0; d < kDistances; ++d) {
    if (!totals[d]) continue;
    maps[d] = totals[d]->slots;
    bins.of[d].resize(size * (size + 1) / 2);
  }
  const int64_t across = ceil_div(size, kStripColumns);
  parallel_for(context, ceil_div(size, kStripRows) * across, [&](int64_t item, int) {
    const int64_t row = item / across * kStripRows, column = row + item % across * kStripColumns;
    if (column >= size) return;
    const Strip strip{row, column, int(std::min<int64_t>(kStripRows, size - row)),
                      int(std::min<int64_t>(kStripColumns, size - column))};
    const Buffer<double> scratch(kDistances * kStripSize);
    const Buffer<uint32_t> all_codes(kDistances * kStripSize);
    StripOutputs<uint32_t> codes{};
    for (int d = 0; d < kDistances; ++d) codes.of[d] = totals[d] ? &all_codes[d * kStripSize] : nullptr;
    context.routines.measure_slots(distinct, strip, scratch.data(), maps, codes);
    for (int d = 0; d < kDistances; ++d) {
      if (!totals[d]) continue;
      const std::lock_guard lock(totals[d]->histogram_lock);
      for (int64_t u = row; u < row + strip.rows; ++u) {
        for (int64_t v = std::max(u, column); v < column + strip.columns; ++v) {
          const uint32_t code = codes.of[d][(u - row) * kStripStride + v - column], slot = code >> kCellShift;
          const uint64_t copies = rows.copies[u],
                         pairs = u == v ? copies * (copies - 1) / 2 : copies * rows.copies[v];
          totals[d]->histogram.pairs[slot] += pairs;
          totals[d]->histogram.low_bits[slot] += pairs * (code & kCellMask);
          totals[d]->counts_of(bins.of[d][bins.index(u, v)] = totals[d]->bin_of_slot[slot]);
        }
      }
    }
  });
  return bins;
}

// For each distinct row, its marked copies under kLanes labellings from `first`.
Buffer<uint32_t> marked_copies(const DistinctRows& rows, const LabelsView& labels, int64_t first) {
  Buffer<uint32_t> marked(rows.size() * kLanes);
  const auto size = int64_t(rows.of_row.size());
  for (int64_t row = 0; row < size; row += kWordRows) {
    const uint64_t* words = labels.words + row / kWordRows * labels.count + first;
    const uint64_t real_rows = ~uint64_t(0) >> std::max<int64_t>(0, row + kWordRows - size);
    for (int lane = 0; lane < std::min<int64_t>(kLanes, labels.count - first); ++lane) {
      for (uint64_t bits = words[lane] & real_rows; bits; bits &= bits - 1) {
        ++marked[rows.of_row[row + __builtin_ctzll(bits)] * kLanes + lane];
      }
    }
  }
  return marked;
}

// Writes the counts of kLanes labellings from `first`.
void count_lanes(const DistinctRows& rows, const PairBins& bins, int distance, const uint32_t* marked,
                 int64_t first, BinTotals& totals) {
  struct Partners {  // of one distinct row, in one bin
    uint32_t all, marked[kLanes];
  };
  struct Counts {
    uint64_t split[kLanes], both[kLanes];
  };
  std::vector<Partners> partners(totals.bins);
  std::vector<Counts> counts(totals.bins);
  std::vector<int> busy;
  for (int64_t u = 0; u < rows.size(); ++u) {
    const uint16_t* bin_of = bins.of[distance].data() + bins.index(u, 0);
    for (int64_t v = u + 1; v < rows.size(); ++v) {
      Partners& to = partners[bin_of[v]];
      if (to.all == 0) busy.push_back(bin_of[v]);
      to.all += rows.copies[v];
      for (int lane = 0; lane < kLanes; ++lane) to.marked[lane] += marked[v * kLanes + lane];
    }
    const uint32_t copies = rows.copies[u], *own = marked + u * kLanes;
    for (int bin : busy) {
      const Partners others = std::exchange(partners[bin], {});
      for (int lane = 0; lane < kLanes; ++lane) {
        counts[bin].split[lane] += uint64_t(own[lane]) * (others.all - others.marked[lane]) +
                                   uint64_t(copies - own[lane]) * others.marked[lane];
        counts[bin].both[lane] += uint64_t(own[lane]) * others.marked[lane];
      }
    }
    busy.clear();
    for (int lane = 0; lane < kLanes; ++lane) {
      counts[bin_of[u]].split[lane] += uint64_t(own[lane]) * (copies - own[lane]);
      counts[bin_of[u]].both[lane] += uint64_t(own[lane]) * (own[lane] - 1) / 2;
    }
  }
  for (int bin = 0; bin < totals.bins; ++bin) {
    if (!totals.counts[bin]) continue;
    uint64_t* line = &totals.counts[bin][first / kLineBits * totals.tallies * kLineBits];
    for (int lane = 0; lane < kLanes; ++lane) {
      const int position = position_of(int(first % kLineBits) + lane);
      line[position] = counts[bin].split[lane];
      if (totals.tallies == 2) line[kLineBits + position] = counts[bin].both[lane];
    }
  }
}

}  // namespace

bool count_by_distinct_rows(const Context& context, const PointsView& points, const LabelsView& labels,
                            const DistanceTotals& totals) {
  if (points.rows > kMostMergedRows) return false;
  const auto rows = (points.is_float32 ? find_distinct<4> : find_distinct<8>)(context, points);
  if (!rows) return false;
  const PairBins bins = measure_pairs(part_of(context, 0, 0), points, *rows, totals);
  parallel_for(context, ceil_div(labels.count, kLanes), [&](int64_t item, int) {
    const Buffer<uint32_t> marked = marked_copies(*rows, labels, item * kLanes);
    for (int d = 0; d < kDistances; ++d) {
      if (totals[d]) count_lanes(*rows, bins, d, marked.data(), item * kLanes, *totals[d]);
    }
  });
  return true;
}

}  // namespace flashmmd::cpu
