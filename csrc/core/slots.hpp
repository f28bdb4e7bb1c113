// Slots are the cells of the distance histogram: ranges of a float32 key (the distance times a constant).
// They cover every key at a relative width of at most 2^-7, and are finer between `low` and `high`.
#pragma once

#include <cstdint>

#include "core/portable.hpp"

namespace flashmmd {

// Keys that share their upper 16 bits form a cell. No slot straddles two cells.
constexpr int kCellShift = 16;
constexpr uint32_t kCellMask = (1u << kCellShift) - 1;
constexpr uint32_t kInfiniteKey = 0x7F800000u;
constexpr float kLargestKey = 3.4e38f;
constexpr uint32_t kMostFineSlots = 6144;

struct SlotMap {
  double factor;       // key = distance * factor
  uint32_t low, high;  // key bits, on cell edges
  int shift;           // a fine slot spans 2^shift keys

  // The finest map whose fine slots cover the cells of both keys.
  static FLASHMMD_SHARED SlotMap covering(double factor, uint32_t first, uint32_t last) {
    SlotMap map{factor, larger(first & ~kCellMask, kCellMask + 1), (last | kCellMask) + 1, 0};
    map.high = larger(map.high, map.low);
    while (map.shift < kCellShift && (map.high - map.low) >> map.shift > kMostFineSlots) ++map.shift;
    return map;
  }

  // `Bits` is uint32_t or a vector of them.
  template <class Bits>
  FLASHMMD_SHARED Bits slot(Bits key) const {
    const Bits floor = Bits{} + low, ceiling = Bits{} + high;
    const Bits raised = key < floor ? floor : key;
    const Bits inside = (ceiling < raised ? ceiling : raised) - floor;
    return ((key - inside) >> kCellShift) + (inside >> shift);
  }

  FLASHMMD_SHARED uint32_t size() const { return slot(kInfiniteKey); }

  FLASHMMD_SHARED uint32_t first_key(uint32_t index) const {
    const uint32_t below = low >> kCellShift, fine = (high - low) >> shift;
    if (index < below) return index << kCellShift;
    if (index < below + fine) return low + ((index - below) << shift);
    return high + ((index - below - fine) << kCellShift);
  }
};

}  // namespace flashmmd
