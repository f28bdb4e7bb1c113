// Kernel thinning, and sums between bins of rows.
#include "bindings/runner.hpp"
#include "cpu/bin_sums.hpp"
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

BinnedPoints binned_points(const py::array& panels, int64_t size) {
  require(panels.ndim() == 3 && size > 0 && size <= kMostRows, "bins must be panels of rows");
  const BinnedPoints bins{points_of(panels, panels.shape(0) * kPanelRows), size};
  require(bins.points.rows % bins.stride() == 0, "each bin must be padded to whole panels");
  return bins;
}

Array<double> sums_between(const Runner& runner, const py::array& a_panels, int64_t a_size,
                           const py::array& b_panels, int64_t b_size, bool above_diagonal,
                           const KernelTuples& tuples) {
  const BinnedPoints a = binned_points(a_panels, a_size), b = binned_points(b_panels, b_size);
  require_same_kind(a.points, b.points);
  require(!above_diagonal || (a_panels.is(b_panels) && a_size == b_size), "two sets have no diagonal");
  const auto kernels = some_kernels(tuples);
  Array<double> sums({int64_t(kernels.size()), a.count(), b.count()});
  double* out = sums.mutable_data();
  without_gil([&] { bin_sums(runner.context, a, b, above_diagonal, kernels, out); });
  return sums;
}

}  // namespace

void bind_thinning(RunnerClass& runner) { runner.def("halve", halve).def("bin_sums", sums_between); }

}  // namespace flashmmd::bindings
