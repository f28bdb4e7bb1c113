// The labellings of one call. Each marks its smaller side, as the other's sum is had by subtraction.
#pragma once

#include <optional>
#include <vector>

#include "cpu/parallel.hpp"

namespace flashmmd::library {

struct Labellings {
  int64_t count;
  // Writes `size` labellings from `first` on, as in LabelsView. Calls come in order.
  std::function<void(const cpu::Context&, int64_t first, int64_t size, uint64_t* words)> write;
};

// In these two, labelling 0 sets the first `marked` rows against the rest.
Labellings random_labellings(int64_t rows, int64_t marked, int64_t resamples, uint64_t seed);
std::optional<Labellings> all_labellings(int64_t rows, int64_t marked, int64_t at_most);

// Refers to `labellings`.
Labellings given_labellings(const std::vector<std::vector<bool>>& labellings);

}  // namespace flashmmd::library
