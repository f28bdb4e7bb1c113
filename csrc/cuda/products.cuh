// Inner products of wide rows on the tensor cores, as a source of measures for the table engine.
//
// A float32 value is the sum of two half-precision numbers to 22 bits, so three matrix products give an inner
// product nearly as float32 would. They are written out a launch at a time: for wide rows that traffic is
// small beside the products themselves.
#pragma once

#include "cuda/bands.cuh"

namespace flashmmd::cuda {

// Float32 points in the form that the matrix instruction reads, with their squared lengths.
class SplitPoints {
 public:
  SplitPoints(const Session& session, const PointsView& points);

  const uint4* fragments() const { return fragments_.as<uint4>(); }
  const float* norms() const { return norms_.as<float>(); }

 private:
  DeviceMemory fragments_, norms_;
};

struct Products {
  using Real = float;
  PointsView rows, columns;
  const float *row_norms, *column_norms;
  float* values;  // This is [band][row][column], both counted from the start of a panel.
  int64_t height, pitch;

  // A band need not begin with a panel.
  static int64_t padded(int64_t length) { return round_up(length, kPanelRows) + kPanelRows; }

  template <bool kAbsolute, bool kSquares, bool kProducts>
  __device__ __forceinline__ void measure(const Bands& bands, const BandColumn& own, uint32_t first,
                                          float (&l1)[kPanelRows], float (&second)[kPanelRows]) const {
    // A squared distance below this share of the squared lengths has lost too many digits by subtraction.
    constexpr float kClose = 1.0f / 64;
    const int64_t place = own.column - bands.list[own.index].column / kPanelRows * kPanelRows;
    const float* products = values + (own.index * height + first - own.first_panel()) * pitch + place;
    uint32_t close = 0;
#pragma unroll
    for (int r = 0; r < kPanelRows; ++r) {
      const float lengths = kSquares ? row_norms[first + r] + column_norms[own.column] : 0;
      l1[r] = 0;
      second[r] = kSquares ? lengths - 2 * products[r * pitch] : products[r * pitch];
      close |= uint32_t(kSquares && second[r] <= kClose * lengths) << r;
    }
    if (!(close & own.real_pairs(bands, first))) return;
    Coordinates<float>{rows, columns}.template measure<false, true, false>(bands, own, first, l1, second);
  }
};

// Fills products.values for these bands.
void multiply_bands(const Session& session, const Bands& bands, const SplitPoints& rows,
                    const SplitPoints& columns, const Products& products);

}  // namespace flashmmd::cuda
