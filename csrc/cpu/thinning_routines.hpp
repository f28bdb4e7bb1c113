// The hot loops of kernel thinning. See routines.hpp.
#pragma once

namespace flashmmd::cpu {

struct ThinningRoutines {};

}  // namespace flashmmd::cpu
