// The table engine: sums over rectangles of pairs, in which no labels take part, and then the permuting.
// Every sum is made in a fixed order, so repeated runs give the same bits.
#pragma once

#include <vector>

#include "core/labels.hpp"
#include "core/points.hpp"
#include "core/term_list.hpp"
#include "cuda/session.hpp"

namespace flashmmd::cuda {

// The pairs of the rows from `row` up to `row_end` with the columns from `column` up to `column_end`.
struct Rectangle {
  int64_t row, row_end, column, column_end;
};

// Which pairs (i, j) of a rectangle count: every one, those with i != j, or those with i < j.
enum class Pairs : int { all, distinct, ascending };

struct TablePass {
  PointsView rows, columns;
  // These are on the device. A pair is multiplied by the weights of its row and its column. Null means 1.
  const double *row_weights, *column_weights;
  Pairs pairs;
  std::vector<Rectangle> rectangles;
  // Segment s holds the columns from cuts[s] up to cuts[s + 1]. Without cuts, each column is a segment.
  std::vector<int64_t> cuts;
  // This needs float32 points below 2^15 in size, and terms that do not read the L1 distance.
  bool uses_tensor_cores;

  int64_t segments() const { return cuts.empty() ? columns.rows : int64_t(cuts.size()) - 1; }
};

// Writes table[output][rectangle][segment] on the device, and each feature's total on the host.
void sum_table(const Session& session, const TablePass& pass, const TermList& terms, double* table,
               double* totals);

// For tables[output][a][c] that sum the pairs between units a <= c, and labellings of the units. Writes on
// the host split[output][labelling] and both[output][labelling], as in PairSums.
void permute_tables(const Session& session, const double* tables, int64_t outputs, int64_t units,
                    const LabelsView& labels, double* split, double* both);

// Writes on the host marked[labelling][i], the rows that each labelling marks. Each must mark `count` rows.
void list_marked_rows(const Session& session, const LabelsView& labels, int64_t rows, int64_t count,
                      int64_t* marked);

}  // namespace flashmmd::cuda
