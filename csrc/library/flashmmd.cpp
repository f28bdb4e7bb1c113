#include "flashmmd/flashmmd.hpp"

#include <algorithm>

#include "library/checks.hpp"
#include "library/estimates.hpp"

namespace flashmmd {
namespace {

using namespace library;

// The smaller sample comes first, and is the marked one.
struct Pool {
  Pool(const Rows& x, const Rows& y)
      : samples{y.rows < x.rows ? y : x, y.rows < x.rows ? x : y},
        rows(int64_t(x.rows + y.rows)),
        marked(int64_t(samples[0].rows)) {
    check_samples(x, y);
  }
  std::vector<Rows> samples;
  int64_t rows, marked;
};

}  // namespace

std::vector<std::vector<double>> permuted_mmd2(const Rows& x, const Rows& y,
                                               const std::vector<Kernel>& kernels, const Options& options) {
  const Pool pool(x, y);
  check_resamples(options.resamples, 0);
  const Labellings labellings =
      random_labellings(pool.rows, pool.marked, int64_t(options.resamples), options.seed);
  return estimate(pool.samples, kernels, labellings, options.threads).values;
}

std::vector<std::vector<double>> labelled_mmd2(const Rows& pooled,
                                               const std::vector<std::vector<bool>>& labellings,
                                               const std::vector<Kernel>& kernels, int threads) {
  check_rows(pooled, "pooled");
  check_labellings(labellings, pooled.rows);
  return estimate({pooled}, kernels, given_labellings(labellings), threads).values;
}

TestResult mmd_test(const Rows& x, const Rows& y, const Kernel& kernel, const Options& options) {
  const Pool pool(x, y);
  check_resamples(options.resamples, 1);
  const auto resamples = int64_t(options.resamples);
  const auto all = all_labellings(pool.rows, pool.marked, resamples);
  const Labellings labellings =
      all ? *all : random_labellings(pool.rows, pool.marked, resamples, options.seed);
  const Estimates estimates = estimate(pool.samples, {kernel}, labellings, options.threads);
  const std::vector<double>& values = estimates.values[0];
  const double threshold = values[0] - estimates.tolerance[0];
  // The observed labelling counts itself, so the p-value is never 0.
  const auto reached =
      std::count_if(values.begin(), values.end(), [&](double value) { return value >= threshold; });
  return {values[0], double(reached) / double(values.size()), all.has_value()};
}

}  // namespace flashmmd
