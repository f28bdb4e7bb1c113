// Groups the count engine's tiles into large squares, so that what it holds per row stays bounded.
#pragma once

#include <algorithm>
#include <vector>

#include "core/near_pairs.hpp"
#include "core/tiles.hpp"

namespace flashmmd::cpu {

constexpr int64_t kMostRegionRows = (1 << 16) - 1;

// The pairs within some rows, or between those and some later ones: the columns.
struct Region {
  int64_t row, rows, column, columns;  // no columns on the diagonal

  int64_t size() const { return rows + columns; }

  // Of all the pairs of so many rows.
  double share_of(int64_t all_rows) const {
    return double(rows) * double(columns ? 2 * columns : rows) / (double(all_rows) * double(all_rows));
  }

  // Its rows are numbered from 0, and then its columns.
  int64_t position(int64_t pooled) const {
    return pooled < row + rows ? pooled - row : rows + pooled - column;
  }
  int64_t row_at(int64_t position) const {
    return position < rows ? row + position : column + position - rows;
  }

  // Those that may hold near pairs, row by row.
  std::vector<Tile> tiles(int edge, const NearPairs& near) const {
    const int64_t first = columns ? column : row, last = columns ? column + columns : row + rows;
    std::vector<Tile> found;
    for (int64_t r = row; r < std::min(row + rows, near.leading_rows); r += edge) {
      const int64_t start = std::max(first, near.first_partner(r) / edge * edge);
      const int64_t end = std::min(last, near.partners_end(r + edge - 1));
      for (int64_t c = start; c < end; c += edge) found.push_back({r, c});
    }
    return found;
  }
};

// Regions of whole tiles, of at most `most_rows` rows each.
class Regions {
 public:
  Regions(const TileGrid& tiles, int64_t most_rows) : grid_{tiles.rows, int(tiles.rows)} {
    if (tiles.rows <= most_rows) return;
    const int64_t parts = ceil_div(tiles.per_side(), std::max<int64_t>(1, most_rows / 2 / tiles.edge));
    grid_.edge = int(ceil_div(tiles.per_side(), parts) * tiles.edge);
  }

  int64_t size() const { return grid_.size(); }
  int64_t edge() const { return grid_.edge; }
  int64_t widest() const { return std::min(grid_.rows, 2 * edge()); }

  Region operator[](int64_t index) const {
    const Tile at = grid_[index];
    return {at.row, grid_.extent(at.row), at.column, at.row == at.column ? 0 : grid_.extent(at.column)};
  }

 private:
  TileGrid grid_;
};

}  // namespace flashmmd::cpu
