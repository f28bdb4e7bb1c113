// The count engine. It sorts the pairs into bins by distance and counts, per bin and labelling, the pairs
// that the labelling splits. Any kernel of that distance is then a weighted sum of the counts.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "core/near_pairs.hpp"
#include "cpu/bin_totals.hpp"
#include "cpu/parallel.hpp"
#include "cpu/routines.hpp"

namespace flashmmd::cpu {

class TileCounter;

// One for l1 and one for l2; a distance without one is skipped.
using Binnings = std::array<std::optional<Binning>, kDistances>;

enum class Tally : int { split, both };

// Writes one bin's counts for a line of kLineBits labellings, in the order of labelling_at.
using LineReader = std::function<void(int bin, int64_t line, uint64_t* counts)>;

// out[kernel][labelling] = the sum over bins of table[kernel][bin] * count.
void weigh_counts(const Context& context, const LineReader& read_line, int bins, int64_t labellings,
                  const double* table, int64_t kernels, double* out);

// Which ones a count took. None changes its result.
struct Shortcuts {
  bool merged_rows = false;  // duplicates.hpp
  bool packed_rows = false;  // small_integers.hpp
  bool degrees = false;      // degrees.hpp
};

// Everything here is an integer, so nothing depends on the tiles or the threads.
class PairCounts {
 public:
  // With no labellings, this only fills the histograms. `tallies` is 1 for Tally::split alone, else 2.
  // Without `near`, it counts every pair.
  PairCounts(const Context& context, const PointsView& points, const Binnings& binnings,
             const LabelsView& labels, int tallies, const std::optional<NearPairs>& near, bool may_merge);
  ~PairCounts();

  int64_t labellings() const { return labellings_; }
  int tallies() const { return tallies_; }
  const Shortcuts& shortcuts() const { return shortcuts_; }
  int bins(Measure distance) const;
  const SlotHistogram& histogram(Measure distance) const;

  // As LineReader and weigh_counts.
  void read_line(Measure distance, Tally tally, int bin, int64_t line, uint64_t* counts) const;
  void weigh(const Context& context, Measure distance, Tally tally, const double* table, int64_t kernels,
             double* out) const;

 private:
  void count_tiles(const Context& context, const PointsView& points, const LabelsView& labels,
                   const std::optional<NearPairs>& near);
  const BinTotals& totals(Measure distance) const;

  int64_t labellings_;
  int tallies_;
  Shortcuts shortcuts_;
  std::array<std::optional<BinTotals>, kDistances> totals_;
  std::array<std::vector<std::unique_ptr<TileCounter>>, kDistances> by_thread_;
};

}  // namespace flashmmd::cpu
