#pragma once

#include "cpu/routines.hpp"
#include "cpu/simd/halve.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

constexpr ThinningRoutines kThinningRoutines = {halve};

}  // namespace flashmmd::cpu::FLASHMMD_ISA
