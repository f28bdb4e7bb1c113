// Kernel thinning, and sums between bins of rows.
#include "bindings/runner.hpp"

namespace flashmmd::bindings {
namespace {

using namespace cpu;

}  // namespace

void bind_thinning(RunnerClass&) {}

}  // namespace flashmmd::bindings
