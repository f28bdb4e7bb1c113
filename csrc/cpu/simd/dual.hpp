// Dual numbers, with which core/kernels.hpp gives each formula's derivative along with its value.
#pragma once

#include "cpu/simd/math.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

struct Dual {
  Doubles value, slope;
};

FLASHMMD_INLINE Dual operator-(const Dual& a) { return {-a.value, -a.slope}; }
FLASHMMD_INLINE Dual operator+(const Dual& a, double b) { return {a.value + b, a.slope}; }
FLASHMMD_INLINE Dual operator+(double a, const Dual& b) { return b + a; }
FLASHMMD_INLINE Dual operator*(const Dual& a, double b) { return {a.value * b, a.slope * b}; }
FLASHMMD_INLINE Dual operator*(const Dual& a, const Dual& b) {
  return {a.value * b.value, a.slope * b.value + a.value * b.slope};
}
FLASHMMD_INLINE Dual& operator*=(Dual& a, const Dual& b) { return a = a * b; }

// For a function that dies away: where it has, its slope is 0 even if an inner one overflowed.
FLASHMMD_INLINE Dual decayed(Doubles value, Doubles slope) { return {value, value == 0 ? Doubles{} : slope}; }

FLASHMMD_INLINE Dual operator/(double a, const Dual& b) {
  const Doubles inverse = 1 / b.value;
  return decayed(a * inverse, -a * inverse * (inverse * b.slope));
}

struct DualMath {
  using Value = Dual;
  using Scalar = double;

  static FLASHMMD_INLINE Dual exp(const Dual& x) {
    const Doubles value = Math::exp(x.value);
    return decayed(value, value * x.slope);
  }
  static FLASHMMD_INLINE Dual log1p(const Dual& x) { return {Math::log1p(x.value), x.slope / (1 + x.value)}; }
  static FLASHMMD_INLINE Dual pow(const Dual& x, double power) {
    const Doubles value = Math::pow(x.value, power);
    return {value, power * (value / x.value) * x.slope};
  }
  static FLASHMMD_INLINE Dual sqrt(const Dual& x) {
    const Doubles value = Math::sqrt(x.value);
    return {value, 0.5 * x.slope / value};
  }
  static FLASHMMD_INLINE Dual min(const Dual& x, double limit) {
    return {Math::min(x.value, limit), x.value < limit ? x.slope : Doubles{}};
  }
};

}  // namespace flashmmd::cpu::FLASHMMD_ISA
