// The hot kernels of the table engine. They go from rows to each column's sums of features, in registers.
#pragma once

#include "cuda/bands.cuh"

namespace flashmmd::cuda {

// A term, and where its features stand among those of the pass.
struct PlacedTerm : Term {
  int64_t first_feature;
};

constexpr int kMostGroups = kMostMoments / kMomentGroup;
constexpr int kRowsInFloat32 = 256;  // Moments are summed over this many rows before they are widened.

// The recurrence is linear, so a weight of 0 takes a pair out at the cost of two multiplications.
template <int kGroups, class Real>
__device__ __forceinline__ void add_moments(const Term& term, const Real (&measures)[kPanelRows],
                                            uint32_t real, const double* weights,
                                            float (&totals)[kMostMoments]) {
#pragma unroll
  for (int r = 0; r < kPanelRows; ++r) {
    const bool counts = real >> r & 1;
    const float weight = !counts ? 0.0f : weights ? float(weights[r]) : 1.0f;
    const float w = term.top - __fdividef(term.gain, (counts ? float(measures[r]) : 0.0f) + term.shift);
    const float second = w * w - 2, fourth = second * second - 2;
    const float low[kMomentGroup] = {w, second, w * second - w, fourth};
    float previous = 2 * weight, high = weight;
#pragma unroll
    for (int g = 0; g < kGroups; ++g) {
#pragma unroll
      for (int i = 0; i < kMomentGroup; ++i) totals[g * kMomentGroup + i] += high * low[i];
      const float next = g == 0 ? weight * fourth : high * fourth - previous;
      if (g > 0) previous = high;
      high = next;
    }
  }
}

// Chooses the number of moments outside the loop over the pairs.
template <int kGroups = kMostGroups, class Real>
__device__ __forceinline__ void add_any_moments(const Term& term, const Real (&measures)[kPanelRows],
                                                uint32_t real, const double* weights,
                                                float (&totals)[kMostMoments]) {
  if (term.features == kGroups * kMomentGroup) {
    add_moments<kGroups>(term, measures, real, weights, totals);
  } else if constexpr (kGroups > 1) {
    add_any_moments<kGroups - 1>(term, measures, real, weights, totals);
  }
}

__device__ __forceinline__ void flush(const Bands& bands, const BandColumn& own, const PlacedTerm& term,
                                      const float (&totals)[kMostMoments]) {
  double* sum = own.sum_of(bands, term.first_feature);
  const double weight = own.weight(bands);
#pragma unroll
  for (int f = 0; f < kMostMoments && f < term.features; ++f, sum += bands.width) *sum += weight * totals[f];
}

// Sums the moments of both distances in one visit. A term without features is skipped.
template <class Source>
__global__ void __launch_bounds__(kBlockThreads, sizeof(typename Source::Real) == 4 ? 2 : 1)
    moments_kernel(Bands bands, Source source, PlacedTerm of_l1, PlacedTerm of_l2) {
  using Real = typename Source::Real;
  const BandColumn own(bands);
  // Both loops share one counter, as there is no register to spare.
  for (uint32_t first = own.first_panel(); first < uint32_t(own.row_end);) {
    float l1_totals[kMostMoments] = {}, l2_totals[kMostMoments] = {};
    const uint32_t stop = smaller(first + kRowsInFloat32, uint32_t(own.row_end));
    for (; first < stop; first += kPanelRows) {
      Real l1[kPanelRows], l2[kPanelRows];
      if (of_l1.features == 0) {
        source.template measure<false, true, false>(bands, own, first, l1, l2);
      } else if (of_l2.features == 0) {
        source.template measure<true, false, false>(bands, own, first, l1, l2);
      } else {
        source.template measure<true, true, false>(bands, own, first, l1, l2);
      }
      if (of_l2.takes_root) {
#pragma unroll
        for (int r = 0; r < kPanelRows; ++r) l2[r] = sqrtf(float(l2[r]));
      }
      const uint32_t real = own.real_pairs(bands, first);
      const double* weights = bands.row_weights ? bands.row_weights + first : nullptr;
      add_any_moments(of_l1, l1, real, weights, l1_totals);
      add_any_moments(of_l2, l2, real, weights, l2_totals);
    }
    flush(bands, own, of_l1, l1_totals);
    flush(bands, own, of_l2, l2_totals);
  }
}

// Sums terms that are one kernel each, and that all read one measure.
template <class Source>
__global__ void __launch_bounds__(kBlockThreads, 1)
    single_terms_kernel(Bands bands, Source source, const PlacedTerm* terms, int count, Measure measure) {
  using Real = typename Source::Real;
  // Each thread keeps its own measures here, so that the formulas need not be unrolled.
  __shared__ Real kept[kPanelRows][kBlockThreads];
  const BandColumn own(bands);
  for (uint32_t first = own.first_panel(); first < uint32_t(own.row_end); first += kPanelRows) {
    Real l1[kPanelRows], second[kPanelRows];
    if (measure == Measure::l1) {
      source.template measure<true, false, false>(bands, own, first, l1, second);
    } else if (measure == Measure::l2) {
      source.template measure<false, true, false>(bands, own, first, l1, second);
    } else {
      source.template measure<false, false, true>(bands, own, first, l1, second);
    }
#pragma unroll
    for (int r = 0; r < kPanelRows; ++r) kept[r][threadIdx.x] = measure == Measure::l1 ? l1[r] : second[r];
    const uint32_t real = own.real_pairs(bands, first);

    for (const PlacedTerm* term = terms; term < terms + count; ++term) {
      double total = 0, squares = 0;
      // `formula` gives the value less `origin`. It is widened before it is added, as on the CPU.
      const auto add_panel = [&](double origin, auto formula) {
#pragma unroll 2
        for (int r = 0; r < kPanelRows; ++r) {
          if (!(real >> r & 1)) continue;
          const double value = formula(kept[r][threadIdx.x]);
          const double weight = bands.row_weights ? bands.row_weights[first + r] : 1;
          total += weight * value;
          squares += weight * (value + origin) * (value + origin);
        }
      };
      if (term->kind == TermKind::exact) {
        with_formula<Math<double>>(term->kernel, [&](auto formula) {
          add_panel(0, [&](double t) { return formula(measure == Measure::l2 ? std::sqrt(t) : t); });
        });
      } else if (const float rate = term->rate; term->origin == 0) {
        add_panel(0, [=](Real t) { return exp2f(rate * float(t)); });
      } else {
        add_panel(1, [=](Real t) { return expm1f(0.69314718f * rate * float(t)); });
      }
      *own.sum_of(bands, term->first_feature) += own.weight(bands) * total;
      *own.sum_of(bands, term->first_feature + 1) += own.weight(bands) * squares;
    }
  }
}

}  // namespace flashmmd::cuda
