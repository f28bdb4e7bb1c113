// Kernel sums between bins of rows.
#pragma once

#include <vector>

#include "cpu/parallel.hpp"
#include "cpu/routines.hpp"

namespace flashmmd::cpu {

// Bins of `size` rows, each padded to whole panels.
struct BinnedPoints {
  PointsView points;
  int64_t size;

  int64_t stride() const { return round_up(size, kPanelRows); }
  int64_t count() const { return points.rows / stride(); }
};

// Writes sums[kernel][bin of a][bin of b]. With `above_diagonal`, b is a and only the pairs i < j count.
void bin_sums(const Context& context, const BinnedPoints& a, const BinnedPoints& b, bool above_diagonal,
              const std::vector<KernelSpec>& kernels, double* sums);

}  // namespace flashmmd::cpu
