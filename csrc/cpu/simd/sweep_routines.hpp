// The inner loops of the sweep engine. Each lane follows one labelling.
#pragma once

#include "cpu/routines.hpp"
#include "cpu/simd/vector.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

constexpr int kSweepLanes = kLanes<double>;

inline void centre_marks(const uint64_t* marks, const int64_t* starts, int count, double rows,
                         const double* marked, double* weights) {
  constexpr int kChains = kRegisters / 4, kPass = kChains * kSweepLanes;
  static_assert(kWalkLabellings % kPass == 0);
  Bits lane_bits;
  for (int lane = 0; lane < kSweepLanes; ++lane) lane_bits[lane] = uint64_t(1) << lane;
  const bool has_copies = starts[count] - starts[0] > count;
  for (int first = 0; first < kWalkLabellings; first += kPass) {
    Bits bits[kChains];
    Doubles unmarked[kChains];
    FLASHMMD_UNROLL
    for (int c = 0; c < kChains; ++c) {
      bits[c] = lane_bits << (first + c * kSweepLanes);
      unmarked[c] = -load<Doubles>(marked + first + c * kSweepLanes);
    }
    const auto with_row = [&](Doubles weight, uint64_t word, int c) FLASHMMD_INLINE_LAMBDA {
      return (bits[c] & word) == bits[c] ? weight + rows : weight;
    };
    double* to = weights + first;
    if (!has_copies) {
      for (const uint64_t *word = marks + starts[0], *end = word + count; word < end;
           ++word, to += kWalkLabellings) {
        const uint64_t row = *word;
        FLASHMMD_UNROLL
        for (int c = 0; c < kChains; ++c) store(to + c * kSweepLanes, with_row(unmarked[c], row, c));
      }
      continue;
    }
    for (int v = 0; v < count; ++v, to += kWalkLabellings) {
      Doubles weight[kChains];
      FLASHMMD_UNROLL
      for (int c = 0; c < kChains; ++c) weight[c] = unmarked[c] * double(starts[v + 1] - starts[v]);
      for (int64_t position = starts[v]; position < starts[v + 1]; ++position) {
        FLASHMMD_UNROLL
        for (int c = 0; c < kChains; ++c) weight[c] = with_row(weight[c], marks[position], c);
      }
      FLASHMMD_UNROLL
      for (int c = 0; c < kChains; ++c) store(to + c * kSweepLanes, weight[c]);
    }
  }
}

template <int kSets>
FLASHMMD_INLINE void add_some_products(const double* weights, int count, const double* factors,
                                       int64_t stride, double* sums) {
  constexpr int kChains = smaller(kRegisters / 2 / kSets, kWalkLabellings / kSweepLanes);
  for (int first = 0; first < kWalkLabellings; first += kChains * kSweepLanes) {
    Doubles sum[kSets][kChains] = {};
    for (int v = 0; v < count; ++v) {
      FLASHMMD_UNROLL
      for (int c = 0; c < kChains; ++c) {
        const auto weight =
            in_register(load<Doubles>(weights + v * kWalkLabellings + first + c * kSweepLanes));
        FLASHMMD_UNROLL
        for (int k = 0; k < kSets; ++k) sum[k][c] += weight * factors[k * stride + v];
      }
    }
    FLASHMMD_UNROLL
    for (int i = 0; i < kSets * kChains; ++i) {
      double* to = sums + i / kChains * kWalkLabellings + first + i % kChains * kSweepLanes;
      store(to, load<Doubles>(to) + sum[i / kChains][i % kChains]);
    }
  }
}

inline void add_products(const double* weights, int count, const double* factors, int64_t stride,
                         int64_t sets, double* sums) {
  int64_t k = 0;
  for (; k + 4 <= sets; k += 4)
    add_some_products<4>(weights, count, factors + k * stride, stride, sums + k * kWalkLabellings);
  for (; k < sets; ++k)
    add_some_products<1>(weights, count, factors + k * stride, stride, sums + k * kWalkLabellings);
}

inline void walk_real(const double* weights, int count, const RealStep* steps, Walker& walker) {
  constexpr int kChains = kRegisters / 4;
  for (int first = 0; first < kWalkLabellings; first += kChains * kSweepLanes) {
    Doubles state[kChains], sum[kChains] = {};
    FLASHMMD_UNROLL
    for (int c = 0; c < kChains; ++c) state[c] = load<Doubles>(walker.state_re + first + c * kSweepLanes);
    for (int v = 0; v < count; ++v) {
      const RealStep step = steps[v];
      FLASHMMD_UNROLL
      for (int c = 0; c < kChains; ++c) {
        state[c] =
            state[c] * step.decay + load<Doubles>(weights + v * kWalkLabellings + first + c * kSweepLanes);
        sum[c] += state[c] * state[c] * step.gain;
      }
    }
    FLASHMMD_UNROLL
    for (int c = 0; c < kChains; ++c) {
      const int lane = first + c * kSweepLanes;
      store(walker.state_re + lane, state[c]);
      store(walker.sum + lane, load<Doubles>(walker.sum + lane) + sum[c]);
    }
  }
}

inline void walk_complex(const double* weights, int count, const ComplexStep* steps, Walker& walker) {
  constexpr int kChains = kRegisters / 8;
  for (int first = 0; first < kWalkLabellings; first += kChains * kSweepLanes) {
    Doubles re[kChains], im[kChains], sum[kChains] = {};
    FLASHMMD_UNROLL
    for (int c = 0; c < kChains; ++c) {
      re[c] = load<Doubles>(walker.state_re + first + c * kSweepLanes);
      im[c] = load<Doubles>(walker.state_im + first + c * kSweepLanes);
    }
    for (int v = 0; v < count; ++v) {
      const ComplexStep step = steps[v];
      const double twice_gain_im = 2 * step.gain_im;
      FLASHMMD_UNROLL
      for (int c = 0; c < kChains; ++c) {
        const auto weight = load<Doubles>(weights + v * kWalkLabellings + first + c * kSweepLanes);
        const Doubles turned = weight - im[c] * step.decay_im;
        im[c] = im[c] * step.decay_re + re[c] * step.decay_im;
        re[c] = re[c] * step.decay_re + turned;
        sum[c] += re[c] * (re[c] * step.gain_re - im[c] * twice_gain_im);
        sum[c] -= im[c] * im[c] * step.gain_re;
      }
    }
    FLASHMMD_UNROLL
    for (int c = 0; c < kChains; ++c) {
      const int lane = first + c * kSweepLanes;
      store(walker.state_re + lane, re[c]);
      store(walker.state_im + lane, im[c]);
      store(walker.sum + lane, load<Doubles>(walker.sum + lane) + sum[c]);
    }
  }
}

constexpr SweepRoutines kSweepRoutines = {centre_marks, add_products, walk_real, walk_complex};

}  // namespace flashmmd::cpu::FLASHMMD_ISA
