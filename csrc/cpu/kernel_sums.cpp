#include "cpu/kernel_sums.hpp"

#include <algorithm>

#include "cpu/buffer.hpp"

namespace flashmmd::cpu {
namespace {

// An item is a strip's rows against this many columns. It fixes the order of summation.
int64_t item_columns(int64_t dims, int64_t kernels) {
  constexpr int64_t kItemTerms = 1 << 11;
  return kStripColumns * std::max<int64_t>(1, kItemTerms / (dims + 32 * kernels));
}

struct Workspace {
  Buffer<double> scratch, measures, values, sums;  // sums: [kernel][set][row][plain, squared]
};

}  // namespace

void kernel_sums(const Context& context, const PointsView& a, const PointsView& b,
                 const std::vector<KernelSpec>& kernels, const RowWeights& weights, double* sums,
                 double* squares) {
  const auto kernel_count = int64_t(kernels.size());
  const int64_t outputs = kernel_count * weights.sets;
  const int64_t width = item_columns(a.dims, kernel_count), across = ceil_div(b.rows, width);
  const auto rows_from = [&](int64_t row) { return int(std::min<int64_t>(kStripRows, a.rows - row)); };
  std::vector<Workspace> workspaces(context.threads);
  std::fill_n(sums, outputs * a.rows, 0.0);
  if (squares) std::fill_n(squares, outputs * a.rows, 0.0);

  const auto add_strip = [&](const Strip& strip, Workspace& own) {
    StripOutputs<double> measures{};
    measures.of[int(kernels[0].measure)] = own.measures.data();
    context.routines.measure(a, b, strip, own.scratch.data(), measures);
    for (int r = 0; r < strip.rows; ++r) {
      const int64_t own_column = weights.leave_out_own ? strip.row + r - strip.column : -1;
      for (int64_t k = 0; k < kernel_count; ++k) {
        context.routines.evaluate(kernels[k], &own.measures[r * kStripStride], strip.columns,
                                  own.values.data());
        if (own_column >= 0 && own_column < strip.columns) own.values[own_column] = 0;
        for (int64_t w = 0; w < weights.sets; ++w) {
          context.routines.add_weighted(own.values.data(), weights.values + w * b.rows + strip.column,
                                        strip.columns,
                                        &own.sums[2 * ((k * weights.sets + w) * kStripRows + r)]);
        }
      }
    }
  };
  const auto sum_item = [&](int64_t item, int worker) {
    Workspace& own = workspaces[worker];
    if (!own.sums) {
      own = {Buffer<double>(kDistances * kStripSize), Buffer<double>(kStripSize),
             Buffer<double>(kStripColumns), Buffer<double>(2 * outputs * kStripRows)};
    }
    std::fill_n(own.sums.data(), 2 * outputs * kStripRows, 0.0);
    const int64_t row = item / across * kStripRows, first = item % across * width;
    for (int64_t column = first; column < std::min(b.rows, first + width); column += kStripColumns) {
      add_strip({row, column, rows_from(row), int(std::min<int64_t>(kStripColumns, b.rows - column))}, own);
    }
  };
  const auto commit = [&](int64_t item, int worker) {
    const int64_t row = item / across * kStripRows;
    for (int64_t output = 0; output < outputs; ++output) {
      const double* found = &workspaces[worker].sums[2 * output * kStripRows];
      for (int r = 0; r < rows_from(row); ++r) {
        sums[output * a.rows + row + r] += found[2 * r];
        if (squares) squares[output * a.rows + row + r] += found[2 * r + 1];
      }
    }
  };
  parallel_for_ordered(context, ceil_div(a.rows, kStripRows) * across, sum_item, commit);
}

}  // namespace flashmmd::cpu
