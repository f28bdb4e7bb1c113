// The one definition of every kernel formula.
#pragma once

#include "core/portable.hpp"

namespace flashmmd {

// What a kernel reads from a pair of rows.
enum class Measure : int { l1, l2, dot };

enum class Formula : int { gaussian, matern, rational_quadratic, energy, polynomial };

// With t = scale * measure:
//   gaussian            exp(-t^2 / 2)
//   matern              the half-integer Matern function of order `shape`; 1/2 gives exp(-t)
//   rational_quadratic  (1 + t^2 / (2 shape))^-shape
//   energy              -t^shape
//   polynomial          (t + offset)^shape
struct KernelSpec {
  Formula formula;
  Measure measure;
  double scale;
  double shape;
  double offset;
};

// For values that are already the kernel's.
constexpr KernelSpec kIdentityKernel{Formula::polynomial, Measure::dot, 1, 1, 0};

// Calls visit(f), where f maps a measure to the kernel's value. Choosing the formula first keeps the
// branches out of the caller's loop. `Math` supplies Value (a scalar or a vector), Scalar, and exp (of
// values <= 0), log1p, pow, sqrt and min.
template <class Math, class Visit>
FLASHMMD_SHARED void with_formula(const KernelSpec& kernel, Visit visit) {
  using V = typename Math::Value;
  using S = typename Math::Scalar;
  const S scale = S(kernel.scale), shape = S(kernel.shape), offset = S(kernel.offset);
  switch (kernel.formula) {
    case Formula::gaussian:
      return visit([=](V r) { return Math::exp((r * scale) * (r * scale) * S(-0.5)); });
    case Formula::matern: {
      if (shape == S(0.5)) return visit([=](V r) { return Math::exp(r * -scale); });
      // exp(-s) (1 + s + c2 s^2 + c3 s^3 + c4 s^4) with s = sqrt(2 nu) t, for nu up to 9/2.
      const int order = int(shape);
      const S root = S(order == 1   ? 1.7320508075688772
                       : order == 2 ? 2.23606797749979
                       : order == 3 ? 2.6457513110645907
                                    : 3.0);
      const S c2 = S(order - 1) / S(2 * order - 1);
      const S c3 = order < 3 ? S(0) : c2 * S(order - 2) / S(3 * (order - 1));
      const S c4 = order < 4 ? S(0) : S(1.0 / 105);
      return visit([=](V r) {
        const V s = Math::min(r * scale * root, S(1000));  // keeps infinity * 0 away
        return Math::exp(-s) * (S(1) + s * (S(1) + s * (c2 + s * (c3 + s * c4))));
      });
    }
    case Formula::rational_quadratic: {
      const S rate = S(0.5) / shape;
      const auto spread = [=](V r) { return (r * scale) * (r * scale) * rate; };
      if (shape == S(0.5)) return visit([=](V r) { return S(1) / Math::sqrt(S(1) + spread(r)); });
      if (shape == S(1)) return visit([=](V r) { return S(1) / (S(1) + spread(r)); });
      return visit([=](V r) { return Math::exp(Math::log1p(spread(r)) * -shape); });
    }
    case Formula::energy:
      if (shape == S(1)) return visit([=](V r) { return r * -scale; });
      return visit([=](V r) { return -Math::pow(r * scale, shape); });
    case Formula::polynomial:
      return visit([=](V product) {
        const V base = product * scale + offset;
        V power = base;
        for (int k = 1; k < int(shape); ++k) power *= base;
        return power;
      });
  }
}

}  // namespace flashmmd
