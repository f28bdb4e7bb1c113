#include "cpu/labellings.hpp"

#include <algorithm>
#include <vector>

#include "core/labels.hpp"
#include "cpu/transpose.hpp"

namespace flashmmd::cpu {

void draw_permutations(const Context& context, const LabellingRange& range, int64_t rows, int64_t marked,
                       uint64_t* words) {
  constexpr int kPerItem = 32;  // threads then write to separate cache lines
  const int64_t blocks = ceil_div(rows, kLabelBlockRows);
  parallel_for(context, ceil_div(range.count, kPerItem), [&](int64_t item, int) {
    std::vector<int> counts(blocks);
    for (int64_t b = item * kPerItem; b < std::min(range.count, (item + 1) * kPerItem); ++b) {
      const auto labelling = uint32_t(range.first + b);
      draw_block_counts(range.key, labelling, rows, marked, counts.data(), 1);
      for (int64_t block = 0; block < blocks; ++block) {
        uint64_t drawn[kLabelBlockWords];
        const int block_rows = label_block_rows(rows, block);
        draw_block(range.key, labelling, uint32_t(block), block_rows, counts[block], drawn, 1);
        for (int w = 0; w * kWordRows < block_rows; ++w) {
          words[(block * kLabelBlockWords + w) * range.count + b] = drawn[w];
        }
      }
    }
  });
}

void draw_pair_swaps(const Context& context, const LabellingRange& range, int64_t rows, const uint32_t* seats,
                     uint64_t* words) {
  parallel_for(context, ceil_div(rows, kWordRows), [&](int64_t word, int) {
    for (int64_t b = 0; b < range.count; b += 64) {
      uint64_t square[kWordRows] = {};
      for (int64_t row = word * kWordRows; row < std::min(rows, (word + 1) * kWordRows); ++row) {
        square[row % kWordRows] = draw_swaps(range.key, uint32_t((range.first + b) / 64), seats[row]);
      }
      transpose_bits<64>(square);
      std::copy_n(square, std::min<int64_t>(64, range.count - b), words + word * range.count + b);
    }
  });
}

void draw_stratified(const Context& context, const LabellingRange& range, const Strata& strata,
                     uint64_t* words) {
  parallel_for(context, ceil_div(range.count, 64), [&](int64_t group, int) {
    const auto labellings = int(std::min<int64_t>(64, range.count - group * 64));
    std::vector<uint64_t> unit_marks(strata.starts[strata.size]);  // a bit per labelling
    for (int b = 0; b < labellings; ++b) {
      RandomStream random(range.key, 0, uint32_t(range.first + group * 64 + b), label_detail::kStrata);
      for (int64_t s = 0; s < strata.size; ++s) {
        // Selection sampling: a unit is marked with probability (marks left) / (units left).
        auto left = uint32_t(strata.marked_units[s]);
        for (int64_t unit = strata.starts[s]; left > 0; ++unit) {
          const bool is_marked = random.below(uint32_t(strata.starts[s + 1] - unit)) < left;
          unit_marks[unit] |= uint64_t(is_marked) << b;
          left -= is_marked;
        }
      }
    }
    for (int64_t word = 0; word * kWordRows < strata.rows; ++word) {
      uint64_t square[kWordRows] = {};
      for (int64_t row = word * kWordRows; row < std::min(strata.rows, (word + 1) * kWordRows); ++row) {
        square[row % kWordRows] = unit_marks[strata.unit_of_row[row]];
      }
      transpose_bits<64>(square);
      std::copy_n(square, labellings, words + word * range.count + group * 64);
    }
  });
}

}  // namespace flashmmd::cpu
