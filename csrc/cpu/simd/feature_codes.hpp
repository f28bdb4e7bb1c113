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

// With a shorter exp, good to a few millionths: a code has only ten bits.
struct CoarseMath : FloatMath {
  static FLASHMMD_INLINE Value exp(Value x) {
    constexpr float kRounder = 0x1.8p23f;  // adding it leaves the nearest integer in the low bits
    x = x > -80.0f ? x : Value{} - 80.0f;
    const Value shifted = x * 1.442695f + kRounder, r = x - (shifted - kRounder) * 0.6931472f;
    const Value series = 1.0f + r * (1.0f + r * (0.5f + r * (1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120)))));
    return Value(Vector<uint32_t>(series) + (Vector<uint32_t>(shifted) << 23));
  }
};

template <class M>
void code_kernel_with(const KernelCoder& coder, const double* measures, int stride, int rows,
                      uint16_t* codes) {
  using S = typename M::Scalar;
  using V = typename M::Value;
  const S gain = S(coder.gain), offset = S(0.5 - coder.lowest * coder.gain);
  // Only the scaled measure need fit into float32.
  KernelSpec unscaled = coder.kernel;
  const double scale = unscaled.scale;
  unscaled.scale = 1;
  with_formula<M>(unscaled, [&](auto formula) {
    for (int r = 0; r < rows; ++r) {
      S scaled[kBlockFeatures];
      int32_t wide[kBlockFeatures];
      for (int f = 0; f < kBlockFeatures; ++f) scaled[f] = S(measures[r * stride + f] * scale);
      for (int f = 0; f < kBlockFeatures; f += kLanes<S>) {
        V level = formula(load<V>(scaled + f)) * gain + offset;
        level = M::min(level > S(0) ? level : V{}, kLargestCode);  // NaN becomes 0
        store(wide + f, __builtin_convertvector(level, Vector<int32_t, kLanes<S>>));
      }
      store_codes(wide, codes + r * kBlockFeatures);
    }
  });
}

inline void code_kernel(const KernelCoder& coder, const double* measures, int stride, int rows,
                        uint16_t* codes) {
  const KernelSpec& kernel = coder.kernel;
  const bool peaks_at_one = kernel.formula != Formula::energy && kernel.formula != Formula::polynomial;
  const bool is_tame =
      kernel.formula != Formula::rational_quadratic || (kernel.shape > 0.1 && kernel.shape < 1e6);
  const bool fits_float32 = peaks_at_one && is_tame && coder.gain < 0x1p20;
  (fits_float32 ? code_kernel_with<CoarseMath> : code_kernel_with<Math>)(coder, measures, stride, rows,
                                                                         codes);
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
