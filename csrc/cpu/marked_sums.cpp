#include "cpu/marked_sums.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "core/compensated.hpp"
#include "cpu/routines.hpp"
#include "cpu/row_marks.hpp"

namespace flashmmd::cpu {

void marked_sums(const Context& context, const double* scores, int64_t sets, int64_t rows,
                 const LabelsView& labels, double* sums) {
  // The rows whose plain sums are added with compensation, and those whose weights stay in the first cache.
  constexpr int kSegment = 32 * kWordRows, kStretch = 32, kLanes = kWalkLabellings;
  const SweepRoutines& routines = context.routines.sweep;
  const double uncentred[kLanes] = {};
  int64_t starts[kStretch + 1];
  std::iota(starts, starts + kStretch + 1, 0);
  parallel_for(context, ceil_div(labels.count, kLanes), [&](int64_t band, int) {
    std::vector<double> partial(sets * kLanes);
    std::vector<CompensatedSum> totals(sets * kLanes);
    for (int64_t begin = 0; begin < rows; begin += kSegment) {
      const auto size = int(std::min<int64_t>(kSegment, rows - begin));
      uint64_t marks[kSegment];
      marks_by_row({labels.words + begin / kWordRows * labels.count, labels.count}, band, size, marks);
      for (int row = 0; row < size; row += kStretch) {
        const int count = std::min(kStretch, size - row);
        alignas(kLineBytes) double weights[kStretch * kLanes];
        routines.centre_marks(marks + row, starts, count, 1, uncentred, weights);
        routines.add_products(weights, count, scores + begin + row, rows, sets, partial.data());
      }
      for (size_t i = 0; i < partial.size(); ++i) totals[i].add(std::exchange(partial[i], 0));
    }
    for (int64_t k = 0; k < sets; ++k) {
      for (int64_t b = band * kLanes; b < std::min(labels.count, (band + 1) * kLanes); ++b) {
        sums[k * labels.count + b] = totals[k * kLanes + b % kLanes].value();
      }
    }
  });
}

}  // namespace flashmmd::cpu
