// Distances between the two empirical distribution functions of single variables, under every labelling.
//
// After t of a variable's N sorted rows, c of them among the m marked ones, the functions differ by
// (N c - m t) / (m (N - m)). That numerator, the gap, is a whole number and so is tracked without rounding.
#pragma once

#include <cstdint>

#include "cpu/parallel.hpp"
#include "cpu/routines.hpp"

namespace flashmmd::cpu {

struct SortedVariables {
  int64_t variables, rows;
  const int64_t* order;   // [variable][position]: the row that comes there
  const double* weights;  // [variable][position]: of the gap just after that row
};

// out[variable][labelling] is the norm of the weighted gaps. Every labelling marks `marked` rows.
void cdf_gaps(const Context& context, const SortedVariables& sorted, GapNorm norm, const LabelsView& labels,
              int64_t marked, double* out);

}  // namespace flashmmd::cpu
