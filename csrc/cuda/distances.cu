#include <algorithm>
#include <numeric>
#include <vector>

#include "cuda/distances.hpp"
#include "cuda/strip.cuh"

namespace flashmmd::cuda {
namespace {

__device__ double measure_pair(const PointsView& points, Measure measure, int64_t i, int64_t j) {
  double sum = 0;
  with_measure<double>(measure, [&](auto add_term) {
    for (int64_t k = 0; k < points.dims; ++k) {
      sum = add_term(sum, coordinate<double>(points, i, k), coordinate<double>(points, j, k));
    }
  });
  return measure == Measure::l2 ? std::sqrt(sum) : sum;
}

__global__ void pairs_kernel(int64_t items, PointsView points, Measure measure, const int64_t* first,
                             const int64_t* second, double* out) {
  for_each_item(items, [&](int64_t i) { out[i] = measure_pair(points, measure, first[i], second[i]); });
}

__global__ void landmarks_kernel(int64_t items, PointsView points, Measure measure, const int64_t* landmarks,
                                 double* out) {
  for_each_item(items, [&](int64_t i) {
    out[i] = measure_pair(points, measure, landmarks[i / points.rows], i % points.rows);
  });
}

// A coder maps a distance to cell << 16 | a value to sum in that cell, or to kSkipped.
constexpr uint32_t kSkipped = ~0u;

struct SlotCoder {
  SlotMap map;

  template <class Real>
  __device__ uint32_t operator()(Real distance) const {
    const uint32_t key = __float_as_uint(float(smaller(distance * Real(map.factor), Real(kLargestKey))));
    // Duplicate rows would all contend for slot 0, so it is found by subtraction.
    return key <= kCellMask ? kSkipped : map.slot(key) << kCellShift | (key & kCellMask);
  }
};

struct DigitCoder {
  uint64_t prefix;
  int shift;

  __device__ uint32_t operator()(double distance) const {
    const uint64_t upper = uint64_t(__double_as_longlong(distance)) >> shift;
    return upper >> kDigitBits == prefix ? uint32_t(upper % (1 << kDigitBits)) << kCellShift : kSkipped;
  }
};

// The busiest cells are counted in shared memory, and the rest straight in global memory.
constexpr int kWindowCells = 1 << kDigitBits;
constexpr int kBlockStrips = 8;
static_assert(uint64_t(kBlockStrips) * kStripPairs * kCellMask <= UINT32_MAX);

template <class Real, class Coder>
__global__ void __launch_bounds__(kBlockThreads)
    histogram_kernel(PointsView points, Measure measure, Coder coder, uint32_t window, int64_t first,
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
      const uint32_t code = coder(distances[c]), cell = code >> kCellShift;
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

template <class Real, class Coder>
void histogram(const Session& session, const PointsView& points, Measure measure, Coder coder,
               uint32_t window, int64_t cells, const Share& share, uint64_t* pairs, uint64_t* sums) {
  constexpr int64_t kTermsPerLaunch = int64_t(1) << 35, kLeastStrips = 256;
  const DeviceVector<Tally> device_pairs(session, cells), device_sums(session, cells);
  const int64_t per_launch = std::max(kLeastStrips, kTermsPerLaunch / kStripPairs / (points.dims + 64));
  const int64_t all = StripGrid{points.rows}.size(), start = share.first(all);
  in_short_launches(session, share.size(all), per_launch, [&](int64_t first, int64_t count) {
    const int64_t blocks = std::max(ceil_div(count, kBlockStrips), std::min(count, kLeastStrips));
    launch(session, blocks, histogram_kernel<Real, Coder>, points, measure, coder, window, start + first,
           count, device_pairs.data(), device_sums.data());
  });
  session.download(pairs, device_pairs.data(), cells * sizeof(Tally));
  if (sums) session.download(sums, device_sums.data(), cells * sizeof(Tally));
}

}  // namespace

void pair_measures(const Session& session, const PointsView& points, Measure measure, const int64_t* first,
                   const int64_t* second, int64_t count, double* out) {
  const DeviceVector<int64_t> device_first(session, count, first), device_second(session, count, second);
  const DeviceVector<double> measures(session, count);
  launch_items(session, count, pairs_kernel, points, measure, device_first.data(), device_second.data(),
               measures.data());
  measures.download(out);
}

void landmark_measures(const Session& session, const PointsView& points, Measure measure,
                       const int64_t* landmarks, int64_t count, double* out) {
  const DeviceVector<int64_t> device_landmarks(session, count, landmarks);
  const DeviceVector<double> measures(session, count * points.rows);
  launch_items(session, count * points.rows, landmarks_kernel, points, measure, device_landmarks.data(),
               measures.data());
  measures.download(out);
}

void slot_histogram(const Session& session, const PointsView& points, Measure measure, const SlotMap& map,
                    const Share& share, uint64_t* pairs, uint64_t* low_bits) {
  const uint32_t middle = (map.slot(map.low) + map.slot(map.high)) / 2;
  const uint32_t window = middle - std::min<uint32_t>(middle, kWindowCells / 2);
  (points.is_float32 ? histogram<float, SlotCoder>
                     : histogram<double, SlotCoder>)(session, points, measure, SlotCoder{map}, window,
                                                     map.size(), share, pairs, low_bits);
  const auto all_pairs = uint64_t(share.part == 0 ? points.rows * (points.rows - 1) / 2 : 0);
  pairs[0] = all_pairs - std::accumulate(pairs, pairs + map.size(), uint64_t(0));
}

void digit_histogram(const Session& session, const PointsView& points, Measure measure, uint64_t prefix,
                     int shift, uint64_t* pairs) {
  histogram<double>(session, points, measure, DigitCoder{prefix, shift}, 0, kWindowCells, Share{}, pairs,
                    nullptr);
}

}  // namespace flashmmd::cuda
