#include <algorithm>
#include <numeric>
#include <vector>

#include "cuda/distances.hpp"
#include "cuda/strip.cuh"

namespace flashmmd::cuda {
namespace {

__device__ double measure_pair(const PointsView& a, const PointsView& b, Measure measure, int64_t i,
                               int64_t j) {
  double sum = 0;
  with_measure<double>(measure, [&](auto add_term) {
    for (int64_t k = 0; k < a.dims; ++k) {
      sum = add_term(sum, coordinate<double>(a, i, k), coordinate<double>(b, j, k));
    }
  });
  return measure == Measure::l2 ? std::sqrt(sum) : sum;
}

__global__ void pairs_kernel(int64_t items, PointsView points, Measure measure, const int64_t* first,
                             const int64_t* second, double* out) {
  for_each_item(items,
                [&](int64_t i) { out[i] = measure_pair(points, points, measure, first[i], second[i]); });
}

__global__ void cross_kernel(int64_t items, PointsView a, PointsView b, Measure measure, double* out) {
  for_each_item(items, [&](int64_t i) { out[i] = measure_pair(a, b, measure, i / b.rows, i % b.rows); });
}

__global__ void largest_kernel(int64_t items, PointsView a, PointsView b, Measure measure, double* out) {
  for_each_item(items, [&](int64_t j) {
    double largest = measure_pair(a, b, measure, 0, j);
    for (int64_t i = 1; i < a.rows; ++i) largest = larger(largest, measure_pair(a, b, measure, i, j));
    out[j] = largest;
  });
}

// Returns slot << 16 | the low bits of the key. Duplicate rows would all contend for slot 0, so they get
// kSkipped, and are counted by subtraction.
constexpr uint32_t kSkipped = ~0u;

template <class Real>
__device__ uint32_t code_of(const SlotMap& map, Real distance) {
  const uint32_t key = __float_as_uint(float(smaller(distance * Real(map.factor), Real(kLargestKey))));
  return key <= kCellMask ? kSkipped : map.slot(key) << kCellShift | (key & kCellMask);
}

// Item (row, place) pairs a row with the one at that place in its run.
__global__ void runs_kernel(int64_t items, PointsView points, Measure measure, SlotMap map, int64_t run_rows,
                            Tally* pairs, Tally* sums) {
  for_each_item(items, [&](int64_t item) {
    const int64_t i = item / run_rows, j = i / run_rows * run_rows + item % run_rows;
    if (j <= i || j >= points.rows) return;
    const uint32_t code = code_of(map, measure_pair(points, points, measure, i, j));
    if (code == kSkipped) return;
    atomicAdd(pairs + (code >> kCellShift), Tally(1));
    atomicAdd(sums + (code >> kCellShift), Tally(code & kCellMask));
  });
}

// The busiest cells are counted in shared memory, and the rest straight in global memory.
constexpr int kWindowCells = 4096;
constexpr int kBlockStrips = 8;
static_assert(uint64_t(kBlockStrips) * kStripPairs * kCellMask <= UINT32_MAX);

template <class Real>
__global__ void __launch_bounds__(kBlockThreads)
    histogram_kernel(PointsView points, Measure measure, SlotMap map, uint32_t window, int64_t first,
                     int64_t count, Tally* pairs, Tally* sums) {
  __shared__ uint32_t window_pairs[kWindowCells], window_sums[kWindowCells];
  for (int cell = threadIdx.x; cell < kWindowCells; cell += kBlockThreads)
    window_pairs[cell] = window_sums[cell] = 0;

  for (int64_t s = blockIdx.x; s < count; s += gridDim.x) {
    const Tile strip = StripGrid{points.rows}[first + s];
    Real distances[kThreadPairs];
    measure_strip(points, points, measure, strip, distances);  // its barriers also order the zeroing above
    const uint32_t real = real_pairs(strip, points.rows);
#pragma unroll
    for (int c = 0; c < kThreadPairs; ++c) {
      const uint32_t code = code_of(map, distances[c]), cell = code >> kCellShift;
      if (!(real >> c & 1) || code == kSkipped) continue;
      if (cell - window < kWindowCells) {
        atomicAdd(window_pairs + (cell - window), 1u);
        atomicAdd(window_sums + (cell - window), code & kCellMask);
      } else {
        atomicAdd(pairs + cell, Tally(1));
        atomicAdd(sums + cell, Tally(code & kCellMask));
      }
    }
  }
  __syncthreads();
  for (int cell = threadIdx.x; cell < kWindowCells; cell += kBlockThreads) {
    if (window_pairs[cell] == 0) continue;
    atomicAdd(pairs + window + cell, Tally(window_pairs[cell]));
    atomicAdd(sums + window + cell, Tally(window_sums[cell]));
  }
}

// Calls count(pairs, sums) on zeroed device arrays, and brings them back with slot 0 filled in.
template <class Count>
void count_slots(const Session& session, const SlotMap& map, int64_t all_pairs, uint64_t* pairs,
                 uint64_t* low_bits, Count count) {
  const DeviceVector<Tally> device_pairs(session, map.size()), device_sums(session, map.size());
  count(device_pairs.data(), device_sums.data());
  session.download(pairs, device_pairs.data(), map.size() * sizeof(Tally));
  session.download(low_bits, device_sums.data(), map.size() * sizeof(Tally));
  pairs[0] = uint64_t(all_pairs) - std::accumulate(pairs, pairs + map.size(), uint64_t(0));
}

int64_t pairs_among(int64_t rows) { return rows * (rows - 1) / 2; }

}  // namespace

void pair_measures(const Session& session, const PointsView& points, Measure measure, const int64_t* first,
                   const int64_t* second, int64_t count, double* out) {
  const DeviceVector<int64_t> device_first(session, count, first), device_second(session, count, second);
  const DeviceVector<double> measures(session, count);
  launch_items(session, count, pairs_kernel, points, measure, device_first.data(), device_second.data(),
               measures.data());
  measures.download(out);
}

void cross_measures(const Session& session, const PointsView& a, const PointsView& b, Measure measure,
                    double* out) {
  const DeviceVector<double> measures(session, a.rows * b.rows);
  launch_items(session, a.rows * b.rows, cross_kernel, a, b, measure, measures.data());
  measures.download(out);
}

void largest_measures(const Session& session, const PointsView& a, const PointsView& b, Measure measure,
                      double* out) {
  const DeviceVector<double> measures(session, b.rows);
  launch_items(session, b.rows, largest_kernel, a, b, measure, measures.data());
  measures.download(out);
}

void slot_histogram(const Session& session, const PointsView& points, Measure measure, const SlotMap& map,
                    const Share& share, uint64_t* pairs, uint64_t* low_bits) {
  constexpr int64_t kTermsPerLaunch = int64_t(1) << 35, kLeastStrips = 256;
  const uint32_t middle = (map.slot(map.low) + map.slot(map.high)) / 2;
  const uint32_t window = middle - std::min<uint32_t>(middle, kWindowCells / 2);
  const int64_t per_launch = std::max(kLeastStrips, kTermsPerLaunch / kStripPairs / (points.dims + 64));
  const int64_t all = StripGrid{points.rows}.size(), start = share.first(all);
  count_slots(
      session, map, share.part == 0 ? pairs_among(points.rows) : 0, pairs, low_bits,
      [&](Tally* counts, Tally* sums) {
        in_short_launches(session, share.size(all), per_launch, [&](int64_t first, int64_t count) {
          const int64_t blocks = std::max(ceil_div(count, kBlockStrips), std::min(count, kLeastStrips));
          launch(session, blocks, points.is_float32 ? histogram_kernel<float> : histogram_kernel<double>,
                 points, measure, map, window, start + first, count, counts, sums);
        });
      });
}

void slot_histogram_of_runs(const Session& session, const PointsView& points, Measure measure,
                            const SlotMap& map, int64_t run_rows, uint64_t* pairs, uint64_t* low_bits) {
  const int64_t all_pairs =
      points.rows / run_rows * pairs_among(run_rows) + pairs_among(points.rows % run_rows);
  count_slots(session, map, all_pairs, pairs, low_bits, [&](Tally* counts, Tally* sums) {
    launch_items(session, points.rows * run_rows, runs_kernel, points, measure, map, run_rows, counts, sums);
  });
}

}  // namespace flashmmd::cuda
