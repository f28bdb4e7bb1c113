// Distances on the device: a few of them, or a histogram of all. Points are on the device; indices and
// results are on the host.
#pragma once

#include "core/kernels.hpp"
#include "core/points.hpp"
#include "core/slots.hpp"
#include "core/tiles.hpp"
#include "cuda/session.hpp"

namespace flashmmd::cuda {

// out[i] is the measure between rows first[i] and second[i].
void pair_measures(const Session& session, const PointsView& points, Measure measure, const int64_t* first,
                   const int64_t* second, int64_t count, double* out);

// out[i][j] is the measure between rows landmarks[i] and j.
void landmark_measures(const Session& session, const PointsView& points, Measure measure,
                       const int64_t* landmarks, int64_t count, double* out);

// For each of map.size() slots, the number of pairs i < j and the sum of their keys' low 16 bits.
// The shares add up modulo 2^64, as slot 0 is had by subtraction.
void slot_histogram(const Session& session, const PointsView& points, Measure measure, const SlotMap& map,
                    const Share& share, uint64_t* pairs, uint64_t* low_bits);

constexpr int kDigitBits = 12;

// One step of a radix selection, which finds exact quantiles. Of the pairs whose float64 distance has bits
// with bits >> (shift + kDigitBits) == prefix, counts those with each value of the next kDigitBits.
void digit_histogram(const Session& session, const PointsView& points, Measure measure, uint64_t prefix,
                     int shift, uint64_t* pairs);

}  // namespace flashmmd::cuda
