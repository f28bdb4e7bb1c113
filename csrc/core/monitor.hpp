// How a long computation reports to its caller.
#pragma once

#include <functional>

namespace flashmmd {

// Called now and then, on the caller's thread, with the share of the work that is done. It may throw to
// stop the work, and it may be empty.
using Monitor = std::function<void(double)>;

}  // namespace flashmmd
