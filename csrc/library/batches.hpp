// The table of sums between units, and the unbiased MMD^2 under labellings of random batches.
#pragma once

#include "library/estimates.hpp"
#include "library/pooled.hpp"

namespace flashmmd::library {

// [kernel][a * units + c], over the pairs i < j with i in unit a and j in unit c. It is 0 where c < a.
std::vector<std::vector<double>> upper_tables(const Panels& panels, const std::vector<int64_t>& starts,
                                              const std::vector<Kernel>& kernels, int threads);

// Each sample is shuffled and cut into batches of one size. Its left-over rows never change sample.
class Batches {
 public:
  // The first sample is not the larger.
  Batches(const std::vector<Rows>& samples, const Options& options);

  int64_t count() const { return count_; }
  int64_t marked() const { return marked_; }

  // The labellings are of the batches. The first sample's come first.
  Estimates estimate(const std::vector<Kernel>& kernels, const Labellings& labellings, int threads) const;

 private:
  std::vector<Rows> samples_;
  std::vector<int64_t> places_, starts_;
  int64_t count_, marked_;
};

}  // namespace flashmmd::library
