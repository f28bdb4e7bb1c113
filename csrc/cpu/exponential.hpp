// One term of a kernel that is a sum of exponentials of the distance, and its fall over a gap.
#pragma once

#include <cmath>
#include <complex>

namespace flashmmd::cpu {

using Complex = std::complex<double>;

// Re(weight exp(-rate d)). Rate 0 stands for -weight d, the limit of weight (exp(-rate d) - 1) / rate.
struct Exponential {
  Complex rate, weight;
};

// Without the standard product's checks for infinities.
inline double times(double a, double b) { return a * b; }
inline Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// 1 - exp(-z), to full relative precision. Most gaps of a large sample are tiny, and need only a few terms.
template <class T>
T fall_series(T z) {
  return z - times(times(z, z), 0.5 - times(z, 1.0 / 6 - times(z, 1.0 / 24 - z * (1.0 / 120))));
}

constexpr double kSeriesReach = 1e-3, kFullFall = 50;

inline double fall(double z) {
  return z < kSeriesReach ? fall_series(z) : z < kFullFall ? -std::expm1(-z) : 1;
}

inline Complex fall(Complex z) {
  if (z.real() + std::abs(z.imag()) < kSeriesReach) return fall_series(z);
  if (!(z.real() < kFullFall)) return 1;
  const double lost = fall(z.real()), sine = std::sin(z.imag() / 2), cosine = std::cos(z.imag() / 2);
  return {lost + (1 - lost) * 2 * sine * sine, (1 - lost) * 2 * sine * cosine};
}

// Over a gap, exp(-rate d) loses the share `lost`, and the term falls by `drop` from its value at 0.
template <class T>
struct Fall {
  Fall(T rate, double gap)
      : lost(rate == 0.0 ? T(0) : fall(rate * gap)),
        drop(rate == 0.0 ? T(std::isinf(gap) ? 0 : gap) : lost) {}
  T lost, drop;
};

// A complex number as T, which is double where its imaginary part is known to be 0.
template <class T>
T narrowed(Complex z) {
  if constexpr (std::is_same_v<T, double>) {
    return z.real();
  } else {
    return z;
  }
}

inline bool is_real(const Exponential& term) { return term.rate.imag() == 0 && term.weight.imag() == 0; }

}  // namespace flashmmd::cpu
