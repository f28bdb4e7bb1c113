// The gram engine's product of kernel values and labels.
#pragma once

#include "cpu/routines.hpp"
#include "cpu/simd/math.hpp"
#include "cpu/simd/subset_tables.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

constexpr int kBlockColumns = 8;
constexpr int kBlockVectors = kBlockColumns / kLanes<double>;
using Columns = Line<double>;

// Kernel values of the block that starts at `column` of the strip; zero except for real pairs i < j.
inline void evaluate_block(const KernelSpec& kernel, const double* measures, const Strip& strip, int column,
                           Columns* values) {
  double rows_used[kBlockColumns];
  for (int c = 0; c < kBlockColumns; ++c) {
    const int64_t above = smaller<int64_t>(strip.rows, strip.column + column + c - strip.row);
    rows_used[c] = column + c < strip.columns ? double(above) : 0;
  }
  with_formula<Math>(kernel, [&](auto formula) {
    for (int r = 0; r < kStripRows; ++r) {
      for (int v = 0; v < kBlockVectors; ++v) {
        const Doubles k = formula(load<Doubles>(measures + r * kStripStride + column + v * kLanes<double>));
        values[r].part[v] = load<Doubles>(rows_used + v * kLanes<double>) > double(r) ? k : Doubles{};
      }
    }
  });
}

FLASHMMD_INLINE void add_moments(const Columns* values, const Columns& all_rows, double* moments) {
  Doubles total{}, squares{};
  for (int v = 0; v < kBlockVectors; ++v) {
    total += all_rows.part[v];
    for (int r = 0; r < kStripRows; ++r) squares += values[r].part[v] * values[r].part[v];
  }
  store(moments, load<Vector<double, 2>>(moments) + lane_sums(total, squares));
}

inline void add_strip(const KernelSpec& kernel, const double* measures, const Strip& strip,
                      const LabelsView& labels, const GramSums& sums) {
  Columns values[kStripRows];
  SubsetTables<double> tables;
  const int64_t count = labels.count;
  const uint64_t* row_marks = labels.words + strip.row / kWordRows * count;
  double* const by_labelling = sums.by_labelling;
  for (int column = 0; column < strip.columns; column += kBlockColumns) {
    evaluate_block(kernel, measures, strip, column, values);
    const Columns all_rows = tables.build(values);
    add_moments(values, all_rows, sums.moments);

    const uint64_t* column_marks = labels.words + (strip.column + column) / kWordRows * count;
    uint64_t column_bits[kBlockColumns];
    for (int c = 0; c < kBlockColumns; ++c) column_bits[c] = uint64_t(1) << (column + c) % kWordRows;
    for (int64_t b = 0; b < count; ++b) {
      const Columns marked_rows = tables.sum_marked(row_marks[b]);
      Doubles both{}, either{};
      FLASHMMD_UNROLL
      for (int v = 0; v < kBlockVectors; ++v) {
        const Bits bits = load<Bits>(column_bits + v * kLanes<double>);
        const auto is_marked = (bits & column_marks[b]) == bits;
        const Doubles in_both = is_marked ? marked_rows.part[v] : Doubles{};
        const Doubles in_either = marked_rows.part[v] + (is_marked ? all_rows.part[v] : Doubles{});
        both = v == 0 ? in_both : both + in_both;
        either = v == 0 ? in_either : either + in_either;
      }
      store(by_labelling + 2 * b, load<Vector<double, 2>>(by_labelling + 2 * b) + lane_sums(both, either));
    }
  }
}

}  // namespace flashmmd::cpu::FLASHMMD_ISA
