#pragma once

#include "cpu/routines.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

constexpr GradientRoutines kGradientRoutines{};

}  // namespace flashmmd::cpu::FLASHMMD_ISA
