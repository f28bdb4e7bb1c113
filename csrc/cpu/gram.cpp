#include "cpu/gram.hpp"

#include <algorithm>
#include <cstring>
#include <functional>

#include "cpu/buffer.hpp"
#include "cpu/strips.hpp"

namespace flashmmd::cpu {
namespace {

using StripSource = std::function<void(const Strip&, double* scratch, const StripOutputs<double>&)>;

// How tiles are grouped into items. It fixes the order of summation, so it never looks at the thread count.
struct Plan {
  TileGrid grid;
  int64_t tiles_per_item;
  int64_t leading, skipped;  // the range, in tiles

  // A part of the pairs is a rectangle of tiles. Any below the diagonal are empty.
  bool is_whole() const { return leading == grid.per_side() && skipped == 0; }
  int64_t tiles() const { return is_whole() ? grid.size() : leading * (grid.per_side() - skipped); }
  Tile tile(int64_t index) const {
    return is_whole() ? grid[index]
                      : Tile{index % leading * grid.edge, (skipped + index / leading) * grid.edge};
  }
};

Plan plan_items(int64_t rows, int64_t dims, int64_t kernels, int64_t labellings, const PairRange& range) {
  constexpr double kLongestTile = 50e-3, kShortestItem = 1e-3;
  constexpr int kWideEdge = 256;
  const double pair_seconds =
      1e-9 * (0.15 * double(dims) + double(kernels) * (3 + 0.013 * double(labellings)));
  const bool wide = rows > 8 * kWideEdge && kWideEdge * kWideEdge * pair_seconds < kLongestTile;
  const int edge = wide ? kWideEdge : kStripRows;
  return {{rows, edge},
          1 + int64_t(kShortestItem / (edge * edge * pair_seconds)),
          ceil_div(range.leading_rows, edge),
          range.first_column / edge};
}

struct Workspace {
  Buffer<double> scratch, measures, sums;
};

void sum_tiles(const Context& context, int64_t rows, int64_t dims, const StripSource& source,
               const std::vector<KernelSpec>& kernels, const LabelsView& labels, const PairRange& range,
               const PairSums& out) {
  const auto kernel_count = int64_t(kernels.size());
  const Plan plan = plan_items(rows, dims, kernel_count, labels.count, range);
  const int64_t per_kernel = 2 * labels.count + 2, size = kernel_count * per_kernel;
  std::vector<Workspace> workspaces(context.threads);
  const Buffer<CompensatedSum> totals(size);

  const auto sum_item = [&](int64_t item, int worker) {
    Workspace& own = workspaces[worker];
    if (!own.sums) {
      own = {Buffer<double>(kDistances * kStripSize), Buffer<double>(kStripSize), Buffer<double>(size)};
    }
    std::fill_n(own.sums.data(), size, 0.0);
    StripOutputs<double> measures{};
    measures.of[int(kernels[0].measure)] = own.measures.data();
    const int64_t end = std::min(plan.tiles(), (item + 1) * plan.tiles_per_item);
    for (int64_t tile = item * plan.tiles_per_item; tile < end; ++tile) {
      for_each_strip(plan.grid, plan.tile(tile), [&](Strip strip) {
        strip.rows = int(std::min<int64_t>(strip.rows, range.leading_rows - strip.row));
        if (strip.rows <= 0 || strip.columns <= 0) return;
        source(strip, own.scratch.data(), measures);
        for (int64_t k = 0; k < kernel_count; ++k) {
          double* sums = &own.sums[k * per_kernel];
          context.routines.add_strip(kernels[k], own.measures.data(), strip, labels, {sums + 2, sums});
        }
      });
    }
  };
  parallel_for_ordered(context, ceil_div(plan.tiles(), plan.tiles_per_item), sum_item,
                       [&](int64_t, int worker) {
                         for (int64_t i = 0; i < size; ++i) totals[i].add(workspaces[worker].sums[i]);
                       });
  finish_pair_sums(totals.data(), kernel_count, labels.count, out);
}

template <class T>
void gather_strip(const MatrixView& matrix, const Strip& strip, double* out) {
  for (int r = 0; r < strip.rows; ++r) {
    for (int c = 0; c < strip.columns; ++c) {
      T value;  // the caller's matrix may be unaligned
      std::memcpy(&value, matrix_entry(matrix, strip.row + r, strip.column + c), sizeof(T));
      out[r * kStripStride + c] = value;
    }
  }
}

}  // namespace

void gram_sums(const Context& context, const PointsView& points, const std::vector<KernelSpec>& kernels,
               const LabelsView& labels, const PairRange& range, const PairSums& out) {
  const auto source = [&](const Strip& strip, double* scratch, const StripOutputs<double>& measures) {
    context.routines.measure(points, points, strip, scratch, measures);
  };
  sum_tiles(context, points.rows, points.dims, source, kernels, labels, range, out);
}

void gram_sums(const Context& context, const MatrixView& matrix, const LabelsView& labels,
               const PairRange& range, const PairSums& out) {
  const auto source = [&](const Strip& strip, double*, const StripOutputs<double>& measures) {
    (matrix.is_float32 ? gather_strip<float> : gather_strip<double>)(matrix, strip,
                                                                     measures.of[int(Measure::dot)]);
  };
  sum_tiles(context, matrix.rows, 1, source, {kIdentityKernel}, labels, range, out);
}

}  // namespace flashmmd::cpu
