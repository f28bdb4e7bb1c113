#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/labels.hpp"
#include "core/points.hpp"
#include "cuda/ingest.hpp"
#include "cuda/launch.cuh"

namespace flashmmd::cuda {
namespace {

constexpr uint64_t kLargestExactInteger = uint64_t(1) << 53;

template <class T>
__device__ T element_at(const TensorView& tensor, int64_t offset) {
  return static_cast<const T*>(tensor.data)[offset];
}

__device__ int64_t offset_of(const TensorView& tensor, int64_t row, int64_t column) {
  int64_t offset = row * tensor.strides[0];
#pragma unroll
  for (int axis = kMostAxes - 1; axis > 0; --axis) {
    if (axis >= tensor.axes) continue;
    offset += column % tensor.shape[axis] * tensor.strides[axis];
    column /= tensor.shape[axis];
  }
  return offset;
}

__device__ double read(const TensorView& tensor, int64_t offset) {
  switch (tensor.element) {
    case Element::f16:
      return __half2float(__ushort_as_half(element_at<uint16_t>(tensor, offset)));
    case Element::bf16:
      return __uint_as_float(uint32_t(element_at<uint16_t>(tensor, offset)) << 16);
    case Element::f32:
      return element_at<float>(tensor, offset);
    case Element::f64:
      return element_at<double>(tensor, offset);
    case Element::i8:
      return element_at<int8_t>(tensor, offset);
    case Element::i16:
      return element_at<int16_t>(tensor, offset);
    case Element::i32:
      return element_at<int32_t>(tensor, offset);
    case Element::i64:
      return double(element_at<int64_t>(tensor, offset));
    case Element::u8:
      return element_at<uint8_t>(tensor, offset);
    case Element::u16:
      return element_at<uint16_t>(tensor, offset);
    case Element::u32:
      return element_at<uint32_t>(tensor, offset);
    default:
      return double(element_at<uint64_t>(tensor, offset));
  }
}

__device__ double read(const RowsView& rows, int64_t row, int64_t column) {
  return load_real<double>(rows.data, rows.is_float32, row * rows.columns + column);
}

__device__ void write(void* data, bool is_float32, int64_t index, double value) {
  if (is_float32) {
    static_cast<float*>(data)[index] = float(value);
  } else {
    static_cast<double*>(data)[index] = value;
  }
}

__global__ void gather_kernel(int64_t items, TensorView tensor, const int64_t* places, double largest,
                              RowsView rows, Tally* first_bad) {
  const bool is_wide_integer = tensor.element == Element::i64 || tensor.element == Element::u64;
  const double limit = is_wide_integer ? double(kLargestExactInteger - 1) : largest;
  for_each_item(items, [&](int64_t item) {
    const int64_t row = item / rows.columns, column = item % rows.columns;
    const double value = read(tensor, offset_of(tensor, row, column));
    if (!(fabs(value) <= limit)) atomicMin(first_bad, Tally(item));
    write(rows.data, rows.is_float32, places[row] * rows.columns + column, value);
  });
}

__global__ void cells_kernel(int64_t items, TensorView tensor, const int64_t* rows, const int64_t* columns,
                             int64_t column_count, double* values) {
  for_each_item(items, [&](int64_t i) {
    values[i] = read(tensor, offset_of(tensor, rows[i / column_count], columns[i % column_count]));
  });
}

__global__ void hash_kernel(int64_t items, TensorView tensor, const uint64_t* factors, uint64_t* hashes) {
  for_each_item(items, [&](int64_t row) {
    uint64_t hash = 0;
    for (int64_t column = 0; column < tensor.columns; ++column) {
      const double value = read(tensor, offset_of(tensor, row, column));
      const uint64_t bits = value == 0 ? 0 : __double_as_longlong(value);  // Both zeros hash alike.
      hash += (bits ^ bits >> 32) * factors[column];
    }
    hashes[row] = hash;
  });
}

// Item (slice, column) looks at every `slices`-th row.
__global__ void range_kernel(int64_t items, RowsView rows, int64_t slices, double* lowest, double* highest) {
  for_each_item(items, [&](int64_t item) {
    const int64_t slice = item / rows.columns, column = item % rows.columns;
    double low = read(rows, slice, column), high = low;
    for (int64_t row = slice + slices; row < rows.rows; row += slices) {
      low = smaller(low, read(rows, row, column));
      high = larger(high, read(rows, row, column));
    }
    lowest[item] = low;
    highest[item] = high;
  });
}

// Item (sample row, column) finds its own rank. Ties go by position, so exactly one item is the median.
__global__ void median_kernel(int64_t items, RowsView rows, const int64_t* sample, int size,
                              double* medians) {
  for_each_item(items, [&](int64_t item) {
    const int64_t own = item / rows.columns, column = item % rows.columns;
    const double value = read(rows, sample[own], column);
    int rank = 0;
    for (int s = 0; s < size; ++s) {
      const double other = read(rows, sample[s], column);
      rank += other < value || (other == value && s < own);
    }
    if (rank == size / 2) medians[column] = value;
  });
}

__global__ void gap_kernel(int64_t items, RowsView rows, const int64_t* sample, double* gaps) {
  for_each_item(items, [&](int64_t s) {
    double gap = 0;
    for (int64_t column = 0; column < rows.columns; ++column) {
      gap = larger(gap, fabs(read(rows, sample[s + 1], column) - read(rows, sample[s], column)));
    }
    gaps[s] = gap;
  });
}

__global__ void pack_kernel(int64_t items, RowsView rows, const double* origin, double scale, bool to_float32,
                            void* panels) {
  for_each_item(items, [&](int64_t item) {
    const int64_t column = item / kPanelRows % rows.columns;
    const int64_t row = item / kPanelRows / rows.columns * kPanelRows + item % kPanelRows;
    write(panels, to_float32, item, row < rows.rows ? (read(rows, row, column) - origin[column]) * scale : 0);
  });
}

// A word of one labelling. Sets `is_binary` to false if an entry is neither 0 nor 1.
__device__ uint64_t label_word(const TensorView& labels, int64_t labelling, int64_t word, bool inverted,
                               bool& is_binary) {
  uint64_t bits = 0;
  for (int bit = 0; bit < kWordRows && word * kWordRows + bit < labels.columns; ++bit) {
    const double value = read(labels, offset_of(labels, labelling, word * kWordRows + bit));
    is_binary = is_binary && (value == 0 || value == 1);
    bits |= uint64_t((value != 0) != inverted) << bit;
  }
  return bits;
}

constexpr Tally kNotBinary = Tally(1) << 32;  // above any row count

__global__ void count_labels_kernel(int64_t items, TensorView labels, Tally* sums) {
  for_each_item(items, [&](int64_t item) {
    bool is_binary = true;
    const uint64_t bits = label_word(labels, item % labels.rows, item / labels.rows, false, is_binary);
    atomicAdd(sums + item % labels.rows, is_binary ? Tally(__popcll(bits)) : kNotBinary);
  });
}

__global__ void pack_labels_kernel(int64_t items, TensorView labels, int64_t first, int64_t count,
                                   const uint8_t* inverted, uint64_t* words) {
  for_each_item(items, [&](int64_t item) {
    bool is_binary = true;
    words[item] = label_word(labels, first + item % count, item / count, inverted[item % count], is_binary);
  });
}

}  // namespace

BadValue gather_rows(const Session& session, const TensorView& tensor, const int64_t* places, double largest,
                     const RowsView& rows) {
  const DeviceVector<int64_t> device_places(session, tensor.rows, places);
  Tally position = ~Tally(0);
  const DeviceVector<Tally> first_bad(session, 1, &position);
  launch_items(session, tensor.rows * tensor.columns, gather_kernel, tensor, device_places.data(), largest,
               rows, first_bad.data());
  first_bad.download(&position);
  BadValue bad{int64_t(position), 0};
  if (bad.position >= 0) {
    const int64_t row = bad.position / tensor.columns, column = bad.position % tensor.columns;
    read_cells(session, tensor, &row, 1, &column, 1, &bad.value);
  }
  return bad;
}

void read_cells(const Session& session, const TensorView& tensor, const int64_t* rows, int64_t row_count,
                const int64_t* columns, int64_t column_count, double* values) {
  const DeviceVector<int64_t> device_rows(session, row_count, rows),
      device_columns(session, column_count, columns);
  const DeviceVector<double> cells(session, row_count * column_count);
  launch_items(session, row_count * column_count, cells_kernel, tensor, device_rows.data(),
               device_columns.data(), column_count, cells.data());
  cells.download(values);
}

void hash_rows(const Session& session, const TensorView& tensor, const uint64_t* factors, uint64_t* hashes) {
  const DeviceVector<uint64_t> device_factors(session, tensor.columns, factors),
      device_hashes(session, tensor.rows);
  launch_items(session, tensor.rows, hash_kernel, tensor, device_factors.data(), device_hashes.data());
  device_hashes.download(hashes);
}

void summarise_rows(const Session& session, const RowsView& rows, const int64_t* sample, int sample_size,
                    double* summary, double* gaps) {
  constexpr int64_t kRangeItems = 1 << 15, kLeastSliceRows = 16;
  const int64_t columns = rows.columns;
  const int64_t slices = std::min(ceil_div(kRangeItems, columns), ceil_div(rows.rows, kLeastSliceRows));
  const DeviceVector<double> ranges(session, 2 * slices * columns), medians(session, columns);
  const DeviceVector<double> device_gaps(session, sample_size - 1);
  const DeviceVector<int64_t> device_sample(session, sample_size, sample);
  launch_items(session, slices * columns, range_kernel, rows, slices, ranges.data(),
               ranges.data() + slices * columns);
  launch_items(session, sample_size * columns, median_kernel, rows, device_sample.data(), sample_size,
               medians.data());
  launch_items(session, sample_size - 1, gap_kernel, rows, device_sample.data(), device_gaps.data());

  std::vector<double> by_slice(2 * slices * columns);
  ranges.download(by_slice.data());
  for (int64_t item = 0; item < slices * columns; ++item) {
    double &lowest = summary[item % columns], &highest = summary[columns + item % columns];
    const double low = by_slice[item], high = by_slice[slices * columns + item];
    lowest = item < columns ? low : std::min(lowest, low);
    highest = item < columns ? high : std::max(highest, high);
  }
  medians.download(summary + 2 * columns);
  device_gaps.download(gaps);
}

void pack_points(const Session& session, const RowsView& rows, const double* origin, double unit,
                 bool to_float32, void* panels) {
  const DeviceVector<double> device_origin(session, rows.columns, origin);
  launch_items(session, round_up(rows.rows, kPanelRows) * rows.columns, pack_kernel, rows,
               device_origin.data(), 1 / unit, to_float32, panels);
  session.synchronise();
}

void count_labels(const Session& session, const TensorView& labels, int64_t* sums) {
  const DeviceVector<Tally> device_sums(session, labels.rows);
  launch_items(session, labels.rows * ceil_div(labels.columns, kWordRows), count_labels_kernel, labels,
               device_sums.data());
  std::vector<Tally> found(labels.rows);
  device_sums.download(found.data());
  for (int64_t b = 0; b < labels.rows; ++b) sums[b] = found[b] < kNotBinary ? int64_t(found[b]) : -1;
}

void pack_labels(const Session& session, const TensorView& labels, int64_t first, int64_t count,
                 const uint8_t* inverted, uint64_t* words) {
  const DeviceVector<uint8_t> device_inverted(session, count, inverted);
  launch_items(session, count * ceil_div(labels.columns, kWordRows), pack_labels_kernel, labels, first, count,
               device_inverted.data(), words);
  session.synchronise();
}

}  // namespace flashmmd::cuda
