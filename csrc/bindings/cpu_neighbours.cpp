// Orders rows so that near ones come together.
#include "bindings/runner.hpp"

namespace flashmmd::bindings {
namespace {

using namespace cpu;

}  // namespace

void bind_neighbours(RunnerClass&) {}

}  // namespace flashmmd::bindings
