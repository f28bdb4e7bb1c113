// Philox4x32-10 (Salmon et al., SC 2011): random numbers addressed by a counter, in integer arithmetic
// only, so every device draws the same ones.
#pragma once

#include <cstdint>

#include "core/portable.hpp"

namespace flashmmd {

// `Word` is uint32_t, or a vector of 64-bit lanes whose high halves are ignored.
template <class Word>
struct Philox {
  Word a, b, c, d;
};

using PhiloxWords = Philox<uint32_t>;

// `multiply` gives the 64-bit product of a Word and a constant.
template <int kCount, class Word, class Multiply>
FLASHMMD_SHARED void philox_rounds(Philox<Word>* counters, uint64_t key, Multiply multiply) {
  uint32_t key0 = uint32_t(key), key1 = uint32_t(key >> 32);
  for (int round = 0; round < 10; ++round) {
    for (int i = 0; i < kCount; ++i) {
      Philox<Word>& x = counters[i];
      const auto p = multiply(x.a, 0xD2511F53u), q = multiply(x.c, 0xCD9E8D57u);
      x = {Word(q >> 32) ^ x.b ^ key0, Word(q), Word(p >> 32) ^ x.d ^ key1, Word(p)};
    }
    key0 += 0x9E3779B9u;
    key1 += 0xBB67AE85u;
  }
}

struct WideProduct {
  FLASHMMD_SHARED uint64_t operator()(uint32_t a, uint32_t b) const { return uint64_t(a) * b; }
};

FLASHMMD_SHARED PhiloxWords philox(PhiloxWords x, uint64_t key) {
  philox_rounds<1>(&x, key, WideProduct{});
  return x;
}

// The words of one counter after another.
class ScalarWords {
 public:
  FLASHMMD_SHARED ScalarWords(uint64_t key, PhiloxWords counter) : key_(key), counter_(counter) {}

  FLASHMMD_SHARED uint32_t next32() {
    if (left_ == 0) {
      unused_ = philox(counter_, key_);
      ++counter_.a;
      left_ = 4;
    }
    const uint32_t word = unused_.a;
    unused_ = {unused_.b, unused_.c, unused_.d, 0};
    --left_;
    return word;
  }

 private:
  uint64_t key_;
  PhiloxWords counter_, unused_{};
  int left_ = 0;
};

// The sequence of draws at one three-part address.
template <class Words>
class Draws : public Words {
 public:
  FLASHMMD_SHARED Draws(uint64_t key, uint32_t first, uint32_t second, uint32_t third)
      : Words(key, {0, first, second, third}) {}

  using Words::next32;

  FLASHMMD_SHARED uint64_t next64() {
    const uint64_t low = next32();
    return low | uint64_t(next32()) << 32;
  }

  // Uniform on [0, bound). Rejection removes the bias of the multiplication (Lemire, 2019).
  FLASHMMD_SHARED uint32_t below(uint32_t bound) {
    for (;;) {
      const uint64_t product = uint64_t(next32()) * bound;
      const uint32_t fraction = uint32_t(product);
      if (fraction >= bound || fraction >= (0u - bound) % bound) return uint32_t(product >> 32);
    }
  }
};

using RandomStream = Draws<ScalarWords>;

}  // namespace flashmmd
