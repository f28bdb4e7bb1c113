#include "cpu/row_marks.hpp"

#include <algorithm>
#include <vector>

#include "cpu/buffer.hpp"
#include "cpu/routines.hpp"
#include "cpu/transpose.hpp"

namespace flashmmd::cpu {

constexpr int kAheadRows = 2 * kWordRows;

void marks_by_row(const LabelsView& labels, int64_t band, int64_t rows, uint64_t* marks) {
  const int64_t first = band * kWalkLabellings;
  const int64_t count = std::min<int64_t>(kWalkLabellings, labels.count - first);
  for (int64_t row = 0; row < rows; row += kWordRows) {
    // The words of a band lie too far apart for the processor to see them coming.
    if (const int64_t ahead = row + kAheadRows; ahead < rows) {
      const uint64_t* next = labels.words + ahead / kWordRows * labels.count + first;
      for (int64_t b = 0; b < count; b += kLineBytes / 8) __builtin_prefetch(next + b);
    }
    uint64_t* square = marks + row;
    std::copy_n(labels.words + row / kWordRows * labels.count + first, count, square);
    std::fill(square + count, square + kWordRows, 0);
    transpose_bits<kWalkLabellings>(square);
  }
}

void marks_in_order(const Context& context, const LabelsView& labels, const int64_t* order, int64_t rows,
                    uint64_t* marks) {
  std::vector<Buffer<uint64_t>> by_row(context.threads);
  parallel_for(context, ceil_div(labels.count, kWalkLabellings), [&](int64_t band, int worker) {
    if (!by_row[worker]) by_row[worker] = Buffer<uint64_t>(ceil_div(rows, kWordRows) * kWordRows);
    const uint64_t* from = by_row[worker].data();
    marks_by_row(labels, band, rows, by_row[worker].data());
    uint64_t* to = marks + band * rows;
    for (int64_t position = 0, size = rows; position < size; ++position) {
      if (position + kWordRows < size) __builtin_prefetch(from + order[position + kWordRows]);
      to[position] = from[order[position]];
    }
  });
}

}  // namespace flashmmd::cpu
