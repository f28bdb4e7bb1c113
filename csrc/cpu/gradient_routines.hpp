// The hot loops of gradients. See routines.hpp.
#pragma once

#include <cstdint>

#include "core/kernels.hpp"
#include "core/points.hpp"

namespace flashmmd::cpu {

struct Strip;

// Float64 rows of `a` with those of `b`, under kernels that all read one measure.
struct GradientPairs {
  PointsView a, b;
  const KernelSpec* kernels;
  int64_t kernel_count;
  bool is_same;        // pairs above the diagonal then count twice, and those below it not at all
  bool leave_out_own;  // likewise the diagonal
};

struct GradientRoutines {
  // Returns the strip's sum of kernel values, and turns each of its measures into the pair's weight: the
  // slope of that sum, which for the Euclidean distance is divided by the distance.
  double (*weigh_pairs)(const GradientPairs& pairs, const Strip& strip, double* measures);
  // Writes the gradients to the strip's rows and adds those to its columns, both laid out as panels.
  void (*pull_rows)(const GradientPairs& pairs, const Strip& strip, const double* weights, double* to_rows,
                    double* to_columns);
};

}  // namespace flashmmd::cpu
