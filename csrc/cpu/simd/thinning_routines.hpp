#pragma once

#include "cpu/routines.hpp"
#include "cpu/simd/halve.hpp"
#include "cpu/simd/kernel_values.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

constexpr ThinningRoutines kThinningRoutines = {halve, sum_pairs};

}  // namespace flashmmd::cpu::FLASHMMD_ISA
