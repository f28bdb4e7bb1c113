#include "cuda/products.cuh"

#include "cuda/mma.cuh"

namespace flashmmd::cuda {
namespace {

constexpr int kDepth = 16;  // One matrix instruction takes this many coordinates.
// A warp multiplies this many panels, and a block's warps form a grid of this shape.
constexpr int kWarpRowPanels = 2, kWarpColumnPanels = 4;
constexpr int kGridRows = 4, kGridColumns = kBlockWarps / kGridRows;

FLASHMMD_SHARED int64_t steps_of(const PointsView& points) { return ceil_div(points.dims, kDepth); }
FLASHMMD_SHARED int64_t panels_of(const PointsView& points) { return ceil_div(points.rows, kPanelRows); }

// Fragments are [panel][step][high, low][lane]. Each is an A operand, and two B operands (see mma.cuh).
__global__ void split_kernel(int64_t items, PointsView points, uint4* fragments) {
  for_each_item(items, [&](int64_t item) {
    const int64_t lane = item % kWarpThreads, piece = item / kWarpThreads;
    const int64_t row = piece / steps_of(points) * kPanelRows + lane / 4;
    const int64_t k = piece % steps_of(points) * kDepth + lane % 4 * 2;
    uint32_t high[4], low[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int64_t own_row = row + i % 2 * 8, own_k = k + i / 2 * 8;
      const float first = own_k < points.dims ? coordinate<float>(points, own_row, own_k) : 0;
      const float second = own_k + 1 < points.dims ? coordinate<float>(points, own_row, own_k + 1) : 0;
      high[i] = pack_halves(first, second);
      low[i] = pack_halves(first - unpack_half(high[i], 0), second - unpack_half(high[i], 1));
    }
    fragments[2 * piece * kWarpThreads + lane] = make_uint4(high[0], high[1], high[2], high[3]);
    fragments[(2 * piece + 1) * kWarpThreads + lane] = make_uint4(low[0], low[1], low[2], low[3]);
  });
}

__global__ void norms_kernel(int64_t items, PointsView points, float* norms) {
  for_each_item(items, [&](int64_t row) {
    double sum = 0;
    for (int64_t k = 0; k < points.dims; ++k)
      sum += coordinate<double>(points, row, k) * coordinate<double>(points, row, k);
    norms[row] = float(sum);
  });
}

struct Halves {
  uint32_t high[4], low[4];
};

// A panel past the end stands in for itself with the last one, and its products are not stored.
__device__ __forceinline__ Halves load_halves(const uint4* fragments, const PointsView& points, int64_t panel,
                                              int64_t step) {
  const uint4* from =
      fragments + 2 * (smaller(panel, panels_of(points) - 1) * steps_of(points) + step) * kWarpThreads;
  const uint4 high = from[threadIdx.x % kWarpThreads], low = from[kWarpThreads + threadIdx.x % kWarpThreads];
  return {{high.x, high.y, high.z, high.w}, {low.x, low.y, low.z, low.w}};
}

__global__ void __launch_bounds__(kBlockThreads, 1)
    products_kernel(Bands bands, const uint4* row_fragments, const uint4* column_fragments, Products products,
                    int row_tiles) {
  const int warp = threadIdx.x / kWarpThreads, lane = threadIdx.x % kWarpThreads;
  const int index = int(blockIdx.x / row_tiles % bands.count);
  const Band band = bands.list[index];
  // These count panels from the band's first.
  const int64_t down = (blockIdx.x % row_tiles * kGridRows + warp / kGridColumns) * kWarpRowPanels;
  const int64_t across =
      (int64_t(blockIdx.x / row_tiles / bands.count) * kGridColumns + warp % kGridColumns) *
      kWarpColumnPanels;
  const int64_t row_panel = band.row / kPanelRows + down, column_panel = band.column / kPanelRows + across;
  if (row_panel * kPanelRows >= band.row_end || column_panel * kPanelRows >= band.column_end) return;

  float sums[kWarpRowPanels][kWarpColumnPanels][2][4] = {};
#pragma unroll 1
  for (int64_t step = 0; step < steps_of(products.rows); ++step) {
    Halves a[kWarpRowPanels];
#pragma unroll
    for (int m = 0; m < kWarpRowPanels; ++m)
      a[m] = load_halves(row_fragments, products.rows, row_panel + m, step);
#pragma unroll
    for (int n = 0; n < kWarpColumnPanels; ++n) {
      const Halves b = load_halves(column_fragments, products.columns, column_panel + n, step);
#pragma unroll
      for (int piece = 0; piece < 2 * kWarpRowPanels; ++piece) {
        const int m = piece / 2, half = piece % 2;
        // Tensor cores truncate as they add, so each step starts from 0 and is added up outside them.
        float d[4] = {};
        multiply_add(d, a[m].low, b.high[half], b.high[half + 2]);
        multiply_add(d, a[m].high, b.low[half], b.low[half + 2]);
        multiply_add(d, a[m].high, b.high[half], b.high[half + 2]);
#pragma unroll
        for (int i = 0; i < 4; ++i) sums[m][n][half][i] += d[i];
      }
    }
  }

#pragma unroll
  for (int tile = 0; tile < kWarpRowPanels * kWarpColumnPanels; ++tile) {
    const int m = tile / kWarpColumnPanels, n = tile % kWarpColumnPanels;
    if ((row_panel + m) * kPanelRows >= band.row_end || (column_panel + n) * kPanelRows >= band.column_end)
      continue;
    float* corner = products.values +
                    (index * products.height + (down + m) * kPanelRows + lane / 4) * products.pitch +
                    (across + n) * kPanelRows + lane % 4 * 2;
#pragma unroll
    for (int i = 0; i < 8; ++i)
      corner[i % 4 / 2 * 8 * products.pitch + i / 4 * 8 + i % 2] = sums[m][n][i / 4][i % 4];
  }
}

}  // namespace

SplitPoints::SplitPoints(const Session& session, const PointsView& points)
    : fragments_(session, 2 * panels_of(points) * steps_of(points) * kWarpThreads * sizeof(uint4)),
      norms_(session, panels_of(points) * kPanelRows * sizeof(float)) {
  launch_items(session, panels_of(points) * steps_of(points) * kWarpThreads, split_kernel, points,
               fragments_.as<uint4>());
  launch_items(session, panels_of(points) * kPanelRows, norms_kernel, points, norms_.as<float>());
}

void multiply_bands(const Session& session, const Bands& bands, const SplitPoints& rows,
                    const SplitPoints& columns, const Products& products) {
  const int64_t row_tiles = ceil_div(products.height, kGridRows * kWarpRowPanels * kPanelRows);
  const int64_t column_tiles = ceil_div(products.pitch, kGridColumns * kWarpColumnPanels * kPanelRows);
  launch(session, bands.count * row_tiles * column_tiles, products_kernel, bands, rows.fragments(),
         columns.fragments(), products, int(row_tiles));
}

}  // namespace flashmmd::cuda
