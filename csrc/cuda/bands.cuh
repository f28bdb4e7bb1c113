// How the table engine deals out pairs. A band is a piece of a rectangle, and a thread takes one column of
// one band. It meets the band's rows a panel at a time, and its whole warp reads the same panel, so that
// load is a broadcast. Threads share nothing, and never wait for each other.
#pragma once

#include "cuda/launch.cuh"
#include "cuda/math.cuh"
#include "cuda/table.hpp"

namespace flashmmd::cuda {

struct Band : Rectangle {
  int64_t rectangle;  // The number of the rectangle that it was cut from.
};

// The bands of one launch.
struct Bands {
  const Band* list;
  int count;
  int64_t height, width;  // No band is larger.
  int64_t features;
  double* sums;  // This is [band][feature][column - band.column].
  Pairs pairs;
  const double *row_weights, *column_weights;

  int64_t blocks() const { return count * ceil_div(width, kBlockThreads); }
};

// One thread's part of a band. Rows are counted in 32 bits, which spares the hot loops some registers.
struct BandColumn {
  int index, column;
  int row, row_end;  // These rows pair with the column. A thread beyond the band's columns has none.

  // Neighbouring blocks take the same columns of different bands, so that they share them in the cache.
  __device__ __forceinline__ explicit BandColumn(const Bands& bands) : index(int(blockIdx.x % bands.count)) {
    const Band& band = bands.list[index];
    const int64_t place = band.column + int64_t(blockIdx.x / bands.count) * kBlockThreads + threadIdx.x;
    column = int(smaller(place, band.column_end));
    row = int(band.row);
    row_end = place >= band.column_end
                  ? 0
                  : int(bands.pairs == Pairs::ascending ? smaller(band.row_end, place) : band.row_end);
  }

  __device__ __forceinline__ uint32_t first_panel() const { return uint32_t(row) / kPanelRows * kPanelRows; }

  // Bit r says whether the pair with row first + r counts.
  __device__ __forceinline__ uint32_t real_pairs(const Bands& bands, int first) const {
    const auto below = [&](int end) { return (1u << smaller(larger(end - first, 0), kPanelRows)) - 1; };
    const uint32_t own = bands.pairs == Pairs::distinct ? below(column + 1) & ~below(column) : 0;
    return below(row_end) & ~below(row) & ~own;
  }

  // This column's sum of a feature. The next feature's follows `bands.width` later.
  __device__ __forceinline__ double* sum_of(const Bands& bands, int64_t feature) const {
    return bands.sums + (index * bands.features + feature) * bands.width +
           (column - bands.list[index].column);
  }

  __device__ __forceinline__ double weight(const Bands& bands) const {
    return bands.column_weights ? bands.column_weights[column] : 1;
  }
};

// A source gives one column's measures against a panel of rows. `second` is the squared Euclidean distance
// or the inner product. This one reads the coordinates.
template <class T>
struct Coordinates {
  using Real = T;
  PointsView rows, columns;

  template <bool kAbsolute, bool kSquares, bool kProducts>
  __device__ __forceinline__ void measure(const Bands&, const BandColumn& own, uint32_t first,
                                          Real (&l1)[kPanelRows], Real (&second)[kPanelRows]) const {
    struct alignas(16) Panel {
      Real rows[kPanelRows];
    };
    const Panel* panels = static_cast<const Panel*>(rows.data) + first / kPanelRows * rows.dims;
    const Real* coordinates = static_cast<const Real*>(columns.data) + panel_index(rows.dims, own.column, 0);
#pragma unroll
    for (int r = 0; r < kPanelRows; ++r) l1[r] = second[r] = 0;
#pragma unroll 2
    for (const Panel* end = panels + rows.dims; panels < end; coordinates += kPanelRows) {
      const Panel panel = *panels++;
      const Real y = *coordinates;
#pragma unroll
      for (int r = 0; r < kPanelRows; ++r) {
        const Real gap = panel.rows[r] - y;
        if (kAbsolute) l1[r] += std::fabs(gap);
        if (kSquares) second[r] = std::fma(gap, gap, second[r]);
        if (kProducts) second[r] = std::fma(panel.rows[r], y, second[r]);
      }
    }
  }
};

}  // namespace flashmmd::cuda
