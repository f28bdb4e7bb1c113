// Random labellings, drawn on the device: the same ones as cpu/labellings.hpp draws.
#pragma once

#include "core/labels.hpp"
#include "cuda/session.hpp"

namespace flashmmd::cuda {

// `words` is on the device; `seats` and `labelling` are on the host.
void draw_permutations(const Session& session, const LabellingRange& range, int64_t rows, int64_t marked,
                       uint64_t* words);
void draw_pair_swaps(const Session& session, const LabellingRange& range, int64_t rows, const uint32_t* seats,
                     uint64_t* words);
void replace_first_labelling(const Session& session, const uint64_t* labelling, int64_t rows, int64_t count,
                             uint64_t* words);

}  // namespace flashmmd::cuda
