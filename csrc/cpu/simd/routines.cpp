// Compiled once per instruction set, with FLASHMMD_ISA as the namespace.
#include "cpu/routines.hpp"

#include "cpu/simd/counters.hpp"
#include "cpu/simd/degree_sums.hpp"
#include "cpu/simd/feature_routines.hpp"
#include "cpu/simd/gap_walk.hpp"
#include "cpu/simd/gradient_routines.hpp"
#include "cpu/simd/labels.hpp"
#include "cpu/simd/measures.hpp"
#include "cpu/simd/subset_sums.hpp"
#include "cpu/simd/sweep_routines.hpp"
#include "cpu/simd/table_routines.hpp"
#include "cpu/simd/thinning_routines.hpp"
#include "cpu/simd/weighted_sums.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

extern const Routines routines;
const Routines routines = {kBandLines,        kTallyCycles,      measure,        measure_slots,
                           evaluate,          add_strip,         add_pairs,      add_degrees,
                           unslice,           weigh_counts,      add_weighted,   walk_gaps,
                           share_marks,       mark_block,        transpose_line, kFeatureRoutines,
                           kThinningRoutines, kGradientRoutines, kSweepRoutines, kTableRoutines};

}  // namespace flashmmd::cpu::FLASHMMD_ISA
