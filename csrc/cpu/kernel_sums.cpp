#include "cpu/kernel_sums.hpp"

#include <algorithm>
#include <utility>

#include "cpu/buffer.hpp"

namespace flashmmd::cpu {
namespace {

// An item is a strip's rows against this many columns. It fixes the order of summation.
int64_t item_columns(int64_t dims, int64_t kernels) {
  constexpr int64_t kItemTerms = 1 << 11;
  return kStripColumns * std::max<int64_t>(1, kItemTerms / (dims + 32 * kernels));
}

struct Workspace {
  Buffer<double> scratch, measures, values;
  Buffer<double> by_row;     // [output][row][plain, squared]
  Buffer<double> by_column;  // [output][plain, squared][column]
};

void add_scaled(const double* __restrict values, double weight, int count, double* __restrict plain,
                double* __restrict squared) {
  for (int c = 0; c < count; ++c) plain[c] += weight * values[c];
  for (int c = 0; squared && c < count; ++c) squared[c] += weight * values[c] * values[c];
}

}  // namespace

void kernel_sums(const Context& context, const PointsView& a, const PointsView& b,
                 const std::vector<KernelSpec>& kernels, const RowWeights& weights, double* sums,
                 double* squares) {
  const auto kernel_count = int64_t(kernels.size());
  const int64_t outputs = kernel_count * weights.sets;
  const int64_t width = item_columns(a.dims, kernel_count), across = ceil_div(b.rows, width);
  // Between a set and itself, a value above the diagonal also serves its mirror image.
  const bool mirrors = a.data == b.data && a.rows == b.rows;
  const auto row_of = [&](int64_t item) { return item / across * kStripRows; };
  const auto column_of = [&](int64_t item) { return item % across * width + (mirrors ? row_of(item) : 0); };
  const auto rows_from = [&](int64_t row) { return int(std::min<int64_t>(kStripRows, a.rows - row)); };
  std::vector<Workspace> workspaces(context.threads);
  std::fill_n(sums, outputs * a.rows, 0.0);
  if (squares) std::fill_n(squares, outputs * a.rows, 0.0);

  const auto add_strip = [&](const Strip& strip, int64_t first_column, Workspace& own) {
    StripOutputs<double> measures{};
    measures.of[int(kernels[0].measure)] = own.measures.data();
    context.routines.measure(a, b, strip, own.scratch.data(), measures);
    const int unmirrored = strip.column == strip.row ? kStripRows : 0;  // the diagonal block is whole
    for (int r = 0; r < strip.rows; ++r) {
      const int64_t own_column = weights.leave_out_own ? strip.row + r - strip.column : -1;
      for (int64_t k = 0; k < kernel_count; ++k) {
        context.routines.evaluate(kernels[k], &own.measures[r * kStripStride], strip.columns,
                                  own.values.data());
        if (own_column >= 0 && own_column < strip.columns) own.values[own_column] = 0;
        for (int64_t w = 0; w < weights.sets; ++w) {
          const double* set = weights.values + w * b.rows;
          const int64_t output = k * weights.sets + w;
          context.routines.add_weighted(own.values.data(), set + strip.column, strip.columns,
                                        &own.by_row[2 * (output * kStripRows + r)]);
          if (!mirrors || set[strip.row + r] == 0) continue;
          double* plain = &own.by_column[2 * output * width + strip.column - first_column + unmirrored];
          add_scaled(&own.values[unmirrored], set[strip.row + r], strip.columns - unmirrored, plain,
                     squares ? plain + width : nullptr);
        }
      }
    }
  };
  const auto sum_item = [&](int64_t item, int worker) {
    Workspace& own = workspaces[worker];
    if (!own.by_row) {
      own = {Buffer<double>(kDistances * kStripSize), Buffer<double>(kStripSize),
             Buffer<double>(kStripColumns), Buffer<double>(2 * outputs * kStripRows),
             Buffer<double>(mirrors ? 2 * outputs * width : 1)};
    }
    const int64_t row = row_of(item), first = column_of(item);
    for (int64_t column = first; column < std::min(b.rows, first + width); column += kStripColumns) {
      const auto columns = int(std::min<int64_t>(kStripColumns, b.rows - column));
      add_strip({row, column, rows_from(row), columns}, first, own);
    }
  };
  // Leaves the workspace zeroed.
  const auto commit = [&](int64_t item, int worker) {
    const Workspace& own = workspaces[worker];
    const int64_t row = row_of(item), first = column_of(item);
    const auto move = [&](int64_t to, double& plain, double& squared) {
      sums[to] += std::exchange(plain, 0);
      if (squares) squares[to] += std::exchange(squared, 0);
    };
    for (int64_t output = 0; output < outputs; ++output) {
      double* found = &own.by_row[2 * output * kStripRows];
      for (int r = 0; r < rows_from(row); ++r)
        move(output * a.rows + row + r, found[2 * r], found[2 * r + 1]);
      for (int64_t c = 0; mirrors && c < std::min(width, b.rows - first); ++c) {
        double* mirrored = &own.by_column[2 * output * width + c];
        move(output * a.rows + first + c, mirrored[0], mirrored[width]);
      }
    }
  };
  parallel_for_ordered(context, ceil_div(a.rows, kStripRows) * across, sum_item, commit);
}

}  // namespace flashmmd::cpu
