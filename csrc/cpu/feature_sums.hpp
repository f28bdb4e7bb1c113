// Feature maps, and their sums over marked rows. feature_routines.hpp has the layout of the codes.
#pragma once

#include <vector>

#include "cpu/parallel.hpp"
#include "cpu/routines.hpp"

namespace flashmmd::cpu {

// A kernel's values at the first blocks * kBlockFeatures landmarks.
struct LandmarkFeatures {
  KernelCoder coder;
  int64_t blocks;
};

// The kernels share a measure, and their blocks follow one another. `landmarks` has whole blocks.
void landmark_codes(const Context& context, const PointsView& points, const PointsView& landmarks,
                    const std::vector<LandmarkFeatures>& kernels, uint16_t* codes);

// For each of `turns`, a block for every kBlockWaves frequencies.
void wave_codes(const Context& context, const PointsView& points, const PointsView& frequencies,
                const std::vector<double>& turns, uint16_t* codes);

// Adds to totals[block][labelling][kBlockFeatures].
void add_marked_sums(const Context& context, const uint16_t* codes, int64_t blocks, int64_t words,
                     const LabelsView& labels, int64_t* totals);

}  // namespace flashmmd::cpu
