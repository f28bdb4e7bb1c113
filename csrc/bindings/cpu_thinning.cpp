// Kernel thinning.
#include "bindings/runner.hpp"
#include "cpu/thinning.hpp"

namespace flashmmd::bindings {
namespace {

using namespace cpu;

std::vector<KernelSpec> some_kernels(const KernelTuples& tuples) {
  require(!tuples.empty(), "no kernels");
  return to_kernels(tuples);
}

Array<int64_t> halve(const Runner& runner, const py::array& panels, int64_t rows, const KernelTuples& tuples,
                     const Array<int64_t>& starts, const Array<int64_t>& halves, double failure_rate,
                     uint64_t key, uint32_t level, uint32_t first) {
  const PointsView points = points_of(panels, rows);
  const auto kernels = some_kernels(tuples);
  const HalveCalls calls{starts.size(), starts.data(), halves.data(), failure_rate, key, level, first};
  require(calls.count > 0 && halves.size() == calls.count, "each call needs a start and a size");
  require(calls.count <= UINT32_MAX - first, "too many calls");
  require(failure_rate > 0, "the failure rate must be positive");
  int64_t total = 0;
  for (int64_t i = 0; i < calls.count; ++i) {
    const int64_t start = calls.starts[i], half = calls.halves[i];
    require(half > 0 && half <= kMostHalveRows / 2 && start >= 0 && start <= rows - 2 * half,
            "a call's rows are out of range");
    total += half;
  }
  Array<int64_t> kept(total);
  int64_t* out = kept.mutable_data();
  without_gil([&] { halve_all(runner.context, points, kernels, calls, out); });
  return kept;
}

}  // namespace

void bind_thinning(RunnerClass& runner) { runner.def("halve", halve); }

}  // namespace flashmmd::bindings
