#include "library/pooled.hpp"

#include <cmath>
#include <map>
#include <stdexcept>

#include "cpu/isa.hpp"
#include "library/checks.hpp"

namespace flashmmd::library {
namespace {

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

}  // namespace

cpu::Context context_for(int threads) {
  check_threads(threads);
  return {cpu::routines_for(cpu::instruction_sets().back()), threads ? threads : cpu::default_threads(), {}};
}

std::vector<Group> group_kernels(const std::vector<Kernel>& kernels) {
  check_kernels(kernels);
  std::map<std::pair<int, Measure>, size_t> numbers;
  std::vector<Group> groups;
  for (size_t k = 0; k < kernels.size(); ++k) {
    const KernelSpec spec = to_spec(kernels[k]);
    const int exponent = unit_exponent(kernels[k].bandwidth);
    const auto [entry, is_new] = numbers.try_emplace({exponent, spec.measure}, groups.size());
    if (is_new) groups.push_back({exponent, {}, {}});
    groups[entry->second].specs.push_back(spec);
    groups[entry->second].positions.push_back(k);
  }
  return groups;
}

Panels::Panels(const std::vector<Rows>& samples, const std::vector<int64_t>& places)
    : samples_(samples), places_(places) {
  for (const Rows& sample : samples) rows_ += int64_t(sample.rows);
  panels_ = cpu::Buffer<double>(round_up(rows_, kPanelRows) * int64_t(samples[0].columns));
}

// Distances come from differences of the values as given, so an offset costs no digits.
PointsView Panels::in_units_of(const Group& group) const {
  const double factor = std::ldexp(1.0, -group.exponent);
  const auto columns = int64_t(samples_[0].columns);
  int64_t pooled = 0;
  for (const Rows& sample : samples_) {
    for (size_t row = 0; row < sample.rows; ++row, ++pooled) {
      for (int64_t column = 0; column < columns; ++column) {
        const double value = value_at(sample, row, size_t(column)) * factor;
        if (!std::isfinite(value)) {
          throw std::invalid_argument("A value overflows in units of the bandwidth. Use a larger bandwidth.");
        }
        panels_[panel_index(columns, places_.empty() ? pooled : places_[pooled], column)] = value;
      }
    }
  }
  return {panels_.data(), false, rows_, columns};
}

}  // namespace flashmmd::library
