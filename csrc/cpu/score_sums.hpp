// Linear statistics of single variables. Each variable sorts the rows into a few cells; the count engine's
// adders count each cell's marked rows, and a statistic is a weighted sum of those counts.
#pragma once

#include <cstdint>

#include "cpu/parallel.hpp"
#include "cpu/routines.hpp"

namespace flashmmd::cpu {

struct ScoredCells {
  int64_t variables, rows, cells, scores;
  const uint8_t* cell_of_row;   // [variable][row], each below `cells`
  const double* score_of_cell;  // [variable][score][cell]
};

// out[variable][score][labelling] is the sum of the score over the marked rows.
void score_sums(const Context& context, const ScoredCells& scored, const LabelsView& labels, double* out);

}  // namespace flashmmd::cpu
