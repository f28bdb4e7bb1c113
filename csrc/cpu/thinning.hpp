// Many independent calls of Halve.
#pragma once

#include <vector>

#include "cpu/parallel.hpp"
#include "cpu/routines.hpp"

namespace flashmmd::cpu {

// Call i halves the rows starts[i] .. starts[i] + 2 halves[i] - 1.
struct HalveCalls {
  int64_t count;
  const int64_t* starts;
  const int64_t* halves;
  double failure_rate;  // a call may fail with this probability times the square of its size
  // Call i draws from the stream (first + i, level) of this key.
  uint64_t key;
  uint32_t level, first;
};

// Writes the rows that are kept, call after call.
void halve_all(const Context& context, const PointsView& points, const std::vector<KernelSpec>& kernels,
               const HalveCalls& calls, int64_t* kept);

}  // namespace flashmmd::cpu
