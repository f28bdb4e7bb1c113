#include "flashmmd/flashmmd.hpp"

#include <algorithm>
#include <stdexcept>

#include "library/batches.hpp"
#include "library/checks.hpp"

namespace flashmmd {
namespace {

using namespace library;

// The estimates under the observed labelling and then random ones or, if allowed and they are few, all.
std::pair<Estimates, bool> resample(const Rows& x, const Rows& y, const std::vector<Kernel>& kernels,
                                    const Options& options, bool may_enumerate) {
  check_samples(x, y);
  check_resamples(options.resamples, may_enumerate);
  // The smaller sample comes first, and is the marked one.
  const std::vector<Rows> samples{y.rows < x.rows ? y : x, y.rows < x.rows ? x : y};
  const auto batches = options.batches ? std::make_optional<Batches>(samples, options) : std::nullopt;
  const int64_t units = batches ? batches->count() : int64_t(x.rows + y.rows);
  const int64_t marked = batches ? batches->marked() : int64_t(samples[0].rows);
  const auto resamples = int64_t(options.resamples);
  const auto all = may_enumerate ? all_labellings(units, marked, resamples) : std::nullopt;
  const Labellings labellings = all ? *all : random_labellings(units, marked, resamples, options.seed);
  return {batches ? batches->estimate(kernels, labellings, options.threads)
                  : estimate(samples, kernels, labellings, options.threads),
          all.has_value()};
}

}  // namespace

std::vector<std::vector<double>> permuted_mmd2(const Rows& x, const Rows& y,
                                               const std::vector<Kernel>& kernels, const Options& options) {
  return resample(x, y, kernels, options, false).first.values;
}

std::vector<std::vector<double>> unit_table(const Rows& pooled, const std::vector<size_t>& sizes,
                                            const std::vector<Kernel>& kernels, int threads) {
  check_rows(pooled, "pooled");
  std::vector<int64_t> starts{0};
  for (size_t size : sizes) starts.push_back(starts.back() + int64_t(std::min(size, pooled.rows + 1)));
  if (starts.back() != int64_t(pooled.rows))
    throw std::invalid_argument("The units' sizes must add up to the number of pooled rows.");
  auto tables = upper_tables(Panels({pooled}), starts, kernels, threads);
  for (auto& table : tables) {
    for (size_t a = 0; a < sizes.size(); ++a) {
      table[a * sizes.size() + a] *= 2;
      for (size_t c = 0; c < a; ++c) table[a * sizes.size() + c] = table[c * sizes.size() + a];
    }
  }
  return tables;
}

std::vector<std::vector<double>> labelled_mmd2(const Rows& pooled,
                                               const std::vector<std::vector<bool>>& labellings,
                                               const std::vector<Kernel>& kernels, int threads) {
  check_rows(pooled, "pooled");
  check_labellings(labellings, pooled.rows);
  return estimate({pooled}, kernels, given_labellings(labellings), threads).values;
}

TestResult mmd_test(const Rows& x, const Rows& y, const Kernel& kernel, const Options& options) {
  const auto [estimates, enumerated] = resample(x, y, {kernel}, options, true);
  const std::vector<double>& values = estimates.values[0];
  const double threshold = values[0] - estimates.tolerance[0];
  // The observed labelling counts itself, so the p-value is never 0.
  const auto reached =
      std::count_if(values.begin(), values.end(), [&](double value) { return value >= threshold; });
  return {values[0], double(reached) / double(values.size()), enumerated};
}

}  // namespace flashmmd
