// A row's degree in a bin is its number of pairs there. Over a labelling's marked rows, the degrees add up
// to the pairs with one row marked plus twice those with both: so the second tally needs no count of its own.
#pragma once

#include <mutex>
#include <vector>

#include "cpu/buffer.hpp"
#include "cpu/pair_queues.hpp"
#include "cpu/parallel.hpp"
#include "cpu/regions.hpp"

namespace flashmmd::cpu {

// Holds the degrees of one region at a time, for all threads.
class Degrees {
 public:
  // One thread's, for the rows of a strip. They are read off the queues' growth.
  class StripDegrees {
   public:
    explicit StripDegrees(int bins);
    void begin_row(const PairQueues& queues);
    void end_row(int row, const PairQueues& queues);

   private:
    friend class Degrees;
    std::vector<uint32_t> before_;
    Buffer<uint16_t> degrees_;  // [row][bin]
  };

  // The most rows that a region should span.
  static int64_t most_rows(int bins);

  // Roughly, per pair. A row has `partners` pairs within its region.
  static double cycles(int bins, int64_t labellings, double partners);

  Degrees(const LabelsView& labels, int bins, int tile_edge, int64_t region_rows, int row_words);

  // A pair is taken in twice: with its strip for its first row, and with its queue for the second.
  void add_rows(const Region& region, const Strip& strip, StripDegrees& own);
  void add_columns(const Region& region, const Tile& tile, const PairQueues& queues,
                   const std::vector<int>& bins);

  // Adds the region's degrees to the labellings' sums, and clears them.
  void finish(const Context& context, const Region& region);

  // Turns a line of counts of split pairs, in the order of labelling_at, into those with both rows marked.
  void split_to_both(int bin, int64_t line, uint64_t* counts) const;

 private:
  // Of the kDegreeBins bins of `group`, for one tile's rows. A spare one follows the last, for prefetches.
  uint16_t* table(int64_t block, int group) const {
    return &degrees_[(block * groups_ + group) * edge_ * kDegreeBins];
  }

  LabelsView labels_;  // the caller's, until the last `finish`
  int groups_, edge_, offset_shift_;
  int64_t padded_labellings_;
  Buffer<uint16_t> degrees_;
  std::vector<std::mutex> locks_;  // one for each table
  Buffer<uint64_t> sums_;          // [bin][line][position]
};

}  // namespace flashmmd::cpu
