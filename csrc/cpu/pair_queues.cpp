#include "cpu/pair_queues.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace flashmmd::cpu {
namespace {

// The histogram keeps a count above this bit and the keys' low bits below it: one addition per pair.
constexpr int kPairCountShift = 40;
static_assert(PairQueues::kMostTiles * kLargestTile * kLargestTile < 1 << (64 - kPairCountShift));

// A queue that fills before its tile ends is counted with cold caches, so it holds several times its share.
// The stride is an odd number of cache lines, which spreads the queues over the cache.
int queue_stride(int bins, int tile_edge) {
  const int pairs = tile_edge * tile_edge,
            size = std::max(std::min(4 * pairs / bins, pairs / 128), tile_edge);
  return round_up(size + tile_edge + kQueueSlack, 2 * kPairGroup) + kPairGroup;
}

}  // namespace

PairQueues::PairQueues(const std::vector<uint16_t>& bin_of_slot, int bins, int tile_edge)
    : bin_of_slot_(bin_of_slot),
      bins_(bins),
      edge_(tile_edge),
      stride_(queue_stride(bins, tile_edge)),
      pairs_(int64_t(bins) * stride_),
      starts_(bins),
      histogram_(int64_t(bin_of_slot.size())) {
  for (int bin = 0; bin < bins; ++bin) starts_[bin] = uint32_t(bin * stride_);
  ends_ = starts_;
}

// Two loops are faster than one: the processor holds loads back behind stores whose address it awaits.
void PairQueues::add_row(const uint32_t* codes, int count, PairOffsets first, uint32_t step) {
  uint64_t* __restrict histogram = histogram_.data();
  const uint16_t* __restrict bin_of_slot = bin_of_slot_.data();
  uint32_t* __restrict ends = ends_.data();
  uint32_t places[kStripColumns];
#pragma GCC unroll 8
  for (int i = 0; i < count; ++i) {
    const uint32_t code = codes[i], slot = code >> kCellShift;
    places[i] = ends[bin_of_slot[slot]]++;
    histogram[slot] += (uint64_t(1) << kPairCountShift) + (code & kCellMask);
  }
  static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "`pair` is stored as a PairOffsets");
  PairOffsets* __restrict pairs = pairs_.data();
  uint32_t pair = first.row | uint32_t(first.column) << 16;
#pragma GCC unroll 8
  for (int i = 0; i < count; ++i, pair += step << 16) {
    PairOffsets* to = pairs + places[i];
    std::memcpy(to, &pair, sizeof(pair));
    __builtin_prefetch(to + 4);  // there are too many queues for the processor to foresee their next lines
  }
  room_ -= count;
}

void PairQueues::measure_room() {
  int16_t longest = 0;  // the only width whose maximum every x86 processor takes in one instruction
  for (int bin = 0; bin < bins_; ++bin) longest = std::max(longest, int16_t(size(bin)));
  room_ = capacity() - longest;
}

void PairQueues::move_histogram_to(SlotHistogram& total) {
  for (size_t slot = 0; slot < bin_of_slot_.size(); ++slot) {
    if (histogram_[slot] == 0) continue;
    const uint64_t both = std::exchange(histogram_[slot], 0);
    total.pairs[slot] += both >> kPairCountShift;
    total.low_bits[slot] += both & ((uint64_t(1) << kPairCountShift) - 1);
  }
}

}  // namespace flashmmd::cpu
