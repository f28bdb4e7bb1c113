// Features as small integers. A code depends on its row alone, never on where that row stands.
#pragma once

#include "cpu/routines.hpp"
#include "cpu/simd/math.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

using Integers = Vector<int32_t>;

// The compiler narrows a plain loop better than it does single vectors.
FLASHMMD_INLINE void store_codes(const int32_t* wide, uint16_t* codes) {
  for (int f = 0; f < kBlockFeatures; ++f) codes[f] = uint16_t(wide[f]);
}

inline void code_kernel(const KernelCoder& coder, const double* measures, int stride, int rows,
                        uint16_t* codes) {
  const double lowest = coder.lowest, gain = coder.gain;
  with_formula<Math>(coder.kernel, [&](auto formula) {
    for (int r = 0; r < rows; ++r) {
      int32_t wide[kBlockFeatures];
      for (int f = 0; f < kBlockFeatures; f += kLanes<double>) {
        Doubles level = (formula(load<Doubles>(measures + r * stride + f)) - lowest) * gain + 0.5;
        level = Math::min(level > 0.0 ? level : Doubles{}, kLargestCode);  // NaN becomes 0
        store(wide + f, __builtin_convertvector(level, Vector<int32_t, kLanes<double>>));
      }
      store_codes(wide, codes + r * kBlockFeatures);
    }
  });
}

// The code of a cosine, to 1e-5. The angle is in units of 2^-32 turns, so it wraps by itself.
FLASHMMD_INLINE Integers code_cosine(Vector<uint32_t> angle) {
  const Floats x = 1.0f - absolute(__builtin_convertvector(Integers(angle), Floats)) * 0x1p-30f, x2 = x * x;
  // The Taylor series of sin(pi x / 2).
  const Floats sine =
      x * (1.5707963f + x2 * (-0.6459641f + x2 * (0.0796926f + x2 * (-0.0046818f + x2 * 0.0001604f))));
  return __builtin_convertvector(sine * (kLargestCode / 2.0f) + (kLargestCode / 2.0f + 0.5f), Integers);
}

inline void code_waves(double turns, const double* projections, int stride, int rows, uint16_t* codes) {
  constexpr double kRounder = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  constexpr int kFractionBits = 20;
  const double scale = turns * (1 << kFractionBits);
  for (int r = 0; r < rows; ++r) {
    uint64_t rounded[kBlockWaves];
    uint32_t angles[kBlockWaves];
    int32_t wide[kBlockFeatures];
    for (int w = 0; w < kBlockWaves; w += kLanes<double>) {
      store(rounded + w, load<Doubles>(projections + r * stride + w) * scale + kRounder);
    }
    for (int w = 0; w < kBlockWaves; ++w) angles[w] = uint32_t(rounded[w]) << (32 - kFractionBits);
    for (int w = 0; w < kBlockWaves; w += kLanes<float>) {
      const auto angle = load<Vector<uint32_t>>(angles + w);
      store(wide + w, code_cosine(angle));
      store(wide + kBlockWaves + w, code_cosine(angle - (1u << 30)));
    }
    store_codes(wide, codes + r * kBlockFeatures);
  }
}

}  // namespace flashmmd::cpu::FLASHMMD_ISA
