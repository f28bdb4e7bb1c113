// Orders rows so that near ones come together, and counts the marks in runs of that order.
#pragma once

#include <cstdint>

#include "core/labels.hpp"
#include "cpu/parallel.hpp"

namespace flashmmd::cpu {

// The leaves of a k-d tree over the row-major `coordinates`, left to right. A node's left child has the
// largest power of two of its rows, so every aligned run of 2^k >= leaf_rows positions is one node.
void nearby_order(const Context& context, const float* coordinates, int64_t rows, int64_t dims,
                  int64_t leaf_rows, int64_t* order);

// marks[cell][labelling], for cells of `cell_words` consecutive words; the last may be shorter.
void cell_marks(const Context& context, const LabelsView& labels, int64_t words, int64_t cell_words,
                double* marks);

}  // namespace flashmmd::cpu
