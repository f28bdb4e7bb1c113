// The rows, as the engines read them.
#pragma once

#include <cstdint>

namespace flashmmd {

constexpr int kPanelRows = 16;

// Coordinate k of row i is data[(i / 16 * dims + k) * 16 + i % 16]. The last panel is padded with zeros.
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

}  // namespace flashmmd
