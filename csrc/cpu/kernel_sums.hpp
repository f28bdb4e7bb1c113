// Weighted sums of kernels along each row of the matrix between two sets of rows, as a witness function
// needs.
#pragma once

#include <vector>

#include "cpu/parallel.hpp"
#include "cpu/routines.hpp"

namespace flashmmd::cpu {

struct RowWeights {
  const double* values;  // [set][row of b]
  int64_t sets;
  bool leave_out_own;  // skip the terms with i == j
};

// sums[k][w][i] is the sum over j of weights[w][j] * kernel k between a_i and b_j. `squares`, unless it is
// null, gets the same for the kernel squared. The kernels all read one measure.
void kernel_sums(const Context& context, const PointsView& a, const PointsView& b,
                 const std::vector<KernelSpec>& kernels, const RowWeights& weights, double* sums,
                 double* squares);

}  // namespace flashmmd::cpu
