// Vector mathematics for the kernel formulas, in float64 and float32.
#pragma once

#include "core/kernels.hpp"
#include "cpu/simd/vector.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

struct Math {
  using Value = Doubles;
  using Scalar = double;

  // For x <= 0, to about one unit in the last place. Subnormal results are flushed to zero.
  static FLASHMMD_INLINE Value exp(Value x) {
    constexpr double kRounder = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
    constexpr double kLog2High = 0x1.62e42feep-1, kLog2Low = 0x1.a39ef35793c76p-33;
    const Value shifted = x * 1.4426950408889634 + kRounder, power = shifted - kRounder;
    const Value r = (x - power * kLog2High) - power * kLog2Low, r2 = r * r, r4 = r2 * r2;
    // The Taylor series to r^13, grouped for a short dependency chain.
    const Value low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120));
    const Value middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
    const Value high =
        (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800));
    const Value series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)));
    return x < -708.0 ? Value{} : Value(Bits(series) + (Bits(shifted) << 52));
  }

  static FLASHMMD_INLINE Value log1p(Value x) {
    for (int lane = 0; lane < kLanes<double>; ++lane) x[lane] = __builtin_log1p(x[lane]);
    return x;
  }

  static FLASHMMD_INLINE Value pow(Value x, double power) {
    for (int lane = 0; lane < kLanes<double>; ++lane) x[lane] = __builtin_pow(x[lane], power);
    return x;
  }

  static FLASHMMD_INLINE Value sqrt(Value x) { return square_root(x); }
  static FLASHMMD_INLINE Value min(Value x, double limit) { return x < limit ? x : Value{} + limit; }
};

struct FloatMath {
  using Value = Floats;
  using Scalar = float;

  // For x <= 0, to a few units in the last place. Results near the subnormal range are flushed to zero.
  static FLASHMMD_INLINE Value exp(Value x) {
    using Words = Vector<uint32_t>;
    constexpr float kRounder = 0x1.8p23f, kLog2High = 0x1.62e4p-1f, kLog2Low = 0x1.7f7d1cp-20f;
    const Value shifted = x * 1.44269504f + kRounder, power = shifted - kRounder;
    const Value r = (x - power * kLog2High) - power * kLog2Low, r2 = r * r;
    const Value high = (1.0f / 24 + r * (1.0f / 120)) + r2 * (1.0f / 720);
    const Value series = (1.0f + r) + r2 * ((1.0f / 2 + r * (1.0f / 6)) + r2 * high);
    return x < -80.0f ? Value{} : Value(Words(series) + (Words(shifted) << 23));
  }

  static FLASHMMD_INLINE Value log1p(Value x) {
    for (int lane = 0; lane < kLanes<float>; ++lane) x[lane] = __builtin_log1pf(x[lane]);
    return x;
  }

  static FLASHMMD_INLINE Value pow(Value x, float power) {
    for (int lane = 0; lane < kLanes<float>; ++lane) x[lane] = __builtin_powf(x[lane], power);
    return x;
  }

  static FLASHMMD_INLINE Value sqrt(Value x) { return square_root(x); }
  static FLASHMMD_INLINE Value min(Value x, float limit) { return x < limit ? x : Value{} + limit; }
};

inline void evaluate(const KernelSpec& kernel, const double* measures, int64_t count, double* values) {
  constexpr int lanes = kLanes<double>;
  with_formula<Math>(kernel, [&](auto formula) {
    int64_t i = 0;
    for (; i + lanes <= count; i += lanes) store(values + i, formula(load<Doubles>(measures + i)));
    if (i == count) return;
    Doubles rest{};
    for (int lane = 0; i + lane < count; ++lane) rest[lane] = measures[i + lane];
    rest = formula(rest);
    for (int lane = 0; i + lane < count; ++lane) values[i + lane] = rest[lane];
  });
}

}  // namespace flashmmd::cpu::FLASHMMD_ISA
