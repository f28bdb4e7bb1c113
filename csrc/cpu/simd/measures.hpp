// Distances and inner products for one strip. Distances come from differences, never from inner products,
// so that equal rows are exactly 0 apart and nothing cancels.
#pragma once

#include "cpu/routines.hpp"
#include "cpu/simd/vector.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

// Coordinates per sweep: a strip's rows then stay in L1, and float32 sums stay short.
constexpr int kDimsPerSweep = 64;

enum Sums : int { kAbsolute = 1, kSquares = 2, kProducts = 4 };

// One register block. Absolute differences go to out[0 ..], the other sums to out[kStripSize ..].
template <class T, int kSums, int kRows, int kVectors>
FLASHMMD_INLINE void sum_block(const T* rows, const T* columns, int dims, bool resume, T* out) {
  using V = Vector<T>;
  V first[kRows][kVectors] = {}, second[kRows][kVectors] = {};
#pragma GCC unroll 2
  for (int k = 0; k < dims; ++k) {
    V ys[kVectors];
    FLASHMMD_UNROLL
    for (int c = 0; c < kVectors; ++c) ys[c] = in_register(load<V>(columns + k * kPanelRows + c * kLanes<T>));
    FLASHMMD_UNROLL
    for (int r = 0; r < kRows; ++r) {
      FLASHMMD_UNROLL
      for (int c = 0; c < kVectors; ++c) {
        const T x = rows[k * kPanelRows + r];
        const V y = ys[c], difference = y - x;
        if constexpr (kSums & kAbsolute) first[r][c] += absolute(difference);
        if constexpr (kSums & kSquares) second[r][c] += difference * difference;
        if constexpr (kSums & kProducts) second[r][c] += x * y;
      }
    }
  }
  FLASHMMD_UNROLL
  for (int r = 0; r < kRows; ++r) {
    FLASHMMD_UNROLL
    for (int c = 0; c < kVectors; ++c) {
      const auto keep = [&](T* to, V sum) { store(to, resume ? load<V>(to) + sum : sum); };
      T* to = out + r * kStripStride + c * kLanes<T>;
      if constexpr (kSums & kAbsolute) keep(to, first[r][c]);
      if constexpr (kSums != kAbsolute) keep(to + kStripSize, second[r][c]);
    }
  }
}

template <class T, int kSums>
void sum_strip(const PointsView& a, const PointsView& b, const Strip& strip, T* out) {
  constexpr int vectors = smaller(2, kPanelRows / kLanes<T>);
  constexpr int block_rows = kRegisters / 2 / vectors / (kSums == (kAbsolute | kSquares) ? 2 : 1);
  const auto at = [](const PointsView& points, int64_t row, int64_t k) {
    return static_cast<const T*>(points.data) + panel_index(points.dims, row, k);
  };
  const int rows = round_up(strip.rows, kPanelRows), columns = round_up(strip.columns, kPanelRows);
  for (int64_t k = 0; k < a.dims; k += kDimsPerSweep) {
    const int dims = int(smaller<int64_t>(kDimsPerSweep, a.dims - k));
    for (int c = 0; c < columns; c += vectors * kLanes<T>) {
      const T* column_data = at(b, strip.column + c, k);
      for (int r = 0; r < rows; r += block_rows) {
        sum_block<T, kSums, block_rows, vectors>(at(a, strip.row + r, k), column_data, dims, k > 0,
                                                 out + r * kStripStride + c);
      }
    }
  }
}

// Calls emit(measure, index, vector of values) over the strip, for each measure that `out` wants.
template <class T, class Out, class Emit>
FLASHMMD_INLINE void for_each_measure(const PointsView& a, const PointsView& b, const Strip& strip,
                                      double* scratch, const StripOutputs<Out>& out, Emit emit) {
  T* sums = reinterpret_cast<T*>(scratch);
  const bool l1 = out.of[int(Measure::l1)], l2 = out.of[int(Measure::l2)];
  (l1 && l2 ? sum_strip<T, kAbsolute | kSquares>
   : l1     ? sum_strip<T, kAbsolute>
   : l2     ? sum_strip<T, kSquares>
            : sum_strip<T, kProducts>)(a, b, strip, sums);
  const int rows = round_up(strip.rows, kPanelRows), columns = round_up(strip.columns, kPanelRows);
  for (int measure = 0; measure < kMeasures; ++measure) {
    if (!out.of[measure]) continue;
    const T* from = Measure(measure) == Measure::l1 ? sums : sums + kStripSize;
    for (int r = 0; r < rows; ++r) {
      for (int i = r * kStripStride; i < r * kStripStride + columns; i += kLanes<T>) {
        const auto sum = load<Vector<T>>(from + i);
        emit(measure, i, Measure(measure) == Measure::l2 ? square_root(sum) : sum);
      }
    }
  }
}

template <class T>
void measure_as(const PointsView& a, const PointsView& b, const Strip& strip, double* scratch,
                const StripOutputs<double> out) {
  for_each_measure<T>(a, b, strip, scratch, out, [&](int measure, int i, Vector<T> values) {
    const auto wide = __builtin_convertvector(values, Vector<double, kLanes<T>>);
    __builtin_memcpy(out.of[measure] + i, &wide, sizeof(wide));
  });
}

template <class T>
void measure_slots_as(const PointsView& points, const Strip& strip, double* scratch, const SlotMap* maps,
                      const StripOutputs<uint32_t> out) {
  const SlotMap local[kMeasures] = {maps[0], maps[1], {}};  // which the stores cannot alias
  for_each_measure<T>(points, points, strip, scratch, out, [&](int measure, int i, Vector<T> distances) {
    const Vector<T> scaled = distances * T(local[measure].factor), limit = Vector<T>{} + T(kLargestKey);
    const auto keys = __builtin_convertvector(scaled < limit ? scaled : limit, Vector<float, kLanes<T>>);
    const auto bits = Vector<uint32_t, kLanes<T>>(keys);
    store(out.of[measure] + i, local[measure].slot(bits) << kCellShift | (bits & kCellMask));
  });
}

inline void measure(const PointsView& a, const PointsView& b, const Strip& strip, double* scratch,
                    const StripOutputs<double>& out) {
  (a.is_float32 ? measure_as<float> : measure_as<double>)(a, b, strip, scratch, out);
}

inline void measure_slots(const PointsView& points, const Strip& strip, double* scratch, const SlotMap* maps,
                          const StripOutputs<uint32_t>& out) {
  (points.is_float32 ? measure_slots_as<float> : measure_slots_as<double>)(points, strip, scratch, maps, out);
}

}  // namespace flashmmd::cpu::FLASHMMD_ISA
