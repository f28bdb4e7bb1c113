#include "cpu/cross_measures.hpp"

#include <algorithm>
#include <vector>

#include "cpu/buffer.hpp"

namespace flashmmd::cpu {

void cross_measures(const Context& context, const PointsView& a, const PointsView& b, Measure measure,
                    double* out) {
  const int64_t across = ceil_div(b.rows, kStripColumns);
  std::vector<Buffer<double>> workspaces(context.threads);
  parallel_for(context, ceil_div(a.rows, kStripRows) * across, [&](int64_t item, int worker) {
    Buffer<double>& workspace = workspaces[worker];
    if (!workspace) workspace = Buffer<double>((1 + kDistances) * kStripSize);
    const int64_t row = item / across * kStripRows, column = item % across * kStripColumns;
    const Strip strip{row, column, int(std::min<int64_t>(kStripRows, a.rows - row)),
                      int(std::min<int64_t>(kStripColumns, b.rows - column))};
    StripOutputs<double> outputs{};
    outputs.of[int(measure)] = workspace.data();
    context.routines.measure(a, b, strip, &workspace[kStripSize], outputs);
    for (int r = 0; r < strip.rows; ++r) {
      std::copy_n(&workspace[r * kStripStride], strip.columns, out + (row + r) * b.rows + column);
    }
  });
}

}  // namespace flashmmd::cpu
