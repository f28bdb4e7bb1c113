#include "cpu/binned_kernels.hpp"

#include <algorithm>

#include "cpu/routines.hpp"

namespace flashmmd::cpu {
namespace {

double square(double x) { return x * x; }

// The share of a kernel's variance over the block that row and column effects leave; 1 if it has none.
double interaction_share(const PilotBlock& block, const std::vector<double>& values) {
  const double origin = values[block.cells[0]];  // keeps the digits of a nearly constant kernel
  std::vector<double> column_sums(block.columns);
  double sum = 0, squares = 0, row_squares = 0, column_squares = 0;
  for (int64_t r = 0; r < block.rows; ++r) {
    double row_sum = 0;
    for (int64_t c = 0; c < block.columns; ++c) {
      const double value = values[block.cells[r * block.columns + c]] - origin;
      row_sum += value;
      squares += square(value);
      column_sums[c] += value;
    }
    sum += row_sum;
    row_squares += square(row_sum);
  }
  for (double column_sum : column_sums) column_squares += square(column_sum);
  const auto rows = double(block.rows), columns = double(block.columns);
  const double mean_term = square(sum) / (rows * columns), total = squares - mean_term;
  const double residual = squares - row_squares / columns - column_squares / rows + mean_term;
  return total > 0 ? std::clamp(residual / total, 0.0, 1.0) : 1.0;
}

// An outlier among the block's rows would inflate the share, and is unlikely to be in both halves.
double cautious_share(const PilotBlock& block, const std::vector<double>& values) {
  if (block.rows < 8) return interaction_share(block, values);
  PilotBlock top = block, bottom = block;
  top.rows = block.rows / 2;
  bottom.rows -= top.rows;
  bottom.cells += top.rows * block.columns;
  return std::min(interaction_share(top, values), interaction_share(bottom, values));
}

}  // namespace

void bin_kernels(const Context& context, const std::vector<KernelSpec>& kernels, const OccupiedSlots& slots,
                 const PilotBlock& pilot, int64_t bins, double* tables, BinnedSums* sums) {
  std::vector<double> bin_pairs(bins);
  double pairs = 0;
  for (int64_t s = 0; s < slots.size; ++s) {
    bin_pairs[slots.bins[s]] += slots.pairs[s];
    pairs += slots.pairs[s];
  }
  parallel_for(context, int64_t(kernels.size()), [&](int64_t k, int) {
    const auto evaluate = [&](const double* distances, int64_t count) {
      std::vector<double> values(count);
      context.routines.evaluate(kernels[k], distances, count, values.data());
      return values;
    };
    const auto values = evaluate(slots.means, slots.size);
    const auto first = evaluate(slots.lowest, slots.size), last = evaluate(slots.highest, slots.size);

    double* table = tables + k * bins;
    std::fill_n(table, bins, 0.0);
    for (int64_t s = 0; s < slots.size; ++s) table[slots.bins[s]] += slots.pairs[s] * values[s];
    BinnedSums found{};
    for (int64_t bin = 0; bin < bins; ++bin) {
      found.total += table[bin];
      if (bin_pairs[bin] > 0) table[bin] /= bin_pairs[bin];
    }
    const double mean = found.total / pairs;
    for (int64_t s = 0; s < slots.size; ++s) {
      const double within_slot = square(last[s] - first[s]) * (1.0 / 12);  // as if uniform
      found.squares += slots.pairs[s] * square(values[s]);
      found.noise += slots.pairs[s] * (square(values[s] - table[slots.bins[s]]) + within_slot);
      found.signal += slots.pairs[s] * square(values[s] - mean);
    }
    found.signal *= cautious_share(pilot, evaluate(pilot.distances, pilot.size));
    sums[k] = found;
  });
}

}  // namespace flashmmd::cpu
