// The inner loop of cdf_gaps. Each lane follows one labelling.
#pragma once

#include "cpu/routines.hpp"
#include "cpu/simd/vector.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

template <GapNorm kNorm>
FLASHMMD_INLINE Doubles with_gap(Doubles norm, Doubles gap, double weight) {
  if constexpr (kNorm == GapNorm::squares) return norm + gap * gap * weight;
  if constexpr (kNorm == GapNorm::sum) return norm + absolute(gap) * weight;
  const Doubles weighted = absolute(gap) * weight;
  return norm > weighted ? norm : weighted;
}

template <GapNorm kNorm>
inline void walk_gaps_for(const GapWalk& walk, double* norms) {
  constexpr int kWidth = kLanes<double>, kChains = kRegisters / 4, kPass = kChains * kWidth;
  // Rows are gathered a stretch at a time, so that only the first pass misses the cache.
  constexpr int kStretch = 512;
  static_assert(kWidth <= kStepLanes && kWalkLabellings % kPass == 0);
  double gaps[kWalkLabellings] = {};
  for (int b = 0; b < kWalkLabellings; ++b) norms[b] = 0;
  for (int64_t start = 0; start < walk.rows; start += kStretch) {
    const int count = int(walk.rows - start < kStretch ? walk.rows - start : kStretch);
    uint64_t marks[kStretch];
    for (int t = 0; t < count; ++t) marks[t] = walk.marks[walk.order[start + t]];
    for (int first = 0; first < kWalkLabellings; first += kPass) {
      Doubles gap[kChains], norm[kChains];
      FLASHMMD_UNROLL
      for (int c = 0; c < kChains; ++c) {
        gap[c] = load<Doubles>(gaps + first + c * kWidth);
        norm[c] = load<Doubles>(norms + first + c * kWidth);
      }
      for (int t = 0; t < count; ++t) {
        const uint64_t word = marks[t] >> first;
        FLASHMMD_UNROLL
        for (int c = 0; c < kChains; ++c) {
          gap[c] += load<Doubles>(walk.steps + (word >> c * kWidth) % (1 << kWidth) * kStepLanes);
          norm[c] = with_gap<kNorm>(norm[c], gap[c], walk.weights[start + t]);
        }
      }
      FLASHMMD_UNROLL
      for (int c = 0; c < kChains; ++c) {
        store(gaps + first + c * kWidth, gap[c]);
        store(norms + first + c * kWidth, norm[c]);
      }
    }
  }
}

inline void walk_gaps(const GapWalk& walk, double* norms) {
  switch (walk.norm) {
    case GapNorm::largest:
      return walk_gaps_for<GapNorm::largest>(walk, norms);
    case GapNorm::sum:
      return walk_gaps_for<GapNorm::sum>(walk, norms);
    case GapNorm::squares:
      return walk_gaps_for<GapNorm::squares>(walk, norms);
  }
}

}  // namespace flashmmd::cpu::FLASHMMD_ISA
