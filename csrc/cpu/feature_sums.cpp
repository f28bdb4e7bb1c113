#include "cpu/feature_sums.hpp"

#include <algorithm>
#include <mutex>

#include "cpu/buffer.hpp"

namespace flashmmd::cpu {
namespace {

// An item's 32-bit sums then stay in the second-level cache, and adding them to the totals costs little.
constexpr int kItemWords = 64, kItemLabellings = 2560;

// Where each set of features starts, in blocks, and lastly where they end.
using BlockStarts = std::vector<int64_t>;

// Calls code(set, measures, rows, codes) for each word of rows and each block, which reads `width` anchors.
template <class Code>
void code_blocks(const Context& context, const PointsView& points, const PointsView& anchors, Measure measure,
                 int width, const BlockStarts& starts, uint16_t* codes, Code code) {
  const int64_t across = ceil_div(anchors.rows, kStripColumns), padded = round_up(points.rows, kStripRows);
  std::vector<Buffer<double>> workspaces(context.threads);
  parallel_for(context, padded / kStripRows * across, [&](int64_t item, int worker) {
    Buffer<double>& workspace = workspaces[worker];
    if (!workspace) workspace = Buffer<double>((1 + kDistances) * kStripSize);
    const int64_t row = item / across * kStripRows, column = item % across * kStripColumns;
    const Strip strip{row, column, int(std::min<int64_t>(kStripRows, points.rows - row)),
                      int(std::min<int64_t>(kStripColumns, anchors.rows - column))};
    StripOutputs<double> outputs{};
    outputs.of[int(measure)] = workspace.data();
    context.routines.measure(points, anchors, strip, &workspace[kStripSize], outputs);
    for (int c = 0; c < strip.columns; c += width) {
      for (size_t set = 0; set + 1 < starts.size(); ++set) {
        const int64_t block = starts[set] + (column + c) / width;
        if (block >= starts[set + 1]) continue;
        uint16_t* out = codes + (block * padded + row) * kBlockFeatures;
        code(set, &workspace[c], strip.rows, out);
        std::fill(out + strip.rows * kBlockFeatures, out + kStripRows * kBlockFeatures, 0);
      }
    }
  });
}

}  // namespace

void landmark_codes(const Context& context, const PointsView& points, const PointsView& landmarks,
                    const std::vector<LandmarkFeatures>& kernels, uint16_t* codes) {
  BlockStarts starts{0};
  for (const auto& kernel : kernels) starts.push_back(starts.back() + kernel.blocks);
  code_blocks(context, points, landmarks, kernels[0].coder.kernel.measure, kBlockFeatures, starts, codes,
              [&](size_t k, const double* measures, int rows, uint16_t* out) {
                context.routines.features.code_kernel(kernels[k].coder, measures, kStripStride, rows, out);
              });
}

void wave_codes(const Context& context, const PointsView& points, const PointsView& frequencies,
                const std::vector<double>& turns, uint16_t* codes) {
  BlockStarts starts{0};
  for (size_t k = 0; k < turns.size(); ++k) starts.push_back(starts.back() + frequencies.rows / kBlockWaves);
  code_blocks(context, points, frequencies, Measure::dot, kBlockWaves, starts, codes,
              [&](size_t k, const double* projections, int rows, uint16_t* out) {
                context.routines.features.code_waves(turns[k], projections, kStripStride, rows, out);
              });
}

void add_marked_sums(const Context& context, const uint16_t* codes, int64_t blocks, int64_t words,
                     const LabelsView& labels, int64_t* totals) {
  const int64_t bands = ceil_div(labels.count, kItemLabellings), band_size = ceil_div(labels.count, bands);
  std::vector<Buffer<uint32_t>> workspaces(context.threads);
  std::vector<std::mutex> locks(blocks);
  parallel_for(context, ceil_div(words, kItemWords) * bands * blocks, [&](int64_t item, int worker) {
    Buffer<uint32_t>& sums = workspaces[worker];
    if (!sums) sums = Buffer<uint32_t>(band_size * kBlockFeatures);
    const int64_t block = item % blocks, first = item / blocks % bands * band_size;
    const int64_t word = item / blocks / bands * kItemWords;
    const int count = int(std::min(band_size, labels.count - first));
    if (count <= 0) return;
    context.routines.features.sum_marked_codes({codes + (block * words + word) * kWordRows * kBlockFeatures,
                                                labels.words + word * labels.count + first, labels.count,
                                                int(std::min<int64_t>(kItemWords, words - word)), count},
                                               sums.data());
    // Integers add alike in any order.
    const std::lock_guard<std::mutex> lock(locks[block]);
    int64_t* to = totals + (block * labels.count + first) * kBlockFeatures;
    for (int i = 0; i < count * kBlockFeatures; ++i) to[i] = int64_t(uint64_t(to[i]) + sums[i]);
  });
}

}  // namespace flashmmd::cpu
