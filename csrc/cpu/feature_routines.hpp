// The hot loops of feature maps. See routines.hpp.
#pragma once

namespace flashmmd::cpu {

struct FeatureRoutines {};

}  // namespace flashmmd::cpu
