// Labels laid out for the count engine: each row is a string of bits, one per labelling.
#pragma once

#include "core/tiles.hpp"
#include "cpu/buffer.hpp"
#include "cpu/parallel.hpp"
#include "cpu/routines.hpp"

namespace flashmmd::cpu {

// The strings are cut into bands of a few cache lines, so that one band of two tiles stays in cache. Each
// tile's rows are followed by a row of zeros, which padding pairs point to.
class LabelRows {
 public:
  LabelRows(const Context& context, const TileGrid& grid, const LabelsView& labels);

  int lines() const { return lines_; }
  int bands() const { return ceil_div(lines_, band_lines_); }
  int first_line(int band) const { return band * band_lines_; }
  int lines_in(int band) const { return smaller(band_lines_, lines_ - first_line(band)); }
  int row_words() const { return band_lines_ * kLineBytes / 8; }       // a power of two
  uint16_t zero_row() const { return uint16_t(edge_ * row_words()); }  // as in PairOffsets

  // The tile that starts at `first_row`.
  uint64_t* tile(int64_t first_row, int band) const {
    return &words_[(first_row / edge_ * bands() + band) * (edge_ + 1) * row_words()];
  }

 private:
  int edge_, lines_, band_lines_;
  Buffer<uint64_t> words_;
};

}  // namespace flashmmd::cpu
