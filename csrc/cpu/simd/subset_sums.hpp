// The gram engine's product of kernel values and labels. Labels are bits, so the sum over four rows is one
// look-up in a table of their 16 subset sums: a quarter of the operations of a plain matrix product.
#pragma once

#include "cpu/routines.hpp"
#include "cpu/simd/math.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

constexpr int kBlockColumns = 8;
constexpr int kBlockVectors = kBlockColumns / kLanes<double>;
constexpr int kTableRows = 4;
constexpr int kSubsets = 1 << kTableRows;
constexpr int kTables = kStripRows / kTableRows;

// One value for each column of a block.
struct Columns {
  Doubles part[kBlockVectors];

  FLASHMMD_INLINE Columns operator+(const Columns& other) const {
    Columns sum;
    FLASHMMD_UNROLL
    for (int v = 0; v < kBlockVectors; ++v) sum.part[v] = part[v] + other.part[v];
    return sum;
  }
};

struct BlockTables {
  Columns subset[kTables][kSubsets];
  Columns all_rows;
};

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

FLASHMMD_INLINE void build_tables(const Columns* values, BlockTables& tables) {
  Columns all_rows{};
  for (int t = 0; t < kTables; ++t) {
    Columns* subset = tables.subset[t];
    subset[0] = Columns{};
    FLASHMMD_UNROLL
    for (int s = 1; s < kSubsets; ++s)
      subset[s] = subset[s & (s - 1)] + values[t * kTableRows + __builtin_ctz(s)];
    all_rows = all_rows + subset[kSubsets - 1];
  }
  tables.all_rows = all_rows;
}

FLASHMMD_INLINE void add_moments(const Columns* values, const Columns& all_rows, double* moments) {
  Doubles total{}, squares{};
  for (int v = 0; v < kBlockVectors; ++v) {
    total += all_rows.part[v];
    for (int r = 0; r < kStripRows; ++r) squares += values[r].part[v] * values[r].part[v];
  }
  store(moments, load<Vector<double, 2>>(moments) + lane_sums(total, squares));
}

// Each column's sum over the marked ones among kCount * kTableRows rows, added as a tree.
template <int kFirst, int kCount>
FLASHMMD_INLINE Columns sum_marked(const BlockTables& tables, uint64_t marks) {
  if constexpr (kCount == 1) {
    // Shifting straight to a byte offset saves an instruction per look-up.
    static_assert(sizeof(Columns) == 1 << 6);
    constexpr int turn = (kFirst * kTableRows - 6) & 63;
    const uint64_t offset = (marks >> turn | marks << (64 - turn)) & ((kSubsets - 1) << 6);
    return *reinterpret_cast<const Columns*>(reinterpret_cast<const char*>(tables.subset[kFirst]) + offset);
  } else {
    return sum_marked<kFirst, kCount / 2>(tables, marks) +
           sum_marked<kFirst + kCount / 2, kCount / 2>(tables, marks);
  }
}

inline void add_strip(const KernelSpec& kernel, const double* measures, const Strip& strip,
                      const LabelsView& labels, const GramSums& sums) {
  Columns values[kStripRows];
  BlockTables tables;
  const int64_t count = labels.count;
  const uint64_t* row_marks = labels.words + strip.row / kWordRows * count;
  double* const by_labelling = sums.by_labelling;
  for (int column = 0; column < strip.columns; column += kBlockColumns) {
    evaluate_block(kernel, measures, strip, column, values);
    build_tables(values, tables);
    add_moments(values, tables.all_rows, sums.moments);

    const uint64_t* column_marks = labels.words + (strip.column + column) / kWordRows * count;
    uint64_t column_bits[kBlockColumns];
    for (int c = 0; c < kBlockColumns; ++c) column_bits[c] = uint64_t(1) << (column + c) % kWordRows;
    for (int64_t b = 0; b < count; ++b) {
      const Columns marked_rows = sum_marked<0, kTables>(tables, row_marks[b]);
      Doubles both{}, either{};
      FLASHMMD_UNROLL
      for (int v = 0; v < kBlockVectors; ++v) {
        const Bits bits = load<Bits>(column_bits + v * kLanes<double>);
        const auto is_marked = (bits & column_marks[b]) == bits;
        const Doubles in_both = is_marked ? marked_rows.part[v] : Doubles{};
        const Doubles in_either = marked_rows.part[v] + (is_marked ? tables.all_rows.part[v] : Doubles{});
        both = v == 0 ? in_both : both + in_both;
        either = v == 0 ? in_either : either + in_either;
      }
      store(by_labelling + 2 * b, load<Vector<double, 2>>(by_labelling + 2 * b) + lane_sums(both, either));
    }
  }
}

}  // namespace flashmmd::cpu::FLASHMMD_ISA
