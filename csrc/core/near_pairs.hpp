// A near-linear share of the pairs: those whose rows stand close together in the given order.
#pragma once

#include <cstdint>

#include "core/portable.hpp"

namespace flashmmd {

// The rows form units of equal length. A pair i < j belongs if j's unit lies from `nearest` to `farthest`
// units after i's, and i is below `leading_rows`. So 0 to 0 gives blocks on the diagonal, and 1 to R a band.
struct NearPairs {
  int64_t unit, nearest, farthest, leading_rows;

  FLASHMMD_SHARED int64_t first_partner(int64_t row) const {
    return larger(row + 1, (row / unit + nearest) * unit);
  }
  FLASHMMD_SHARED int64_t partners_end(int64_t row) const { return (row / unit + farthest + 1) * unit; }
};

}  // namespace flashmmd
