#include "cpu/small_integers.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <vector>

namespace flashmmd::cpu {
namespace {

constexpr int64_t kFewestDims = 32;
constexpr int kFarthestExponent = 32;  // the unit's square, and sums of it, are then ordinary floats

// The smallest power of two in whose units all values are small; 0 if it is extreme.
float smallest_unit(const float* values, int64_t size) {
  uint32_t largest = 0;
  for (int64_t i = 0; i < size; ++i) {
    uint32_t bits;
    std::memcpy(&bits, values + i, sizeof(bits));
    largest = std::max(largest, bits << 1);  // without the sign
  }
  const int exponent = int(largest >> 24) - 127 - 7;
  static_assert(kLargestSmallInteger == (2 << 7) - 1);
  return std::abs(exponent) <= kFarthestExponent ? std::ldexp(1.0f, exponent) : 0;
}

// Whether the values are whole multiples of a unit that is not below their smallest_unit.
bool pack_panel(const float* values, int64_t dims, float unit, int16_t* packed) {
  const float scale = 1 / unit;
  int inexact = 0;
  for (int64_t k = 0; k < dims; ++k, values += kPanelRows) {
    int16_t* to = packed + k / 2 * 2 * kPanelRows + k % 2;
    for (int r = 0; r < kPanelRows; ++r) {
      const int whole = int(values[r] * scale);
      inexact |= float(whole) * unit != values[r];
      to[2 * r] = int16_t(whole);
    }
  }
  return !inexact;
}

}  // namespace

CountedPoints pack_small_integers(const Context& context, const PointsView& points,
                                  Buffer<int16_t>& storage) {
  const CountedPoints unchanged{points, 0};
  if (!points.is_float32 || points.dims < kFewestDims) return unchanged;
  const auto* values = static_cast<const float*>(points.data);
  const int64_t panels = ceil_div(points.rows, kPanelRows),
                lanes = round_up(ceil_div(points.dims, 2), kPackedSteps);
  const int64_t panel_size = points.dims * kPanelRows, packed_size = 2 * lanes * kPanelRows;

  // The first panel gives most other data away.
  const float first_unit = smallest_unit(values, panel_size);
  if (first_unit > 0 &&
      !pack_panel(values, points.dims, first_unit, std::vector<int16_t>(packed_size).data())) {
    return unchanged;
  }
  const float unit = smallest_unit(values, panels * panel_size);
  if (unit == 0) return unchanged;
  Buffer<int16_t> packed(panels * packed_size);
  std::atomic<bool> is_whole{true};
  parallel_for(context, panels, [&](int64_t panel, int) {
    if (is_whole &&
        !pack_panel(values + panel * panel_size, points.dims, unit, &packed[panel * packed_size])) {
      is_whole = false;
    }
  });
  if (!is_whole) return unchanged;
  storage = std::move(packed);
  return {{storage.data(), true, points.rows, lanes}, unit};
}

}  // namespace flashmmd::cpu
