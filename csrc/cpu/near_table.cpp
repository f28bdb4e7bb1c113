#include "cpu/near_table.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "cpu/buffer.hpp"

namespace flashmmd::cpu {

// A round bins the pairs of some rows, and then adds them unit by unit. So one row of the table at a time is
// in use, which stays in the first cache and belongs to one thread.
void near_table(const Context& context, const PointsView& points, int64_t block_rows,
                const ScatteredUnits& units, const BinValues& kernels, double* table) {
  constexpr int64_t kRoundPairs = 1 << 22;
  const int64_t reach = std::min(block_rows, points.rows), row_size = units.count * kernels.width;
  const int64_t round_rows = round_up(std::clamp<int64_t>(kRoundPairs / reach, 1, points.rows), kStripRows);
  const auto block_end = [&](int64_t row) {
    return std::min((row / block_rows + 1) * block_rows, points.rows);
  };
  const Buffer<uint16_t> bins(round_rows * reach);  // of each row's pairs with the later rows of its block
  SlotMap maps[kDistances] = {kernels.slots, kernels.slots};
  struct Workspace {
    Buffer<double> scratch;
    Buffer<uint32_t> codes;
    Buffer<float> sums;
  };
  std::vector<Workspace> workspaces(context.threads);
  const auto workspace = [&](int worker) -> Workspace& {
    Workspace& own = workspaces[worker];
    if (!own.sums)
      own = {Buffer<double>(kDistances * kStripSize), Buffer<uint32_t>(kStripSize), Buffer<float>(row_size)};
    return own;
  };
  std::fill_n(table, units.count * row_size, 0.0);

  for (int64_t first = 0; first < points.rows; first += round_rows) {
    const int64_t stop = std::min(first + round_rows, points.rows);
    const Context round = part_of(context, double(first) / double(points.rows), 0);
    parallel_for(round, ceil_div(stop - first, kStripRows), [&](int64_t item, int worker) {
      const Workspace& own = workspace(worker);
      const int64_t row = first + item * kStripRows, row_end = std::min(row + kStripRows, stop);
      StripOutputs<uint32_t> codes{};
      codes.of[int(kernels.measure)] = own.codes.data();
      for (int64_t column = row, end = block_end(row_end - 1); column < end; column += kStripColumns) {
        const Strip strip{row, column, int(row_end - row),
                          int(std::min<int64_t>(kStripColumns, end - column))};
        context.routines.measure_slots({points, 0}, strip, own.scratch.data(), maps, codes);
        for (int64_t i = row; i < row_end; ++i) {
          const int64_t from = (i - row) * kStripStride - column, to = (i - first) * reach - (i + 1);
          for (int64_t j = std::max(i + 1, column), last = std::min(block_end(i), column + strip.columns);
               j < last; ++j)
            bins[to + j] = kernels.bin_of_slot[own.codes[from + j] >> kCellShift];
        }
      }
    });
    std::vector<std::vector<int64_t>> rows_of(units.count);
    for (int64_t i = first; i < stop; ++i) rows_of[units.of_row[i]].push_back(i);
    parallel_for(round, units.count, [&](int64_t unit, int worker) {
      if (rows_of[unit].empty()) return;
      float* sums = workspace(worker).sums.data();
      for (int64_t i : rows_of[unit]) {
        context.routines.table.add_bin_values(&bins[(i - first) * reach], units.of_row + i + 1,
                                              block_end(i) - i - 1, kernels.values, kernels.width, sums);
      }
      double* to = table + unit * row_size;
      for (int64_t i = 0; i < row_size; ++i) to[i] += std::exchange(sums[i], 0.0f);
    });
    if (context.monitor) context.monitor(double(stop) / double(points.rows));
  }
}

void count_cells(const Context& context, const uint8_t* cells, int64_t variables, int64_t rows,
                 int64_t cell_count, const ScatteredUnits& units, double* counts) {
  parallel_for(context, variables, [&](int64_t variable, int) {
    std::vector<uint32_t> own(cell_count * units.count);
    const uint8_t* cell_of_row = cells + variable * rows;
    for (int64_t row = 0; row < rows; ++row) ++own[cell_of_row[row] * units.count + units.of_row[row]];
    std::copy(own.begin(), own.end(), counts + variable * cell_count * units.count);
  });
}

}  // namespace flashmmd::cpu
