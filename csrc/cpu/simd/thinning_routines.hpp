#pragma once

#include "cpu/routines.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

constexpr ThinningRoutines kThinningRoutines = {};

}  // namespace flashmmd::cpu::FLASHMMD_ISA
