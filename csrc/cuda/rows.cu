#include <cmath>

#include "cuda/launch.cuh"
#include "cuda/rows.hpp"

namespace flashmmd::cuda {
namespace {

template <class Real>
__global__ void take_kernel(int64_t items, PointsView points, const int64_t* rows, int64_t count,
                            Real* panels) {
  for_each_item(items, [&](int64_t item) {
    const int64_t k = item / kPanelRows % points.dims;
    const int64_t place = item / kPanelRows / points.dims * kPanelRows + item % kPanelRows;
    panels[item] =
        place < count ? static_cast<const Real*>(points.data)[panel_index(points.dims, rows[place], k)] : 0;
  });
}

template <class Real>
__global__ void normalise_kernel(int64_t items, Real* values, int64_t columns, Tally* first_zero) {
  for_each_item(items, [&](int64_t row) {
    Real* own = values + row * columns;
    double largest = 0, squares = 0;
    for (int64_t k = 0; k < columns; ++k) largest = larger(largest, std::fabs(double(own[k])));
    if (largest == 0) return void(atomicMin(first_zero, Tally(row)));
    // Dividing by the largest value first keeps the squares from overflowing or vanishing.
    for (int64_t k = 0; k < columns; ++k) squares += (own[k] / largest) * (own[k] / largest);
    for (int64_t k = 0; k < columns; ++k) own[k] = Real(own[k] / largest / std::sqrt(squares));
  });
}

constexpr int kSide = 16, kPerThread = 4, kTile = kSide * kPerThread, kStageRows = 16;
static_assert(kSide * kSide == kBlockThreads);

// A block takes one tile of the result, and each of its threads 4 x 4 entries.
__global__ void __launch_bounds__(kBlockThreads)
    outer_products_kernel(RowsView rows, int64_t first, int64_t stop, const double* origin, double scale,
                          double* sums) {
  __shared__ double staged[2][kStageRows][kTile];
  const int64_t size = rows.columns + 1, tiles = ceil_div(size, kTile);
  const int64_t top = blockIdx.x / tiles * kTile, left = blockIdx.x % tiles * kTile;
  if (left < top) return;
  const int down = threadIdx.x / kSide, across = threadIdx.x % kSide;
  double own[kPerThread][kPerThread] = {};
  for (int64_t start = first; start < stop; start += kStageRows) {
    __syncthreads();  // The last stage has been read.
    for (int e = threadIdx.x; e < 2 * kStageRows * kTile; e += kBlockThreads) {
      const int side = e / (kStageRows * kTile), r = e / kTile % kStageRows;
      const int64_t row = start + r, k = (side ? left : top) + e % kTile - 1;
      double value = row < stop && k < rows.columns;
      if (value != 0 && k >= 0)
        value = (load_real<double>(rows.data, rows.is_float32, row * rows.columns + k) - origin[k]) * scale;
      staged[side][r][e % kTile] = value;
    }
    __syncthreads();
    for (int r = 0; r < kStageRows; ++r) {
#pragma unroll
      for (int e = 0; e < kPerThread * kPerThread; ++e) {
        const int i = e / kPerThread, j = e % kPerThread;
        own[i][j] += staged[0][r][down + i * kSide] * staged[1][r][across + j * kSide];
      }
    }
  }
#pragma unroll
  for (int e = 0; e < kPerThread * kPerThread; ++e) {
    const int64_t i = top + down + e / kPerThread * kSide, j = left + across + e % kPerThread * kSide;
    if (i <= j && j < size) sums[j * size + i] = sums[i * size + j] += own[e / kPerThread][e % kPerThread];
  }
}

}  // namespace

void take_points(const Session& session, const PointsView& points, const int64_t* rows, int64_t count,
                 void* panels) {
  const DeviceVector<int64_t> chosen(session, count, rows);
  const int64_t items = round_up(count, kPanelRows) * points.dims;
  points.is_float32 ? launch_items(session, items, take_kernel<float>, points, chosen.data(), count,
                                   static_cast<float*>(panels))
                    : launch_items(session, items, take_kernel<double>, points, chosen.data(), count,
                                   static_cast<double*>(panels));
  session.synchronise();
}

int64_t normalise_rows(const Session& session, const RowsView& rows) {
  Tally row = ~Tally(0);
  const DeviceVector<Tally> first_zero(session, 1, &row);
  rows.is_float32 ? launch_items(session, rows.rows, normalise_kernel<float>, static_cast<float*>(rows.data),
                                 rows.columns, first_zero.data())
                  : launch_items(session, rows.rows, normalise_kernel<double>,
                                 static_cast<double*>(rows.data), rows.columns, first_zero.data());
  first_zero.download(&row);
  return int64_t(row);
}

void sum_outer_products(const Session& session, const RowsView& rows, int64_t first, int64_t stop,
                        const double* origin, double unit, double* sums) {
  constexpr int64_t kLaunchRows = 16384;
  const int64_t size = rows.columns + 1, tiles = ceil_div(size, kTile);
  const DeviceVector<double> device_origin(session, rows.columns, origin), device_sums(session, size * size);
  in_short_launches(session, stop - first, kLaunchRows, [&](int64_t done, int64_t count) {
    launch(session, tiles * tiles, outer_products_kernel, rows, first + done, first + done + count,
           device_origin.data(), 1 / unit, device_sums.data());
  });
  device_sums.download(sums);
}

}  // namespace flashmmd::cuda
