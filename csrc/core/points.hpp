// The rows, as the engines read them.
#pragma once

#include <cstdint>

#include "core/portable.hpp"

namespace flashmmd {

constexpr int kPanelRows = 16;

// Rows are stored in panels of 16, coordinate by coordinate. The last panel is padded.
FLASHMMD_SHARED int64_t panel_index(int64_t dims, int64_t row, int64_t k) {
  return (row / kPanelRows * dims + k) * kPanelRows + row % kPanelRows;
}

template <class Real>
FLASHMMD_SHARED Real load_real(const void* data, bool is_float32, int64_t index) {
  return is_float32 ? Real(static_cast<const float*>(data)[index])
                    : Real(static_cast<const double*>(data)[index]);
}

struct PointsView {
  const void* data;
  bool is_float32;  // otherwise float64
  int64_t rows, dims;
};

// A caller's kernel matrix: the value for rows i and j stands at (index[i], index[j]).
struct MatrixView {
  const char* data;
  bool is_float32;
  int64_t row_stride, column_stride;  // in bytes
  const int64_t* index;
  int64_t rows;
};

// From one triangle only, so that rounding in the caller's matrix cannot make the kernel asymmetric.
FLASHMMD_SHARED const char* matrix_entry(const MatrixView& matrix, int64_t row, int64_t column) {
  const int64_t i = matrix.index[row], j = matrix.index[column];
  return matrix.data + smaller(i, j) * matrix.row_stride + larger(i, j) * matrix.column_stride;
}

}  // namespace flashmmd
