// The hot loops of gradients. See routines.hpp.
#pragma once

namespace flashmmd::cpu {

struct GradientRoutines {};

}  // namespace flashmmd::cpu
