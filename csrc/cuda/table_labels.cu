// The part of the table engine that reads labels.
#include "core/compensated.hpp"
#include "cuda/launch.cuh"
#include "cuda/table.hpp"

namespace flashmmd::cuda {
namespace {

// Item (output, labelling). A warp reads the same entries, so those loads are broadcasts. Swapping the two
// samples adds the same numbers to `split` in the same order, so mirror images tie exactly.
__global__ void permute_kernel(int64_t items, const double* tables, int64_t units, LabelsView labels,
                               double* sums) {
  for_each_item(items, [&](int64_t item) {
    const uint64_t* words = labels.words + item % labels.count;
    CompensatedSum split{}, both{};
    for (int64_t a = 0; a < units; ++a) {
      const double* entries = tables + (item / labels.count * units + a) * units;
      double to_marked = 0, to_others = 0;
      for (int64_t c = a + 1; c < units;) {
        uint64_t word = words[c / kWordRows * labels.count] >> c % kWordRows;
        const int64_t stop = smaller(units, round_up(c + 1, kWordRows));
#pragma unroll 8
        for (; c < stop; ++c, word >>= 1) {
          const double entry = entries[c];
          to_marked += word & 1 ? entry : 0;
          to_others += word & 1 ? 0 : entry;
        }
      }
      const bool is_marked = words[a / kWordRows * labels.count] >> a % kWordRows & 1;
      split.add(is_marked ? to_others : to_marked);
      both.add(is_marked ? to_marked + entries[a] : 0);
    }
    sums[item] = split.value();
    sums[items + item] = both.value();
  });
}

__global__ void marked_rows_kernel(int64_t items, LabelsView labels, int64_t rows, int64_t count,
                                   int64_t* marked) {
  for_each_item(items, [&](int64_t b) {
    int64_t listed = 0;
    for (int64_t first = 0; first < rows; first += kWordRows) {
      uint64_t word = labels.words[first / kWordRows * labels.count + b];
      for (; word && listed < count; word &= word - 1)
        marked[b * count + listed++] = first + __popcll(~word & (word - 1));
    }
  });
}

}  // namespace

void permute_tables(const Session& session, const double* tables, int64_t outputs, int64_t units,
                    const LabelsView& labels, double* split, double* both) {
  const int64_t items = outputs * labels.count;
  const DeviceVector<double> sums(session, 2 * items);
  launch_items(session, items, permute_kernel, tables, units, labels, sums.data());
  session.download(split, sums.data(), items * sizeof(double));
  session.download(both, sums.data() + items, items * sizeof(double));
}

void list_marked_rows(const Session& session, const LabelsView& labels, int64_t rows, int64_t count,
                      int64_t* marked) {
  const DeviceVector<int64_t> listed(session, labels.count * count);
  launch_items(session, labels.count, marked_rows_kernel, labels, rows, count, listed.data());
  listed.download(marked);
}

}  // namespace flashmmd::cuda
