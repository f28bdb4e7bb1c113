// The hot loops of kernel thinning. See routines.hpp.
#pragma once

#include <cstdint>

#include "core/kernels.hpp"
#include "core/points.hpp"
#include "core/random.hpp"

namespace flashmmd::cpu {

// Of any measures. They are evaluated in the precision of the points.
struct KernelList {
  const KernelSpec* specs;
  int64_t count;
};

constexpr int kHalveVectors = 8;
constexpr int64_t kMostHalveRows = int64_t(kPanelRows) << 24;  // float32 can number their panels

// One call of Halve, with the sum of the kernels.
struct HalveJob {
  PointsView points;  // an even number
  KernelList kernels;
  double log_term;  // log(2 rows / the probability of failure)
  RandomStream random;
  double* scratch;  // kDistances * kStripSize
  double* vectors;  // kHalveVectors, each with an entry for every row of the panels
  int64_t* kept;    // receives half of the rows, ascending
  // Called now and then. It may throw.
  void (*poll)(void* caller);
  void* caller;
};

struct ThinningRoutines {
  void (*halve)(const HalveJob& job);
};

}  // namespace flashmmd::cpu
