#include "library/estimates.hpp"

#include <algorithm>
#include <limits>

#include "cpu/gram.hpp"
#include "library/pooled.hpp"

namespace flashmmd::library {
namespace {

// Bounds the rounding of a statistic, relative to the three means whose difference it is.
constexpr double kRounding = 128 * std::numeric_limits<double>::epsilon();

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
      const size_t i = k * labels.count + b;
      estimates.add(group.positions[k], m, n, split[i], both[i], moments[2 * k]);
    }
  }
}

}  // namespace

Estimates::Estimates(size_t kernels, int64_t labellings) : values(kernels), tolerance(kernels) {
  for (auto& own : values) own.reserve(labellings);
}

void Estimates::add(size_t kernel, double m, double n, double split, double both, double total) {
  const double first = 2 * both / (m * (m - 1)), between = 2 * split / (m * n);
  const double second = 2 * (total - split - both) / (n * (n - 1));
  // The unmarked side's sum is a difference, so it rounds with the sum over all pairs.
  const double overall = 8 * total / ((m + n) * (m + n - 1));
  values[kernel].push_back(first + second - between);
  tolerance[kernel] =
      std::max({tolerance[kernel], kRounding * (first + second + between), kRounding * overall});
}

Estimates estimate(const std::vector<Rows>& samples, const std::vector<Kernel>& kernels,
                   const Labellings& labellings, int threads) {
  const std::vector<Group> groups = group_kernels(kernels);
  const cpu::Context context = context_for(threads);
  Estimates estimates(kernels.size(), labellings.count);
  const Panels panels(samples);
  const cpu::Buffer<uint64_t> words(ceil_div(panels.rows(), kWordRows) *
                                    std::min(labellings.count, kLabellingsPerPass));
  for (int64_t first = 0; first < labellings.count; first += kLabellingsPerPass) {
    const int64_t size = std::min(kLabellingsPerPass, labellings.count - first);
    labellings.write(context, first, size, words.data());
    for (const Group& group : groups)
      add_pass(context, panels.in_units_of(group), group, {words.data(), size}, estimates);
  }
  return estimates;
}

}  // namespace flashmmd::library
