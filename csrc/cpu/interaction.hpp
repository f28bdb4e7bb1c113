// How much of a kernel's variation moves the MMD. A term f(i) + f(j) adds nothing to the unbiased statistic,
// so its null variance comes from what is left once row and column effects are removed.
#pragma once

#include <cstdint>

namespace flashmmd::cpu {

// For the block k[r][c] = table[cells[r][c]][kernel], writes each kernel's residual variance as a share of
// its total variance, or 1 for a constant block. `table` has `kernels` columns.
void interaction_shares(const uint16_t* cells, int64_t rows, int64_t columns, const double* table,
                        int64_t kernels, double* shares);

}  // namespace flashmmd::cpu
