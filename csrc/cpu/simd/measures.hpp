// Distances and inner products for one strip. Distances come from differences, never from inner products,
// so that equal rows are exactly 0 apart and nothing cancels.
#pragma once

#include "cpu/routines.hpp"
#include "cpu/simd/vector.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

// Coordinates per sweep: a strip's rows then stay in L1, and float32 sums stay short.
constexpr int kDimsPerSweep = 64;

enum Sums : int { kAbsolute = 1, kSquares = 2, kProducts = 4 };

// Where a strip's sums go: a row follows kStride after the last, and the second measure kSize after the
// first.
struct StripLayout {
  static constexpr int kStride = kStripStride, kSize = kStripSize;
};

template <class T, class V>
FLASHMMD_INLINE void keep_sum(T* to, V sum, bool resume) {
  store(to, resume ? load<V>(to) + sum : sum);
}

// One register block. Absolute differences go to out[0 ..], the other sums to out[kSize ..].
template <class T, int kSums, int kRows, int kVectors, class Layout = StripLayout>
FLASHMMD_INLINE void sum_block(const T* rows, const T* columns, int dims, bool resume, T* out) {
  using V = Vector<T>;
  const V one = in_register(V{} + 1);
  V first[kRows][kVectors] = {}, second[kRows][kVectors] = {};
#pragma GCC unroll 4
  for (int k = 0; k < dims; ++k) {
    V ys[kVectors];
    FLASHMMD_UNROLL
    for (int c = 0; c < kVectors; ++c) ys[c] = in_register(load<V>(columns + k * kPanelRows + c * kLanes<T>));
    FLASHMMD_UNROLL
    for (int r = 0; r < kRows; ++r) {
      FLASHMMD_UNROLL
      for (int c = 0; c < kVectors; ++c) {
        const T x = rows[k * kPanelRows + r];
        const V y = ys[c];
        // Exact either way. The multipliers take some, as the adders are the busier on AMD's processors.
        const V difference = kHasFma && kSums == (kAbsolute | kSquares) && r == 0 ? y * one - x : y - x;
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
      T* to = out + r * Layout::kStride + c * kLanes<T>;
      if constexpr (kSums & kAbsolute) keep_sum(to, first[r][c], resume);
      if constexpr (kSums != kAbsolute) keep_sum(to + Layout::kSize, second[r][c], resume);
    }
  }
}

// As sum_block, on two 16-bit coordinates per lane. A sweep's sums are exact in both, so they agree to the
// bit.
template <int kSums, int kRows, int kVectors, class Layout>
FLASHMMD_INLINE void sum_integer_block(const int32_t* rows, const int32_t* columns, int steps, float unit,
                                       bool resume, float* out) {
  static_assert(kDimsPerSweep * 4 * kLargestSmallInteger * kLargestSmallInteger < 1 << 24);
  Shorts first[kRows][kVectors] = {};
  Ints second[kRows][kVectors] = {};
  const auto add_step = [&](int k) FLASHMMD_INLINE_LAMBDA {
    Shorts ys[kVectors];
    FLASHMMD_UNROLL
    for (int c = 0; c < kVectors; ++c)
      ys[c] = in_register(load<Shorts>(columns + k * kPanelRows + c * kLanes<int32_t>));
    FLASHMMD_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const auto x = Shorts(Ints{} + rows[k * kPanelRows + r]);
      FLASHMMD_UNROLL
      for (int c = 0; c < kVectors; ++c) {
        const Shorts difference = ys[c] - x;
        if constexpr (kSums & kAbsolute) first[r][c] = in_order(first[r][c] + absolute(difference));
        if constexpr (kSums & kSquares)
          second[r][c] = in_order(second[r][c] + multiply_pairs(difference, difference));
      }
    }
  };
  for (; steps > 0;
       steps -= kPackedSteps, rows += kPackedSteps * kPanelRows, columns += kPackedSteps * kPanelRows) {
    FLASHMMD_UNROLL
    for (int k = 0; k < kPackedSteps; ++k) add_step(k);
  }
  FLASHMMD_UNROLL
  for (int r = 0; r < kRows; ++r) {
    FLASHMMD_UNROLL
    for (int c = 0; c < kVectors; ++c) {
      const auto keep = [&](float* to, Ints sum, float scale) FLASHMMD_INLINE_LAMBDA {
        keep_sum(to, __builtin_convertvector(sum, Floats) * scale, resume);
      };
      float* to = out + r * Layout::kStride + c * kLanes<float>;
      if constexpr (kSums & kAbsolute) keep(to, multiply_pairs(first[r][c], Shorts{} + 1), unit);
      if constexpr (kSums & kSquares) keep(to + Layout::kSize, second[r][c], unit * unit);
    }
  }
}

// T is the type of a lane: float, double, or int32_t for small integers, whose `dims` count lanes.
template <class T, int kSums, class Sum, class Layout = StripLayout>
void sum_strip(const PointsView& a, const PointsView& b, const Strip& strip, float unit, Sum* out) {
  constexpr bool is_integer = T(0.5) == 0;
  constexpr int vectors = smaller(2, kPanelRows / kLanes<T>), sweep = kDimsPerSweep / (is_integer ? 2 : 1);
  constexpr int block_rows = kRegisters / 2 / vectors / (kSums == (kAbsolute | kSquares) ? 2 : 1);
  const auto at = [](const PointsView& points, int64_t row, int64_t k) {
    return static_cast<const T*>(points.data) + panel_index(points.dims, row, k);
  };
  const int rows = round_up(strip.rows, kPanelRows), columns = round_up(strip.columns, kPanelRows);
  for (int64_t k = 0; k < a.dims; k += sweep) {
    const int dims = int(smaller<int64_t>(sweep, a.dims - k));
    for (int c = 0; c < columns; c += vectors * kLanes<T>) {
      const T* column_data = at(b, strip.column + c, k);
      // After a lone panel's coordinates come its next ones, and then the next panel.
      const T* upcoming = Layout::kStride == kPanelRows
                              ? column_data + dims * kPanelRows
                              : at(b, strip.column + smaller(c + kPanelRows, columns - kPanelRows), k);
      constexpr int pace = Layout::kStride == kPanelRows ? 2 : 1;  // lines for each row, as it has fewer
      for (int r = 0; r < rows; r += block_rows) {
        for (int i = pace * r; i < smaller(pace * (r + block_rows), dims); ++i)
          __builtin_prefetch(upcoming + i * kPanelRows);
        const T* row_data = at(a, strip.row + r, k);
        Sum* to = out + r * Layout::kStride + c;
        if constexpr (is_integer) {
          sum_integer_block<kSums, block_rows, vectors, Layout>(row_data, column_data, dims, unit, k > 0, to);
        } else {
          sum_block<T, kSums, block_rows, vectors, Layout>(row_data, column_data, dims, k > 0, to);
        }
      }
    }
  }
}

// Calls emit(measure, index, vector of values) over the strip, for each measure that `out` wants.
template <class T, class Lane, class Out, class Emit>
FLASHMMD_INLINE void for_each_measure(const PointsView& a, const PointsView& b, const Strip& strip,
                                      float unit, double* scratch, const StripOutputs<Out>& out, Emit emit) {
  T* sums = reinterpret_cast<T*>(scratch);
  const bool l1 = out.of[int(Measure::l1)], l2 = out.of[int(Measure::l2)];
  if (l1 || l2) {
    (!l2   ? sum_strip<Lane, kAbsolute, T>
     : !l1 ? sum_strip<Lane, kSquares, T>
           : sum_strip<Lane, kAbsolute | kSquares, T>)(a, b, strip, unit, sums);
  } else {
    sum_strip<T, kProducts>(a, b, strip, unit, sums);
  }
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
  for_each_measure<T, T>(a, b, strip, 1, scratch, out, [&](int measure, int i, Vector<T> values) {
    const auto wide = __builtin_convertvector(values, Vector<double, kLanes<T>>);
    __builtin_memcpy(out.of[measure] + i, &wide, sizeof(wide));
  });
}

template <class T, class Lane = T>
void measure_slots_as(const PointsView& points, float unit, const Strip& strip, double* scratch,
                      const SlotMap* maps, const StripOutputs<uint32_t> out) {
  const SlotMap local[kMeasures] = {maps[0], maps[1], {}};  // which the stores cannot alias
  for_each_measure<T, Lane>(
      points, points, strip, unit, scratch, out, [&](int measure, int i, Vector<T> distances) {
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

inline void measure_slots(const CountedPoints& counted, const Strip& strip, double* scratch,
                          const SlotMap* maps, const StripOutputs<uint32_t>& out) {
  const auto& [points, unit] = counted;
  (unit > 0            ? measure_slots_as<float, int32_t>
   : points.is_float32 ? measure_slots_as<float>
                       : measure_slots_as<double>)(points, unit, strip, scratch, maps, out);
}

}  // namespace flashmmd::cpu::FLASHMMD_ISA
