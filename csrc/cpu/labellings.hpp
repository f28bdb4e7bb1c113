// Random labellings, written in the layout of LabelsView.
#pragma once

#include <cstdint>

#include "core/labels.hpp"
#include "cpu/parallel.hpp"

namespace flashmmd::cpu {

// Each marks a uniformly random `marked` of the rows.
void draw_permutations(const Context& context, const LabellingRange& range, int64_t rows, int64_t marked,
                       uint64_t* words);

// The same labellings in two steps, for rows that come a few blocks at a time. First marks[block][labelling],
// then the words of `rows` rows from `first_block` on, given those blocks' marks.
void share_marks(const Context& context, const LabellingRange& range, int64_t rows, int64_t marked,
                 uint16_t* marks);
void draw_blocks(const Context& context, const LabellingRange& range, int64_t first_block, int64_t rows,
                 const uint16_t* marks, uint64_t* words);

// Each marks one row of every pair; see draw_swaps for `seats`. The range starts at a multiple of 64.
void draw_pair_swaps(const Context& context, const LabellingRange& range, int64_t rows, const uint32_t* seats,
                     uint64_t* words);

// Rows belong to units, and stratum s holds units starts[s] .. starts[s + 1] - 1.
struct Strata {
  int64_t rows, size;
  const uint32_t* unit_of_row;
  const int64_t *starts, *marked_units;
};

// Each marks, in every stratum, all the rows of a uniformly random marked_units[s] of its units.
void draw_stratified(const Context& context, const LabellingRange& range, const Strata& strata,
                     uint64_t* words);

}  // namespace flashmmd::cpu
