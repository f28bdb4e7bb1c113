// The count engine's sort: one thread's queues of a tile's pairs, one for each bin of a distance.
#pragma once

#include <vector>

#include "cpu/buffer.hpp"
#include "cpu/routines.hpp"

namespace flashmmd::cpu {

// Per slot, the number of pairs and the sum of their keys' low 16 bits.
struct SlotHistogram {
  std::vector<uint64_t> pairs, low_bits;
};

constexpr int kLargestTile = 1024;

class PairQueues {
 public:
  // The histogram must be moved out after this many tiles at most.
  static constexpr int kMostTiles = 15;

  PairQueues(const std::vector<uint16_t>& bin_of_slot, int bins, int tile_edge);

  // Queues at most kStripColumns pairs of one row, given their codes from measure_slots. Their column offsets
  // rise by `step` from those of `first`. Call make_room first.
  void add_row(const uint32_t* codes, int count, PairOffsets first, uint32_t step);

  // Calls empty(bin) for any queue that another row of `count` pairs might overflow.
  template <class Empty>
  void make_room(int count, Empty empty) {
    if (count <= room_) return;
    if (measure_room(); count <= room_) return;
    for (int bin = 0; bin < bins_; ++bin) {
      if (size(bin) + edge_ > capacity()) empty(bin);
    }
    measure_room();
  }

  PairOffsets* pairs(int bin) const { return &pairs_[starts_[bin]]; }
  int size(int bin) const { return int(ends_[bin] - starts_[bin]); }
  const std::vector<uint32_t>& ends() const { return ends_; }
  void clear(int bin) { ends_[bin] = starts_[bin]; }

  void move_histogram_to(SlotHistogram& total);

 private:
  int capacity() const { return stride_ - kQueueSlack; }
  void measure_room();

  const std::vector<uint16_t>& bin_of_slot_;
  int bins_, edge_, stride_, room_ = 0;  // every queue has room for so many more
  Buffer<PairOffsets> pairs_;
  std::vector<uint32_t> starts_, ends_;
  Buffer<uint64_t> histogram_;
};

}  // namespace flashmmd::cpu
