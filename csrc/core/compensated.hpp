// A sum whose rounding error does not grow with the number of terms.
#pragma once

#include "core/portable.hpp"

namespace flashmmd {

struct CompensatedSum {
  double sum, lost;

  FLASHMMD_SHARED void add(double term) {
    const double next = sum + term, added = next - sum;
    lost += (sum - (next - added)) + (term - added);
    sum = next;
  }

  FLASHMMD_SHARED double value() const { return sum + lost; }
};

}  // namespace flashmmd
