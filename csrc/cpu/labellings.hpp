// Random labellings, written in the layout of LabelsView.
#pragma once

#include <cstdint>

#include "core/labels.hpp"
#include "cpu/parallel.hpp"

namespace flashmmd::cpu {

// Each marks a uniformly random `marked` of the rows.
void draw_permutations(const Context& context, const LabellingRange& range, int64_t rows, int64_t marked,
                       uint64_t* words);

// Each marks one row of every pair; see draw_swaps for `seats`. The range starts at a multiple of 64.
void draw_pair_swaps(const Context& context, const LabellingRange& range, int64_t rows, const uint32_t* seats,
                     uint64_t* words);

}  // namespace flashmmd::cpu
