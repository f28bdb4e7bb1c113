// The inner loop of kernel_sums.
#pragma once

#include "cpu/simd/vector.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

inline void add_weighted(const double* values, const double* weights, int count, double* sums) {
  constexpr int kChains = 4, kStep = kChains * kLanes<double>;
  Doubles plain[kChains] = {}, squared[kChains] = {};
  int i = 0;
  for (; i + kStep <= count; i += kStep) {
    FLASHMMD_UNROLL
    for (int c = 0; c < kChains; ++c) {
      const auto value = load<Doubles>(values + i + c * kLanes<double>);
      const Doubles weighted = value * load<Doubles>(weights + i + c * kLanes<double>);
      plain[c] += weighted;
      squared[c] += weighted * value;
    }
  }
  auto found = lane_sums((plain[0] + plain[1]) + (plain[2] + plain[3]),
                         (squared[0] + squared[1]) + (squared[2] + squared[3]));
  for (; i < count; ++i) found += Vector<double, 2>{1, values[i]} * (values[i] * weights[i]);
  store(sums, load<Vector<double, 2>>(sums) + found);
}

}  // namespace flashmmd::cpu::FLASHMMD_ISA
