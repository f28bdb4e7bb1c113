// The sweep engine: sums over all pairs of one column's rows, in one pass over them in sorted order.
//
// Give node i the weight c_i, and let S_i be the sum over j <= i of c_j exp(-rate (x_i - x_j)). Then the sum
// of c_i c_j exp(-rate |x_i - x_j|) over all i and j is the sum of S_i^2 (1 - exp(-2 rate (x_{i+1} - x_i))).
// With weights that add up to 0 nothing in that cancels, however wide the kernel is.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/exponential.hpp"
#include "cpu/parallel.hpp"
#include "cpu/sweep_nodes.hpp"

namespace flashmmd::cpu {

// Labelling b gives a row the weight (rows * mark - marked[b]): a whole number, and so exact.
struct SortedLabels {
  int64_t count;
  const uint64_t* marks;  // as from marks_in_order
  const int64_t* marked;
};

struct NodeScores {
  int64_t sets;
  const double* values;  // [set][node]
};

// forms[term][labelling] is the sum above; products[set][labelling] is that of the weights times the scores.
void sweep(const Context& context, const SortedColumn& column, const SweepNodes& nodes,
           const std::vector<Exponential>& terms, const NodeScores& scores, const SortedLabels& labels,
           double* forms, double* products);

// sums[i] is the sum over j < i of masses[j] k(x_i - x_j), or with `from_origin` of masses[j] (k(..) - k(0)).
// k is the sum of the terms, and gaps[i] is x_{i+1} - x_i. Rate 0 needs `from_origin`.
void sums_from_left(const Context& context, const double* gaps, const double* masses, int64_t nodes,
                    const std::vector<Exponential>& terms, bool from_origin, double* sums);

}  // namespace flashmmd::cpu
