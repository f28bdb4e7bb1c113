// Cuts a tile into strips.
#pragma once

#include <algorithm>

#include "core/tiles.hpp"
#include "cpu/routines.hpp"

namespace flashmmd::cpu {

// On the diagonal, each strip starts at its own first row, as the columns before it hold no pair i < j.
template <class Visit>
void for_each_strip(const TileGrid& grid, const Tile& tile, Visit visit) {
  const int64_t row_end = tile.row + grid.extent(tile.row),
                column_end = tile.column + grid.extent(tile.column);
  for (int64_t row = tile.row; row < row_end; row += kStripRows) {
    const int64_t column = std::max(row, tile.column);
    visit(Strip{row, column, int(std::min<int64_t>(kStripRows, row_end - row)), int(column_end - column)});
  }
}

}  // namespace flashmmd::cpu
