#include "cpu/binned_kernels.hpp"

#include <algorithm>
#include <numeric>

#include "cpu/routines.hpp"

namespace flashmmd::cpu {
namespace {

double square(double x) { return x * x; }

// Every processor has vectors this wide.
using Two = double __attribute__((vector_size(16)));

double lane_sum(Two x) { return x[0] + x[1]; }

// The share of a kernel's variance over the block that row and column effects leave; 1 if it has none.
double interaction_share(const PilotBlock& block, const std::vector<double>& values) {
  const double origin = values[block.cells[0]];  // keeps the digits of a nearly constant kernel
  const int64_t whole = block.columns / 4 * 4;
  std::vector<Two> column_sums(ceil_div(block.columns, 4) * 2);
  double sum = 0, squares = 0, row_squares = 0, column_squares = 0;
  for (int64_t r = 0; r < block.rows; ++r) {
    Two sums[2] = {}, own_squares[2] = {};
    const auto add_four = [&](const uint16_t* cells, int64_t c) {
      for (int half = 0; half < 2; ++half) {
        const Two value = Two{values[cells[2 * half]], values[cells[2 * half + 1]]} - origin;
        sums[half] += value;
        own_squares[half] += value * value;
        column_sums[c / 2 + half] += value;
      }
    };
    const uint16_t* cells = block.cells + r * block.columns;
    for (int64_t c = 0; c < whole; c += 4) add_four(cells + c, c);
    if (whole < block.columns) {
      uint16_t padded[4];  // with the origin, which adds nothing
      std::fill(std::copy(cells + whole, cells + block.columns, padded), padded + 4, block.cells[0]);
      add_four(padded, whole);
    }
    const double row_sum = lane_sum(sums[0] + sums[1]);
    squares += lane_sum(own_squares[0] + own_squares[1]);
    sum += row_sum;
    row_squares += square(row_sum);
  }
  for (Two column_sum : column_sums) column_squares += lane_sum(column_sum * column_sum);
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

// Calls visit(bin, begin, end) for each run of slots in one bin, whose sums can then stay in registers.
template <class Visit>
void for_each_run(const OccupiedSlots& slots, Visit visit) {
  for (int64_t begin = 0, end = 0; begin < slots.size; begin = end) {
    while (end < slots.size && slots.bins[end] == slots.bins[begin]) ++end;
    visit(slots.bins[begin], begin, end);
  }
}

}  // namespace

void bin_kernels(const Context& context, const std::vector<KernelSpec>& kernels, const OccupiedSlots& slots,
                 const PilotBlock& pilot, int64_t bins, double* tables, BinnedSums* sums) {
  std::vector<double> bin_pairs(bins);
  for_each_run(slots, [&](int64_t bin, int64_t begin, int64_t end) {
    bin_pairs[bin] += std::accumulate(slots.pairs + begin, slots.pairs + end, 0.0);
  });
  const double pairs = std::accumulate(bin_pairs.begin(), bin_pairs.end(), 0.0);
  parallel_for(context, int64_t(kernels.size()), [&](int64_t k, int) {
    const auto evaluate = [&](const double* distances, int64_t count) {
      std::vector<double> values(count);
      context.routines.evaluate(kernels[k], distances, count, values.data());
      return values;
    };
    const auto values = evaluate(slots.means, slots.size);
    double* table = tables + k * bins;
    std::fill_n(table, bins, 0.0);
    for_each_run(slots, [&](int64_t bin, int64_t begin, int64_t end) {
      table[bin] += std::inner_product(slots.pairs + begin, slots.pairs + end, &values[begin], 0.0);
    });
    double total = 0, squares = 0, noise = 0, signal = 0;
    for (int64_t bin = 0; bin < bins; ++bin) {
      total += table[bin];
      if (bin_pairs[bin] > 0) table[bin] /= bin_pairs[bin];
    }
    const double mean = total / pairs;
    for (int64_t s = 0; s < slots.size; ++s) {
      squares += slots.pairs[s] * square(values[s]);
      noise += slots.pairs[s] * square(values[s] - table[slots.bins[s]]);
      signal += slots.pairs[s] * square(values[s] - mean);
    }
    if (slots.lowest) {
      const auto first = evaluate(slots.lowest, slots.size), last = evaluate(slots.highest, slots.size);
      for (int64_t s = 0; s < slots.size; ++s) {
        noise += slots.pairs[s] * square(last[s] - first[s]) * (1.0 / 12);  // as if uniform
      }
    }
    const bool is_pilot =
        std::equal(slots.means, slots.means + slots.size, pilot.distances, pilot.distances + pilot.size);
    signal *= cautious_share(pilot, is_pilot ? values : evaluate(pilot.distances, pilot.size));
    sums[k] = {total, squares, noise, signal};
  });
}

}  // namespace flashmmd::cpu
