// What the count engine's threads share for one distance.
#pragma once

#include <algorithm>
#include <mutex>
#include <optional>
#include <vector>

#include "cpu/buffer.hpp"
#include "cpu/degrees.hpp"
#include "cpu/pair_queues.hpp"

namespace flashmmd::cpu {

struct Binning {
  SlotMap slots;
  std::vector<uint32_t> first_slots;  // of each bin: ascending, from 0
};

struct BinTotals {
  explicit BinTotals(const Binning& binning)
      : slots(binning.slots),
        bins(int(binning.first_slots.size())),
        bin_of_slot(slots.size()),
        histogram{std::vector<uint64_t>(bin_of_slot.size()), std::vector<uint64_t>(bin_of_slot.size())},
        counts(bins),
        bin_locks(bins) {
    for (int bin = 0; bin < bins; ++bin) {
      const size_t end = bin + 1 < bins ? binning.first_slots[bin + 1] : bin_of_slot.size();
      std::fill(bin_of_slot.begin() + binning.first_slots[bin], bin_of_slot.begin() + end, uint16_t(bin));
    }
  }

  // A bin's counts, as [line][tally][position]. They are allocated on first use.
  uint64_t* counts_of(int bin) {
    if (!counts[bin]) counts[bin] = Buffer<uint64_t>(lines * tallies * kLineBits);
    return counts[bin].data();
  }

  SlotMap slots;
  int bins, tallies = 1;  // those that are counted; degrees may stand in for the second
  int64_t lines = 0;
  std::vector<uint16_t> bin_of_slot;
  SlotHistogram histogram;
  std::mutex histogram_lock;
  std::vector<Buffer<uint64_t>> counts;
  std::vector<std::mutex> bin_locks;
  std::optional<Degrees> degrees;
};

}  // namespace flashmmd::cpu
