// Gradients of kernel sums.
#include <algorithm>

#include "bindings/runner.hpp"
#include "cpu/gradient.hpp"

namespace flashmmd::bindings {
namespace {

using namespace cpu;

Array<double> zeros(const Shape& shape) {
  Array<double> array(shape);
  std::fill_n(array.mutable_data(), array.size(), 0.0);
  return array;
}

py::tuple sum_and_gradients(const Runner& runner, const py::array& a_panels, int64_t a_rows,
                            const py::array& b_panels, int64_t b_rows, const KernelTuples& tuples,
                            bool is_same, bool leave_out_own, bool wants_gradient) {
  const PointsView a = points_of(a_panels, a_rows), b = points_of(b_panels, b_rows);
  require_same_kind(a, b);
  require(!a.is_float32, "gradients need float64 points");
  require(is_same ? a.data == b.data && a.rows == b.rows : !leave_out_own, "two sets have no diagonal");
  const auto kernels = to_bank(tuples);
  const GradientPairs pairs{a, b, kernels.data(), int64_t(kernels.size()), is_same, leave_out_own};
  auto to_a = zeros(wants_gradient ? shape_of(a_panels) : Shape{0});
  auto to_b = zeros(wants_gradient ? shape_of(b_panels) : Shape{0});
  double* a_out = wants_gradient ? to_a.mutable_data() : nullptr;
  double* b_out = wants_gradient ? to_b.mutable_data() : nullptr;
  double sum = 0;
  without_gil([&] { sum = sum_with_gradient(runner.context, pairs, a_out, b_out); });
  return py::make_tuple(sum, to_a, to_b);
}

}  // namespace

void bind_gradient(RunnerClass& runner) { runner.def("sum_and_gradients", sum_and_gradients); }

}  // namespace flashmmd::bindings
