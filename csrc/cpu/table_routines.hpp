// The hot loops of the table engine. See routines.hpp.
#pragma once

#include <cstdint>

#include "core/kernels.hpp"

namespace flashmmd::cpu {

struct CountedPoints;

// A term turns a pair of rows into a few numbers, its features. Below, t is the L1 distance or the squared
// Euclidean one.
//   exact        the kernel's value and its square, in float64
//   exponential  2^(rate t) - origin and 2^(2 rate t), in float32; an origin of 1 keeps a wide kernel's
//   digits moments      polynomials of w = top - gain / (t + shift), in float32; w must lie between -2 and 2
// With C(n) = 2 cos(n acos(w / 2)), moment 4 g + i - 1 is C(i) for g = 0 and C(4 g) C(i) after that, where i
// runs from 1 to 4. Together they span all polynomials up to the degree `features`, but for the constant.
enum class TermKind : int { exact, exponential, moments };

constexpr int kMomentGroup = 4, kMostMoments = 24;

struct Term {
  TermKind kind;
  int features;
  KernelSpec kernel;  // the other kinds read only its measure
  float rate, origin;
  float top, gain, shift;
  bool takes_root;  // whether the moments read the Euclidean distance in place of its square
};

constexpr int kPatchRows = 128;
constexpr int kPatchScratch = 8 * (kPatchRows + 16) * 16;  // doubles

// The pairs of at most kPatchRows rows with any number of columns. No row is paired with itself.
struct Patch {
  int64_t row, row_end, column, column_end;
  bool above_diagonal;  // keeps only the pairs with row < column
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
