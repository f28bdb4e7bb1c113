// Kernel sums over a strip, and their gradients to its rows.
#pragma once

#include "cpu/routines.hpp"
#include "cpu/simd/dual.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

inline double weigh_pairs(const GradientPairs& pairs, const Strip& strip, double* measures) {
  constexpr int lanes = kLanes<double>;
  const int columns = round_up(strip.columns, kPanelRows);
  const Measure measure = pairs.kernels[0].measure;
  const Doubles zero{}, one = zero + 1, own_copies = pairs.leave_out_own ? zero : one;
  Doubles lane_numbers{}, total{};
  for (int lane = 0; lane < lanes; ++lane) lane_numbers[lane] = lane;
  Dual sums[kStripColumns / lanes];
  for (int r = 0; r < round_up(strip.rows, kPanelRows); ++r, measures += kStripStride) {
    for (int c = 0; c < columns; c += lanes) sums[c / lanes] = Dual{zero, zero};
    for (int64_t k = 0; r < strip.rows && k < pairs.kernel_count; ++k) {
      with_formula<DualMath>(pairs.kernels[k], [&](auto formula) {
        for (int c = 0; c < columns; c += lanes) {
          const Dual found = formula(Dual{load<Doubles>(measures + c), one});
          sums[c / lanes].value += found.value;
          sums[c / lanes].slope += found.slope;
        }
      });
    }
    const double own = double(strip.row + r - strip.column), end = strip.columns;
    Doubles row_total{};
    for (int c = 0; c < columns; c += lanes) {
      const Doubles column = lane_numbers + double(c), size = load<Doubles>(measures + c);
      Doubles copies = one;
      if (pairs.is_same) copies = column > own ? one + one : column == own ? own_copies : zero;
      copies = column < end ? copies : zero;
      Doubles weight = copies * sums[c / lanes].slope;
      if (measure == Measure::l2) weight /= size;
      if (measure != Measure::dot) weight = size > 0 ? weight : zero;
      row_total += copies > 0 ? copies * sums[c / lanes].value : zero;
      store(measures + c, copies > 0 ? weight : zero);
    }
    total += row_total;
  }
  return lane_sums(total, total)[0];
}

// From differences, so that nothing cancels between close rows.
template <Measure kMeasure>
void pull_rows_by(const GradientPairs& pairs, const Strip& strip, const double* weights, double* to_rows,
                  double* to_columns) {
  constexpr int lanes = kLanes<double>, block = kRegisters / 4;
  const int64_t dims = pairs.a.dims;
  const double* rows = static_cast<const double*>(pairs.a.data) + strip.row * dims;
  const double* columns = static_cast<const double*>(pairs.b.data) + strip.column * dims;
  const int panels = int(ceil_div(strip.columns, kPanelRows));
  for (int first = 0; first < strip.rows; first += block, weights += block * kStripStride) {
    for (int64_t k = 0; k < dims; ++k) {
      const int64_t own = panel_index(dims, first, k);
      Doubles xs[block], pulls[block] = {};
      FLASHMMD_UNROLL
      for (int r = 0; r < block; ++r) xs[r] = Doubles{} + rows[own + r];
      for (int panel = 0; panel < panels; ++panel) {
        for (int part = 0; part < kPanelRows; part += lanes) {
          const int64_t at = (panel * dims + k) * kPanelRows + part;
          const Doubles y = load<Doubles>(columns + at), zero{};
          Doubles back = load<Doubles>(to_columns + at);
          FLASHMMD_UNROLL
          for (int r = 0; r < block; ++r) {
            const auto weight = load<Doubles>(weights + r * kStripStride + panel * kPanelRows + part);
            if constexpr (kMeasure == Measure::dot) {
              pulls[r] += weight * y, back += weight * xs[r];
            } else {
              const Doubles pull = kMeasure == Measure::l2
                                       ? weight * (xs[r] - y)
                                       : (xs[r] > y ? weight : zero) - (xs[r] < y ? weight : zero);
              pulls[r] += pull, back -= pull;
            }
          }
          store(to_columns + at, back);
        }
      }
      FLASHMMD_UNROLL
      for (int r = 0; r < block; r += 2) store(to_rows + own + r, lane_sums(pulls[r], pulls[r + 1]));
    }
  }
}

inline void pull_rows(const GradientPairs& pairs, const Strip& strip, const double* weights, double* to_rows,
                      double* to_columns) {
  const Measure measure = pairs.kernels[0].measure;
  (measure == Measure::l1   ? pull_rows_by<Measure::l1>
   : measure == Measure::l2 ? pull_rows_by<Measure::l2>
                            : pull_rows_by<Measure::dot>)(pairs, strip, weights, to_rows, to_columns);
}

constexpr GradientRoutines kGradientRoutines = {weigh_pairs, pull_rows};

}  // namespace flashmmd::cpu::FLASHMMD_ISA
