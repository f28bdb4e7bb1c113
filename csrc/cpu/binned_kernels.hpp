// Replaces each kernel by its mean over each bin's pairs, and measures what that costs in accuracy.
#pragma once

#include <cstdint>
#include <vector>

#include "core/kernels.hpp"
#include "cpu/parallel.hpp"

namespace flashmmd::cpu {

// The occupied slots of a histogram: how many pairs each has, their distances, and its bin.
struct OccupiedSlots {
  int64_t size;
  const double *pairs, *means;
  const double *lowest, *highest;  // null to leave the noise within slots out
  const int64_t* bins;
};

// A block of the matrix of distances, whose entry (r, c) is distances[cells[r * columns + c]].
struct PilotBlock {
  int64_t rows, columns, size;
  const uint16_t* cells;
  const double* distances;
};

// Sums over all pairs.
struct BinnedSums {
  double total;    // of the kernel
  double squares;  // of its square
  double noise;    // of its squared deviation from the bin's mean
  double signal;   // of its squared deviation from its best fit by f(i) + f(j), which moves no statistic
};

// `tables` is [kernel][bin].
void bin_kernels(const Context& context, const std::vector<KernelSpec>& kernels, const OccupiedSlots& slots,
                 const PilotBlock& pilot, int64_t bins, double* tables, BinnedSums* sums);

}  // namespace flashmmd::cpu
