// Run-time choice of instruction set.
#pragma once

#include <string>
#include <vector>

#include "cpu/routines.hpp"

namespace flashmmd::cpu {

// Those that this build has and this processor runs, slowest first.
std::vector<std::string> instruction_sets();

// Throws std::invalid_argument for a name that is not among them.
const Routines& routines_for(const std::string& name);

}  // namespace flashmmd::cpu
