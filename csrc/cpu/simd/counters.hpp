// The count engine's bit-sliced counters. One bitwise operation on two rows' labels classifies their pair
// under hundreds of labellings, and carry-save adders (Harley-Seal) count the results.
#pragma once

#include "cpu/routines.hpp"
#include "cpu/simd/vector.hpp"
#include "cpu/transpose.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

constexpr int kLineWords = kLineBytes / 8;
constexpr int kLineVectors = kLineBytes / kVectorBytes;
constexpr int kPassVectors = kRegisters / 8;
constexpr int kBandLines = ceil_div(kPassVectors, kLineVectors);
static_assert(kBandLines <= kMostBandLines);
constexpr int kGroupPlanes = 4;
static_assert(1 << kGroupPlanes == kPairGroup);

struct Parity {
  template <class T>
  static FLASHMMD_INLINE constexpr T of(T a, T b, T c) {
    return a ^ (b ^ c);
  }
};

struct PlusBoth {
  template <class T>
  static FLASHMMD_INLINE constexpr T of(T a, T b, T c) {
    return a ^ (b & c);
  }
};

// The carry out of two additions, from the low bit before, between and after them.
struct CarryOfSteps {
  template <class T>
  static FLASHMMD_INLINE constexpr T of(T before, T between, T after) {
    return (before & ~between) | (between & ~after);
  }
};

// Counts a batch for kVectors vectors of labellings, starting at vector `first`.
template <int kVectors, int kTallies>
class CounterPass {
 public:
  FLASHMMD_INLINE CounterPass(const PairBatch& batch, int first)
      : rows_(batch.row_labels + first * kLanes<uint64_t>),
        columns_(batch.column_labels + first * kLanes<uint64_t>),
        counters_(batch.counters + vector_offset(first)) {}

  FLASHMMD_INLINE void add(const PairOffsets* pairs, int groups, int depth) const {
    Plane carries[kQueuePairs / kPairGroup + 1];
    Plane low[kGroupPlanes] = {read(0), read(1), read(2), read(3)};
    for (int g = 0; g < groups; ++g) carries[g] = add_pairs<kGroupPlanes>(low, pairs + g * kPairGroup);
    FLASHMMD_UNROLL
    for (int p = 0; p < kGroupPlanes; ++p) write(p, low[p]);

    // Each further plane takes in the carries two at a time, and so halves their number.
    for (int p = kGroupPlanes, left = groups; p < depth; ++p) {
      Plane plane = read(p);
      carries[left] = Plane{};
      left = ceil_div(left, 2);
      for (int c = 0; c < left; ++c) carries[c] = add_planes(plane, carries[2 * c], carries[2 * c + 1]);
      write(p, plane);
    }
  }

 private:
  static constexpr int kParts = kVectors * kTallies;
  struct Plane {
    Bits part[kParts];  // [vector][tally]
  };

  static FLASHMMD_INLINE constexpr int vector_offset(int vector) {
    return vector / kLineVectors * kTallies * kCounterPlanes * kLineWords +
           vector % kLineVectors * kLanes<uint64_t>;
  }

  FLASHMMD_INLINE uint64_t* address(int plane, int part) const {
    return counters_ + vector_offset(part / kTallies) +
           (part % kTallies * kCounterPlanes + plane) * kLineWords;
  }

  FLASHMMD_INLINE Plane read(int p) const {
    Plane plane;
    FLASHMMD_UNROLL
    for (int i = 0; i < kParts; ++i) plane.part[i] = load<Bits>(address(p, i));
    return plane;
  }

  FLASHMMD_INLINE void write(int p, const Plane& plane) const {
    FLASHMMD_UNROLL
    for (int i = 0; i < kParts; ++i) store(address(p, i), plane.part[i]);
  }

  static FLASHMMD_INLINE Bits add_bits(Bits& sum, Bits u, Bits v) {
    const Bits carry = bitwise<Majority>(sum, u, v);
    sum = bitwise<Parity>(sum, u, v);
    return carry;
  }

  static FLASHMMD_INLINE Plane add_planes(Plane& sum, const Plane& u, const Plane& v) {
    Plane carry;
    FLASHMMD_UNROLL
    for (int i = 0; i < kParts; ++i) carry.part[i] = add_bits(sum.part[i], u.part[i], v.part[i]);
    return carry;
  }

  // Step::of(sum, row, column) adds one pair to the lowest plane.
  template <class Step>
  static FLASHMMD_INLINE Bits add_two(Bits& sum, Bits row0, Bits column0, Bits row1, Bits column1) {
    if constexpr (kHasTernaryLogic) {
      const Bits before = sum, between = bitwise<Step>(before, row0, column0);
      sum = bitwise<Step>(between, row1, column1);
      return bitwise<CarryOfSteps>(before, between, sum);
    } else {
      return add_bits(sum, Step::of(Bits{}, row0, column0), Step::of(Bits{}, row1, column1));
    }
  }

  // Adds 2^kLevel pairs to the planes below kLevel and returns the carry.
  template <int kLevel>
  FLASHMMD_INLINE Plane add_pairs(Plane* low, const PairOffsets* pairs) const {
    if constexpr (kLevel > 1) {
      const Plane u = add_pairs<kLevel - 1>(low, pairs);
      const Plane v = add_pairs<kLevel - 1>(low, pairs + (1 << (kLevel - 1)));
      return add_planes(low[kLevel - 1], u, v);
    } else {
      Plane carry;
      FLASHMMD_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const int word = v * kLanes<uint64_t>, i = v * kTallies;
        const Bits r0 = load<Bits>(rows_ + pairs[0].row + word),
                   c0 = load<Bits>(columns_ + pairs[0].column + word);
        const Bits r1 = load<Bits>(rows_ + pairs[1].row + word),
                   c1 = load<Bits>(columns_ + pairs[1].column + word);
        carry.part[i] = add_two<Parity>(low[0].part[i], r0, c0, r1, c1);
        if constexpr (kTallies == 2)
          carry.part[i + 1] = add_two<PlusBoth>(low[0].part[i + 1], r0, c0, r1, c1);
      }
      return carry;
    }
  }

  const uint64_t* rows_;
  const uint64_t* columns_;
  uint64_t* counters_;
};

// The widest passes that fit in the registers, then narrower ones for what is left.
template <int kTallies, int kVectors = kPassVectors / kTallies>
void add_pairs_from(const PairBatch& batch, int first) {
  for (; first + kVectors <= batch.lines * kLineVectors; first += kVectors) {
    CounterPass<kVectors, kTallies>(batch, first).add(batch.pairs, batch.groups, batch.depth);
  }
  if constexpr (kVectors > kLineVectors) add_pairs_from<kTallies, kVectors / 2>(batch, first);
}

inline void add_pairs(const PairBatch& batch) {
  (batch.tallies == 1 ? add_pairs_from<1> : add_pairs_from<2>)(batch, 0);
}

inline void unslice(const uint64_t* counter, uint64_t* counts) {
  uint16_t narrow[kLineBits];
  for (int v = 0; v < kLineVectors; ++v) {
    Bits planes[kCounterPlanes];
    for (int p = 0; p < kCounterPlanes; ++p)
      planes[p] = load<Bits>(counter + p * kLineWords + v * kLanes<uint64_t>);
    transpose_bits<kCounterPlanes>(planes);
    for (int p = 0; p < kCounterPlanes; ++p)
      store(narrow + (p * kLineVectors + v) * kLanes<uint16_t>, planes[p]);
  }
  for (int i = 0; i < kLineBits; ++i) counts[i] += narrow[i];
}

inline void weigh_counts(const uint64_t* counts, const double* weights, int64_t kernels, double* sums) {
  constexpr double kTwo52 = 0x1p52;
  for (int p = 0; p < kLineBits; p += kLanes<double>) {
    Doubles count[kBinGroup];
    // Exact below 2^52, and AVX2 has no conversion from 64-bit integers.
    for (int g = 0; g < kBinGroup; ++g) {
      count[g] = Doubles(load<Bits>(counts + g * kLineBits + p) | Bits(Doubles{} + kTwo52)) - kTwo52;
    }
    for (int64_t k = 0; k < kernels; ++k) {
      Doubles sum = count[0] * weights[k * kBinGroup];
      for (int g = 1; g < kBinGroup; ++g) sum += count[g] * weights[k * kBinGroup + g];
      double* to = sums + k * kWeighedStride + p;
      store(to, load<Doubles>(to) + sum);
    }
  }
}

}  // namespace flashmmd::cpu::FLASHMMD_ISA
