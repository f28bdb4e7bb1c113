#include "library/estimates.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <stdexcept>

#include "cpu/buffer.hpp"
#include "cpu/gram.hpp"
#include "cpu/isa.hpp"
#include "library/checks.hpp"

namespace flashmmd::library {
namespace {

constexpr int64_t kLabellingsPerPass = 4096;
// Bounds the rounding of a statistic, relative to the three means whose difference it is.
constexpr double kRounding = 128 * std::numeric_limits<double>::epsilon();

// Rows are divided by 2^exponent, which changes no digits. It is within 2^256 of the bandwidth, so a squared
// distance overflows only where the kernel is 0, and underflows only where it is 1.
int unit_exponent(double bandwidth) { return std::ilogb(bandwidth) / 256 * 256; }

KernelSpec to_spec(const Kernel& kernel) {
  const double scale = std::ldexp(1.0, unit_exponent(kernel.bandwidth)) / kernel.bandwidth;
  switch (kernel.family) {
    case Kernel::gaussian:
      return {Formula::gaussian, Measure::l2, scale, 0, 0};
    case Kernel::laplace:
      return {Formula::matern, Measure::l1, scale, 0.5, 0};
    case Kernel::imq:
      return {Formula::rational_quadratic, Measure::l2, scale, 0.5, 0};
  }
  throw std::invalid_argument("A kernel's family must be gaussian, laplace or imq.");
}

// Kernels that share a pass over the pairs.
struct Group {
  std::vector<KernelSpec> specs;
  std::vector<size_t> positions;
};

// Distances come from differences of the values as given, so an offset costs no digits.
void fill_panels(const std::vector<Rows>& samples, int exponent, double* panels) {
  const double factor = std::ldexp(1.0, -exponent);
  int64_t pooled = 0;
  for (const Rows& sample : samples) {
    for (size_t row = 0; row < sample.rows; ++row, ++pooled) {
      for (size_t column = 0; column < sample.columns; ++column) {
        const double value = value_at(sample, row, column) * factor;
        if (!std::isfinite(value)) {
          throw std::invalid_argument("A value overflows in units of the bandwidth. Use a larger bandwidth.");
        }
        panels[panel_index(int64_t(sample.columns), pooled, int64_t(column))] = value;
      }
    }
  }
}

int64_t count_marked(const LabelsView& labels, int64_t rows, int64_t labelling) {
  int64_t marked = 0;
  for (int64_t w = 0; w * kWordRows < rows; ++w)
    marked += __builtin_popcountll(labels.words[w * labels.count + labelling]);
  return marked;
}

// Appends these labellings' statistics to those of the group's kernels.
void add_pass(const cpu::Context& context, const PointsView& points, const Group& group,
              const LabelsView& labels, Estimates& estimates) {
  const size_t kernels = group.specs.size();
  std::vector<double> split(kernels * labels.count), both(split.size()), moments(2 * kernels);
  cpu::gram_sums(context, points, group.specs, labels, cpu::PairRange::all(points.rows),
                 {split.data(), both.data(), moments.data()});
  const auto rows = double(points.rows);
  for (int64_t b = 0; b < labels.count; ++b) {
    const double m = double(count_marked(labels, points.rows, b)), n = rows - m;
    for (size_t k = 0; k < kernels; ++k) {
      const size_t i = k * labels.count + b, position = group.positions[k];
      const double first = 2 * both[i] / (m * (m - 1)), between = 2 * split[i] / (m * n);
      const double second = 2 * (moments[2 * k] - split[i] - both[i]) / (n * (n - 1));
      // The unmarked side's sum is a difference, so it rounds with the sum over all pairs.
      const double overall = 8 * moments[2 * k] / (rows * (rows - 1));
      estimates.values[position].push_back(first + second - between);
      estimates.tolerance[position] = std::max(
          {estimates.tolerance[position], kRounding * (first + second + between), kRounding * overall});
    }
  }
}

}  // namespace

Estimates estimate(const std::vector<Rows>& samples, const std::vector<Kernel>& kernels,
                   const Labellings& labellings, int threads) {
  check_kernels(kernels);
  check_threads(threads);
  const cpu::Context context{
      cpu::routines_for(cpu::instruction_sets().back()), threads ? threads : cpu::default_threads(), {}};
  std::map<std::pair<int, Measure>, Group> groups;
  for (size_t k = 0; k < kernels.size(); ++k) {
    const KernelSpec spec = to_spec(kernels[k]);
    Group& group = groups[{unit_exponent(kernels[k].bandwidth), spec.measure}];
    group.specs.push_back(spec);
    group.positions.push_back(k);
  }
  Estimates estimates{std::vector<std::vector<double>>(kernels.size()), std::vector<double>(kernels.size())};
  for (auto& values : estimates.values) values.reserve(labellings.count);

  int64_t rows = 0;
  for (const Rows& sample : samples) rows += int64_t(sample.rows);
  const auto columns = int64_t(samples[0].columns);
  const cpu::Buffer<double> panels(round_up(rows, kPanelRows) * columns);
  const cpu::Buffer<uint64_t> words(ceil_div(rows, kWordRows) *
                                    std::min(labellings.count, kLabellingsPerPass));
  for (int64_t first = 0; first < labellings.count; first += kLabellingsPerPass) {
    const int64_t size = std::min(kLabellingsPerPass, labellings.count - first);
    labellings.write(context, first, size, words.data());
    for (const auto& [key, group] : groups) {
      fill_panels(samples, key.first, panels.data());
      add_pass(context, {panels.data(), false, rows, columns}, group, {words.data(), size}, estimates);
    }
  }
  return estimates;
}

}  // namespace flashmmd::library
