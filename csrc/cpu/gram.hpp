// The gram engine: any kernel, evaluated on every pair and summed in float64.
#pragma once

#include <vector>

#include "core/pair_sums.hpp"
#include "cpu/parallel.hpp"
#include "cpu/routines.hpp"

namespace flashmmd::cpu {

// The pairs i < j with i < leading_rows and j >= first_column, which is a multiple of kStripColumns.
struct PairRange {
  int64_t leading_rows, first_column;

  static PairRange all(int64_t rows) { return {rows, 0}; }
};

// The kernels all read one measure.
void gram_sums(const Context& context, const PointsView& points, const std::vector<KernelSpec>& kernels,
               const LabelsView& labels, const PairRange& range, const PairSums& out);

// For the one kernel whose values a matrix holds.
void gram_sums(const Context& context, const MatrixView& matrix, const LabelsView& labels,
               const PairRange& range, const PairSums& out);

}  // namespace flashmmd::cpu
