// A strip is half a tile: 64 x 128 pairs, which one block holds in registers. Each thread has one row and 32
// consecutive columns, so its labels are one 32-bit word.
#pragma once

#include "core/kernels.hpp"
#include "core/labels.hpp"
#include "core/points.hpp"
#include "core/tiles.hpp"
#include "cuda/launch.cuh"
#include "cuda/math.cuh"

namespace flashmmd::cuda {

constexpr int kStripRows = kWordRows;
constexpr int kStripColumns = 128;
constexpr int kStripPairs = kStripRows * kStripColumns;
constexpr int kThreadPairs = 32;
constexpr int kRowThreads = kStripColumns / kThreadPairs;
static_assert(kThreadPairs * kBlockThreads == kStripPairs);

// Numbers the strips that cover the pairs i < j.
struct StripGrid {
  int64_t rows;

  FLASHMMD_SHARED int64_t size() const {
    const bool last_is_empty = (rows - 1) % kStripColumns < kStripRows;
    return 2 * TileGrid{rows, kStripColumns}.size() - last_is_empty;
  }

  FLASHMMD_SHARED Tile operator[](int64_t index) const {
    const Tile tile = TileGrid{rows, kStripColumns}[index / 2];
    return {tile.row + index % 2 * kStripRows, tile.column};
  }
};

// The rows are dealt out so that the four lanes that share a labelling in a tensor-core result each cover
// 16 consecutive rows.
__device__ __forceinline__ int row_of_thread(int thread) {
  const int warp = thread / kWarpThreads, group = thread % kWarpThreads / kRowThreads;
  return group / 2 * 16 + 2 * warp + group % 2;
}

__device__ __forceinline__ int column_of_thread(int thread) { return thread % kRowThreads * kThreadPairs; }

// Bit c says whether this thread's pair c has i < j < rows.
__device__ __forceinline__ uint32_t real_pairs(const Tile& strip, int64_t rows) {
  const int64_t row = strip.row + row_of_thread(threadIdx.x),
                first = strip.column + column_of_thread(threadIdx.x);
  const auto below = [](int64_t count) { return count >= 32 ? ~0u : count <= 0 ? 0u : (1u << count) - 1; };
  return below(rows - first) & ~below(row + 1 - first);
}

// Reads each labelling's marks of the 32 rows from `first`, a multiple of 32. Past either end there are none.
class Marks {
 public:
  __device__ __forceinline__ Marks(const LabelsView& labels, int64_t rows, int64_t first)
      : halves_(reinterpret_cast<const uint32_t*>(labels.words) +
                (first < rows ? first / kWordRows * labels.count * 2 + first / 32 % 2 : 0)),
        count_(first < rows ? int(labels.count) : 0) {}

  __device__ __forceinline__ uint32_t operator[](int b) const { return b < count_ ? halves_[2 * b] : 0; }

 private:
  const uint32_t* halves_;
  int count_;
};

// This thread's measures between rows of a and rows of b. The whole block must call it.
template <class Real>
__device__ __forceinline__ void measure_strip(const PointsView& a, const PointsView& b, Measure measure,
                                              const Tile& strip, Real (&sums)[kThreadPairs]) {
  constexpr int kDims = 64 / sizeof(Real);
  constexpr int kPadded = kThreadPairs + 16 / sizeof(Real);  // puts each thread of a row on its own banks
  __shared__ Real rows[kDims][kStripRows];
  __shared__ __align__(16) Real columns[kDims][kRowThreads][kPadded];
  const int thread = threadIdx.x;
#pragma unroll
  for (int c = 0; c < kThreadPairs; ++c) sums[c] = 0;

  for (int64_t first = 0; first < a.dims; first += kDims) {
    const int dims = int(smaller<int64_t>(kDims, a.dims - first));
    __syncthreads();  // the last stage has been read
    for (int e = thread; e < dims * kStripRows; e += kBlockThreads) {
      rows[e / kStripRows][e % kStripRows] =
          coordinate<Real>(a, strip.row + e % kStripRows, first + e / kStripRows);
    }
    for (int e = thread; e < dims * kStripColumns; e += kBlockThreads) {
      const int k = e / kStripColumns, c = e % kStripColumns;
      columns[k][c / kThreadPairs][c % kThreadPairs] = coordinate<Real>(b, strip.column + c, first + k);
    }
    __syncthreads();
    const Real* own_row = &rows[0][row_of_thread(thread)];
    const Real* own_columns = columns[0][thread % kRowThreads];
    with_measure<Real>(measure, [&](auto add_term) {
#pragma unroll 1
      for (int k = 0; k < dims; ++k) {
        const Real x = own_row[k * kStripRows];
#pragma unroll
        for (int c = 0; c < kThreadPairs; ++c)
          sums[c] = add_term(sums[c], x, own_columns[k * kRowThreads * kPadded + c]);
      }
    });
  }
  if (measure != Measure::l2) return;
#pragma unroll
  for (int c = 0; c < kThreadPairs; ++c) sums[c] = Math<Real>::sqrt(sums[c]);
}

}  // namespace flashmmd::cuda
