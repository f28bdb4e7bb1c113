#include "cpu/scattered_units.hpp"

#include <algorithm>
#include <vector>

#include "cpu/buffer.hpp"

namespace flashmmd::cpu {

// A round bins the pairs of some rows, and then adds them unit by unit. So one row of the table at a time is
// in use, which stays in the first cache and belongs to one thread.
void near_table(const Context& context, const PointsView& points, int64_t block_rows,
                const ScatteredUnits& units, const BinValues& kernels, float* table) {
  constexpr int64_t kRoundPairs = 1 << 20;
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
  };
  std::vector<Workspace> workspaces(context.threads);
  const auto workspace = [&](int worker) -> Workspace& {
    Workspace& own = workspaces[worker];
    if (!own.codes) own = {Buffer<double>(kDistances * kStripSize), Buffer<uint32_t>(kStripSize)};
    return own;
  };
  // The caller's arrays may straddle cache lines, which would make every addition several times slower.
  const Buffer<float> aligned(units.count * row_size), values(kernels.bins * kernels.width);
  std::copy_n(kernels.values, kernels.bins * kernels.width, values.data());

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
          const int64_t begin = std::max(i + 1, column),
                        count = std::min(block_end(i), column + strip.columns) - begin;
          if (count <= 0) continue;
          const uint32_t* from = &own.codes[(i - row) * kStripStride + begin - column];
          std::transform(
              from, from + count, &bins[(i - first) * reach + begin - (i + 1)],
              [bin_of_slot = kernels.bin_of_slot](uint32_t code) { return bin_of_slot[code >> kCellShift]; });
        }
      }
    });
    std::vector<std::vector<int64_t>> rows_of(units.count);
    for (int64_t i = first; i < stop; ++i) rows_of[units.of_row[i]].push_back(i);
    parallel_for(round, units.count, [&](int64_t unit, int) {
      float* sums = &aligned[unit * row_size];
      for (int64_t i : rows_of[unit]) {
        context.routines.table.add_bin_values(&bins[(i - first) * reach], units.of_row + i + 1,
                                              block_end(i) - i - 1, values.data(), kernels.width, sums);
      }
    });
    if (context.monitor) context.monitor(double(stop) / double(points.rows));
  }
  std::copy_n(aligned.data(), units.count * row_size, table);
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

void add_unit_codes(const Context& context, const uint16_t* codes, int64_t blocks, int64_t block_rows,
                    int64_t rows, const ScatteredUnits& units, int64_t* totals) {
  constexpr int64_t kRoundRows = 1 << 16;  // whose sums fit in 32 bits
  parallel_for(context, blocks, [&](int64_t block, int) {
    std::vector<uint32_t> sums(units.count * kBlockFeatures);
    for (int64_t first = 0; first < rows; first += kRoundRows) {
      for (int64_t row = first; row < std::min(rows, first + kRoundRows); ++row) {
        const uint16_t* from = codes + (block * block_rows + row) * kBlockFeatures;
        uint32_t* to = &sums[units.of_row[row] * kBlockFeatures];
        for (int f = 0; f < kBlockFeatures; ++f) to[f] += from[f];
      }
      int64_t* own = totals + block * units.count * kBlockFeatures;
      for (size_t i = 0; i < sums.size(); ++i) own[i] += sums[i], sums[i] = 0;
    }
  });
}

}  // namespace flashmmd::cpu
