// The product of codes and labels. As in subset_sums.hpp, the sum over a few rows is one look-up.
#pragma once

#include "cpu/routines.hpp"
#include "cpu/simd/vector.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

// Five rows a table is the most at which a word's tables stay in a 32 KiB cache.
constexpr int kCodeTableRows = 5;
constexpr int kCodeTables = ceil_div(kWordRows, kCodeTableRows);
constexpr int kCodeVectors = kBlockFeatures / kLanes<uint16_t>;

// Two codes a lane. No sum of a word's codes carries from one into the other.
using CodePairs = Vector<uint32_t>;

struct alignas(kLineBytes) CodeLine {
  CodePairs part[kCodeVectors];
};

using CodeTable = CodeLine[1 << kCodeTableRows];

constexpr int rows_in_code_table(int table) {
  return smaller(kCodeTableRows, kWordRows - table * kCodeTableRows);
}

template <int kTable = 0>
FLASHMMD_INLINE void build_code_tables(const uint16_t* codes, CodeTable* tables) {
  constexpr int rows = rows_in_code_table(kTable);
  CodeLine* subset = tables[kTable];
  subset[0] = CodeLine{};
  FLASHMMD_UNROLL
  for (int r = 0; r < rows; ++r) {
    const auto row = load<CodeLine>(codes + (kTable * kCodeTableRows + r) * kBlockFeatures);
    for (int s = 0; s < 1 << r; ++s) {
      FLASHMMD_UNROLL
      for (int v = 0; v < kCodeVectors; ++v) subset[(1 << r) + s].part[v] = subset[s].part[v] + row.part[v];
    }
  }
  if constexpr (kTable + 1 < kCodeTables) build_code_tables<kTable + 1>(codes, tables);
}

template <int kTable = 0>
FLASHMMD_INLINE void look_up_codes(const char* tables, uint64_t marks, CodePairs* sum) {
  // Turning straight to a byte offset saves an instruction per look-up.
  static_assert(sizeof(CodeLine) == 1 << 6);
  constexpr int turn = (kTable * kCodeTableRows - 6) & 63;
  constexpr uint64_t mask = ((1 << rows_in_code_table(kTable)) - 1) << 6;
  const uint64_t offset = (marks >> turn | marks << (64 - turn)) & mask;
  FLASHMMD_UNROLL
  for (int v = 0; v < kCodeVectors; ++v) {
    sum[v] = in_register(sum[v] +
                         load<CodePairs>(tables + offset + kTable * sizeof(CodeTable) + v * kVectorBytes));
  }
  if constexpr (kTable + 1 < kCodeTables) look_up_codes<kTable + 1>(tables, marks, sum);
}

inline void sum_marked_codes(const MarkedCodes& block, uint32_t* sums) {
  constexpr int kPairs = kBlockFeatures / 2;
  const int labellings = block.labellings;
  CodeTable tables[kCodeTables];
  __builtin_memset(sums, 0, sizeof(uint32_t) * kBlockFeatures * labellings);
  // Until the end, a labelling has the sums of whole pairs, which wrap, and then those of their upper halves.
  for (int word = 0; word < block.words; ++word) {
    build_code_tables(block.codes + word * kWordRows * kBlockFeatures, tables);
    const uint64_t* marks = block.marks + word * block.stride;
    for (int b = 0; b < labellings; ++b) {
      CodePairs sum[kCodeVectors] = {};
      look_up_codes(reinterpret_cast<const char*>(tables), marks[b], sum);
      FLASHMMD_UNROLL
      for (int v = 0; v < kCodeVectors; ++v) {
        uint32_t* to = sums + b * kBlockFeatures + v * kLanes<uint32_t>;
        store(to, load<CodePairs>(to) + sum[v]);
        store(to + kPairs, load<CodePairs>(to + kPairs) + (sum[v] >> 16));
      }
    }
  }
  for (int b = 0; b < labellings; ++b) {
    uint32_t found[kBlockFeatures], *own = sums + b * kBlockFeatures;
    __builtin_memcpy(found, own, sizeof(found));
    for (int p = 0; p < kPairs; ++p) {
      own[2 * p] = found[p] - (found[kPairs + p] << 16);
      own[2 * p + 1] = found[kPairs + p];
    }
  }
}

}  // namespace flashmmd::cpu::FLASHMMD_ISA
