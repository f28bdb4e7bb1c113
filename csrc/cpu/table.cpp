#include "cpu/table.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "cpu/buffer.hpp"

namespace flashmmd::cpu {
namespace {

constexpr int64_t kItemSteps = 1 << 26;  // pairs times their coordinates and features: a few milliseconds

// One thread's room for summing patches.
class PatchSums {
 public:
  PatchSums(const Routines& routines, const TermList& terms, int panels = 1)
      : routines_(routines.table),
        terms_(terms),
        scratch_(kPatchScratch),
        lanes_(panels * panel_size()),
        features_(terms.features()) {}

  // Adds the patch to one panel's lanes.
  void add(const CountedPoints& points, const Patch& patch) { add(points, patch, 0); }

  // Gives each column its own lane.
  void add_by_column(const CountedPoints& points, const Patch& patch) { add(points, patch, panel_size()); }

  // The features' sums over all lanes, which are left zeroed.
  const double* take_all() {
    for (int64_t f = 0; f < terms_.features(); ++f) {
      double* lanes = &lanes_[f * kPanelRows];
      double quarters[4];
      for (int i = 0; i < 4; ++i) quarters[i] = (lanes[i] + lanes[i + 4]) + (lanes[i + 8] + lanes[i + 12]);
      features_[f] = (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
    }
    std::fill_n(lanes_.data(), panel_size(), 0.0);
    return features_.data();
  }

  // Likewise, of one column.
  const double* take_column(int64_t column) {
    double* lane = &lanes_[column / kPanelRows * panel_size() + column % kPanelRows];
    for (int64_t f = 0; f < terms_.features(); ++f, lane += kPanelRows) features_[f] = *lane, *lane = 0;
    return features_.data();
  }

 private:
  int64_t panel_size() const { return terms_.features() * kPanelRows; }

  void add(const CountedPoints& points, const Patch& patch, int64_t stride) {
    routines_.add_patch(points, patch, terms_.terms().data(), int64_t(terms_.terms().size()), scratch_.data(),
                        {lanes_.data(), stride});
  }

  const TableRoutines& routines_;
  const TermList& terms_;
  Buffer<double> scratch_, lanes_, features_;
};

// Made by each thread when it first needs one.
class Workspaces {
 public:
  Workspaces(const Context& context, const TermList& terms, int panels = 1)
      : context_(context), terms_(terms), panels_(panels), by_worker_(context.threads) {}

  PatchSums& operator[](int worker) {
    auto& own = by_worker_[worker];
    if (!own) own = std::make_unique<PatchSums>(context_.routines, terms_, panels_);
    return *own;
  }

 private:
  const Context& context_;
  const TermList& terms_;
  int panels_;
  std::vector<std::unique_ptr<PatchSums>> by_worker_;
};

// Wide rows go fewer at a time, so that they stay in the second cache while the columns pass.
int64_t patch_rows(const PointsView& points) {
  constexpr int64_t kCachedBytes = 256 << 10;
  const int64_t fitting = kCachedBytes / (points.dims * (points.is_float32 ? 4 : 8));
  return std::clamp<int64_t>(fitting / kPanelRows * kPanelRows, 2 * kPanelRows, kPatchRows);
}

void add_to(double* totals, const double* values, int64_t count) {
  for (int64_t i = 0; i < count; ++i) totals[i] += values[i];
}

// Some rows of a unit, against a run of whole units.
struct Item {
  int64_t unit, row, row_end, first_column, stop_column;
};

}  // namespace

// Each wave takes the next few rows of every unit. No two items of a wave share an entry, so the order of
// the sums does not depend on the threads.
void unit_table(const Context& context, const CountedPoints& points, const Units& units,
                const TermList& terms, const TableRange& range, double* table, double* totals,
                const double* weights) {
  const int64_t* starts = units.starts;
  const int64_t features = terms.features(), plane = (range.stop - range.first) * units.count;
  const int64_t step = patch_rows(points.points);
  const int64_t item_columns = kItemSteps / (step * (points.points.dims + features));
  std::fill_n(table, terms.outputs() * plane, 0.0);
  std::fill_n(totals, (range.stop - range.first) * features, 0.0);
  int64_t largest = 0;
  for (int64_t a = range.first; a < range.stop; ++a) largest = std::max(largest, starts[a + 1] - starts[a]);

  std::vector<double> padded_weights;
  if (weights) {
    padded_weights.assign(weights, weights + points.points.rows);
    padded_weights.resize(round_up(points.points.rows, kPanelRows));
    weights = padded_weights.data();
  }

  Workspaces workspaces(context, terms);
  const int64_t waves = ceil_div(largest, step);
  for (int64_t wave = 0; wave < waves; ++wave) {
    std::vector<Item> items;
    for (int64_t a = range.first; a < range.stop; ++a) {
      const int64_t row = starts[a] + wave * step, row_end = std::min(row + step, starts[a + 1]);
      for (int64_t c = std::max(a, range.first_column), stop; row < row_end && c < units.count; c = stop) {
        stop = std::lower_bound(starts + c + 1, starts + units.count, starts[c] + item_columns) - starts;
        items.push_back({a, row, row_end, c, stop});
      }
    }
    std::vector<double> item_totals(items.size() * features);
    const Context part = part_of(context, double(wave) / double(waves), 1 / double(waves));
    parallel_for(part, int64_t(items.size()), [&](int64_t index, int worker) {
      const Item& item = items[index];
      PatchSums& sums = workspaces[worker];
      std::vector<double> own_totals(features);
      for (int64_t c = item.first_column; c < item.stop_column; ++c) {
        sums.add(points,
                 {item.row, item.row_end, std::max(starts[c], item.row), starts[c + 1], true, weights});
        const double* found = sums.take_all();
        terms.add_outputs(found, table + (item.unit - range.first) * units.count + c, plane);
        add_to(own_totals.data(), found, features);
      }
      std::copy(own_totals.begin(), own_totals.end(), item_totals.begin() + index * features);
    });
    for (size_t i = 0; i < items.size(); ++i)
      add_to(totals + (items[i].unit - range.first) * features, item_totals.data() + i * features, features);
    if (context.monitor) context.monitor(double(wave + 1) / double(waves));
  }
}

void sums_by_row(const Context& context, const CountedPoints& points, const Units& units,
                 const TermList& terms, int64_t first, int64_t stop, double* sums, double* totals) {
  const int64_t features = terms.features(), width = stop - first, step = patch_rows(points.points);
  const int64_t items = ceil_div(width, kColumnsPerTotal);
  std::fill_n(sums, terms.outputs() * units.count * width, 0.0);
  std::fill_n(totals, items * features, 0.0);
  Workspaces workspaces(context, terms, kColumnsPerTotal / kPanelRows);
  parallel_for(context, items, [&](int64_t item, int worker) {
    PatchSums& own = workspaces[worker];
    const int64_t begin = first + item * kColumnsPerTotal, end = std::min(begin + kColumnsPerTotal, stop);
    for (int64_t unit = 0; unit < units.count; ++unit) {
      const int64_t unit_end = units.starts[unit + 1];
      for (int64_t row = units.starts[unit]; row < unit_end; row += step)
        own.add_by_column(points, {row, std::min(row + step, unit_end), begin, end, false});
      for (int64_t j = begin; j < end; ++j) {
        const double* found = own.take_column(j - begin);
        terms.add_outputs(found, sums + unit * width + j - first, units.count * width);
        add_to(totals + item * features, found, features);
      }
    }
  });
}

void sums_of_marked(const Context& context, const CountedPoints& counted, const TermList& terms,
                    const double* scores, const LabelsView& labels, double* within, double* scored) {
  constexpr int64_t kItemLabellings = 8;  // a cache line of each word of rows
  const PointsView& points = counted.points;
  const int64_t step = patch_rows(points), value_bytes = points.is_float32 ? 4 : 8;
  std::fill_n(within, terms.outputs() * labels.count, 0.0);
  Workspaces workspaces(context, terms);
  parallel_for(context, ceil_div(labels.count, kItemLabellings), [&](int64_t item, int worker) {
    PatchSums& sums = workspaces[worker];
    std::vector<int64_t> rows;
    std::vector<double> panels;
    for (int64_t b = item * kItemLabellings; b < std::min(labels.count, (item + 1) * kItemLabellings); ++b) {
      rows.clear();
      for (int64_t w = 0; w * kWordRows < points.rows; ++w) {
        for (uint64_t word = labels.words[w * labels.count + b]; word; word &= word - 1)
          rows.push_back(std::min(w * kWordRows + __builtin_ctzll(word), points.rows - 1));
      }
      const auto count = int64_t(rows.size());
      panels.resize(round_up(count, kPanelRows) * points.dims);
      const auto gather = [&](auto value) {
        for (int64_t i = 0; i < count; ++i) {
          const char* from =
              static_cast<const char*>(points.data) + panel_index(points.dims, rows[i], 0) * sizeof(value);
          char* to = reinterpret_cast<char*>(panels.data()) + panel_index(points.dims, i, 0) * sizeof(value);
          for (int64_t k = 0; k < points.dims * kPanelRows; k += kPanelRows)
            std::memcpy(to + k * sizeof(value), from + k * sizeof(value), sizeof(value));
        }
      };
      value_bytes == 4 ? gather(float()) : gather(double());
      const CountedPoints marked{{panels.data(), points.is_float32, count, points.dims}, counted.unit};
      for (int64_t row = 0; row < count; row += step)
        sums.add(marked, {row, std::min(row + step, count), row, count, true});
      terms.add_outputs(sums.take_all(), within + b, labels.count);
      for (int64_t output = 0; output < terms.outputs(); ++output) {
        const double* own = scores + output * points.rows;
        scored[output * labels.count + b] = std::accumulate(
            rows.begin(), rows.end(), 0.0, [&](double sum, int64_t row) { return sum + own[row]; });
      }
    }
  });
}

}  // namespace flashmmd::cpu
