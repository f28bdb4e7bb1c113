#include "cpu/cdf_gaps.hpp"

#include <algorithm>

#include "cpu/buffer.hpp"
#include "cpu/row_marks.hpp"

namespace flashmmd::cpu {
namespace {

Buffer<double> step_table(int64_t rows, int64_t marked) {
  Buffer<double> steps(kStepLanes << kStepLanes);
  for (int marks = 0; marks < 1 << kStepLanes; ++marks) {
    for (int lane = 0; lane < kStepLanes; ++lane) {
      steps[marks * kStepLanes + lane] = double((marks >> lane & 1) * rows - marked);
    }
  }
  return steps;
}

}  // namespace

void cdf_gaps(const Context& context, const SortedVariables& sorted, GapNorm norm, const LabelsView& labels,
              int64_t marked, double* out) {
  const int64_t rows = sorted.rows, padded_rows = ceil_div(rows, kWordRows) * kWordRows;
  const Buffer<double> steps = step_table(rows, marked);
  const int64_t bands = ceil_div(labels.count, kWalkLabellings);
  const Buffer<uint64_t> marks(bands * padded_rows);
  parallel_for(context, bands,
               [&](int64_t band, int) { marks_by_row(labels, band, rows, &marks[band * padded_rows]); });
  parallel_for(context, bands * sorted.variables, [&](int64_t item, int) {
    const int64_t variable = item / bands, band = item % bands, first = band * kWalkLabellings;
    double norms[kWalkLabellings];
    context.routines.walk_gaps({rows, sorted.order + variable * rows, sorted.weights + variable * rows,
                                &marks[band * padded_rows], steps.data(), norm},
                               norms);
    std::copy_n(norms, std::min<int64_t>(kWalkLabellings, labels.count - first),
                out + variable * labels.count + first);
  });
}

}  // namespace flashmmd::cpu
