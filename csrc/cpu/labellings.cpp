#include "cpu/labellings.hpp"

#include <algorithm>
#include <vector>

#include "core/labels.hpp"
#include "cpu/routines.hpp"
#include "cpu/transpose.hpp"

namespace flashmmd::cpu {

namespace {

// Items of 32 labellings, so that threads write to separate cache lines.
template <class Draw>
void for_each_labelling(const Context& context, const LabellingRange& range, Draw draw) {
  constexpr int kPerItem = 32;
  parallel_for(context, ceil_div(range.count, kPerItem), [&](int64_t item, int) {
    draw(item * kPerItem, std::min(range.count, (item + 1) * kPerItem));
  });
}

}  // namespace

void share_marks(const Context& context, const LabellingRange& range, int64_t rows, int64_t marked,
                 uint16_t* marks) {
  const int64_t blocks = ceil_div(rows, kLabelBlockRows);
  for_each_labelling(context, range, [&](int64_t begin, int64_t end) {
    std::vector<int> counts(blocks);
    for (int64_t b = begin; b < end; ++b) {
      context.routines.share_marks(range.key, uint32_t(range.first + b), rows, marked, counts.data());
      for (int64_t block = 0; block < blocks; ++block)
        marks[block * range.count + b] = uint16_t(counts[block]);
    }
  });
}

void draw_blocks(const Context& context, const LabellingRange& range, int64_t first_block, int64_t rows,
                 const uint16_t* marks, uint64_t* words) {
  for_each_labelling(context, range, [&](int64_t begin, int64_t end) {
    for (int64_t block = 0; block * kLabelBlockRows < rows; ++block) {
      const int block_rows = label_block_rows(rows, block);
      for (int64_t b = begin; b < end; ++b) {
        uint64_t drawn[kLabelBlockWords];
        context.routines.mark_block(range.key, uint32_t(range.first + b), uint32_t(first_block + block),
                                    block_rows, marks[block * range.count + b], drawn);
        for (int w = 0; w * kWordRows < block_rows; ++w) {
          words[(block * kLabelBlockWords + w) * range.count + b] = drawn[w];
        }
      }
    }
  });
}

void draw_permutations(const Context& context, const LabellingRange& range, int64_t rows, int64_t marked,
                       uint64_t* words) {
  std::vector<uint16_t> marks(ceil_div(rows, kLabelBlockRows) * range.count);
  share_marks(context, range, rows, marked, marks.data());
  draw_blocks(context, range, 0, rows, marks.data(), words);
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
