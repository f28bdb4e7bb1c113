#include "cpu/sorted_pairs.hpp"

#include <algorithm>

namespace flashmmd::cpu {
namespace {

// The first position after i whose value is beyond `distance` from it, given that of i - 1.
inline int64_t first_beyond(const double* values, int64_t size, int64_t i, double distance, int64_t j) {
  // A few at a time, as a branch on each would be mispredicted about once a row.
  constexpr int kAhead = 4;
  for (j = std::max(j, i + 1); j + kAhead <= size;) {
    int within = 0;
    for (int k = 0; k < kAhead; ++k) within += values[j + k] - values[i] <= distance;
    j += within;
    if (within < kAhead) return j;
  }
  while (j < size && values[j] - values[i] <= distance) ++j;
  return j;
}

}  // namespace

int64_t pairs_within(const double* values, int64_t size, double distance) {
  int64_t pairs = 0;
  for (int64_t i = 0, j = 0; i < size; ++i) {
    j = first_beyond(values, size, i, distance, j);
    pairs += j - i - 1;
  }
  return pairs;
}

std::vector<double> distances_between(const double* values, int64_t size, double low, double high,
                                      int64_t stride, int64_t most) {
  std::vector<double> found;
  int64_t skipped = stride / 2;
  for (int64_t i = 0, begin = 0, end = 0; i < size; ++i) {
    begin = first_beyond(values, size, i, low, begin);
    end = std::max(begin, first_beyond(values, size, i, high, end));
    int64_t j = begin + skipped;
    for (; j < end; j += stride) {
      if (int64_t(found.size()) >= most) return found;
      found.push_back(values[j] - values[i]);
    }
    skipped = j - end;
  }
  return found;
}

}  // namespace flashmmd::cpu
