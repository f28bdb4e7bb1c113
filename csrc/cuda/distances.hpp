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

// out[i][j] is the measure between row i of a and row j of b.
void cross_measures(const Session& session, const PointsView& a, const PointsView& b, Measure measure,
                    double* out);

// out[j] is the largest of those over the rows of a.
void largest_measures(const Session& session, const PointsView& a, const PointsView& b, Measure measure,
                      double* out);

// For each of map.size() slots, the number of pairs i < j and the sum of their keys' low 16 bits.
// The shares add up modulo 2^64, as slot 0 is had by subtraction.
void slot_histogram(const Session& session, const PointsView& points, Measure measure, const SlotMap& map,
                    const Share& share, uint64_t* pairs, uint64_t* low_bits);

// The same for the pairs within each run of `run_rows` consecutive rows.
void slot_histogram_of_runs(const Session& session, const PointsView& points, Measure measure,
                            const SlotMap& map, int64_t run_rows, uint64_t* pairs, uint64_t* low_bits);

}  // namespace flashmmd::cuda
