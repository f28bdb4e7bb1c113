// Checks of what a caller of the C++ library passes. Each throws std::invalid_argument.
#pragma once

#include <string>

#include "flashmmd/flashmmd.hpp"

namespace flashmmd::library {

inline double value_at(const Rows& sample, size_t row, size_t column) {
  const size_t index = row * sample.columns + column;
  return sample.floats ? sample.floats[index] : sample.doubles[index];
}

void check_rows(const Rows& sample, const std::string& name);
void check_samples(const Rows& x, const Rows& y);
void check_kernels(const std::vector<Kernel>& kernels);
void check_labellings(const std::vector<std::vector<bool>>& labellings, size_t rows);
void check_resamples(size_t resamples, size_t fewest);
void check_threads(int threads);

}  // namespace flashmmd::library
