#include "library/batches.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "cpu/gram.hpp"
#include "cpu/table.hpp"

namespace flashmmd::library {
namespace {

constexpr int64_t kFewestPerSample = 8, kMostBatches = 1024;
constexpr uint32_t kShuffleAddress = 1u << 16;  // clear of the labellings' draws

}  // namespace

std::vector<std::vector<double>> upper_tables(const Panels& panels, const std::vector<int64_t>& starts,
                                              const std::vector<Kernel>& kernels, int threads) {
  const cpu::Context context = context_for(threads);
  const auto units = int64_t(starts.size()) - 1;
  std::vector<std::vector<double>> tables(kernels.size());
  for (const Group& group : group_kernels(kernels)) {
    constexpr double kValueAlone[] = {1, 0};
    TermList terms;
    for (const KernelSpec& spec : group.specs)
      terms.add({TermKind::exact, 2, spec, 0, 0, 0, 0, 0, false}, kValueAlone, 1);
    std::vector<double> sums(terms.outputs() * units * units), totals(units * terms.features());
    cpu::unit_table(context, {panels.in_units_of(group), 0}, {starts.data(), units}, terms, {0, units, 0},
                    sums.data(), totals.data());
    auto next = sums.begin();
    for (size_t position : group.positions)
      tables[position].assign(next, next + units * units), next += units * units;
  }
  return tables;
}

Batches::Batches(const std::vector<Rows>& samples, const Options& options) : samples_(samples) {
  const auto m = int64_t(samples[0].rows), n = int64_t(samples[1].rows);
  const int64_t size =
      std::min(ceil_div(m + n, std::min<size_t>(options.batches, m + n)), m / kFewestPerSample);
  if (options.batches > kMostBatches || size < 2 || m / size + n / size > kMostBatches) {
    throw std::invalid_argument(
        "The smaller sample must fill 8 batches of two rows or more, and both together at most 1024. Set "
        "batches to 0 to permute rows.");
  }
  marked_ = m / size, count_ = marked_ + n / size;
  for (int64_t batch = 0; batch <= count_; ++batch) starts_.push_back(batch * size);
  starts_.insert(starts_.end(), {count_ * size + m % size, m + n});

  // Without a shuffle, the batches of sorted rows would not be exchangeable.
  places_.resize(m + n);
  const auto first = places_.begin(), second = first + m;
  std::iota(first, second - m % size, 0);
  std::iota(second - m % size, second, count_ * size);
  std::iota(second, places_.end() - n % size, marked_ * size);
  std::iota(places_.end() - n % size, places_.end(), starts_[count_ + 1]);
  RandomStream random(options.seed, 0, 0, kShuffleAddress);
  for (int64_t i = 1; i < m; ++i) std::swap(first[i], first[random.below(uint32_t(i + 1))]);
  for (int64_t i = 1; i < n; ++i) std::swap(second[i], second[random.below(uint32_t(i + 1))]);
}

Estimates Batches::estimate(const std::vector<Kernel>& kernels, const Labellings& labellings,
                            int threads) const {
  const auto tables = upper_tables(Panels(samples_, places_), starts_, kernels, threads);
  const cpu::Context context = context_for(threads);
  const int64_t units = count_ + 2;
  std::vector<int64_t> index(units);
  std::iota(index.begin(), index.end(), 0);
  Estimates estimates(kernels.size(), labellings.count);
  for (int64_t first = 0; first < labellings.count; first += kLabellingsPerPass) {
    const int64_t size = std::min(kLabellingsPerPass, labellings.count - first);
    std::vector<uint64_t> words(ceil_div(units, kWordRows) * size);
    labellings.write(context, first, size, words.data());
    // The unit after the batches holds the first sample's left-over rows.
    for (int64_t b = 0; b < size; ++b)
      words[count_ / kWordRows * size + b] |= uint64_t(1) << count_ % kWordRows;
    for (size_t k = 0; k < kernels.size(); ++k) {
      const std::vector<double>& table = tables[k];
      const MatrixView matrix{
          reinterpret_cast<const char*>(table.data()), false, 8 * units, 8, index.data(), units};
      std::vector<double> split(size), both(size);
      double moments[2];
      cpu::gram_sums(context, matrix, {words.data(), size}, cpu::PairRange::all(units),
                     {split.data(), both.data(), moments});
      for (int64_t u = 0; u < units; ++u) {
        const double within = table[u * units + u];
        moments[0] += within;
        for (int64_t b = 0; b < size; ++b)
          both[b] += words[u / kWordRows * size + b] >> u % kWordRows & 1 ? within : 0;
      }
      for (int64_t b = 0; b < size; ++b)
        estimates.add(k, double(samples_[0].rows), double(samples_[1].rows), split[b], both[b], moments[0]);
    }
  }
  return estimates;
}

}  // namespace flashmmd::library
