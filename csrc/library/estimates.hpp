// The unbiased MMD^2 of each kernel under each labelling, through the gram engine.
#pragma once

#include "flashmmd/flashmmd.hpp"
#include "library/labellings.hpp"

namespace flashmmd::library {

constexpr int64_t kLabellingsPerPass = 4096;

struct Estimates {
  Estimates(size_t kernels, int64_t labellings);

  // Appends a labelling that marks m rows and leaves n, from its sums as in PairSums.
  void add(size_t kernel, double m, double n, double split, double both, double total);

  std::vector<std::vector<double>> values;  // [kernel][labelling]
  std::vector<double> tolerance;            // per kernel: values closer than this are tied
};

// The labellings refer to the samples' rows, one sample after the other.
Estimates estimate(const std::vector<Rows>& samples, const std::vector<Kernel>& kernels,
                   const Labellings& labellings, int threads);

}  // namespace flashmmd::library
