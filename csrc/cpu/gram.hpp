// The gram engine: any kernel, evaluated on every pair and summed in float64.
#pragma once

#include <vector>

#include "core/pair_sums.hpp"
#include "cpu/parallel.hpp"
#include "cpu/routines.hpp"

namespace flashmmd::cpu {

// The kernels all read one measure. A `divide` other than 0 is a multiple of kStripColumns, and keeps only
// the pairs i < divide <= j.
void gram_sums(const Context& context, const PointsView& points, const std::vector<KernelSpec>& kernels,
               const LabelsView& labels, int64_t divide, const PairSums& out);

// For the one kernel whose values a matrix holds.
void gram_sums(const Context& context, const MatrixView& matrix, const LabelsView& labels, int64_t divide,
               const PairSums& out);

}  // namespace flashmmd::cpu
