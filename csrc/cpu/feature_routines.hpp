// The hot loops of feature maps. See routines.hpp.
#pragma once

#include <cstdint>

#include "core/kernels.hpp"
#include "core/labels.hpp"

namespace flashmmd::cpu {

// A feature is rounded to a code so small that a word of rows sums within 16 bits. Codes are stored in
// blocks, as [block][row][kBlockFeatures], with the rows padded by zeros to whole words.
constexpr int kLargestCode = UINT16_MAX / kWordRows;
constexpr int kBlockFeatures = 32;
constexpr int kBlockWaves = kBlockFeatures / 2;

// The code of a kernel value is (value - lowest) * gain, clipped and rounded.
struct KernelCoder {
  KernelSpec kernel;
  double lowest, gain;
};

// One block's codes, under some of the labellings.
struct MarkedCodes {
  const uint16_t* codes;
  const uint64_t* marks;
  int64_t stride;  // between the marks of successive words of rows
  int words, labellings;
};

struct FeatureRoutines {
  // From kBlockFeatures measures a row, `stride` apart.
  void (*code_kernel)(const KernelCoder& coder, const double* measures, int stride, int rows,
                      uint16_t* codes);
  // The cosines, then the sines, of kBlockWaves angles a row: `turns` * projection whole turns.
  void (*code_waves)(double turns, const double* projections, int stride, int rows, uint16_t* codes);
  // Writes sums[labelling][kBlockFeatures].
  void (*sum_marked_codes)(const MarkedCodes& block, uint32_t* sums);
};

}  // namespace flashmmd::cpu
