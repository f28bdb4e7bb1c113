// Labels are bits, so a sum over the marked ones of four rows is one look-up in a table of their 16 subset
// sums: a quarter of the operations of a plain matrix product.
#pragma once

#include "cpu/routines.hpp"
#include "cpu/simd/vector.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

// A cache line of numbers, one for each column of a block.
template <class T>
struct Line {
  Vector<T> part[kLineBytes / kVectorBytes];

  FLASHMMD_INLINE Line operator+(const Line& other) const {
    Line sum;
    FLASHMMD_UNROLL
    for (int v = 0; v < kLineBytes / kVectorBytes; ++v) sum.part[v] = part[v] + other.part[v];
    return sum;
  }
};

// For the kWordRows rows of one word of labels.
template <class T>
class SubsetTables {
 public:
  // Returns the sum of all the rows.
  FLASHMMD_INLINE Line<T> build(const Line<T>* rows) {
    Line<T> all_rows{};
    for (int t = 0; t < kTables; ++t) {
      Line<T>* subset = subsets_[t];
      subset[0] = Line<T>{};
      FLASHMMD_UNROLL
      for (int s = 1; s < kSubsets; ++s)
        subset[s] = subset[s & (s - 1)] + rows[t * kTableRows + __builtin_ctz(s)];
      all_rows = all_rows + subset[kSubsets - 1];
    }
    return all_rows;
  }

  FLASHMMD_INLINE Line<T> sum_marked(uint64_t marks) const { return sum_tables<0, kTables>(marks); }

 private:
  static constexpr int kTableRows = 4, kSubsets = 1 << kTableRows, kTables = kWordRows / kTableRows;

  // Added as a tree.
  template <int kFirst, int kCount>
  FLASHMMD_INLINE Line<T> sum_tables(uint64_t marks) const {
    if constexpr (kCount == 1) {
      // Shifting straight to a byte offset saves an instruction per look-up.
      static_assert(sizeof(Line<T>) == 1 << 6);
      constexpr int turn = (kFirst * kTableRows - 6) & 63;
      const uint64_t offset = (marks >> turn | marks << (64 - turn)) & ((kSubsets - 1) << 6);
      return *reinterpret_cast<const Line<T>*>(reinterpret_cast<const char*>(subsets_[kFirst]) + offset);
    } else {
      return sum_tables<kFirst, kCount / 2>(marks) + sum_tables<kFirst + kCount / 2, kCount / 2>(marks);
    }
  }

  Line<T> subsets_[kTables][kSubsets];
};

}  // namespace flashmmd::cpu::FLASHMMD_ISA
