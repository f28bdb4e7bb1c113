#include <algorithm>

#include "core/compensated.hpp"
#include "cuda/gram.hpp"
#include "cuda/strip.cuh"

namespace flashmmd::cuda {
namespace {

// Each block adds to sums of its own. The number of blocks fixes the order of summation, so it is the same
// on every device.
constexpr int kBlocks = 256;
constexpr int64_t kMostBlockSums = (int64_t(128) << 20) / sizeof(double) / kBlocks;

struct PointSource {
  PointsView points;
  Measure measure;

  FLASHMMD_SHARED int64_t rows() const { return points.rows; }
  int64_t dims() const { return points.dims; }
  __device__ __forceinline__ void load(const Tile& strip, double (&measures)[kThreadPairs]) const {
    measure_strip(points, points, measure, strip, measures);
  }
};

struct MatrixSource {
  MatrixView matrix;

  FLASHMMD_SHARED int64_t rows() const { return matrix.rows; }
  int64_t dims() const { return 1; }
  __device__ __forceinline__ void load(const Tile& strip, double (&measures)[kThreadPairs]) const {
    const int64_t row = strip.row + row_of_thread(threadIdx.x),
                  first = strip.column + column_of_thread(threadIdx.x);
    const uint32_t real = real_pairs(strip, matrix.rows);
#pragma unroll
    for (int c = 0; c < kThreadPairs; ++c) {
      measures[c] =
          real >> c & 1 ? load_real<double>(matrix_entry(matrix, row, first + c), matrix.is_float32, 0) : 0;
    }
  }
};

// A few values at a time, as 32 interleaved exponentials would not fit in the registers. Both arrays rotate
// so that every index is a constant; `measures` ends as it began.
__device__ __forceinline__ void evaluate(const KernelSpec& kernel, double (&measures)[kThreadPairs],
                                         uint32_t real, double (&values)[kThreadPairs]) {
  constexpr int kStep = 4, kRest = kThreadPairs - kStep;
#pragma unroll 1
  for (int done = 0; done < kThreadPairs; done += kStep, real >>= kStep) {
    double taken[kStep], found[kStep] = {};
#pragma unroll
    for (int c = 0; c < kStep; ++c) taken[c] = measures[c];
    with_formula<Math<double>>(kernel, [&](auto formula) {
#pragma unroll
      for (int c = 0; c < kStep; ++c) found[c] = formula(taken[c]);
    });
#pragma unroll
    for (int c = 0; c < kRest; ++c) {
      measures[c] = measures[c + kStep];
      values[c] = values[c + kStep];
    }
#pragma unroll
    for (int c = 0; c < kStep; ++c) {
      measures[kRest + c] = taken[c];
      values[kRest + c] = real >> c & 1 ? found[c] : 0;
    }
  }
}

// Lane 0 adds the warp's sums of a and b to to[0] and to[1].
__device__ __forceinline__ void add_warp_sums(double a, double b, double* to) {
#pragma unroll
  for (int step = kWarpThreads / 2; step > 0; step /= 2) {
    a += __shfl_xor_sync(kWholeWarp, a, step);
    b += __shfl_xor_sync(kWholeWarp, b, step);
  }
  if (threadIdx.x % kWarpThreads == 0) {
    to[0] += a;
    to[1] += b;
  }
}

// Per kernel, a block's sums are those of k and k^2, then (both, either) for each labelling, as on the CPU.
template <class Source>
__global__ void __launch_bounds__(kBlockThreads, 1)
    gram_kernel(Source source, const KernelSpec* kernels, int kernel_count, LabelsView labels, int64_t first,
                int count, double* block_sums) {
  // Each thread's sum over all its pairs and of their squares, and over its marked columns for a few
  // labellings.
  __shared__ double totals[kBlockThreads], squares[kBlockThreads], marked_sums[kBlockWarps][kBlockThreads];
  const int thread = threadIdx.x, warp = thread / kWarpThreads, lane = thread % kWarpThreads;
  const int labellings = int(labels.count), per_kernel = 2 * labellings + 2;
  const int64_t rows = source.rows();

  for (int s = blockIdx.x; s < count; s += gridDim.x) {
    const Tile strip = StripGrid{rows}[first + s];
    const uint32_t real = real_pairs(strip, rows);
    double measures[kThreadPairs];
    source.load(strip, measures);
    const Marks column_marks(labels, rows, strip.column + column_of_thread(thread));
    for (int k = 0; k < kernel_count; ++k) {
      double* sums = block_sums + (int64_t(blockIdx.x) * kernel_count + k) * per_kernel;
      double values[kThreadPairs] = {}, total = 0, square = 0;
      evaluate(kernels[k], measures, real, values);
#pragma unroll
      for (int c = 0; c < kThreadPairs; ++c) {
        total += values[c];
        square += values[c] * values[c];
      }
      totals[thread] = total;
      squares[thread] = square;
      __syncthreads();
      if (warp == 0) {
        total = square = 0;
#pragma unroll 1
        for (int t = lane; t < kBlockThreads; t += kWarpThreads) {
          total += totals[t];
          square += squares[t];
        }
        add_warp_sums(total, square, sums);
      }

      // Every thread works on eight labellings, and then each warp finishes one of them.
      for (int base = 0; base < labellings; base += kBlockWarps) {
#pragma unroll 1
        for (int b = 0; b < kBlockWarps && base + b < labellings; ++b) {
          const uint32_t marks = column_marks[base + b];
          double sum = 0;
#pragma unroll
          for (int c = 0; c < kThreadPairs; ++c) sum += marks >> c & 1 ? values[c] : 0;
          marked_sums[b][thread] = sum;
        }
        __syncthreads();
        if (base + warp < labellings) {
          const uint64_t row_marks = labels.words[strip.row / kWordRows * labels.count + base + warp];
          double both = 0, either = 0;
#pragma unroll 1
          for (int t = lane; t < kBlockThreads; t += kWarpThreads) {
            const bool is_marked = row_marks >> row_of_thread(t) & 1;
            both += is_marked ? marked_sums[warp][t] : 0;
            either += marked_sums[warp][t] + (is_marked ? totals[t] : 0);
          }
          add_warp_sums(both, either, sums + 2 + 2 * (base + warp));
        }
        __syncthreads();
      }
    }
  }
}

// Moves the blocks' sums into the running ones.
__global__ void collect_kernel(int64_t items, int blocks, double* block_sums, CompensatedSum* running) {
  for_each_item(items, [&](int64_t i) {
    CompensatedSum sum = running[i];
    for (int block = 0; block < blocks; ++block) {
      sum.add(block_sums[block * items + i]);
      block_sums[block * items + i] = 0;
    }
    running[i] = sum;
  });
}

template <class Source>
void sum_strips(const Session& session, const Source& source, const std::vector<KernelSpec>& kernels,
                const LabelsView& labels, const Share& share, const PairSums& out) {
  constexpr int64_t kTermsPerBlock = 1 << 14;  // per pair, in one launch
  const auto kernel_count = int64_t(kernels.size());
  const int64_t per_kernel = 2 * labels.count + 2, all = StripGrid{source.rows()}.size();
  const int64_t start = share.first(all), strips = share.size(all);
  const int64_t group = std::clamp<int64_t>(kMostBlockSums / per_kernel, 1, kernel_count);
  const int64_t per_launch = kBlocks * ceil_div(kTermsPerBlock, source.dims() + group * (labels.count + 40));
  const DeviceVector<KernelSpec> device_kernels(session, kernel_count, kernels.data());
  const DeviceVector<double> block_sums(session, std::min<int64_t>(kBlocks, strips) * group * per_kernel);
  const DeviceVector<CompensatedSum> running(session, kernel_count * per_kernel);

  in_short_launches(session, strips, per_launch, [&](int64_t first, int64_t count) {
    const int blocks = int(std::min<int64_t>(kBlocks, count));
    for (int64_t k = 0; k < kernel_count; k += group) {
      const int64_t size = std::min(group, kernel_count - k);
      if (k > 0) session.report((double(first) + double(count * k) / double(kernel_count)) / double(strips));
      launch(session, blocks, gram_kernel<Source>, source, device_kernels.data() + k, int(size), labels,
             start + first, int(count), block_sums.data());
      launch_items(session, size * per_kernel, collect_kernel, blocks, block_sums.data(),
                   running.data() + k * per_kernel);
    }
  });
  std::vector<CompensatedSum> sums(kernel_count * per_kernel);
  running.download(sums.data());
  finish_pair_sums(sums.data(), kernel_count, labels.count, out);
}

}  // namespace

void gram_sums(const Session& session, const PointsView& points, const std::vector<KernelSpec>& kernels,
               const LabelsView& labels, const Share& share, const PairSums& out) {
  sum_strips(session, PointSource{points, kernels[0].measure}, kernels, labels, share, out);
}

void gram_sums(const Session& session, const MatrixView& matrix, const LabelsView& labels, const Share& share,
               const PairSums& out) {
  sum_strips(session, MatrixSource{matrix}, {kIdentityKernel}, labels, share, out);
}

}  // namespace flashmmd::cuda
