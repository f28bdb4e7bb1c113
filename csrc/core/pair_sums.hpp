// What an engine returns.
#pragma once

namespace flashmmd {

// Sums of each kernel over the pairs i < j, in arrays that the caller owns.
struct PairSums {
  double* split;    // [kernel][labelling]: pairs with exactly one row marked
  double* both;     // [kernel][labelling]: pairs with both rows marked
  double* moments;  // [kernel][2]: all pairs, of k and of k^2
};

}  // namespace flashmmd
