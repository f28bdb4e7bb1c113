// Scalar mathematics on the device.
#pragma once

#include <cuda_runtime.h>

#include <cmath>

#include "core/kernels.hpp"
#include "core/points.hpp"

namespace flashmmd::cuda {

// For with_formula.
template <class Real>
struct Math {
  using Value = Real;
  using Scalar = Real;

  static FLASHMMD_SHARED Real exp(Real x) { return std::exp(x); }
  static FLASHMMD_SHARED Real log1p(Real x) { return std::log1p(x); }
  static FLASHMMD_SHARED Real sqrt(Real x) { return std::sqrt(x); }
  static FLASHMMD_SHARED Real min(Real x, Real limit) { return smaller(x, limit); }
  // For x >= 0 and a small power. std::pow is several times longer, and is inlined 32 times over.
  static FLASHMMD_SHARED Real pow(Real x, Real power) { return std::exp(power * std::log(x)); }
};

// Calls visit(f), where f(sum, x, y) adds one coordinate's term. The l2 sum is of squares.
template <class Real, class Visit>
__device__ __forceinline__ void with_measure(Measure measure, Visit visit) {
  if (measure == Measure::l1) {
    visit([](Real sum, Real x, Real y) { return sum + std::fabs(x - y); });
  } else if (measure == Measure::l2) {
    visit([](Real sum, Real x, Real y) { return std::fma(x - y, x - y, sum); });
  } else {
    visit([](Real sum, Real x, Real y) { return std::fma(x, y, sum); });
  }
}

// Zero past the last row.
template <class Real>
__device__ __forceinline__ Real coordinate(const PointsView& points, int64_t row, int64_t k) {
  return row < points.rows ? load_real<Real>(points.data, points.is_float32, panel_index(points.dims, row, k))
                           : 0;
}

}  // namespace flashmmd::cuda
