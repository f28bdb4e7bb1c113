// Philox4x32-10 (Salmon et al., SC 2011): random numbers addressed by a counter, in integer arithmetic
// only, so every device draws the same ones.
#pragma once

#include <cstdint>

#include "core/portable.hpp"

namespace flashmmd {

struct PhiloxWords {
  uint32_t a, b, c, d;
};

FLASHMMD_SHARED PhiloxWords philox(PhiloxWords x, uint64_t key) {
  uint32_t key0 = uint32_t(key), key1 = uint32_t(key >> 32);
  for (int round = 0; round < 10; ++round) {
    const uint64_t p = uint64_t(0xD2511F53u) * x.a, q = uint64_t(0xCD9E8D57u) * x.c;
    x = {uint32_t(q >> 32) ^ x.b ^ key0, uint32_t(q), uint32_t(p >> 32) ^ x.d ^ key1, uint32_t(p)};
    key0 += 0x9E3779B9u;
    key1 += 0xBB67AE85u;
  }
  return x;
}

// The sequence of draws at one three-part address.
class RandomStream {
 public:
  FLASHMMD_SHARED RandomStream(uint64_t key, uint32_t first, uint32_t second, uint32_t third)
      : key_(key), counter_{0, first, second, third} {}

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

 private:
  uint64_t key_;
  PhiloxWords counter_, unused_{};
  int left_ = 0;
};

}  // namespace flashmmd
