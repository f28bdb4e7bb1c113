// Sums the features of a patch of pairs, a panel of columns at a time.
#pragma once

#include "cpu/routines.hpp"
#include "cpu/simd/math.hpp"
#include "cpu/simd/measures.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

// The measures of one panel of columns, row after row. They stay in the first cache.
struct PanelLayout {
  static constexpr int kStride = kPanelRows, kSize = (kPatchRows + kPanelRows) * kPanelRows;
};
static_assert(4 * PanelLayout::kSize <= kPatchScratch);

// The pairs of a patch that one panel of columns holds. Rows count from the start of the first row's panel.
struct PanelPairs {
  int row, row_end, lane, lane_end;
  int own_row;  // the row that is also the panel's first column
  bool above_diagonal;

  template <class V>
  FLASHMMD_INLINE V times_row_weight(int, V values) const {
    return values;
  }
  FLASHMMD_INLINE Doubles times_column_weights(int, Doubles values) const { return values; }
};

// The routines below are compiled for each kind of pairs, so that those without weights pay nothing.
struct WeightedPairs : PanelPairs {
  const double *row_weights, *column_weights;

  FLASHMMD_INLINE Floats times_row_weight(int at, Floats values) const {
    return values * float(row_weights[at]);
  }
  FLASHMMD_INLINE Doubles times_row_weight(int at, Doubles values) const { return values * row_weights[at]; }
  FLASHMMD_INLINE Doubles times_column_weights(int at, Doubles values) const {
    return values * load<Doubles>(column_weights + at);
  }
};

template <class T>
FLASHMMD_INLINE Vector<T> lane_numbers(int first) {
  Vector<T> numbers{};
  FLASHMMD_UNROLL
  for (int lane = 0; lane < kLanes<T>; ++lane) numbers[lane] = T(lane);
  return numbers + T(first);
}

// Calls add(measures, keep) for each row. keep(values) applies the row's weight, and zeroes the lanes that
// hold no pair of the patch.
template <class Pairs, class T, class Add>
FLASHMMD_INLINE void for_each_row(const Pairs& pairs, const T* measures, int lane, Add add) {
  using V = Vector<T>;
  const int begin = pairs.row, end = pairs.row_end, own = pairs.own_row;
  const V lanes = lane_numbers<T>(lane);
  for (int row = begin; row < end;) {
    for (const int stop = row < own                ? smaller(own, end)
                          : row < own + kPanelRows ? row
                                                   : end;
         row < stop; ++row)
      add(load<V>(measures + row * kPanelRows + lane),
          [&](V values) FLASHMMD_INLINE_LAMBDA { return pairs.times_row_weight(row, values); });
    for (; row < smaller(own + kPanelRows, end); ++row) {
      const T place = T(row - own), lowest = pairs.above_diagonal ? T(-1) : place;
      add(load<V>(measures + row * kPanelRows + lane), [&](V values) FLASHMMD_INLINE_LAMBDA {
        return ((lanes > place) | (lanes < lowest)) ? pairs.times_row_weight(row, values) : V{};
      });
    }
  }
}

template <class Pairs>
FLASHMMD_INLINE void add_lanes(const Pairs& pairs, int lane, Doubles values, double* sums) {
  values = pairs.times_column_weights(lane, values);
  if (pairs.lane_end - pairs.lane < kPanelRows) {
    const Doubles lanes = lane_numbers<double>(lane);
    values = ((lanes >= double(pairs.lane)) & (lanes < double(pairs.lane_end))) ? values : Doubles{};
  }
  store(sums + lane, load<Doubles>(sums + lane) + values);
}

template <class Pairs>
FLASHMMD_INLINE void add_lanes(const Pairs& pairs, int lane, const Widened& values, double* sums) {
  add_lanes(pairs, lane, values.low, sums);
  add_lanes(pairs, lane + kLanes<double>, values.high, sums);
}

template <class Pairs>
void add_exact(const Term& term, const Pairs pairs, const double* measures, double* sums) {
  with_formula<Math>(term.kernel, [&](auto formula) {
    for (int lane = 0; lane < kPanelRows; lane += kLanes<double>) {
      Doubles total{}, squares{};
      for_each_row(pairs, measures, lane, [&](Doubles measure, auto keep) FLASHMMD_INLINE_LAMBDA {
        const Doubles value = formula(measure);
        total += keep(value), squares += keep(value * value);
      });
      add_lanes(pairs, lane, total, sums);
      add_lanes(pairs, lane, squares, sums + kPanelRows);
    }
  });
}

// Each value is widened before it is added, so that a far row's values do not drown the others'.
template <class Pairs>
void add_exponential(const Term& term, const Pairs pairs, const float* measures, double* sums) {
  using Words = Vector<uint32_t>;
  constexpr float kRounder = 0x1.8p23f + 127;  // adding it leaves a float's exponent in the low bits
  constexpr float kLowestPower = -60;          // whose square is still a normal number
  const float rate = term.rate, origin = term.origin;
  for (int lane = 0; lane < kPanelRows; lane += kLanes<float>) {
    Widened total{};
    Floats squares{};
    for_each_row(pairs, measures, lane, [&](Floats t, auto keep) FLASHMMD_INLINE_LAMBDA {
      // Read as unsigned integers, the more negative of two floats is the larger.
      const auto unclamped = Words(t * rate), lowest = Words(Floats{} + kLowestPower);
      const auto power = Floats(unclamped < lowest ? unclamped : lowest);
      const Floats shifted = power + kRounder, f = power - (shifted - kRounder);
      const auto whole = Floats(Words(shifted) << 23);
      // 2^f - 1, to within 6e-7 of itself.
      const Floats rest =
          f * (0.69314719f + f * (0.24022349f + f * (0.05550357f + f * (0.00966638f + f * 0.00133909f))));
      const Floats value = whole * rest + whole;
      const Widened wide = widen(keep(whole * rest + (whole - origin)));
      total.low += wide.low, total.high += wide.high;
      squares += keep(value * value);
    });
    add_lanes(pairs, lane, total, sums);
    add_lanes(pairs, lane, widen(squares), sums + kPanelRows);
  }
}

// Products of two short recurrences take fewer operations than one long recurrence.
template <int kGroups, class Pairs>
void add_moment_groups(const Term& term, const Pairs pairs, const float* measures, double* sums) {
  const float top = term.top, gain = term.gain, shift = term.shift;
  for (int lane = 0; lane < kPanelRows; lane += kLanes<float>) {
    Floats totals[kGroups][kMomentGroup] = {};
    for_each_row(pairs, measures, lane, [&](Floats t, auto keep) FLASHMMD_INLINE_LAMBDA {
      const Floats w = top - gain / (t + shift), second = w * w - 2, fourth = second * second - 2;
      const Floats low[kMomentGroup] = {keep(w), keep(second), keep(w * second - w), keep(fourth)};
      Floats high = fourth, previous = Floats{} + 2;
      FLASHMMD_UNROLL
      for (int i = 0; i < kMomentGroup; ++i) totals[0][i] += low[i];
      FLASHMMD_UNROLL
      for (int g = 1; g < kGroups; ++g) {
        FLASHMMD_UNROLL
        for (int i = 0; i < kMomentGroup; ++i) totals[g][i] += high * low[i];
        const Floats next = high * fourth - previous;
        previous = high, high = next;
      }
    });
    FLASHMMD_UNROLL
    for (int g = 0; g < kGroups; ++g) {
      FLASHMMD_UNROLL
      for (int i = 0; i < kMomentGroup; ++i)
        add_lanes(pairs, lane, widen(totals[g][i]), sums + (g * kMomentGroup + i) * kPanelRows);
    }
  }
}

template <class Pairs>
constexpr decltype(&add_moment_groups<1, Pairs>) kAddMoments[kMostMoments / kMomentGroup] = {
    add_moment_groups<1, Pairs>, add_moment_groups<2, Pairs>, add_moment_groups<3, Pairs>,
    add_moment_groups<4, Pairs>, add_moment_groups<5, Pairs>, add_moment_groups<6, Pairs>};

// A panel's measures as a term reads them. Terms that read them alike share one conversion.
template <class T>
class PanelMeasures {
 public:
  PanelMeasures(const PanelPairs& pairs, const T* sums, double* spare)
      : pairs_(pairs), sums_(sums), spare_(spare) {}

  template <class Wanted>
  FLASHMMD_INLINE const Wanted* as(Measure measure, bool takes_root) {
    const T* from = sums_ + (measure == Measure::l1 ? 0 : PanelLayout::kSize);
    takes_root = takes_root && measure == Measure::l2;
    if constexpr (sizeof(Wanted) == sizeof(T)) {
      if (!takes_root) return from;
    }
    auto* to = reinterpret_cast<Wanted*>(spare_);
    const int form = int(measure) << 5 | int(sizeof(Wanted)) << 1 | takes_root;
    if (form == held_) return to;
    held_ = form;
    for (int i = pairs_.row * kPanelRows; i < pairs_.row_end * kPanelRows; i += kLanes<T>) {
      const auto sum = load<Vector<T>>(from + i);
      const auto found =
          __builtin_convertvector(takes_root ? square_root(sum) : sum, Vector<Wanted, kLanes<T>>);
      __builtin_memcpy(to + i, &found, sizeof(found));
    }
    return to;
  }

 private:
  const PanelPairs pairs_;
  const T* sums_;
  double* spare_;
  int held_ = 0;
};

template <class Pairs, class T>
FLASHMMD_INLINE void add_terms(const Pairs& pairs, PanelMeasures<T>& measures, const Term* terms,
                               int64_t term_count, double* to) {
  for (const Term* term = terms; term < terms + term_count; to += term++->features * kPanelRows) {
    const Measure own = term->kernel.measure;
    if (term->kind == TermKind::exact) {
      add_exact(*term, pairs, measures.template as<double>(own, true), to);
    } else if (term->kind == TermKind::exponential) {
      add_exponential(*term, pairs, measures.template as<float>(own, false), to);
    } else {
      const float* distances = measures.template as<float>(own, term->takes_root);
      kAddMoments<Pairs>[term->features / kMomentGroup - 1](*term, pairs, distances, to);
    }
  }
}

// T is the type of the measures, and Lane that of the coordinates.
template <class T, class Lane>
void add_patch_as(const CountedPoints& counted, const Patch& patch, const Term* terms, int64_t term_count,
                  double* scratch, const LaneSums& sums) {
  bool wanted[kMeasures] = {};
  for (int64_t k = 0; k < term_count; ++k) wanted[int(terms[k].kernel.measure)] = true;
  const auto measure = wanted[int(Measure::dot)]   ? sum_strip<T, kProducts, T, PanelLayout>
                       : !wanted[int(Measure::l2)] ? sum_strip<Lane, kAbsolute, T, PanelLayout>
                       : !wanted[int(Measure::l1)] ? sum_strip<Lane, kSquares, T, PanelLayout>
                                                   : sum_strip<Lane, kAbsolute | kSquares, T, PanelLayout>;
  T* const measured = reinterpret_cast<T*>(scratch);
  const int64_t first_row = patch.row / kPanelRows * kPanelRows;
  double* panel_sums = sums.values;
  for (int64_t column = patch.column / kPanelRows * kPanelRows; column < patch.column_end;
       column += kPanelRows, panel_sums += sums.panel_stride) {
    const int64_t row_end =
        patch.above_diagonal ? smaller(patch.row_end, column + kPanelRows) : patch.row_end;
    if (row_end <= patch.row) continue;
    const PanelPairs pairs{int(patch.row - first_row),
                           int(row_end - first_row),
                           int(larger<int64_t>(patch.column - column, 0)),
                           int(smaller<int64_t>(patch.column_end - column, kPanelRows)),
                           int(smaller<int64_t>(column - first_row, 2 * kPatchRows)),
                           patch.above_diagonal};
    measure(counted.points, counted.points, {first_row, column, pairs.row_end, kPanelRows}, counted.unit,
            measured);
    PanelMeasures<T> measures(pairs, measured, scratch + 2 * PanelLayout::kSize);
    if (patch.weights) {
      const WeightedPairs weighted{pairs, patch.weights + first_row, patch.weights + column};
      add_terms(weighted, measures, terms, term_count, panel_sums);
    } else {
      add_terms(pairs, measures, terms, term_count, panel_sums);
    }
  }
}

inline void add_patch(const CountedPoints& counted, const Patch& patch, const Term* terms, int64_t term_count,
                      double* scratch, const LaneSums& sums) {
  (counted.unit > 0 ? add_patch_as<float, int32_t>
   : counted.points.is_float32
       ? add_patch_as<float, float>
       : add_patch_as<double, double>)(counted, patch, terms, term_count, scratch, sums);
}

inline void add_bin_values(const uint16_t* bins, const uint16_t* units, int64_t count, const float* values,
                           int64_t width, float* sums) {
  for (int64_t first = 0; first < width; first += kPanelRows) {
    for (int64_t pair = 0; pair < count; ++pair) {
      const float* from = values + bins[pair] * width + first;
      float* to = sums + units[pair] * width + first;
      FLASHMMD_UNROLL
      for (int k = 0; k < kPanelRows; k += kLanes<float>)
        store(to + k, load<Floats>(to + k) + load<Floats>(from + k));
    }
  }
}

constexpr TableRoutines kTableRoutines = {add_patch, add_bin_values};

}  // namespace flashmmd::cpu::FLASHMMD_ISA
