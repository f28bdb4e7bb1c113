// The distances values[j] - values[i], i < j, of ascending values, in one pass over them.
#pragma once

#include <cstdint>
#include <vector>

namespace flashmmd::cpu {

// How many are at most `distance`.
int64_t pairs_within(const double* values, int64_t size, double distance);

// Of those above `low` and at most `high`, every stride-th, and no more than `most`.
std::vector<double> distances_between(const double* values, int64_t size, double low, double high,
                                      int64_t stride, int64_t most);

}  // namespace flashmmd::cpu
