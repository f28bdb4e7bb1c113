// The count engine's integers for rows of which few are distinct, as in categorical data. The pairs between
// two distinct rows are a product of their marked and unmarked copies, so the time is linear in the rows.
#pragma once

#include <array>

#include "cpu/bin_totals.hpp"

namespace flashmmd::cpu {

// Null for a distance that is not wanted.
using DistanceTotals = std::array<BinTotals*, kDistances>;

// Fills the totals, unless so many rows are distinct that tiles are faster. Returns whether it did.
bool count_by_distinct_rows(const Context& context, const PointsView& points, const LabelsView& labels,
                            const DistanceTotals& totals);

}  // namespace flashmmd::cpu
