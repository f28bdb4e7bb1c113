// Sums of the marked rows' degrees (cpu/degrees.hpp).
#pragma once

#include "cpu/simd/subset_tables.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

// The two groups share 32-bit lanes. They go in digits so short that a word's rows cannot overflow 16 bits.
inline void add_degrees(const uint16_t* first, const uint16_t* second, const uint64_t* marks,
                        int64_t labellings, uint32_t* sums) {
  constexpr int kDigitBits = 10, kValues = kWordRows * kDegreeBins;
  constexpr uint32_t kDigit = (1 << kDigitBits) - 1;
  static_assert(kDigit * kWordRows <= UINT16_MAX && sizeof(Line<uint32_t>) == kDegreeBins * sizeof(uint32_t));
  for (int shift = 0; shift < 16; shift += kDigitBits) {
    uint32_t digits[kValues], any = 0;
    for (int i = 0; i < kValues; ++i) {
      digits[i] = (first[i] >> shift & kDigit) | (second[i] >> shift & kDigit) << 16;
      any |= digits[i];
    }
    if (!any) continue;
    Line<uint32_t> rows[kWordRows];
    __builtin_memcpy(rows, digits, sizeof(rows));
    SubsetTables<uint32_t> tables;
    tables.build(rows);
    for (int64_t b = 0; b < labellings; ++b) {
      const Line<uint32_t> marked = tables.sum_marked(marks[b]);
      FLASHMMD_UNROLL
      for (int v = 0; v < kLineBytes / kVectorBytes; ++v) {
        uint32_t* to = sums + 2 * b * kDegreeBins + v * kLanes<uint32_t>;
        store(to, load<Vector<uint32_t>>(to) + ((marked.part[v] & 0xFFFF) << shift));
        store(to + kDegreeBins, load<Vector<uint32_t>>(to + kDegreeBins) + (marked.part[v] >> 16 << shift));
      }
    }
  }
}

}  // namespace flashmmd::cpu::FLASHMMD_ISA
