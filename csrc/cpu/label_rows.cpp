#include "cpu/label_rows.hpp"

#include <algorithm>

#include "cpu/transpose.hpp"

namespace flashmmd::cpu {
namespace {

static_assert((kStripColumns + 1) * kMostBandLines * kLineBytes / 8 <= UINT16_MAX,
              "PairOffsets would overflow");

}  // namespace

LabelRows::LabelRows(const Context& context, const TileGrid& grid, const LabelsView& labels)
    : edge_(grid.edge),
      lines_(int(ceil_div(labels.count, kLineBits))),
      band_lines_(std::clamp(lines_, 1, context.routines.band_lines)),
      words_(grid.per_side() * bands() * (edge_ + 1) * row_words()) {
  parallel_for(context, ceil_div(grid.rows, kWordRows), [&](int64_t item, int) {
    const int64_t row = item * kWordRows;
    for (int word = 0; word * 64 < labels.count; ++word) {
      uint64_t square[kWordRows] = {};
      const int64_t first = word * 64;
      std::copy_n(labels.words + item * labels.count + first, std::min<int64_t>(64, labels.count - first),
                  square);
      transpose_bits<64>(square);
      uint64_t* to = tile(row, word / row_words()) + row % edge_ * row_words() + word % row_words();
      for (int r = 0; r < kWordRows; ++r) to[r * row_words()] = square[r];
    }
  });
}

}  // namespace flashmmd::cpu
