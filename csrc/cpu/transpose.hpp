// Transposition of square bit matrices.
#pragma once

#include <cstdint>

#include "core/portable.hpp"

namespace flashmmd::cpu {

// Takes each kSize-bit lane of the kSize words as a matrix, and swaps bit c of word r with bit r of word c.
// `Word` is uint64_t or a vector of them.
template <int kSize, class Word, int kStep = kSize / 2>
FLASHMMD_SHARED void transpose_bits(Word* words) {
  constexpr uint64_t low_halves = ~uint64_t(0) / ((uint64_t(1) << kStep) + 1);
  for (int start = 0; start < kSize; start += 2 * kStep) {
    for (int r = start; r < start + kStep; ++r) {
      const Word differing = ((words[r] >> kStep) ^ words[r + kStep]) & low_halves;
      words[r] ^= differing << kStep;
      words[r + kStep] ^= differing;
    }
  }
  if constexpr (kStep > 1) transpose_bits<kSize, Word, kStep / 2>(words);
}

}  // namespace flashmmd::cpu
