#include "cpu/gradient.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "cpu/buffer.hpp"

namespace flashmmd::cpu {
namespace {

struct Workspace {
  Buffer<double> scratch, measures, to_rows, to_columns;
  double sum;
};

// Leaves `from` zeroed.
void move_panels(double* __restrict from, int rows, int64_t dims, double* __restrict to) {
  for (int64_t i = 0, end = round_up(rows, kPanelRows) * dims; i < end; ++i)
    to[i] += std::exchange(from[i], 0);
}

}  // namespace

double sum_with_gradient(const Context& context, const GradientPairs& pairs, double* to_a, double* to_b) {
  const int64_t dims = pairs.a.dims, across = ceil_div(pairs.b.rows, kStripColumns);
  // Those past the end of a triangle's row have no columns.
  const auto strip_of = [&](int64_t item) {
    const int64_t row = item / across * kStripRows;
    const int64_t column = item % across * kStripColumns + (pairs.is_same ? row : 0);
    return Strip{row, column, int(std::min<int64_t>(kStripRows, pairs.a.rows - row)),
                 int(std::clamp<int64_t>(pairs.b.rows - column, 0, kStripColumns))};
  };
  std::vector<Workspace> workspaces(context.threads);
  double total = 0, row_total = 0;

  const auto sum_strip = [&](int64_t item, int worker) {
    const Strip strip = strip_of(item);
    if (!strip.columns) return;
    Workspace& own = workspaces[worker];
    if (!own.measures) {
      const int64_t columns = round_up(int(std::min<int64_t>(kStripColumns, pairs.b.rows)), kPanelRows);
      own = {Buffer<double>(kDistances * kStripSize), Buffer<double>(kStripSize),
             Buffer<double>(to_a ? kStripRows * dims : 1), Buffer<double>(to_a ? columns * dims : 1), 0};
    }
    StripOutputs<double> measures{};
    measures.of[int(pairs.kernels[0].measure)] = own.measures.data();
    context.routines.measure(pairs.a, pairs.b, strip, own.scratch.data(), measures);
    const GradientRoutines& routines = context.routines.gradient;
    own.sum = routines.weigh_pairs(pairs, strip, own.measures.data());
    if (to_a)
      routines.pull_rows(pairs, strip, own.measures.data(), own.to_rows.data(), own.to_columns.data());
  };
  const auto commit = [&](int64_t item, int worker) {
    const Strip strip = strip_of(item);
    if (!strip.columns) return;
    const Workspace& own = workspaces[worker];
    if (item % across == 0) total += std::exchange(row_total, 0);  // two short sums round less than one long
    row_total += own.sum;
    if (!to_a) return;
    move_panels(own.to_rows.data(), strip.rows, dims, to_a + strip.row * dims);
    move_panels(own.to_columns.data(), strip.columns, dims, to_b + strip.column * dims);
  };
  parallel_for_ordered(context, ceil_div(pairs.a.rows, kStripRows) * across, sum_strip, commit);
  return total + row_total;
}

}  // namespace flashmmd::cpu
