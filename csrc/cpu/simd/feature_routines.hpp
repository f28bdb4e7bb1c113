#pragma once

#include "cpu/routines.hpp"
#include "cpu/simd/code_sums.hpp"
#include "cpu/simd/feature_codes.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

constexpr FeatureRoutines kFeatureRoutines = {code_kernel, code_waves, sum_marked_codes};

}  // namespace flashmmd::cpu::FLASHMMD_ISA
