// The label generator with many Philox counters at once, and the labels' transposition.
#pragma once

#include "cpu/routines.hpp"
#include "cpu/simd/vector.hpp"
#include "cpu/transpose.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

// The same words as ScalarWords.
class VectorWords {
 public:
  FLASHMMD_INLINE VectorWords(uint64_t key, PhiloxWords counter) : key_(key), counter_(counter) {}

  FLASHMMD_INLINE uint32_t next32() {
    if (__builtin_expect(used_ == 4 * kCounters, 0)) {
      refill(key_, counter_, words_);
      counter_.a += kCounters;
      used_ = 0;
    }
    return words_[used_++];
  }

 private:
  static constexpr int kVectors = 3;  // enough to hide the multiplication's latency
  static constexpr int kCounters = kVectors * kLanes<uint64_t>;

  // Only the low half of each lane counts.
  static __attribute__((noinline)) void refill(uint64_t key, PhiloxWords counter, uint32_t* words) {
    Philox<Bits> x[kVectors];
    for (int v = 0; v < kVectors; ++v) {
      x[v] = {Bits{} + counter.a, Bits{} + counter.b, Bits{} + counter.c, Bits{} + counter.d};
      for (int lane = 0; lane < kLanes<uint64_t>; ++lane) x[v].a[lane] += v * kLanes<uint64_t> + lane;
    }
    philox_rounds<kVectors>(x, key, [](Bits a, uint32_t b) { return multiply_low(a, Bits{} + b); });
    for (int v = 0; v < kVectors; ++v) {
      const Bits first = (x[v].a & 0xFFFFFFFFu) | x[v].b << 32,
                 second = (x[v].c & 0xFFFFFFFFu) | x[v].d << 32;
      for (int lane = 0; lane < kLanes<uint64_t>; ++lane) {
        store(words + 4 * (v * kLanes<uint64_t> + lane), Vector<uint64_t, 2>{first[lane], second[lane]});
      }
    }
  }

  uint64_t key_;
  PhiloxWords counter_;
  int used_ = 4 * kCounters;
  uint32_t words_[4 * kCounters];
};

inline void share_marks(uint64_t key, uint32_t labelling, int64_t rows, int64_t marked, int* counts) {
  draw_block_counts<VectorWords>(key, labelling, rows, marked, counts, 1);
}

inline void mark_block(uint64_t key, uint32_t labelling, uint32_t block, int rows, int marked,
                       uint64_t* words) {
  draw_block<VectorWords>(key, labelling, block, rows, marked, words, 1);
}

inline void transpose_line(const uint64_t* by_labelling, uint64_t* by_row, int stride) {
  for (int word = 0; word < kLineBytes / 8; word += kLanes<uint64_t>) {
    Bits squares[kWordRows];
    for (int b = 0; b < 64; ++b) {
      Bits lanes;
      for (int lane = 0; lane < kLanes<uint64_t>; ++lane) lanes[lane] = by_labelling[(word + lane) * 64 + b];
      squares[b] = lanes;
    }
    transpose_bits<64>(squares);
    for (int r = 0; r < kWordRows; ++r) store(by_row + r * stride + word, squares[r]);
  }
}

}  // namespace flashmmd::cpu::FLASHMMD_ISA
