// Labels laid out for walks over sorted rows: a word has one row's marks under a band of kWalkLabellings.
#pragma once

#include <cstdint>

#include "core/labels.hpp"
#include "cpu/parallel.hpp"

namespace flashmmd::cpu {

// Writes a word for each row, up to a multiple of kWordRows.
void marks_by_row(const LabelsView& labels, int64_t band, int64_t rows, uint64_t* marks);

// marks[band][position] are those of row order[position].
void marks_in_order(const Context& context, const LabelsView& labels, const int64_t* order, int64_t rows,
                    uint64_t* marks);

}  // namespace flashmmd::cpu
