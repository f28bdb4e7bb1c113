// Ranks among the pooled rows.
#pragma once

#include <cstdint>

#include "cpu/parallel.hpp"

namespace flashmmd::cpu {

// From values[variable][row] to each one's rank as a share of the rows. Equal values get their mean rank.
void midranks(const Context& context, const float* values, int64_t variables, int64_t rows, float* shares);
void midranks(const Context& context, const double* values, int64_t variables, int64_t rows, float* shares);

}  // namespace flashmmd::cpu
