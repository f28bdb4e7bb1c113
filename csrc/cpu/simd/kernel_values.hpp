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

}  // namespace flashmmd::cpu::FLASHMMD_ISA
