// The hot loops, which simd/routines.cpp builds once per instruction set. Only plain data crosses this
// line, so no standard-library code is ever compiled with wider instructions.
#pragma once

#include <cstdint>

#include "core/kernels.hpp"
#include "core/labels.hpp"
#include "core/points.hpp"
#include "core/slots.hpp"
#include "cpu/feature_routines.hpp"
#include "cpu/gradient_routines.hpp"
#include "cpu/sweep_routines.hpp"
#include "cpu/table_routines.hpp"
#include "cpu/thinning_routines.hpp"

namespace flashmmd::cpu {

constexpr int kLineBytes = 64;
constexpr int kLineBits = 8 * kLineBytes;

// A strip is the block of pairs whose measures are computed in one go.
constexpr int kStripRows = kWordRows;
constexpr int kStripColumns = 512;
constexpr int kStripStride = kStripColumns + kPanelRows;  // not a power of two, to spread over the cache
constexpr int kStripSize = kStripRows * kStripStride;

// Both starts are multiples of kPanelRows. Outputs are padded to whole panels.
struct Strip {
  int64_t row, column;
  int rows, columns;
};

// Rows whose coordinates are whole multiples of `unit`, as in images, may be packed two coordinates to a
// lane.
constexpr int kLargestSmallInteger = 255;
constexpr int kPackedSteps = 4;  // the lanes are padded to a multiple of this
struct CountedPoints {
  PointsView points;  // if packed, `dims` counts lanes
  float unit;         // 0 unless packed
};

constexpr int kMeasures = 3;
constexpr int kDistances = 2;  // the first measures: l1 and l2

// kStripSize elements for each wanted Measure, null for the others.
template <class T>
struct StripOutputs {
  T* of[kMeasures];
};

// Sums of one kernel over pairs i < j. With a = 1 on marked rows, by_labelling[2 b] sums a_i a_j k and
// by_labelling[2 b + 1] sums (a_i + a_j) k; moments[0] sums k and moments[1] sums k^2.
struct GramSums {
  double* by_labelling;
  double* moments;
};

// A counter holds one 16-bit count per labelling, as 16 planes with one bit per labelling.
constexpr int kCounterPlanes = 16;
constexpr int kCounterWords = kCounterPlanes * kLineBytes / 8;
constexpr uint32_t kCounterLimit = (1u << kCounterPlanes) - 1;
constexpr int kPairGroup = 16;
constexpr int kQueueSlack = 2 * kPairGroup;  // after a queue: room for padding, and for reading ahead
constexpr int kMostBandLines = 2;            // with 4, two tiles' labels crowd L2, and AVX-512 runs slower

// Where two rows' labels are, in units of 8 bytes.
struct PairOffsets {
  uint16_t row, column;
};

// Pairs of one bin to add to its counters.
struct PairBatch {
  const PairOffsets* pairs;
  const PairOffsets* upcoming;  // the next batch's, to prefetch
  int groups;                   // of kPairGroup pairs
  const uint64_t* row_labels;
  const uint64_t* column_labels;
  int lines;           // of kLineBits labellings
  uint64_t* counters;  // [line][tally][plane][kLineBytes]
  int tallies;         // 1: pairs with one row marked; 2: also pairs with both marked
  int depth;           // how many planes can be non-zero afterwards
};

// Which labelling of a line the unsliced count at `position` belongs to.
FLASHMMD_SHARED constexpr int labelling_at(int position) {
  constexpr int lanes = kLineBits / kCounterPlanes;
  return position % lanes * kCounterPlanes + position / lanes;
}

FLASHMMD_SHARED constexpr int position_of(int labelling) {
  return labelling % kCounterPlanes * (kLineBits / kCounterPlanes) + labelling / kCounterPlanes;
}

constexpr int kDegreeBins = 16;  // whose degrees stand together
constexpr int kBinGroup = 4;
constexpr int kWeighedStride = kLineBits + 8;  // between kernels; not a power of two, as above

// Of gaps g with weights w: the largest w |g|, the sum of w |g|, or the sum of w g^2.
enum class GapNorm { largest, sum, squares };

constexpr int kStepLanes = 8;

// One variable's rows in sorted order, under kWalkLabellings labellings.
struct GapWalk {
  int64_t rows;
  const int64_t* order;
  const double* weights;  // by position
  const uint64_t* marks;  // by row, one bit per labelling
  const double* steps;    // [kStepLanes marks][lane]: what a row adds to each of those gaps
  GapNorm norm;
};

struct Routines {
  // How many lines of labels add_pairs can count in registers at once.
  int band_lines;
  // About how many cycles its second tally costs, per pair and line.
  double tally_cycles;
  // `scratch` holds kDistances * kStripSize doubles. The inner product comes without distances.
  void (*measure)(const PointsView& a, const PointsView& b, const Strip& strip, double* scratch,
                  const StripOutputs<double>& out);
  // Each distance as slot << 16 | the low 16 bits of its key.
  void (*measure_slots)(const CountedPoints& points, const Strip& strip, double* scratch, const SlotMap* maps,
                        const StripOutputs<uint32_t>& out);
  void (*evaluate)(const KernelSpec& kernel, const double* measures, int64_t count, double* values);
  // Adds the strip's pairs above the diagonal. The strip starts at multiples of kWordRows.
  void (*add_strip)(const KernelSpec& kernel, const double* measures, const Strip& strip,
                    const LabelsView& labels, const GramSums& sums);
  void (*add_pairs)(const PairBatch& batch);
  // sums[b][group][g] += degrees[row][g], over the rows of a word that marks[b] has and two groups of bins.
  void (*add_degrees)(const uint16_t* first, const uint16_t* second, const uint64_t* marks,
                      int64_t labellings, uint32_t* sums);
  // Adds one line's counter to kLineBits counts, in the order of labelling_at.
  void (*unslice)(const uint64_t* counter, uint64_t* counts);
  // sums[k][p] += weights[k][g] * counts[g][p], over kBinGroup bins g and kLineBits positions p.
  void (*weigh_counts)(const uint64_t* counts, const double* weights, int64_t kernels, double* sums);
  // Adds the weighted sum of the values to sums[0], and that of their squares to sums[1].
  void (*add_weighted)(const double* values, const double* weights, int count, double* sums);
  // Writes kWalkLabellings norms.
  void (*walk_gaps)(const GapWalk& walk, double* norms);
  // draw_block_counts and draw_block of core/labels.hpp.
  void (*share_marks)(uint64_t key, uint32_t labelling, int64_t rows, int64_t marked, int* counts);
  void (*mark_block)(uint64_t key, uint32_t labelling, uint32_t block, int rows, int marked, uint64_t* words);
  // From a word for each of kLineBits labellings to a line for each of kWordRows rows, `stride` words apart.
  void (*transpose_line)(const uint64_t* by_labelling, uint64_t* by_row, int stride);
  FeatureRoutines features;
  ThinningRoutines thinning;
  GradientRoutines gradient;
  SweepRoutines sweep;
  TableRoutines table;
};

}  // namespace flashmmd::cpu
