// Sums by units whose rows lie scattered, as they do once near rows have been put together.
#pragma once

#include <cstdint>

#include "cpu/parallel.hpp"
#include "cpu/routines.hpp"

namespace flashmmd::cpu {

struct ScatteredUnits {
  const uint16_t* of_row;
  int64_t count;
};

// Kernels of one distance, each taken as constant within a bin.
struct BinValues {
  Measure measure;
  SlotMap slots;
  const uint16_t* bin_of_slot;
  const float* values;  // [bin][width]
  int64_t bins;
  int64_t width;  // the kernels, padded to a multiple of kPanelRows
};

// Writes table[a][c][kernel]: the sums over the pairs i < j with i in unit a and j in unit c that lie in one
// block of `block_rows` consecutive rows.
void near_table(const Context& context, const PointsView& points, int64_t block_rows,
                const ScatteredUnits& units, const BinValues& kernels, float* table);

// Writes counts[variable][cell][unit], from cells[variable][row].
void count_cells(const Context& context, const uint8_t* cells, int64_t variables, int64_t rows,
                 int64_t cell_count, const ScatteredUnits& units, double* counts);

// Adds codes[block][row][feature] of the first `rows` rows to totals[block][unit][feature].
void add_unit_codes(const Context& context, const uint16_t* codes, int64_t blocks, int64_t block_rows,
                    int64_t rows, const ScatteredUnits& units, int64_t* totals);

}  // namespace flashmmd::cpu
