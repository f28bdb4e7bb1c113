#include "cuda/labellings.hpp"
#include "cuda/launch.cuh"

namespace flashmmd::cuda {
namespace {

__global__ void block_counts_kernel(int64_t items, LabellingRange range, int64_t rows, int64_t marked,
                                    int* counts) {
  for_each_item(items, [&](int64_t b) {
    draw_block_counts(range.key, uint32_t(range.first + b), rows, marked, counts + b, range.count);
  });
}

__global__ void blocks_kernel(int64_t items, LabellingRange range, int64_t rows, const int* counts,
                              uint64_t* words) {
  for_each_item(items, [&](int64_t item) {
    const int64_t block = item / range.count, b = item % range.count;
    draw_block(range.key, uint32_t(range.first + b), uint32_t(block), label_block_rows(rows, block),
               counts[item], words + block * kLabelBlockWords * range.count + b, range.count);
  });
}

__global__ void swaps_kernel(int64_t items, LabellingRange range, int64_t rows, const uint32_t* seats,
                             uint64_t* words) {
  for_each_item(items, [&](int64_t item) {
    const int64_t first_row = item / range.count * kWordRows, b = range.first + item % range.count;
    uint64_t word = 0;
    for (int bit = 0; bit < kWordRows && first_row + bit < rows; ++bit) {
      word |= (draw_swaps(range.key, uint32_t(b / 64), seats[first_row + bit]) >> b % 64 & 1) << bit;
    }
    words[item] = word;
  });
}

__global__ void first_labelling_kernel(int64_t items, const uint64_t* labelling, int64_t count,
                                       uint64_t* words) {
  for_each_item(items, [&](int64_t word) { words[word * count] = labelling[word]; });
}

}  // namespace

void draw_permutations(const Session& session, const LabellingRange& range, int64_t rows, int64_t marked,
                       uint64_t* words) {
  const int64_t items = ceil_div(rows, kLabelBlockRows) * range.count;
  const DeviceVector<int> counts(session, items);
  launch_items(session, range.count, block_counts_kernel, range, rows, marked, counts.data());
  launch_items(session, items, blocks_kernel, range, rows, counts.data(), words);
  session.synchronise();
}

void draw_pair_swaps(const Session& session, const LabellingRange& range, int64_t rows, const uint32_t* seats,
                     uint64_t* words) {
  const DeviceVector<uint32_t> device_seats(session, rows, seats);
  launch_items(session, ceil_div(rows, kWordRows) * range.count, swaps_kernel, range, rows,
               device_seats.data(), words);
  session.synchronise();
}

void replace_first_labelling(const Session& session, const uint64_t* labelling, int64_t rows, int64_t count,
                             uint64_t* words) {
  const DeviceVector<uint64_t> device_labelling(session, ceil_div(rows, kWordRows), labelling);
  launch_items(session, ceil_div(rows, kWordRows), first_labelling_kernel, device_labelling.data(), count,
               words);
  session.synchronise();
}

}  // namespace flashmmd::cuda
