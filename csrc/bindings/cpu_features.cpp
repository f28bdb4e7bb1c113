// Feature maps and their sums.
#include "bindings/runner.hpp"

namespace flashmmd::bindings {
namespace {

using namespace cpu;

}  // namespace

void bind_features(RunnerClass&) {}

}  // namespace flashmmd::bindings
