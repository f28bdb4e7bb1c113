// Reads other libraries' device arrays. Rows stay on the device; only summaries come back.
#pragma once

#include <cstdint>

#include "cuda/session.hpp"

namespace flashmmd::cuda {

enum class Element : int { f16, bf16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64 };

constexpr int kMostAxes = 8;

// The first axis counts rows, and the others are flattened into columns.
struct TensorView {
  const void* data;
  Element element;
  int axes;
  int64_t shape[kMostAxes], strides[kMostAxes];  // strides in elements
  int64_t rows, columns;
};

// Row-major, on the device.
struct RowsView {
  void* data;
  bool is_float32;  // otherwise float64
  int64_t rows, columns;
};

// The first value that cannot be used: not finite, beyond `largest`, or an integer that float64 would round.
struct BadValue {
  int64_t position;  // row * columns + column, or -1
  double value;
};

// Row i of the tensor becomes row places[i].
BadValue gather_rows(const Session& session, const TensorView& tensor, const int64_t* places, double largest,
                     const RowsView& rows);

// Writes these cells of the tensor to values[row][column] on the host.
void read_cells(const Session& session, const TensorView& tensor, const int64_t* rows, int64_t row_count,
                const int64_t* columns, int64_t column_count, double* values);

// Writes each row's hash on the host, as `fingerprints` in _units/repeats.py defines it.
void hash_rows(const Session& session, const TensorView& tensor, const uint64_t* factors, uint64_t* hashes);

// Writes each column's lowest and highest value and its median over the sample to summary[3][columns], and
// the largest coordinate difference between consecutive sample rows to gaps[sample_size - 1].
void summarise_rows(const Session& session, const RowsView& rows, const int64_t* sample, int sample_size,
                    double* summary, double* gaps);

// (row - origin) / unit, in the layout of PointsView.
void pack_points(const Session& session, const RowsView& rows, const double* origin, double unit,
                 bool to_float32, void* panels);

// The sum of each row of a tensor of labels, or -1 for a row with an entry that is neither 0 nor 1.
void count_labels(const Session& session, const TensorView& labels, int64_t* sums);

// Rows first .. first + count - 1 of that tensor in the layout of LabelsView, inverted where `inverted` says.
void pack_labels(const Session& session, const TensorView& labels, int64_t first, int64_t count,
                 const uint8_t* inverted, uint64_t* words);

}  // namespace flashmmd::cuda
