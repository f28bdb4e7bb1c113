#pragma once

#include "cpu/routines.hpp"

namespace flashmmd::cpu::FLASHMMD_ISA {

constexpr FeatureRoutines kFeatureRoutines = {};

}  // namespace flashmmd::cpu::FLASHMMD_ISA
