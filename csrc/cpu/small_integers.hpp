// Packs wide rows of small integers into 16 bits, for faster distances with the very same values.
#pragma once

#include "cpu/buffer.hpp"
#include "cpu/parallel.hpp"
#include "cpu/routines.hpp"

namespace flashmmd::cpu {

// Other rows come back as they are. Packed ones live in `storage`.
CountedPoints pack_small_integers(const Context& context, const PointsView& points, Buffer<int16_t>& storage);

}  // namespace flashmmd::cpu
