#include "cpu/score_sums.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "cpu/buffer.hpp"
#include "cpu/label_rows.hpp"

namespace flashmmd::cpu {
namespace {

constexpr int kTileRows = 1024, kQueueStride = kTileRows + kQueueSlack;
constexpr int64_t kRowsPerRound = kCounterLimit / kTileRows * kTileRows;
constexpr int64_t kCachedBytes = 4 << 20, kMostTogether = 4;
static_assert((kTileRows + 1) * kMostBandLines * kLineBytes / 8 <= UINT16_MAX, "PairOffsets would overflow");

// The counts of one variable at a time.
class CellCounter {
 public:
  CellCounter(const Routines& routines, const ScoredCells& scored, const LabelRows& labels)
      : routines_(routines),
        scored_(scored),
        labels_(labels),
        queues_(scored.cells * kQueueStride),
        queued_(scored.cells),
        held_(scored.cells),
        counters_(scored.cells * labels.lines() * kCounterWords),
        counts_(kBinGroup * kLineBits),
        weights_(scored.scores * kBinGroup),
        sums_(scored.scores * kWeighedStride) {}

  // A round has at most kRowsPerRound rows, and ends with `weigh`.
  void count(int64_t variable, int64_t first_row) {
    count_tile(scored_.cell_of_row + variable * scored_.rows, first_row);
  }

  void weigh(int64_t variable, int64_t labellings, double* out) {
    for (int line = 0; line < labels_.lines(); ++line) {
      weigh_line(scored_.score_of_cell + variable * scored_.scores * scored_.cells, line, labellings, out);
    }
    for (int64_t cell = 0; cell < scored_.cells; ++cell) {
      if (std::exchange(held_[cell], 0)) std::fill_n(counter(cell, 0), labels_.lines() * kCounterWords, 0);
    }
  }

 private:
  uint64_t* counter(int64_t cell, int line) const {
    return &counters_[(cell * labels_.lines() + line) * kCounterWords];
  }

  // A row paired with the row of zeros is split exactly when it is marked.
  void count_tile(const uint8_t* cell_of_row, int64_t first) {
    const uint16_t zero_row = labels_.zero_row();
    for (int r = 0; r < std::min<int64_t>(kTileRows, scored_.rows - first); ++r) {
      const int cell = cell_of_row[first + r];
      queues_[cell * kQueueStride + queued_[cell]++] = {uint16_t(r * labels_.row_words()), zero_row};
    }
    for (int64_t cell = 0; cell < scored_.cells; ++cell) {
      const uint32_t queued = std::exchange(queued_[cell], 0);
      if (queued == 0) continue;
      PairOffsets* queue = &queues_[cell * kQueueStride];
      std::fill_n(queue + queued, kPairGroup, PairOffsets{zero_row, zero_row});
      held_[cell] += queued;
      for (int band = 0; band < labels_.bands(); ++band) {
        const uint64_t* tile = labels_.tile(first, band);
        routines_.add_pairs({queue, queue, int(ceil_div(queued, kPairGroup)), tile, tile,
                             labels_.lines_in(band), counter(cell, labels_.first_line(band)), 1,
                             32 - __builtin_clz(held_[cell])});
      }
    }
  }

  void weigh_line(const double* score_of_cell, int line, int64_t labellings, double* out) {
    std::fill_n(sums_.data(), scored_.scores * kWeighedStride, 0.0);
    for (int64_t cell = 0; cell < scored_.cells;) {
      std::fill_n(counts_.data(), kBinGroup * kLineBits, 0);
      int filled = 0;
      for (; filled < kBinGroup && cell < scored_.cells; ++cell) {
        if (held_[cell] == 0) continue;
        routines_.unslice(counter(cell, line), &counts_[filled * kLineBits]);
        for (int64_t s = 0; s < scored_.scores; ++s) {
          weights_[s * kBinGroup + filled] = score_of_cell[s * scored_.cells + cell];
        }
        ++filled;
      }
      if (filled) routines_.weigh_counts(counts_.data(), weights_.data(), scored_.scores, sums_.data());
    }
    for (int64_t s = 0; s < scored_.scores; ++s) {
      for (int position = 0; position < kLineBits; ++position) {
        const int64_t b = line * kLineBits + labelling_at(position);
        if (b < labellings) out[s * labellings + b] += sums_[s * kWeighedStride + position];
      }
    }
  }

  const Routines& routines_;
  const ScoredCells& scored_;
  const LabelRows& labels_;
  Buffer<PairOffsets> queues_;
  Buffer<uint32_t> queued_, held_;  // rows per cell: waiting, and in the counters
  Buffer<uint64_t> counters_, counts_;
  Buffer<double> weights_, sums_;
};

}  // namespace

void score_sums(const Context& context, const ScoredCells& scored, const LabelsView& labels, double* out) {
  const LabelRows label_rows(context, {scored.rows, kTileRows}, labels);
  // Labels that outgrow the cache are read once for several variables.
  const int64_t most = scored.rows * label_rows.lines() * kLineBytes > kCachedBytes ? kMostTogether : 1;
  const int64_t together =
      ceil_div(scored.variables, round_up(ceil_div(scored.variables, most), context.threads));
  const int64_t size = scored.scores * labels.count;
  std::fill_n(out, scored.variables * size, 0.0);
  std::vector<std::vector<CellCounter>> counters(context.threads);
  parallel_for(context, ceil_div(scored.variables, together), [&](int64_t item, int worker) {
    auto& own = counters[worker];
    while (int64_t(own.size()) < together) own.emplace_back(context.routines, scored, label_rows);
    const int64_t first = item * together, count = std::min(together, scored.variables - first);
    for (int64_t start = 0; start < scored.rows; start += kRowsPerRound) {
      for (int64_t row = start; row < std::min(scored.rows, start + kRowsPerRound); row += kTileRows) {
        for (int64_t v = 0; v < count; ++v) own[v].count(first + v, row);
      }
      for (int64_t v = 0; v < count; ++v) own[v].weigh(first + v, labels.count, out + (first + v) * size);
    }
  });
}

}  // namespace flashmmd::cpu
