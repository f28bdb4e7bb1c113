// A sum of kernel values over pairs of rows, with its gradient.
#pragma once

#include "cpu/parallel.hpp"
#include "cpu/routines.hpp"

namespace flashmmd::cpu {

// Returns the sum. Unless they are null, adds its gradients to `to_a` and `to_b`, laid out as the points.
double sum_with_gradient(const Context& context, const GradientPairs& pairs, double* to_a, double* to_b);

}  // namespace flashmmd::cpu
