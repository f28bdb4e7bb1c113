#include "cpu/label_rows.hpp"

#include <algorithm>

namespace flashmmd::cpu {

static_assert(kMostBandLines <= 2, "a band's lines must be a power of two");

LabelRows::LabelRows(const Context& context, const TileGrid& grid, const LabelsView& labels)
    : edge_(grid.edge),
      lines_(int(ceil_div(labels.count, kLineBits))),
      band_lines_(std::clamp(lines_, 1, context.routines.band_lines)),
      words_(grid.per_side() * bands() * (edge_ + 1) * row_words()) {
  parallel_for(context, ceil_div(grid.rows, kWordRows), [&](int64_t item, int) {
    const int64_t row = item * kWordRows;
    for (int line = 0; line < lines_; ++line) {
      const uint64_t* from = labels.words + item * labels.count + line * kLineBits;
      uint64_t padded[kLineBits];
      if (const int64_t left = labels.count - line * kLineBits; left < kLineBits) {
        std::fill(std::copy_n(from, left, padded), padded + kLineBits, 0);
        from = padded;
      }
      uint64_t* to = tile(row, line / band_lines_) + row % edge_ * row_words();
      context.routines.transpose_line(from, to + line % band_lines_ * kLineBytes / 8, row_words());
    }
  });
}

}  // namespace flashmmd::cpu
