// Numbers the square tiles on or above the diagonal of the matrix of pairs, so that a share of the work is
// a range of integers.
#pragma once

#include <cstdint>

#include "core/portable.hpp"

namespace flashmmd {

struct Tile {
  int64_t row, column;  // of its first pair
};

struct TileGrid {
  int64_t rows;
  int edge;

  FLASHMMD_SHARED int64_t per_side() const { return ceil_div(rows, edge); }
  FLASHMMD_SHARED int64_t size() const { return per_side() * (per_side() + 1) / 2; }

  // How many rows a tile that starts at `first` spans.
  FLASHMMD_SHARED int extent(int64_t first) const { return int(smaller<int64_t>(edge, rows - first)); }

  // Column by column: the index is c (c + 1) / 2 + r, with r <= c.
  FLASHMMD_SHARED Tile operator[](int64_t index) const {
    int64_t low = 0, high = per_side();
    while (high - low > 1) {
      const int64_t middle = (low + high) / 2;
      (middle * (middle + 1) / 2 <= index ? low : high) = middle;
    }
    return {(index - low * (low + 1) / 2) * edge, low * edge};
  }
};

// One of `parts` nearly equal ranges of tiles or strips.
struct Share {
  int64_t part = 0, parts = 1;

  int64_t first(int64_t total) const { return total / parts * part + smaller(part, total % parts); }
  int64_t size(int64_t total) const { return total / parts + (part < total % parts); }
};

}  // namespace flashmmd
