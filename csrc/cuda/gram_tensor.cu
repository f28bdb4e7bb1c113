// A block keeps one strip's distances in registers. For each plane it writes the rounded kernel to shared
// memory as B fragments, and its warps multiply that by all the labellings, 64 at a time.
//
// A sum over columns may take them in any order. Register r of a thread's fragments holds its columns r and
// r + 16, so one shift and one mask turn a word of labels into the matching register of an A fragment.
#include <algorithm>

#include "cuda/gram.hpp"
#include "cuda/mma.cuh"
#include "cuda/strip.cuh"

namespace flashmmd::cuda {
namespace {

constexpr int kThreadRegisters = kThreadPairs / 2;
constexpr int kThreadVectors = kThreadRegisters / 4;
constexpr int kLabelTiles = 4;  // of 16 labellings
constexpr int kWarpLabellings = 16 * kLabelTiles;
// A marked row counts as 2.0, the half-precision number with just this bit set.
constexpr int kMarkBit = 14, kMarkValue = 2;
static_assert(16 * kStripColumns * kLimbLimit * kMarkValue <= 1 << 23,
              "a thread's float32 sum must be exact");
// Blocks spread their atomic additions over this many copies of the sums.
constexpr int kReplicas = 8;
constexpr int kPlanesPerPass = 32;

// Warp w's rows are the B operand of product w.
struct Fragments {
  uint4 of[kBlockWarps][kThreadVectors][kWarpThreads];
};

// Writes this thread's fragments of one plane, and returns their sum.
__device__ __forceinline__ float write_plane(const Plane& plane, const float (&distances)[kThreadPairs],
                                             uint32_t real, Fragments& fragments) {
  constexpr float kLimit = kLimbLimit * kLimbLimit;
  const auto limb_of = [&](float value) {
    const float q = rintf(fminf(fmaxf((value - plane.centre) * plane.gain, -kLimit), kLimit));
    const float high = rintf(q * (1.0f / kLimbLimit));
    return plane.limb == Limb::high ? high : q - high * kLimbLimit;
  };
  float sum = 0;
  with_formula<Math<float>>(plane.kernel, [&](auto formula) {
#pragma unroll
    for (int v = 0; v < kThreadVectors; ++v) {
      uint32_t registers[4];
#pragma unroll
      for (int e = 0; e < 4; ++e) {
        const int low = 4 * v + e, high = low + kThreadRegisters;
        const float first = real >> low & 1 ? limb_of(formula(distances[low])) : 0.0f;
        const float second = real >> high & 1 ? limb_of(formula(distances[high])) : 0.0f;
        registers[e] = pack_halves(first, second);
        sum += first + second;
      }
      fragments.of[threadIdx.x / kWarpThreads][v][threadIdx.x % kWarpThreads] =
          make_uint4(registers[0], registers[1], registers[2], registers[3]);
    }
  });
  return sum;
}

__device__ __forceinline__ int sum_over_row(int value) {
  value += __shfl_xor_sync(kWholeWarp, value, 1);
  return value + __shfl_xor_sync(kWholeWarp, value, 2);
}

__device__ __forceinline__ void add_to(Tally* sum, int value) {
  if (value != 0) atomicAdd(sum, Tally(int64_t(value)));
}

// Adds the strip's row and column sums to the plane's sums by row. Padding sums to 0 and is never written.
__device__ __forceinline__ void add_margins(const Fragments& fragments, const Tile& strip, float own_sum,
                                            Tally* row_sums) {
  const int thread = threadIdx.x, warp = thread / kWarpThreads, lane = thread % kWarpThreads;
  const int row_sum = sum_over_row(int(own_sum));
  if (thread % kRowThreads == 0) add_to(row_sums + strip.row + row_of_thread(thread), row_sum);

  // A warp takes one vector of half the rows. Its lanes read 32 consecutive registers: those of two rows.
  const int v = warp % kThreadVectors, first_warp = warp / kThreadVectors * (kBlockWarps / 2);
  float sums[2] = {};
#pragma unroll
  for (int w = 0; w < kBlockWarps / 2; ++w) {
    const auto* registers = reinterpret_cast<const uint32_t*>(fragments.of[first_warp + w][v]);
#pragma unroll
    for (int part = 0; part < 4; ++part) {
      sums[0] += unpack_half(registers[part * kWarpThreads + lane], 0);
      sums[1] += unpack_half(registers[part * kWarpThreads + lane], 1);
    }
  }
  const int which = lane / 16,
            column = column_of_thread(lane / 4) + 4 * v + lane % 4 + kThreadRegisters * which;
  const float total =
      (which ? sums[1] : sums[0]) + __shfl_xor_sync(kWholeWarp, which ? sums[0] : sums[1], 16);
  add_to(row_sums + strip.column + column, int(total));
}

__device__ __forceinline__ uint32_t mark_register(uint32_t marks, int r) {
  return (r <= kMarkBit ? marks << (kMarkBit - r) : marks >> (r - kMarkBit)) & (0x10001u << kMarkBit);
}

// Adds a' K a for the 64 labellings from `base`.
__device__ __forceinline__ void add_products(const Fragments& fragments, const Marks& by_column,
                                             const Marks& by_row, int base, Tally* both) {
  const int lane = threadIdx.x % kWarpThreads, g = lane / 4, t = lane % 4;
  uint32_t a[kLabelTiles][kThreadRegisters / 2][4];
  uint32_t row_marks[kLabelTiles];  // this lane's 16 rows, for labellings g and g + 8
#pragma unroll
  for (int m = 0; m < kLabelTiles; ++m) {
    row_marks[m] = 0;
#pragma unroll
    for (int upper = 0; upper < 2; ++upper) {
      const int b = base + 16 * m + 8 * upper + g;
      const uint32_t marks = by_column[b];
      row_marks[m] |= (by_row[b] >> t % 2 * 16 & 0xFFFF) << 16 * upper;
#pragma unroll
      for (int r = 0; r < kThreadRegisters; ++r) a[m][r / 2][r % 2 * 2 + upper] = mark_register(marks, r);
    }
  }

  float sums[kLabelTiles][2] = {};
#pragma unroll 1
  for (int w = 0; w < kBlockWarps; ++w) {
    float d[kLabelTiles][4] = {};
#pragma unroll
    for (int v = 0; v < kThreadVectors; ++v) {
      const uint4 b = fragments.of[w][v][lane];
#pragma unroll
      for (int m = 0; m < kLabelTiles; ++m) multiply_add(d[m], a[m][2 * v], b.x, b.y);
#pragma unroll
      for (int m = 0; m < kLabelTiles; ++m) multiply_add(d[m], a[m][2 * v + 1], b.z, b.w);
    }
#pragma unroll
    for (int m = 0; m < kLabelTiles; ++m) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (row_marks[m] >> (i / 2 * 16 + i % 2) & 1) sums[m][i / 2] += d[m][i];
      }
      row_marks[m] >>= 2;
    }
  }

  // Lane t of each four adds tile t's two labellings.
#pragma unroll
  for (int upper = 0; upper < 2; ++upper) {
    int own = 0;
#pragma unroll
    for (int m = 0; m < kLabelTiles; ++m) {
      const int sum = sum_over_row(int(sums[m][upper]));
      if (m == t) own = sum / kMarkValue;
    }
    add_to(both + base + 16 * t + 8 * upper + g, own);
  }
}

template <class Real>
__global__ void __launch_bounds__(kBlockThreads, 1)
    planes_kernel(PointsView points, const Plane* planes, int plane_count, LabelsView labels, int64_t first,
                  Tally* both, Tally* row_sums) {
  // With two buffers, one barrier per plane keeps the writers of one off the readers of the other.
  __shared__ Fragments buffers[2];
  const Tile strip = StripGrid{points.rows}[first + blockIdx.x];
  const uint32_t real = real_pairs(strip, points.rows);
  Real measures[kThreadPairs];
  measure_strip(points, points, planes[0].kernel.measure, strip, measures);
  float distances[kThreadPairs];
#pragma unroll
  for (int c = 0; c < kThreadPairs; ++c) distances[c] = float(measures[c]);
  const Marks by_column(labels, points.rows, strip.column + column_of_thread(threadIdx.x));
  const Marks by_row(labels, points.rows, strip.row + threadIdx.x % 4 / 2 * 32);

  for (int p = 0; p < plane_count; ++p) {
    Fragments& fragments = buffers[p % 2];
    const float own_sum = write_plane(planes[p], distances, real, fragments);
    __syncthreads();
    add_margins(fragments, strip, own_sum, row_sums + p * points.rows);
    Tally* plane_both = both + (int64_t(blockIdx.x % kReplicas) * plane_count + p) * labels.count;
    for (int base = threadIdx.x / kWarpThreads * kWarpLabellings; base < int(labels.count);
         base += kBlockWarps * kWarpLabellings) {
      add_products(fragments, by_column, by_row, base, plane_both);
    }
  }
}

// Item (block of rows, plane, labelling) sums the marked rows' sums. One extra labelling marks every row.
__global__ void either_kernel(int64_t items, const Tally* row_sums, int64_t rows, int plane_count,
                              LabelsView labels, Tally* either) {
  const int64_t per_block = plane_count * (labels.count + 1);
  for_each_item(items, [&](int64_t item) {
    const int64_t p = item % per_block / (labels.count + 1), b = item % (labels.count + 1);
    const int64_t first = item / per_block * kLabelBlockRows, end = smaller(rows, first + kLabelBlockRows);
    Tally sum = 0;
    for (int64_t start = first; start < end; start += 32) {
      const uint32_t marks = b == labels.count ? ~0u : Marks(labels, rows, start)[int(b)];
      for (int r = 0; r < 32 && start + r < end; ++r)
        sum += marks >> r & 1 ? row_sums[p * rows + start + r] : 0;
    }
    atomicAdd(either + item % per_block, sum);
  });
}

}  // namespace

void plane_sums(const Session& session, const PointsView& points, const std::vector<Plane>& planes,
                const LabelsView& labels, const Share& share, const PlaneSums& out) {
  // In tensor-core multiply-adds, of which a coordinate's term costs about 50.
  constexpr int64_t kWorkPerLaunch = int64_t(1) << 41, kLeastStrips = 512;
  const int64_t all = StripGrid{points.rows}.size(), total = int64_t(planes.size());
  const int64_t start = share.first(all), strips = share.size(all);
  for (int64_t done = 0; done < total; done += kPlanesPerPass) {
    const int count = int(std::min<int64_t>(kPlanesPerPass, total - done));
    const int64_t size = count * labels.count;
    const DeviceVector<Plane> device_planes(session, count, planes.data() + done);
    const DeviceVector<Tally> both(session, kReplicas * size), either(session, size + count);
    const DeviceVector<Tally> row_sums(session, count * points.rows);
    const int64_t per_pair = 50 * points.dims + count * (labels.count + 1024);
    const int64_t per_launch = std::max(kLeastStrips, kWorkPerLaunch / kStripPairs / per_pair);
    for (int64_t first = 0; first < strips; first += per_launch) {
      const int64_t blocks = std::min(per_launch, strips - first);
      launch(session, blocks, points.is_float32 ? planes_kernel<float> : planes_kernel<double>, points,
             device_planes.data(), count, labels, start + first, both.data(), row_sums.data());
      session.report((double(done) + count * double(first + blocks) / double(strips)) / double(total));
    }
    launch_items(session, ceil_div(points.rows, kLabelBlockRows) * (size + count), either_kernel,
                 row_sums.data(), points.rows, count, labels, either.data());

    session.download(out.either + done * (labels.count + 1), either.data(), (size + count) * sizeof(Tally));
    std::vector<Tally> replicas(kReplicas * size);
    both.download(replicas.data());
    for (int64_t i = size; i < kReplicas * size; ++i) replicas[i % size] += replicas[i];
    std::copy_n(replicas.begin(), size, out.both + done * labels.count);
  }
}

}  // namespace flashmmd::cuda
