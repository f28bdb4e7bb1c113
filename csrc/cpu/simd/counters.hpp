// The count engine's bit-sliced counters. One bitwise operation on two rows' labels classifies their pair
// under hundreds of labellings, and carry-save adders (Harley-Seal) count the results.
#pragma once

#include "cpu/routines.hpp"
#include "cpu/simd/adders.hpp"
#include "cpu/transpose.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

constexpr int kLineWords = kLineBytes / 8;
constexpr int kLineVectors = kLineBytes / kVectorBytes;
constexpr int kPassVectors = kRegisters / 8;
constexpr int kBandLines = smaller(ceil_div(kPassVectors, kLineVectors), kMostBandLines);
constexpr double kTallyCycles = kLineVectors * (kRegisters == 16 ? 2.0 : 1.25);
constexpr int kGroupPlanes = 4, kFoldPlanes = 4;
static_assert(1 << kGroupPlanes == kPairGroup);
constexpr int kFoldGroups = 1 << kFoldPlanes;
constexpr int kRegisterPlanes = kRegisters == 16 ? 3 : kGroupPlanes;

// Counts a batch for kVectors vectors of labellings, starting at vector `first`. A tree of adders takes in
// a group of pairs and leaves one carry; another takes in kFoldGroups of those; and its carry ripples up.
template <int kVectors, int kTallies>
class CounterPass {
 public:
  FLASHMMD_INLINE CounterPass(const PairBatch& batch, int first)
      : rows_(batch.row_labels + first * kLanes<uint64_t>),
        columns_(batch.column_labels + first * kLanes<uint64_t>),
        counters_(batch.counters + vector_offset(first)),
        pairs_(batch.pairs),
        next_{batch.pairs[0].row, batch.pairs[0].column, batch.pairs[1].row, batch.pairs[1].column} {}

  FLASHMMD_INLINE void add(int groups, int depth, const PairOffsets* upcoming) {
    FLASHMMD_UNROLL
    for (int p = 0; p < kRegisterPlanes; ++p) low_[p] = load_plane(p);
    const Plane zeros{};
    for (; groups > 0; groups -= kFoldGroups) {
      const int count = smaller(groups, kFoldGroups);
      Plane carries[kFoldGroups];
      if (count > 2 && count < kFoldGroups) {
        FLASHMMD_UNROLL
        for (int g = 3; g < kFoldGroups; ++g) carries[g] = zeros;
      }
      for (int g = 0; g < count; ++g, upcoming += kPairGroup) {
        __builtin_prefetch(upcoming, 0, 1);
        carries[g] = last_carry<0, kGroupPlanes>(nullptr);
        forget_memory();
      }
      if (count <= 2) {
        for (int g = 0; g < count; ++g) ripple(carries[g], kGroupPlanes, depth);
        continue;
      }
      ripple(last_carry<kGroupPlanes, kFoldPlanes>(carries), kGroupPlanes + kFoldPlanes, depth);
    }
    FLASHMMD_UNROLL
    for (int p = 0; p < kRegisterPlanes; ++p) store_plane(p, low_[p]);
  }

 private:
  static constexpr int kParts = kVectors * kTallies;
  template <class T>
  struct Parts {
    T part[kParts];  // [vector][tally]
  };
  using Plane = Parts<Bits>;

  static FLASHMMD_INLINE constexpr int vector_offset(int vector) {
    return vector / kLineVectors * kTallies * kCounterPlanes * kLineWords +
           vector % kLineVectors * kLanes<uint64_t>;
  }

  FLASHMMD_INLINE uint64_t* address(int plane, int part) const {
    return counters_ + vector_offset(part / kTallies) +
           (part % kTallies * kCounterPlanes + plane) * kLineWords;
  }

  FLASHMMD_INLINE Plane load_plane(int p) const {
    Plane plane;
    FLASHMMD_UNROLL
    for (int i = 0; i < kParts; ++i) plane.part[i] = load<Bits>(address(p, i));
    return plane;
  }

  FLASHMMD_INLINE void store_plane(int p, const Plane& plane) const {
    FLASHMMD_UNROLL
    for (int i = 0; i < kParts; ++i) store(address(p, i), plane.part[i]);
  }

  // Calls change(part, that part of the plane).
  template <int kPlane, class Change>
  FLASHMMD_INLINE void update(Change change) {
    FLASHMMD_UNROLL
    for (int i = 0; i < kParts; ++i) {
      if constexpr (kPlane < kRegisterPlanes) {
        change(i, low_[kPlane].part[i]);
      } else {
        Bits sum = load<Bits>(address(kPlane, i));
        change(i, sum);
        store(address(kPlane, i), sum);
      }
    }
  }

  FLASHMMD_INLINE void ripple(Plane carry, int from, int depth) const {
    for (int p = from; p < depth; ++p) {
      FLASHMMD_UNROLL
      for (int i = 0; i < kParts; ++i) {
        const Bits sum = in_register(load<Bits>(address(p, i)));
        store(address(p, i), sum ^ carry.part[i]);
        carry.part[i] &= sum;
      }
    }
  }

  // Offsets are read two pairs early, so that the labels' loads can start at once.
  FLASHMMD_INLINE auto next_two_pairs() {
    Offsets at = next_;
    pairs_ += 2;
    // Loads are scarce, and so are other instructions: one pair is read whole, and one in halves.
    const uint64_t packed = opaque(load<uint32_t>(pairs_));
    next_ = {opaque(packed & 0xFFFF), opaque(packed >> 16), opaque(pairs_[1].row), opaque(pairs_[1].column)};
    Parts<PairAddends> addends;
    FLASHMMD_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      // Or GCC spends an instruction per row on an address that the loads could form for free.
      const auto labels = [&](const uint64_t* tile, uint64_t& offset) FLASHMMD_INLINE_LAMBDA {
        if (v > 0) offset = opaque(offset);
        return load<Bits>(tile + offset + v * kLanes<uint64_t>);
      };
      const Bits r0 = labels(rows_, at.row0), c0 = labels(columns_, at.column0);
      const Bits r1 = labels(rows_, at.row1), c1 = labels(columns_, at.column1);
      addends.part[v * kTallies] = split_addends(r0, c0, r1, c1);
      if constexpr (kTallies == 2) addends.part[v * kTallies + 1] = both_addends(r0, c0, r1, c1);
    }
    return addends;
  }

  // Adds 2^kLevel bits of the weight of plane kBase, from the queue if that is 0 and otherwise from
  // `carries`. Two bits of the weight of plane kBase + kLevel - 1 are left over.
  template <int kBase, int kLevel>
  FLASHMMD_INLINE auto reduce(const Plane* carries) {
    if constexpr (kLevel == 1 && kBase == 0) {
      return next_two_pairs();
    } else {
      Parts<Addends> left;
      if constexpr (kLevel == 1) {
        FLASHMMD_UNROLL
        for (int i = 0; i < kParts; ++i) left.part[i] = addends_of(carries[0].part[i], carries[1].part[i]);
      } else {
        Plane pending;
        const auto u = reduce<kBase, kLevel - 1>(carries);
        update<kBase + kLevel - 2>(
            [&](int i, Bits& sum) FLASHMMD_INLINE_LAMBDA { pending.part[i] = begin_adding(sum, u.part[i]); });
        const auto v = reduce<kBase, kLevel - 1>(kBase == 0 ? carries : carries + (1 << (kLevel - 1)));
        update<kBase + kLevel - 2>([&](int i, Bits& sum) FLASHMMD_INLINE_LAMBDA {
          left.part[i] = finish_adding(sum, pending.part[i], v.part[i]);
        });
      }
      return left;
    }
  }

  template <int kBase, int kLevel>
  FLASHMMD_INLINE Plane last_carry(const Plane* carries) {
    const auto left = reduce<kBase, kLevel>(carries);
    Plane carry;
    update<kBase + kLevel - 1>([&](int i, Bits& sum)
                                   FLASHMMD_INLINE_LAMBDA { carry.part[i] = add_two(sum, left.part[i]); });
    return carry;
  }

  struct Offsets {
    uint64_t row0, column0, row1, column1;
  };

  const uint64_t* rows_;
  const uint64_t* columns_;
  uint64_t* counters_;
  const PairOffsets* pairs_;
  Offsets next_;
  Plane low_[kRegisterPlanes];
};

// The widest passes that fit in the registers, then narrower ones for what is left.
template <int kTallies, int kVectors = smaller(kPassVectors / kTallies, kBandLines* kLineVectors)>
void add_pairs_from(const PairBatch& batch, int first) {
  for (; first + kVectors <= batch.lines * kLineVectors; first += kVectors) {
    CounterPass<kVectors, kTallies>(batch, first).add(batch.groups, batch.depth, batch.upcoming);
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
  constexpr int kVectors = 2;  // share each weight's load
  for (int p = 0; p < kLineBits; p += kVectors * kLanes<double>) {
    Doubles count[kBinGroup][kVectors];
    FLASHMMD_UNROLL
    for (int i = 0; i < kBinGroup * kVectors; ++i) {
      const int g = i / kVectors, v = i % kVectors;
      // Exact below 2^52, and AVX2 has no conversion from 64-bit integers.
      const auto bits = load<Bits>(counts + g * kLineBits + p + v * kLanes<double>);
      count[g][v] = Doubles(bits | Bits(Doubles{} + kTwo52)) - kTwo52;
    }
    for (int64_t k = 0; k < kernels; ++k) {
      double* to = sums + k * kWeighedStride + p;
      Doubles sum[kVectors];
      FLASHMMD_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sum[v] = count[0][v] * weights[k * kBinGroup];
        FLASHMMD_UNROLL
        for (int g = 1; g < kBinGroup; ++g) sum[v] += count[g][v] * weights[k * kBinGroup + g];
      }
      FLASHMMD_UNROLL
      for (int v = 0; v < kVectors; ++v, to += kLanes<double>) store(to, load<Doubles>(to) + sum[v]);
    }
  }
}

}  // namespace flashmmd::cpu::FLASHMMD_ISA
