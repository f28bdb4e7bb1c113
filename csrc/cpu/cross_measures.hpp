// Distances or inner products between two sets of rows, for pilots and exact quantiles.
#pragma once

#include "cpu/parallel.hpp"
#include "cpu/routines.hpp"

namespace flashmmd::cpu {

// Writes an a.rows x b.rows matrix.
void cross_measures(const Context& context, const PointsView& a, const PointsView& b, Measure measure,
                    double* out);

}  // namespace flashmmd::cpu
