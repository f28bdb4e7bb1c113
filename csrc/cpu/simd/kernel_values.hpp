// Kernel values in the precision of the points, so twice as many at a time in float32.
#pragma once

#include "cpu/simd/math.hpp"
#include "cpu/simd/measures.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

template <class T>
struct MathIn : Math {};

template <>
struct MathIn<float> : FloatMath {};

template <int kValue>
struct SumsTag {
  static constexpr int value = kValue;
};

// Calls fill(SumsTag) to put the sums that the kernels need in `sums`, laid out as by sum_block, and then
// visit(k, its measures, its formula) for each kernel k.
template <class T, class Fill, class Visit>
FLASHMMD_INLINE void for_each_kernel(const KernelList& kernels, int rows, int columns, T* sums, Fill fill,
                                     Visit visit) {
  bool wanted[kMeasures] = {};
  for (int64_t k = 0; k < kernels.count; ++k) wanted[int(kernels.specs[k].measure)] = true;
  const bool l1 = wanted[int(Measure::l1)], l2 = wanted[int(Measure::l2)];
  // Inner products take the place of the squares, so they need a pass of their own.
  for (int products = !l1 && !l2; products <= wanted[int(Measure::dot)]; ++products) {
    if (products) {
      fill(SumsTag<kProducts>{});
    } else if (l1 && l2) {
      fill(SumsTag<kAbsolute | kSquares>{});
    } else if (l1) {
      fill(SumsTag<kAbsolute>{});
    } else {
      fill(SumsTag<kSquares>{});
    }
    for (int r = 0; l2 && !products && r < rows; ++r) {
      T* squares = sums + kStripSize + r * kStripStride;
      for (int c = 0; c < columns; c += kLanes<T>)
        store(squares + c, square_root(load<Vector<T>>(squares + c)));
    }
    for (int64_t k = 0; k < kernels.count; ++k) {
      const KernelSpec& kernel = kernels.specs[k];
      if ((kernel.measure == Measure::dot) != products) continue;
      const T* measures = sums + (kernel.measure == Measure::l1 ? 0 : kStripSize);
      with_formula<MathIn<T>>(kernel, [&](auto formula) { visit(k, measures, formula); });
    }
  }
}

// The sum of the kernels between kRows rows of one panel and the first `columns` rows, which are whole
// panels. Each row's values follow `stride` after the previous one's.
template <class T, int kRows>
void sum_of_kernels(const PointsView& points, int64_t row, int64_t columns, const KernelList& kernels,
                    T* sums, T* out, int64_t stride) {
  using V = Vector<T>;
  constexpr int vectors = smaller(4, kPanelRows / kLanes<T>);
  const T* data = static_cast<const T*>(points.data);
  const int64_t dims = points.dims;
  for (int64_t first = 0; first < columns; first += kStripColumns) {
    const int count = int(smaller<int64_t>(kStripColumns, columns - first));
    const auto fill = [&](auto tag) {
      for (int64_t k = 0; k < dims; k += kDimsPerSweep) {
        const int sweep = int(smaller<int64_t>(kDimsPerSweep, dims - k));
        const T *own = data + panel_index(dims, row, k), *panel = data + panel_index(dims, first, k);
        for (int c = 0; c < count; c += kPanelRows, panel += dims * kPanelRows) {
          for (int part = 0; part < kPanelRows; part += vectors * kLanes<T>) {
            sum_block<T, decltype(tag)::value, kRows, vectors>(own, panel + part, sweep, k > 0,
                                                               sums + c + part);
          }
        }
      }
    };
    bool is_first = true;
    for_each_kernel(kernels, kRows, count, sums, fill, [&](int64_t, const T* measures, auto formula) {
      const int end = count;
      const bool adds = !is_first;
      for (int r = 0; r < kRows; ++r) {
        const T* from = measures + r * kStripStride;
        T* to = out + r * stride + first;
        for (int c = 0; c < end; c += kLanes<T>) {
          const V values = formula(load<V>(from + c));
          store(to + c, adds ? load<V>(to + c) + values : values);
        }
      }
      is_first = false;
    });
  }
}

// In float64, so that the order of the rows cannot part sums that are tied.
FLASHMMD_INLINE Doubles widened_sum(Doubles values) { return values; }
FLASHMMD_INLINE Doubles widened_sum(Floats values) {
  const auto wide = __builtin_convertvector(values, Vector<double, kLanes<float>>);
  Doubles low{}, high{};  // lane by lane, which unlike a copy stays in registers
  FLASHMMD_UNROLL
  for (int lane = 0; lane < kLanes<double>; ++lane)
    low[lane] = wide[lane], high[lane] = wide[kLanes<double> + lane];
  return low + high;
}

template <class T>
void sum_pairs_as(const PointsView& a, const PointsView& b, const Strip& strip, bool above_diagonal,
                  const KernelList& kernels, T* scratch, double* sums) {
  using V = Vector<T>;
  constexpr int lanes = kLanes<T>;
  V lane_numbers{};
  for (int lane = 0; lane < lanes; ++lane) lane_numbers[lane] = T(lane);
  const auto fill = [&](auto tag) { sum_strip<T, decltype(tag)::value>(a, b, strip, 1, scratch); };
  const auto visit = [&](int64_t k, const T* measures, auto formula) {
    const int end = strip.columns;
    Doubles total{};
    for (int r = 0; r < strip.rows; ++r, measures += kStripStride) {
      const int start = above_diagonal ? int(larger<int64_t>(0, strip.row + r + 1 - strip.column)) : 0;
      Doubles sum{};
      const auto add_partial = [&](int c) {
        const V column = lane_numbers + T(c), values = formula(load<V>(measures + c));
        sum += widened_sum(((column >= T(start)) & (column < T(end))) ? values : V{});
      };
      int c = start / lanes * lanes;
      if (c < start && c < end) add_partial(c), c += lanes;
      for (; c + lanes <= end; c += lanes) sum += widened_sum(formula(load<V>(measures + c)));
      if (c < end) add_partial(c);
      total += sum;
    }
    sums[k] = lane_sums(total, total)[0];
  };
  for_each_kernel(kernels, strip.rows, strip.columns, scratch, fill, visit);
}

inline void sum_pairs(const PointsView& a, const PointsView& b, const Strip& strip, bool above_diagonal,
                      const KernelList& kernels, double* scratch, double* sums) {
  if (!a.is_float32) return sum_pairs_as(a, b, strip, above_diagonal, kernels, scratch, sums);
  sum_pairs_as(a, b, strip, above_diagonal, kernels, reinterpret_cast<float*>(scratch), sums);
}

}  // namespace flashmmd::cpu::FLASHMMD_ISA
