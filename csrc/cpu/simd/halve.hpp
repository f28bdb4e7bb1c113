// Halve, of kernel thinning (Dwivedi and Mackey, arXiv:2105.05842), with no kernel matrix.
//
// A half is a sign per row, +1 inside and -1 outside. Every step reads only its witness, the signed sum
// w(z) = sum_y sign(y) k(z, y). That stays small, so float32 is enough for it.
#pragma once

#include "cpu/simd/kernel_values.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

template <class T>
class Halver {
 public:
  explicit Halver(const HalveJob& job)
      : job_(job),
        random_(job.random),
        rows_(job.points.rows),
        padded_(round_up(rows_, kPanelRows)),
        values_(vector(0)),
        diagonal_(vector(2)),
        entry_costs_(vector(3)),
        half_{vector(4), vector(5)},
        baseline_{vector(6), vector(7)} {
    for (int64_t i = 0; i < kHalveVectors * padded_; ++i) values_[i] = 0;
  }

  void run() {
    if (rows_ == 4) {
      split_four();
    } else {
      split();
      if (!(discrepancy(half_) < discrepancy(baseline_))) half_ = baseline_;
      swap();
    }
    const T wanted = random_.next32() & 1 ? -1 : 1;
    for (int64_t i = 0, found = 0; i < rows_; ++i) {
      if (half_.signs[i] == wanted) job_.kept[found++] = i;
    }
  }

 private:
  using V = Vector<T>;
  static constexpr int kPanelVectors = kPanelRows / kLanes<T>, kPollRows = 64;
  static constexpr T kBarred = T(__builtin_inf());

  struct Half {
    T *signs, *witness;
  };

  T* vector(int number) const { return reinterpret_cast<T*>(job_.vectors) + number * padded_; }

  template <int kRows>
  void evaluate(int64_t row, int64_t columns) {
    if (row % kPollRows < 2) job_.poll(job_.caller);
    sum_of_kernels<T, kRows>(job_.points, row, columns, job_.kernels, reinterpret_cast<T*>(job_.scratch),
                             values_, padded_);
  }

  static T lane_sum(V x) {
    T sum = 0;
    for (int lane = 0; lane < kLanes<T>; ++lane) sum += x[lane];
    return sum;
  }

  // The squared MMD to all the rows, times their number squared.
  double discrepancy(const Half& half) const {
    double sum = 0;
    for (int64_t i = 0; i < rows_; ++i) sum += half.signs[i] * half.witness[i];
    return sum;
  }

  void split_four() {
    T best = kBarred;
    int partner = 1;
    T within[4] = {};  // by the partner of row 0
    for (int row = 0; row < 3; ++row) {
      evaluate<1>(row, padded_);
      for (int other = row + 1; other < 4; ++other) within[row ^ other] += values_[other];
    }
    for (int other = 1; other < 4; ++other) {
      if (within[other] < best) best = within[other], partner = other;
    }
    for (int row = 0; row < 4; ++row) half_.signs[row] = row == 0 || row == partner ? 1 : -1;
  }

  // One of each pair goes to half_, by a coin that leans against the imbalance so far. The baseline takes
  // the second.
  void split() {
    const T *first = values_, *second = values_ + padded_;
    const Half half = half_, baseline = baseline_;
    double variance = 0;
    for (int64_t i = 0; i < rows_; i += 2) {
      const int64_t columns = round_up(i + 2, kPanelRows);
      evaluate<2>(i, columns);
      V sums[4] = {};  // the signs from row i on are still 0
      for (int64_t c = 0; c < columns; c += kLanes<T>) {
        const V p = load<V>(first + c), q = load<V>(second + c);
        const V signs = load<V>(half.signs + c), baseline_signs = load<V>(baseline.signs + c);
        sums[0] += signs * p, sums[1] += signs * q;
        sums[2] += baseline_signs * p, sums[3] += baseline_signs * q;
      }
      // This also overwrites what earlier pairs of the panel left here.
      half.witness[i] = lane_sum(sums[0]), half.witness[i + 1] = lane_sum(sums[1]);
      baseline.witness[i] = lane_sum(sums[2]), baseline.witness[i + 1] = lane_sum(sums[3]);
      diagonal_[i] = first[i], diagonal_[i + 1] = second[i + 1];

      const double gap = larger(0.0, double(first[i]) + second[i + 1] - 2.0 * first[i + 1]);
      double threshold = larger(__builtin_sqrt(2 * variance * gap * job_.log_term), gap);
      if (threshold > 0) {
        variance += gap * larger(0.0, 1 + (gap / threshold - 2) * (variance / threshold));
      } else {
        threshold = 1;
      }
      const double lean = (double(half.witness[i + 1]) - half.witness[i]) / threshold;
      const T sign = (random_.next32() + 0.5) * 0x1p-32 < (1 - lean) / 2 ? -1 : 1;

      half.signs[i] = sign, half.signs[i + 1] = -sign;
      baseline.signs[i] = -1, baseline.signs[i + 1] = 1;
      for (int64_t c = 0; c < columns; c += kLanes<T>) {
        const V difference = load<V>(first + c) - load<V>(second + c);
        store(half.witness + c, load<V>(half.witness + c) + sign * difference);
        store(baseline.witness + c, load<V>(baseline.witness + c) - difference);
      }
    }
  }

  // Each member in turn gives way to the row outside that lowers the MMD most, if any does.
  void swap() {
    int64_t members = 0;
    for (int64_t i = 0; i < padded_; ++i) {
      entry_costs_[i] = half_.signs[i] < 0 ? diagonal_[i] : kBarred;
      if (half_.signs[i] > 0) job_.kept[members++] = i;
    }
    for (int64_t member = 0; member < members; ++member) {
      const int64_t leaving = job_.kept[member];
      evaluate<1>(leaving, padded_);
      const int64_t entering = best_replacement(leaving);
      if (entering == leaving) continue;
      move(leaving, -1);
      evaluate<1>(entering, padded_);
      move(entering, 1);
    }
  }

  // values_ holds the row's kernel values. Of equally good rows, it stays, or else the first one enters.
  int64_t best_replacement(int64_t leaving) const {
    const T staying = half_.witness[leaving] + diagonal_[leaving] - 2 * values_[leaving];
    V least[kPanelVectors], panels[kPanelVectors], panel{};
    for (int v = 0; v < kPanelVectors; ++v) least[v] = V{} + staying, panels[v] = V{};
    for (int64_t start = 0; start < padded_; start += kPanelRows, panel += T(1)) {
      FLASHMMD_UNROLL
      for (int v = 0; v < kPanelVectors; ++v) {
        const int64_t c = start + v * kLanes<T>;
        const V cost = load<V>(half_.witness + c) + load<V>(entry_costs_ + c) - T(2) * load<V>(values_ + c);
        panels[v] = cost < least[v] ? panel : panels[v];
        least[v] = cost < least[v] ? cost : least[v];
      }
    }
    int64_t best = leaving;
    T lowest = staying;
    for (int place = 0; place < kPanelRows; ++place) {
      const T cost = least[place / kLanes<T>][place % kLanes<T>];
      const int64_t row = int64_t(panels[place / kLanes<T>][place % kLanes<T>]) * kPanelRows + place;
      if (cost < lowest || (cost == lowest && cost < staying && row < best)) lowest = cost, best = row;
    }
    return best;
  }

  // values_ holds the row's kernel values.
  void move(int64_t row, T sign) {
    half_.signs[row] = sign;
    entry_costs_[row] = sign < 0 ? diagonal_[row] : kBarred;
    T* const witness = half_.witness;
    const T* const values = values_;
    for (int64_t c = 0, end = padded_; c < end; c += kLanes<T>) {
      store(witness + c, load<V>(witness + c) + 2 * sign * load<V>(values + c));
    }
  }

  const HalveJob& job_;
  RandomStream random_;
  const int64_t rows_, padded_;
  T* const values_;  // the kernel between one or two rows and the others
  T* const diagonal_;
  T* const entry_costs_;  // the diagonal, but kBarred for members and padding
  Half half_, baseline_;
};

inline void halve(const HalveJob& job) {
  if (job.points.is_float32) return Halver<float>(job).run();
  Halver<double>(job).run();
}

}  // namespace flashmmd::cpu::FLASHMMD_ISA
