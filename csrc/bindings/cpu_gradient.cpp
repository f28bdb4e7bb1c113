// Gradients of kernel sums.
#include "bindings/runner.hpp"

namespace flashmmd::bindings {

void bind_gradient(RunnerClass&) {}

}  // namespace flashmmd::bindings
