// The table engine: sums over the pairs between units of rows. No labels take part in the pass.
#pragma once

#include "core/term_list.hpp"
#include "cpu/parallel.hpp"
#include "cpu/routines.hpp"

namespace flashmmd::cpu {

// Unit u holds the rows from starts[u] up to starts[u + 1].
struct Units {
  const int64_t* starts;
  int64_t count;
};

// The entries (a, c) with first <= a < stop, and c from the larger of a and first_column on.
struct TableRange {
  int64_t first, stop, first_column;
};

// Writes table[output][a - first][c], the sums over the pairs i < j with i in unit a and j in unit c, and
// totals[a - first][feature], their features' sums over all c. An entry is the same in any range.
// With `weights`, one for each row, a pair is multiplied by those of its two rows.
void unit_table(const Context& context, const CountedPoints& points, const Units& units,
                const TermList& terms, const TableRange& range, double* table, double* totals,
                const double* weights = nullptr);

// Writes sums[output][unit][j - first] for first <= j < stop: over the unit's rows other than j, their pairs
// with row j. Also writes totals[(j - first) / kColumnsPerTotal][feature]. `first` starts a panel.
constexpr int kColumnsPerTotal = 256;
void sums_by_row(const Context& context, const CountedPoints& points, const Units& units,
                 const TermList& terms, int64_t first, int64_t stop, double* sums, double* totals);

// For labellings that mark few rows. Writes within[output][labelling], the sums over the pairs of two marked
// rows, and scored[output][labelling], the sums of scores[output][row] over the marked rows.
void sums_of_marked(const Context& context, const CountedPoints& points, const TermList& terms,
                    const double* scores, const LabelsView& labels, double* within, double* scored);

}  // namespace flashmmd::cpu
