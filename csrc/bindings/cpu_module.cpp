// flashmmd._cpu. Python callers see its signatures in _cpu.pyi.
#include "bindings/runner.hpp"
#include "cpu/cdf_gaps.hpp"
#include "cpu/cross_measures.hpp"
#include "cpu/kernel_sums.hpp"
#include "cpu/midranks.hpp"
#include "cpu/score_sums.hpp"

namespace flashmmd::bindings {
namespace {

using namespace cpu;

Array<double> evaluate(const Runner& runner, const KernelTuples& tuples, const Array<double>& measures) {
  const auto kernels = to_kernels(tuples);
  const int64_t count = measures.size();
  Array<double> values({int64_t(kernels.size()), count});
  for (size_t k = 0; k < kernels.size(); ++k) {
    runner.context.routines.evaluate(kernels[k], measures.data(), count, values.mutable_data() + k * count);
  }
  return values;
}

Array<double> cross(const Runner& runner, const py::array& a_panels, int64_t a_rows,
                    const py::array& b_panels, int64_t b_rows, int measure) {
  const PointsView a = points_of(a_panels, a_rows), b = points_of(b_panels, b_rows);
  require_same_kind(a, b);
  Array<double> values({a_rows, b_rows});
  double* out = values.mutable_data();
  without_gil([&] { cross_measures(runner.context, a, b, to_measure(measure), out); });
  return values;
}

py::tuple row_sums(const Runner& runner, const py::array& a_panels, int64_t a_rows, const py::array& b_panels,
                   int64_t b_rows, const KernelTuples& tuples, const Array<double>& weights,
                   bool leave_out_own, bool with_squares) {
  const PointsView a = points_of(a_panels, a_rows), b = points_of(b_panels, b_rows);
  require_same_kind(a, b);
  require(weights.ndim() == 2 && weights.shape(1) == b_rows, "the weights do not match the rows");
  const auto kernels = to_bank(tuples);
  const RowWeights row_weights{weights.data(), weights.shape(0), leave_out_own};
  const Shape shape{int64_t(kernels.size()), row_weights.sets, a_rows};
  Array<double> sums(shape), squares(with_squares ? shape : Shape{0});
  double *sum_data = sums.mutable_data(), *square_data = with_squares ? squares.mutable_data() : nullptr;
  without_gil([&] { kernel_sums(runner.context, a, b, kernels, row_weights, sum_data, square_data); });
  return py::make_tuple(sums, squares);
}

Array<double> scored_sums(const Runner& runner, const Array<uint8_t>& cells, const Array<double>& scores,
                          const Array<uint64_t>& words) {
  require(cells.ndim() == 2 && scores.ndim() == 3 && cells.shape(0) == scores.shape(0) && cells.size() > 0 &&
              scores.size() > 0 && scores.shape(2) <= 256 && all_below(cells, scores.shape(2)),
          "the cells do not match the scores");
  const ScoredCells scored{cells.shape(0),  cells.shape(1), scores.shape(2),
                           scores.shape(1), cells.data(),   scores.data()};
  const LabelsView labels = labels_of(words, scored.rows);
  require(labels.count > 0 && labels.count <= 1 << 20, "labellings out of range");
  Array<double> sums({scored.variables, scored.scores, labels.count});
  double* out = sums.mutable_data();
  without_gil([&] { score_sums(runner.context, scored, labels, out); });
  return sums;
}

Array<double> gap_norms(const Runner& runner, const Array<int64_t>& order, const Array<double>& weights,
                        int norm, const Array<uint64_t>& words, int64_t marked) {
  require(order.ndim() == 2 && order.size() > 0 && shape_of(order) == shape_of(weights) &&
              all_below(order, order.shape(1)),
          "the order does not match the weights");
  require(norm >= 0 && norm <= int(GapNorm::squares), "unknown norm");
  const SortedVariables sorted{order.shape(0), order.shape(1), order.data(), weights.data()};
  const LabelsView labels = labels_of(words, sorted.rows);
  require(labels.count > 0 && marked >= 0 && marked <= sorted.rows, "labellings out of range");
  Array<double> norms({sorted.variables, labels.count});
  double* out = norms.mutable_data();
  without_gil([&] { cdf_gaps(runner.context, sorted, GapNorm(norm), labels, marked, out); });
  return norms;
}

Array<float> ranks_of(const Runner& runner, const py::array& values) {
  require(is_plain(values) && values.ndim() == 2 && values.shape(1) > 0 && values.shape(1) <= kMostRows,
          "the values must be contiguous rows of variables");
  const bool is_narrow = is_float32(values.dtype());
  const int64_t variables = values.shape(0), rows = values.shape(1);
  Array<float> shares({variables, rows});
  float* out = shares.mutable_data();
  without_gil([&] {
    is_narrow ? midranks(runner.context, static_cast<const float*>(values.data()), variables, rows, out)
              : midranks(runner.context, static_cast<const double*>(values.data()), variables, rows, out);
  });
  return shares;
}

}  // namespace

PYBIND11_MODULE(_cpu, module) {
  module.def("instruction_sets", instruction_sets);
  module.def("default_threads", default_threads);
  module.def("uses_openmp", uses_openmp);
  module.def("philox", [](std::array<uint32_t, 4> counter, uint64_t key) {
    const PhiloxWords words = philox({counter[0], counter[1], counter[2], counter[3]}, key);
    return py::make_tuple(words.a, words.b, words.c, words.d);
  });

  RunnerClass runner(module, "Runner");
  runner.def(py::init<const std::string&, int, py::object>())
      .def("kernel_sums", row_sums)
      .def("score_sums", scored_sums)
      .def("cdf_gaps", gap_norms)
      .def("midranks", ranks_of)
      .def("evaluate", evaluate)
      .def("cross_measures", cross);
  bind_labels(runner);
  bind_engines(module, runner);
  bind_neighbours(runner);
  bind_features(runner);
  bind_thinning(runner);
  bind_table(runner);
  bind_sweep(runner);
  bind_gradient(runner);
}

}  // namespace flashmmd::bindings
