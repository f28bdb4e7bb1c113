// Linear work on rows that stay on the device. Indices and results that are not views are on the host.
#pragma once

#include "core/points.hpp"
#include "cuda/ingest.hpp"

namespace flashmmd::cuda {

// Writes these rows of the points to `panels`, in the layout of PointsView.
void take_points(const Session& session, const PointsView& points, const int64_t* rows, int64_t count,
                 void* panels);

// Scales each row to length 1. Returns the first row of zeros, or -1.
int64_t normalise_rows(const Session& session, const RowsView& rows);

// With v = (1, (row - origin) / unit), writes the sum of v v' over the rows from `first` up to `stop`.
void sum_outer_products(const Session& session, const RowsView& rows, int64_t first, int64_t stop,
                        const double* origin, double unit, double* sums);

}  // namespace flashmmd::cuda
