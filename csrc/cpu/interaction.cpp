#include "cpu/interaction.hpp"

#include <algorithm>
#include <vector>

namespace flashmmd::cpu {

void interaction_shares(const uint16_t* cells, int64_t rows, int64_t columns, const double* table,
                        int64_t kernels, double* shares) {
  std::vector<double> row_sums(rows * kernels), column_sum(kernels), squares(kernels), column_squares(kernels);
  const double* origin = table + cells[0] * kernels;  // keeps the digits of a nearly constant kernel
  for (int64_t c = 0; c < columns; ++c) {
    std::fill(column_sum.begin(), column_sum.end(), 0.0);
    for (int64_t r = 0; r < rows; ++r) {
      const double* values = table + cells[r * columns + c] * kernels;
      for (int64_t k = 0; k < kernels; ++k) {
        const double value = values[k] - origin[k];
        row_sums[r * kernels + k] += value;
        column_sum[k] += value;
        squares[k] += value * value;
      }
    }
    for (int64_t k = 0; k < kernels; ++k) column_squares[k] += column_sum[k] * column_sum[k];
  }
  for (int64_t k = 0; k < kernels; ++k) {
    double sum = 0, row_squares = 0;
    for (int64_t r = 0; r < rows; ++r) {
      sum += row_sums[r * kernels + k];
      row_squares += row_sums[r * kernels + k] * row_sums[r * kernels + k];
    }
    const double mean_term = sum * sum / double(rows * columns), total = squares[k] - mean_term;
    const double residual = squares[k] - row_squares / double(columns) - column_squares[k] / double(rows) + mean_term;
    shares[k] = total > 0 ? std::clamp(residual / total, 0.0, 1.0) : 1.0;
  }
}

}  // namespace flashmmd::cpu
