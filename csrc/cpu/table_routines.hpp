// The hot loops of the table engine. See routines.hpp.
#pragma once

#include <cstdint>

#include "core/terms.hpp"

namespace flashmmd::cpu {

struct CountedPoints;

constexpr int kPatchRows = 128;
constexpr int kPatchScratch = 8 * (kPatchRows + 16) * 16;  // doubles

// The pairs of at most kPatchRows rows with any number of columns. No row is paired with itself.
struct Patch {
  int64_t row, row_end, column, column_end;
  bool above_diagonal;  // keeps only the pairs with row < column
  // If given, each row has one, up to the end of the last panel. A pair counts by the product of its two.
  const double* weights = nullptr;
};

// Where a patch's features are added: by feature, and then by the column's place in its panel. The next
// panel's sums follow `panel_stride` later, so 0 adds all panels together.
struct LaneSums {
  double* values;
  int64_t panel_stride;
};

struct TableRoutines {
  // The terms read inner products or distances, not both.
  void (*add_patch)(const CountedPoints& points, const Patch& patch, const Term* terms, int64_t term_count,
                    double* scratch, const LaneSums& sums);
  // For each of `count` pairs, adds the `width` values of its bin to the sums of its unit.
  void (*add_bin_values)(const uint16_t* bins, const uint16_t* units, int64_t count, const float* values,
                         int64_t width, float* sums);
};

}  // namespace flashmmd::cpu
