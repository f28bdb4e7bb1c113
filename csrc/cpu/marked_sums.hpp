// Sums of any scores over each labelling's marked rows.
#pragma once

#include <cstdint>

#include "core/labels.hpp"
#include "cpu/parallel.hpp"

namespace flashmmd::cpu {

// From scores[set][row] to sums[set][labelling].
void marked_sums(const Context& context, const double* scores, int64_t sets, int64_t rows,
                 const LabelsView& labels, double* sums);

}  // namespace flashmmd::cpu
