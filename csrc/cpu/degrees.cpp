#include "cpu/degrees.hpp"

#include <algorithm>
#include <cstring>

namespace flashmmd::cpu {
namespace {

constexpr int64_t kMostBytes = 24 << 20;
static_assert(kMostRegionRows <= UINT16_MAX && kMostRegionRows * kMostRegionRows <= UINT32_MAX,
              "a degree, or the sum of a region's, would overflow");

using Group = uint16_t __attribute__((vector_size(2 * kDegreeBins)));
constexpr int kPairedBins = 2 * kDegreeBins;  // as add_degrees takes them

}  // namespace

int64_t Degrees::most_rows(int bins) {
  return std::min<int64_t>(kMostRegionRows, kMostBytes / sizeof(uint16_t) / round_up(bins, kPairedBins));
}

double Degrees::cycles(int bins, int64_t labellings, double partners) {
  constexpr double kPerPair = 2.5, kPerProduct = 1.0 / 64, kPerSum = 3;
  const double products = double(bins) * double(labellings) / (partners / 2);
  return kPerPair + products * (kPerProduct + kPerSum / partners);
}

Degrees::Degrees(const LabelsView& labels, int bins, int tile_edge, int64_t region_rows, int row_words)
    : labels_(labels),
      groups_(2 * ceil_div(bins, kPairedBins)),
      edge_(tile_edge),
      offset_shift_(__builtin_ctz(row_words)),
      padded_labellings_(round_up(labels.count, kLineBits)),
      degrees_((ceil_div(region_rows, edge_) * groups_ + 1) * edge_ * kDegreeBins),
      locks_(ceil_div(region_rows, edge_) * groups_),
      sums_(groups_ * kDegreeBins * padded_labellings_) {}

Degrees::StripDegrees::StripDegrees(int bins) : degrees_(round_up(bins, kPairedBins) * kStripRows) {}

void Degrees::StripDegrees::begin_row(const PairQueues& queues) { before_ = queues.ends(); }

void Degrees::StripDegrees::end_row(int row, const PairQueues& queues) {
  uint16_t* __restrict degrees = &degrees_[row * round_up(int64_t(before_.size()), kPairedBins)];
  const uint32_t* after = queues.ends().data();
  for (size_t bin = 0; bin < before_.size(); ++bin) degrees[bin] = uint16_t(after[bin] - before_[bin]);
}

void Degrees::add_rows(const Region& region, const Strip& strip, StripDegrees& own) {
  const int64_t position = region.position(strip.row), block = position / edge_;
  for (int group = 0; group < groups_; ++group) {
    uint16_t* __restrict to = table(block, group) + position % edge_ * kDegreeBins;
    const std::lock_guard lock(locks_[block * groups_ + group]);
    for (int r = 0; r < strip.rows; ++r, to += kDegreeBins) {
      uint16_t* __restrict from = &own.degrees_[(r * groups_ + group) * kDegreeBins];
      __builtin_prefetch(to + edge_ * kDegreeBins);
      Group sum, added;
      std::memcpy(&sum, to, sizeof(sum));
      std::memcpy(&added, from, sizeof(added));
      sum += added;
      std::memcpy(to, &sum, sizeof(sum));
      std::memset(from, 0, sizeof(added));
    }
  }
}

void Degrees::add_columns(const Region& region, const Tile& tile, const PairQueues& queues,
                          const std::vector<int>& bins) {
  const int64_t block = region.position(tile.column) / edge_;
  const int shift = offset_shift_;
  for (auto bin = bins.begin(); bin != bins.end();) {
    const int group = *bin / kDegreeBins;
    const std::lock_guard lock(locks_[block * groups_ + group]);
    for (; bin != bins.end() && *bin / kDegreeBins == group; ++bin) {
      // The next group's table, a share for each bin of this one.
      const uint16_t* upcoming = table(block, group + 1) + *bin % kDegreeBins * edge_;
      for (int i = 0; i < edge_; i += kLineBytes / 2) __builtin_prefetch(upcoming + i);
      uint16_t* degrees = table(block, group) + *bin % kDegreeBins;
      const PairOffsets *pairs = queues.pairs(*bin), *end = pairs + queues.size(*bin);
#pragma GCC unroll 8
      for (; pairs < end; ++pairs) ++degrees[(size_t(pairs->column) >> shift) * kDegreeBins];
    }
  }
}

void Degrees::finish(const Context& context, const Region& region) {
  parallel_for(context, groups_ / 2, [&](int64_t item, int) {
    const Buffer<uint32_t> sums(padded_labellings_ * kPairedBins);
    for (int64_t position = 0; position < region.size(); position += kWordRows) {
      uint16_t* first = table(position / edge_, 2 * int(item)) + position % edge_ * kDegreeBins;
      uint16_t* second = first + edge_ * kDegreeBins;
      const uint64_t* marks = labels_.words + region.row_at(position) / kWordRows * labels_.count;
      context.routines.add_degrees(first, second, marks, labels_.count, sums.data());
      for (uint16_t* degrees : {first, second}) std::fill_n(degrees, kWordRows * kDegreeBins, 0);
    }
    for (int64_t line = 0; line < padded_labellings_; line += kLineBits) {
      for (int g = 0; g < kPairedBins; ++g) {
        uint64_t* to = &sums_[(item * kPairedBins + g) * padded_labellings_ + line];
        for (int p = 0; p < kLineBits; ++p) to[p] += sums[(line + labelling_at(p)) * kPairedBins + g];
      }
    }
  });
}

void Degrees::split_to_both(int bin, int64_t line, uint64_t* counts) const {
  const uint64_t* sums = &sums_[bin * padded_labellings_ + line * kLineBits];
  for (int p = 0; p < kLineBits; ++p) counts[p] = (sums[p] - counts[p]) / 2;
}

}  // namespace flashmmd::cpu
