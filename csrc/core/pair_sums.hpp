// What an engine returns.
#pragma once

#include <cstdint>

#include "core/compensated.hpp"

namespace flashmmd {

// Sums of each kernel over the pairs i < j, in arrays that the caller owns.
struct PairSums {
  double* split;    // [kernel][labelling]: pairs with exactly one row marked
  double* both;     // [kernel][labelling]: pairs with both rows marked
  double* moments;  // [kernel][2]: all pairs, of k and of k^2
};

// From a gram engine's running sums. Each kernel has those of k and k^2, and then for each labelling, with
// a = 1 on marked rows, those of a_i a_j k and (a_i + a_j) k.
inline void finish_pair_sums(const CompensatedSum* sums, int64_t kernels, int64_t labellings,
                             const PairSums& out) {
  for (int64_t k = 0; k < kernels; ++k) {
    out.moments[2 * k] = sums++->value();
    out.moments[2 * k + 1] = sums++->value();
    for (int64_t i = k * labellings; i < (k + 1) * labellings; ++i) {
      out.both[i] = sums++->value();
      out.split[i] = sums++->value() - 2 * out.both[i];
    }
  }
}

}  // namespace flashmmd
